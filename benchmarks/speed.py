"""dentropy's speed through every door, beside the fastest peer in the same run.

    python -m benchmarks.speed [headline] [survey] [wide] [doors] [startup]

It needs the ``benchmarks`` extra and a quiet machine. Times are wall times on all cores, warm unless they
say otherwise. Memory is the growth of the peak resident size. "Textbook" is k = 4 with
``weights="single", transform="none"``, and the peers always compute plain k = 4.
"""

import argparse
import importlib.util
import logging
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import zarr

import dentropy
from benchmarks import peers
from benchmarks.inputs import KINDS, draw
from benchmarks.timing import Timing, best_seconds, forked, measure

TEXTBOOK = {"weights": "single", "transform": "none", "k": peers.K}
TEXTBOOK_FLAGS = [text for name, value in TEXTBOOK.items() for text in (f"--{name}", str(value))]
COMMAND = str(Path(sys.executable).with_name("dentropy"))
SUBSET_VALUES = 100_000  # in the survey, peers answer queries with only so many values in all


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def show(timing):
    text = f"{timing.seconds:.2f} s" if timing.seconds >= 0.1 else f"{timing.seconds * 1000:.1f} ms"
    return text if timing.peak_bytes is None else f"{text}, {timing.peak_bytes >> 20} MiB"


def ours(rows, peer, **options):
    """The cells for one of dentropy's settings: its timing, and how many times faster than the peer it is."""
    search = dentropy.dry_run(rows, **options).search  # named, so that the warm-up on a few rows uses it too
    timing = measure(partial(dentropy.entropy, search=search, **options), rows)
    return show(timing) + (
        "" if search == "exact" else f", {search}"
    ), f"{peer.seconds / timing.seconds:.3g}x"


def fastest(functions, rows):
    """The name and timing of the fastest function. Each is stopped once it is slower than the best."""
    name, best = None, None
    for function in functions:
        timing = measure(function, rows, give_up=best and best.seconds)
        if timing and (best is None or timing.seconds < best.seconds):
            name, best = function.__name__, timing
    return name, best


def projected(rows):
    """The name and timing of the fastest peer, scaled up from a subset of the queries."""
    with forked(lambda: [peers.projected_seconds(rows, SUBSET_VALUES // rows.shape[1])]) as pipe:
        seconds = pipe.recv()
    name = min(seconds, key=seconds.get)
    return f"{name} (projected)", Timing(seconds[name])


def compare(title, cases, rivals):
    """A table of both settings beside the peer that ``rivals(rows)`` gives."""
    print_header(title, "data", "fastest peer", "its time", "textbook", "speed-up", "default", "speed-up")
    for kind, n, d in cases:
        rows = draw(kind, n, d)
        name, peer = rivals(rows)
        print_row(f"{n:,} x {d} {kind}", name, show(peer), *ours(rows, peer, **TEXTBOOK), *ours(rows, peer))


def headline():
    winners = {}

    def rivals(rows):
        # The last shape would take the losers a minute, so it meets the winner of the shape before it.
        n, d = rows.shape
        name, timing = fastest([winners[d]] if d in winners else peers.ESTIMATORS, rows)
        if n >= 50_000:
            winners[d] = getattr(peers, name)
        return name, timing

    shapes = [(200, 3), (5000, 5), (1_000_000, 3), (300_000, 6), (50_000, 12), (100_000, 12)]
    compare("Headline", [("normal", *shape) for shape in shapes], rivals)


def survey():
    def rivals(rows):
        return projected(rows) if rows.size > SUBSET_VALUES else fastest(peers.ESTIMATORS, rows)

    shapes = [(10_000, 1), (10_000, 3), (10_000, 128), (1_000_000, 1), (1_000_000, 2), (10_000_000, 3)]
    cases = [("normal", *shape) for shape in shapes]
    cases += [(kind, *shape) for kind in KINDS[1:] for shape in [(300_000, 4), (30_000, 12)]]
    compare(f"Survey (a projected peer answered {SUBSET_VALUES:,} / d queries)", cases, rivals)


def wide():
    from dentropy.neighbors.graph import warm

    warm()
    print_header(
        "Wide data",
        "data",
        "faiss flat",
        "bare pynndescent",
        "textbook",
        "against faiss",
        "default",
        "against faiss",
    )
    for n, d in [(50_000, 24), (20_000, 128), (200_000, 32)]:
        rows = draw("normal", n, d)
        faiss, graph = (measure(search, rows) for search in peers.WIDE_SEARCHES)
        print_row(
            f"{n:,} x {d}", show(faiss), show(graph), *ours(rows, faiss, **TEXTBOOK), *ours(rows, faiss)
        )


def process(*command, **environment):
    """A call that runs a command to its end."""
    return partial(subprocess.run, command, check=True, capture_output=True, env=os.environ | environment)


def warm_time(call):
    call()
    return show(Timing(best_seconds(call)))


def doors():
    from tests.cluster_processes import Cluster

    print_header("Doors, at 1,000,000 x 3", "door", "textbook", "default")
    rows = draw("normal", 1_000_000, 3)
    with tempfile.TemporaryDirectory() as folder, Cluster(workers=2) as cluster:
        path = f"{folder}/rows.zarr"
        zarr.create_array(path, data=rows, chunks=(100_000, 3))
        calls = {
            "library, array": partial(dentropy.entropy, rows),
            "library, store": partial(dentropy.entropy, path),
            "library, store, 2 workers": partial(dentropy.entropy, path, client=cluster.client),
        }
        if importlib.util.find_spec("airflow"):
            from dentropy.airflow import EntropyOperator

            calls["operator, store"] = lambda **options: EntropyOperator(
                task_id="entropy", source=path, options=options
            ).execute({})
        for door, call in calls.items():
            print_row(door, warm_time(partial(call, **TEXTBOOK)), warm_time(call))
        for door, flags in ("command", []), ("command, 2 workers", ["--scheduler", cluster.address]):
            estimate = partial(process, COMMAND, "estimate", path, *flags)
            print_row(door, warm_time(estimate(*TEXTBOOK_FLAGS)), warm_time(estimate()))


def startup():
    print_header("Start-up", "process", "time")
    imports = ["numpy", "numpy, numba, scipy.special, scipy.linalg, zarr"]
    if importlib.util.find_spec("airflow"):
        imports += ["airflow.sdk", "dentropy.airflow"]
    for modules in imports:
        print_row(f"import {modules}", warm_time(process(sys.executable, "-c", f"import {modules}")))
    print_row("dentropy --help", warm_time(process(COMMAND, "--help")))
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/rows.zarr"
        zarr.create_array(path, data=draw("normal", 5000, 5))
        estimate = process(COMMAND, "estimate", path, NUMBA_CACHE_DIR=f"{folder}/cache")
        print_row("dentropy estimate of 5,000 x 5, first run", show(Timing(best_seconds(estimate))))
        print_row("dentropy estimate of 5,000 x 5, warm", warm_time(estimate))


def main():
    sections = {section.__name__: section for section in (headline, survey, wide, doors, startup)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default all")
    chosen = parser.parse_args().sections or sections
    if unknown := set(chosen) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    # What is loaded before a fork need not be loaded again for each measurement.
    for module in "entropy_estimators.continuous", "infomeasure", "tropygal":
        importlib.import_module(module)
    logging.disable(logging.INFO)  # infomeasure turns on every library's log
    for kind in KINDS:
        for d in 1, 4:
            dentropy.entropy(draw(kind, 20_000, d))
    for name, section in sections.items():
        if name in chosen:
            section()


if __name__ == "__main__":
    main()
