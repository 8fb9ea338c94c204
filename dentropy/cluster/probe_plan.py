"""The probe plan: send random rows past every block as it is stored, with no shuffle."""

from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from dentropy.cluster.checkpoint import Checkpoint
from dentropy.cluster.graph import Graph
from dentropy.cluster.inputs import Inputs
from dentropy.cluster.runner import Runner, task_threads
from dentropy.pipeline.finish import finish
from dentropy.pipeline.job import Job
from dentropy.pipeline.probes import Partial, Probes, count_after, make_probes, scan_block, tally_probes
from dentropy.pipeline.rows import Rows, spread
from dentropy.pipeline.tally import Tally
from dentropy.randomness import permute
from dentropy.result import Result
from dentropy.sources import load

#: Blocks are scanned in chains, each bounded by what the chain has found so far: about this many chains.
_CHAINS = 16
_MAX_CHAIN_BLOCKS = 32


def run_probes(job: Job, count: int, inputs: Inputs, runner: Runner, checkpoint: Checkpoint | None) -> Result:
    """Send ``count`` probes in rounds that fit in memory, and more if they turn out too few for ``tol``."""
    total, usable = _candidates(job), job.sides[0].count
    tally, drawn = None, 0
    while True:
        # Probes are drawn before it is known which rows are complete.
        goal = min(max(-(-count * total // usable), drawn + 1), total)
        while drawn < goal:
            places = range(drawn, min(drawn + job.request.round_probes * total // usable, goal))
            tally, drawn = _run_round(job, places, tally, inputs, runner, checkpoint), places.stop
        graph = Graph()
        result = runner.run(graph, [graph.add(finish, job, tally)], "Weighing")[0]
        more = count_after(job, result, usable)
        if more is None or drawn == total:
            return result
        count = more


def _candidates(job: Job) -> int:
    """The rows that thinning keeps."""
    return -(-job.request.shapes[0].rows // job.sides[0].cleaning.lag)


def _run_round(
    job: Job,
    places: range,
    earlier: Tally | None,
    inputs: Inputs,
    runner: Runner,
    checkpoint: Checkpoint | None,
) -> Tally:
    name = f"probes-{places.start}-{places.stop}"
    finished = checkpoint.ledger(name, Tally.merge) if checkpoint else None
    if finished and finished.value:
        return finished.value

    graph = Graph()
    shared = graph.share(job)
    chosen = graph.add(_draw, shared, places)
    blocks = [(side, block) for side in range(len(job.sides)) for block in inputs.blocks(graph, side)]
    found = [
        graph.add(_gather, shared, chosen, block.rows, block.start) for side, block in blocks if side == 0
    ]
    probes = graph.add(_make_probes, shared, graph.reduce(Rows.join, found), runner.threads_each(1))

    length = min(max(len(blocks) // _CHAINS, 1), _MAX_CHAIN_BLOCKS)
    chains = [blocks[start : start + length] for start in range(0, len(blocks), length)]
    # Saved chains are of use only while the blocks stay the same.
    layout = hash(tuple(block.stop for _, block in blocks)) % 2**64
    ledger = checkpoint.ledger(f"{name}-{layout:x}", Partial.merge) if checkpoint else None
    partials, watch, threads = [], {}, runner.threads_each(len(chains))
    for number, chain in enumerate(chains):
        if ledger and number in ledger.done:
            continue
        last: Any = None
        for side, block in chain:
            last = graph.add(_scan, shared, probes, side, block.rows, block.start, last, threads)
        partials.append(last)
        if ledger:
            watch[last.key] = partial(ledger.record, number)
    if ledger and ledger.value:
        partials.append(_send(graph, runner, ledger.value))

    merged = graph.reduce(Partial.merge, partials, fan_in=2)
    tally = runner.run(graph, [graph.add(tally_probes, shared, probes, merged, earlier)], "Probing", watch)[0]
    if finished and ledger:
        finished.record(0, tally)
        ledger.delete()
    return tally


def _send(graph: Graph, runner: Runner, value: Partial) -> TaskRef:
    return graph.share(value) if runner.client is None else runner.send([value])[0]


def _draw(job: Job, places: range) -> np.ndarray:
    """The sorted row numbers at these places of the probes' random order."""
    wanted, seed = np.arange(places.start, places.stop), job.request.options.seed
    return (
        np.sort(permute(wanted, _candidates(job), seed, "probes", inverse=True)) * job.sides[0].cleaning.lag
    )


def _usable(job: Job, side: int, rows: Rows) -> Rows:
    cleaning = job.sides[side].cleaning
    return spread(cleaning, rows.take(cleaning.keep(*rows)))


def _gather(job: Job, chosen: np.ndarray, block: Any, start: int) -> Rows:
    values = load(block)
    numbers = chosen[slice(*chosen.searchsorted([start, start + len(values)]))]
    return _usable(job, 0, Rows(values[numbers - start], numbers))


def _make_probes(job: Job, rows: Rows, threads: int) -> Probes:
    return make_probes(job, rows, task_threads(threads))


def _scan(
    job: Job, probes: Probes, side: int, block: Any, start: int, before: Partial | None, threads: int
) -> Partial:
    rows = _usable(job, side, Rows.starting_at(start, load(block)))
    return scan_block(job, probes, side, rows, before, task_threads(threads))
