"""Running task graphs on a cluster or on local threads, with progress and clean cancellation."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from dentropy.cluster.connection import ambient_client, check_cluster, connect, require_workers, running_task
from dentropy.errors import ClusterError
from dentropy.progress import Progress, stage
from dentropy.threads import Threads, local_threads, serial_blas

if TYPE_CHECKING:
    from distributed import Client

    from dentropy.cluster.graph import Graph

_POLL_SECONDS = 0.5
_PENDING_STATES = ("waiting", "queued", "processing", "no-worker")
_IDLE_WORKER_BYTES = 400 * 2**20

#: For some keys, what to call on the client with each value as soon as it is ready.
Watch = Mapping[Any, Callable[[Any], object]]


class Worker(NamedTuple):
    name: str
    threads: int
    memory_limit: float
    memory_held: int


class Runner:
    """Where a job's tasks run: on ``client``, else on the ambient client, else on local threads.

    A client that was lent is never closed; one opened from an address or a scheduler file is.
    """

    def __init__(self, client: Any = None, progress: Progress = None) -> None:
        self.progress = progress
        self.client: Client | None = None
        #: The most tasks that run at once without a cluster.
        self.threads = local_threads()
        self._given = client
        self._owned = False
        self._sent: list[Any] = []
        self._spill: TemporaryDirectory[str] | None = None

    def __enter__(self) -> Runner:
        if self._given is None:
            self.client = ambient_client()
        elif hasattr(self._given, "submit"):
            self.client = self._given
        else:
            self.client, self._owned = connect(self._given), True
        try:
            if self.client is not None:
                check_cluster(self.client)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        # Or a traceback that a notebook keeps would hold them on the workers.
        for future in self._sent:
            future.release()
        if self._owned and self.client is not None:
            self.client.close()
        if self._spill is not None:
            self._spill.cleanup()

    def send(self, values: list[Any]) -> list[Any]:
        """Futures of values that are put on the cluster's workers until the job ends."""
        assert self.client is not None
        futures: list[Any] = self.client.scatter(values, hash=False)
        self._sent += futures
        return futures

    def spill_folder(self) -> str:
        """Where a shuffle without a cluster may write, until the job ends."""
        import dask

        if self._spill is None:
            parent = dask.config.get("temporary_directory", None)
            self._spill = TemporaryDirectory(prefix="dentropy-", dir=parent, ignore_cleanup_errors=True)
        return self._spill.name

    def compute(self, delayeds: Sequence[Any], label: str) -> list[Any]:
        """The values of Dask Delayed objects."""
        from dentropy.cluster.graph import Graph

        graph = Graph()
        return self.run(graph, graph.include(delayeds), label)

    def run(self, graph: Graph, refs: Sequence[Any], label: str, watch: Watch | None = None) -> list[Any]:
        """The values of ``refs``. However this ends, nothing is left running or held."""
        tasks, keys, watch = graph.needed_for(refs), [ref.key for ref in refs], watch or {}
        with stage(label, len(tasks), self.progress) as advance:
            if self.client is not None:
                return _run_on_cluster(self.client, tasks, graph.places, keys, watch, advance)
            import dask.threaded

            def after_task(key: Any, value: Any, *state: Any) -> None:
                if key in watch:
                    watch[key](value)
                advance(1)

            callbacks = [(None, None, None, after_task, None)]
            # Dask's own pool outlives the job, and a forked child would wait for its threads for ever.
            pool = ThreadPoolExecutor(self.threads)
            try:
                with serial_blas():
                    return list(dask.threaded.get(tasks, keys, pool=pool, callbacks=callbacks))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def workers(self) -> list[Worker]:
        """The cluster's workers, or this process."""
        if self.client is None:
            import psutil
            from distributed.system import MEMORY_LIMIT

            held = psutil.Process().memory_info().rss
            return [
                Worker(
                    "this machine",
                    self.threads,
                    min(MEMORY_LIMIT, psutil.virtual_memory().available + held),
                    held,
                )
            ]
        workers = []
        for address, info in self.client.scheduler_info(n_workers=-1)["workers"].items():
            held = info["metrics"]["memory"]
            if info["metrics"]["task_counts"].get("executing"):
                # Another job's running tasks will be gone when ours take their threads.
                held = min(held, info["metrics"]["managed_bytes"] + _IDLE_WORKER_BYTES)
            workers.append(
                Worker(f"worker {address}", info["nthreads"], info["memory_limit"] or math.inf, held)
            )
        return workers

    def worker_threads(self) -> dict[str, int]:
        """The threads at each worker's address, or those of this process."""
        return {"": self.threads} if self.client is None else self.client.nthreads() or {"": 1}

    def threads_each(self, tasks: int) -> int:
        """Threads for each of so many tasks to use, so that a few tasks still fill their machines."""
        counts = self.worker_threads().values()
        return max(min(counts) // -(-tasks // len(counts)), 1)


def task_threads(count: int) -> Threads:
    """Threads for a long task, which stop early on a worker if the job is cancelled."""
    state = running_task()
    if state is None:
        return Threads(count)
    from distributed import Reschedule

    def stop_if_cancelled(rows: int) -> None:
        # Unlike an error, this is harmless if the scheduler has just asked for the task again.
        if state.state == "cancelled":
            raise Reschedule

    return Threads(count, stop_if_cancelled)


def _run_on_cluster(
    client: Client,
    tasks: Mapping[Any, Any],
    places: Mapping[Any, str],
    keys: list[Any],
    watch: Watch,
    advance: Callable[[int], object],
) -> list[Any]:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError, FuturesCancelledError
    from distributed.comm import CommClosedError
    from distributed.utils import key_split_group

    groups = list({key_split_group(key) for key in tasks})
    everything: Any = client.get(_placed(tasks, places), [*keys, *watch], sync=False)
    futures, watched = everything[: len(keys)], dict(zip(watch, everything[len(keys) :], strict=True))
    done = 0
    try:
        while True:
            with suppress(TimeoutError):
                next((f for f in futures if not f.done()), futures[0]).exception(timeout=_POLL_SECONDS)
            for key in [key for key, future in watched.items() if future.status == "finished"]:
                watch[key](watched[key].result())
                watched.pop(key).release()
            if all(future.done() for future in futures):
                return client.gather(futures)
            for future in futures:
                if future.status == "error":
                    future.result()
            require_workers(client)
            finished = client.run_on_scheduler(_count_finished, groups, len(tasks))
            advance(max(finished - done, 0))
            done = max(finished, done)
    except KilledWorker as error:
        raise ClusterError(
            f"workers died repeatedly while running {error.task}, most likely for lack of memory: "
            "lower shard_rows, or give each worker thread more memory"
        ) from error
    except (FutureCancelledError, FuturesCancelledError, CommClosedError) as error:
        raise ClusterError("the job was cancelled, or the scheduler was lost: run it again") from error
    finally:
        # Not client.cancel: if a future has dependents, that makes the scheduler drop the whole client.
        for future in everything:
            future.release()


def _placed(tasks: Mapping[Any, Any], places: Mapping[Any, str]) -> Any:
    """The tasks, with the placed ones in a layer of their own that names their workers."""
    from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

    if not places:
        return tasks
    free = {key: task for key, task in tasks.items() if key not in places}
    wishes = {"workers": places.__getitem__, "allow_other_workers": True}
    placed = MaterializedLayer({key: tasks[key] for key in places}, wishes)
    return HighLevelGraph({"free": free, "placed": placed}, {"free": set(), "placed": set()})


def _count_finished(groups: list[str], total: int, dask_scheduler: Any) -> int:
    known = [dask_scheduler.task_groups[name] for name in groups if name in dask_scheduler.task_groups]
    return total - sum(group.states[state] for group in known for state in _PENDING_STATES) if known else 0
