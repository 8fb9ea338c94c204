"""dentropy's speed through every door, beside the fastest peer in the same run.

    python -m benchmarks.speed [headline] [survey] [wide] [doors] [startup]

It needs the ``benchmarks`` extra and a quiet machine. Times are wall times on all cores, warm unless they
say otherwise. Memory is the growth of the peak resident size. "Textbook" is k = 4 with
``weights="single", transform="none"``, and the peers always compute plain k = 4.
"""

import importlib
import logging
from functools import partial

import dentropy
from benchmarks import peers
from benchmarks.doors import doors, startup
from benchmarks.inputs import KINDS, TEXTBOOK, draw
from benchmarks.report import chosen_sections, print_header, print_row, ratio, show
from benchmarks.timing import Timing, forked, measure

SUBSET_VALUES = 100_000  # in the survey, peers answer queries with only so many values in all


def ours(rows, peer, **options):
    """The cells for one of dentropy's settings: its timing, and how many times faster than the peer it is."""
    search = dentropy.dry_run(rows, **options).search  # named, so that the warm-up on a few rows uses it too
    timing = measure(partial(dentropy.entropy, search=search, **options), rows)
    return show(timing) + ("" if search == "exact" else f", {search}"), ratio(peer, timing)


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
    return f"{name}\\*", Timing(seconds[name])


def compare(title, cases, rivals):
    """A table of both settings beside the peer that ``rivals(rows)`` gives."""
    print_header(title, "data", "fastest peer", "its time", "textbook", "speed-up", "default", "speed-up")
    for kind, n, d in cases:
        rows = draw(kind, n, d)
        name, peer = rivals(rows)
        print_row(f"{n:,} x {d} {kind}", name, show(peer), *ours(rows, peer, **TEXTBOOK), *ours(rows, peer))


def headline():
    shapes = [(5000, 5), (1_000_000, 3), (300_000, 6), (50_000, 12), (100_000, 12)]
    cases = [("normal", 200, 3)] + [(kind, *shape) for shape in shapes for kind in KINDS]
    compare("Headline", cases, partial(fastest, peers.ESTIMATORS))


def survey():
    def rivals(rows):
        return projected(rows) if rows.size > SUBSET_VALUES else fastest(peers.ESTIMATORS, rows)

    cases = [
        *(("normal", 10_000, d) for d in (1, 2, 3)),
        *(("sorted", 10_000, d) for d in (1, 2)),
        *((kind, 10_000, 128) for kind in ("normal", "clustered", "heavy-tailed")),
        *((kind, 1_000_000, 1) for kind in ("normal", "clustered", "sorted")),
        *((kind, 30_000, 32) for kind in ("clustered", "rounded", "curved")),
        *((kind, 10_000_000, 3) for kind in ("normal", "clustered", "heavy-tailed")),
    ]
    compare(f"Survey (a starred peer answered {SUBSET_VALUES:,} / d queries)", cases, rivals)


def wide():
    from dentropy.neighbors.graph import warm

    warm()
    names = "faiss flat", "bare pynndescent", "textbook", "against faiss", "default", "against faiss"
    print_header("Wide data", "data", *names)
    for n, d in [(50_000, 24), (20_000, 128), (200_000, 32)]:
        rows = draw("normal", n, d)
        faiss, graph = (measure(search, rows) for search in peers.WIDE_SEARCHES)
        print_row(
            f"{n:,} x {d}", show(faiss), show(graph), *ours(rows, faiss, **TEXTBOOK), *ours(rows, faiss)
        )


def main():
    sections = chosen_sections(__doc__, headline, survey, wide, doors, startup)
    # What is loaded before a fork need not be loaded again for each measurement.
    for module in "entropy_estimators.continuous", "infomeasure", "tropygal":
        importlib.import_module(module)
    logging.disable(logging.INFO)  # infomeasure turns on every library's log
    for kind in KINDS:
        for d in 1, 4:
            dentropy.entropy(draw(kind, 20_000, d))
    for section in sections:
        section()


if __name__ == "__main__":
    main()
