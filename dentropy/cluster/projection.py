"""The memory, spill and time that a job will need, from the data's shape alone."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from dask.utils import format_bytes

from dentropy.cluster.runner import Runner
from dentropy.errors import ClusterError
from dentropy.neighbors import search_bytes, search_seconds
from dentropy.pipeline.probes import count_for
from dentropy.pipeline.request import Request
from dentropy.sources import Source

#: A worker pauses at this share of its limit.
_USABLE_SHARE = 0.8
#: Libraries that the first task imports, and the shuffle's buffers.
_LIBRARY_BYTES = 330 * 2**20
_PEER_BUFFER_BYTES, _DISK_BUFFER_BYTES = 100 * 2**20, 10**9

# One core's seconds per value, measured on the machine named in docs/benchmarks.md.
_READ_SECONDS = 15e-9
_SHUFFLE_SECONDS = 120e-9
_MAP_SECONDS = 100e-9
_TREE_SECONDS = 30e-9

#: The variance of a probe's term where the map fits well; the real count comes from the survey's sample.
_TYPICAL_PROBE_VARIANCE = 0.12
_TYPICAL_TOL = 0.005


@dataclass(frozen=True)
class Projection:
    """What a job would do and need. Times are rough, and assume cores like the ones benchmarked."""

    rows: int
    columns: int
    #: "shards" or "probes".
    plan: str
    shards: int
    search: str
    blocks: int
    threads: int
    #: The peak of one task, and of the worker with the least room: all its threads and what it holds.
    task_bytes: int
    worker_bytes: int
    worker_limit: int | None
    fits: bool
    #: Written to the workers' disks by the shuffle, in all.
    spill_bytes: int
    shard_seconds: float
    tol: float
    probes: int
    probe_seconds: float

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        limit = "no limit" if self.worker_limit is None else f"{format_bytes(self.worker_limit)} usable"
        count = f"{self.shards:,} shard{'s' * (self.shards > 1)}"
        shards = f"{count}, {self.search} search, {_roughly(self.shard_seconds)}"
        probes = f"about {self.probes:,} probes, no spill, {_roughly(self.probe_seconds)}"
        chosen, other = shards, f"with tol={self.tol:g}: {probes}"
        if self.plan == "probes":
            chosen, other = probes, f"without tol: {shards}"
        lines = {
            "data": f"{self.rows:,} x {self.columns} in {self.blocks:,} blocks, on {self.threads} threads",
            "plan": chosen,
            "memory": f"{format_bytes(self.task_bytes)} a task, {format_bytes(self.worker_bytes)} a "
            f"worker of {limit}: {'fits' if self.fits else 'DOES NOT FIT'}",
            "spill": format_bytes(self.spill_bytes),
            "compare": other,
        }
        return "\n".join(f"{label:<8} {text}" for label, text in lines.items())


def _roughly(seconds: float) -> str:
    """A time to no more digits than it is good for."""
    size, unit = (3600, "h") if seconds > 7200 else (60, "min") if seconds > 120 else (1, "s")
    return f"about {max(round(seconds / size), 1):,} {unit}"


def _project(request: Request, sources: Sequence[Source], runner: Runner) -> Projection:
    options, d, rows = request.options, request.dimension, request.shapes[0].rows
    shards = request.shards(rows)
    size = -(-rows // shards)
    k = int(options.ranks(size)[-1])
    widths = [len(term.columns) for term in request.terms]
    searches = [options.search_for(size, width, k) for width in widths]
    search = searches[widths.index(max(widths))]
    block = min(request.block_rows(0), rows)
    blocks = -(-rows // block)
    values = sum(shape.rows for shape in request.shapes) * d
    shuffled = not request.fits_one_shard
    use_probes = options.tol is not None and shuffled

    tol = _TYPICAL_TOL if options.tol is None else options.tol
    probes = count_for(_TYPICAL_PROBE_VARIANCE * len(widths), tol, rows) if tol else rows
    reading = 8 * block * d * (2 if use_probes else 4) + max(source.read_bytes for source in sources)
    if use_probes:
        partial = 8 * min(probes, request.round_probes) * sum(k + width for width in widths)
        searching = 8 * block * d * 3 + search_bytes(block, d, k, "exact") + 5 * partial
    else:
        # The rows as they arrive, unpacked, spread and mapped, and a few numbers for each.
        held = sum(
            min(shape.rows, request.shard_rows) if side else size for side, shape in enumerate(request.shapes)
        )
        searching = 8 * held * (4 * d + 5) + search_bytes(size, max(widths), k, search)
    task = int(max(reading, searching))

    # Local threads pick each shard of an array in memory straight from it.
    sent = sum(s.n_rows for s in sources if shuffled and (s.array is None or runner.client is not None))
    spill = 0 if use_probes else 8 * sent * (d + 1)
    buffered = min(spill, _DISK_BUFFER_BYTES if runner.client is None else _PEER_BUFFER_BYTES)
    workers = runner.workers()
    if runner.client is not None:
        buffered += sum(source.array.nbytes for source in sources if source.array is not None) // len(workers)
    tasks = max(shards, blocks) if shuffled else 1
    needs = [
        max(worker.memory_held, _LIBRARY_BYTES) + buffered + min(worker.threads, tasks) * task
        for worker in workers
    ]
    need, limit = min(
        zip(needs, (_USABLE_SHARE * worker.memory_limit for worker in workers), strict=True),
        key=lambda pair: pair[1] - pair[0],
    )

    threads = sum(worker.threads for worker in workers)
    mapping = rows * sum(widths) * _MAP_SECONDS * (options.transform == "auto")
    searched = shards * sum(search_seconds(size, w, k, s) for w, s in zip(widths, searches, strict=True))
    rounds = -(-probes // request.round_probes)
    # A probe bounded by its radius costs about what a query for one neighbour does.
    probing = probes * blocks * sum(search_seconds(block, width, 1, "exact") for width in widths) / block
    return Projection(
        rows=rows,
        columns=d,
        plan="probes" if use_probes else "shards",
        shards=shards,
        search=search,
        blocks=blocks,
        threads=threads,
        task_bytes=task,
        worker_bytes=int(need),
        worker_limit=int(limit) if math.isfinite(limit) else None,
        fits=bool(need <= limit),
        spill_bytes=spill,
        shard_seconds=(2 * values * _READ_SECONDS + sent * d * _SHUFFLE_SECONDS + mapping + searched)
        / threads,
        tol=tol,
        probes=probes,
        probe_seconds=(
            values * _READ_SECONDS
            + rounds * (values * (2 * _READ_SECONDS + _TREE_SECONDS) + mapping)
            + probing
        )
        / threads,
    )


def project_on(runner: Runner, request: Request, sources: Sequence[Source]) -> Projection:
    """Project the job. Without a cluster, first give up as many threads as it takes to fit."""
    while True:
        projection = _project(request, sources, runner)
        if projection.fits or runner.client is not None or runner.threads == 1:
            return projection
        runner.threads -= 1


def require_fit(projection: Projection, request: Request, sources: Sequence[Source]) -> None:
    """Refuse a job that would exhaust a worker's memory."""
    if projection.fits:
        return
    remedies = [
        source.chunk_note
        for source in sources
        if source.chunk_note and 2 * source.read_bytes > projection.task_bytes
    ]
    remedy = (
        remedies[0] if remedies else f"lower shard_rows (now {min(request.shard_rows, projection.rows):,})"
    )
    raise ClusterError(
        f"the job needs {format_bytes(projection.worker_bytes)} on a worker "
        f"({format_bytes(projection.task_bytes)} for each thread, and what it already holds) "
        f"but only {format_bytes(projection.worker_limit or 0)} of its limit is usable: "
        f"{remedy}, or give workers more memory or fewer threads"
    )
