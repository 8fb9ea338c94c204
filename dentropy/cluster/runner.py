"""Running task graphs on a cluster or on local threads, with progress and clean cancellation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from dentropy.cluster.connection import ambient_client, check_cluster, connect
from dentropy.errors import ClusterError
from dentropy.progress import Progress, stage
from dentropy.threads import local_threads, serial_blas

if TYPE_CHECKING:
    from distributed import Client

_POLL_SECONDS = 0.5
_PENDING_STATES = ("waiting", "queued", "processing", "no-worker")


class Runner:
    """Where a job's tasks run: on ``client``, else on the ambient client, else on local threads.

    A client that was lent is never closed; one opened from an address or a scheduler file is.
    """

    def __init__(self, client: Any = None, progress: Progress = None) -> None:
        self.progress = progress
        self.client: Client | None = None
        #: The most tasks that run at once without a cluster.
        self.threads = local_threads()
        self._given = getattr(client, "scheduler_address", client)
        self._owned = False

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
        if self._owned and self.client is not None:
            self.client.close()

    def task(self, block: Any) -> Any:
        """What to pass to a task that will open ``block`` with ``sources.load``."""
        return block.rows

    def compute(self, delayeds: Sequence[Any], label: str) -> list[Any]:
        """The values of Dask Delayed objects."""
        from dentropy.cluster.graph import Graph

        graph = Graph()
        return self.run(graph.tasks, [ref.key for ref in graph.include(delayeds)], label)

    def run(self, tasks: Mapping[Any, Any], keys: list[Any], label: str) -> list[Any]:
        """The values of ``keys``. However this ends, nothing is left running or held."""
        from dask.optimization import cull

        tasks = cull(tasks, keys)[0]
        with stage(label, len(tasks), self.progress) as advance:
            if self.client is not None:
                return _run_on_cluster(self.client, tasks, keys, advance)
            import dask.threaded

            callbacks = [(None, None, None, lambda *_: advance(1), None)]
            with serial_blas():
                return list(dask.threaded.get(tasks, keys, num_workers=self.threads, callbacks=callbacks))


def _run_on_cluster(
    client: Client, tasks: Mapping[Any, Any], keys: list[Any], advance: Callable[[int], object]
) -> list[Any]:
    from distributed import KilledWorker, wait
    from distributed.client import FutureCancelledError, FuturesCancelledError
    from distributed.comm import CommClosedError
    from distributed.utils import key_split_group

    groups = list({key_split_group(key) for key in tasks})
    futures: Any = client.get(tasks, keys, sync=False)
    done = 0
    try:
        while not all(future.done() for future in futures):
            with suppress(TimeoutError):
                wait(futures, timeout=_POLL_SECONDS)
                break
            for future in futures:
                if future.status == "error":
                    future.result()
            finished = client.run_on_scheduler(_count_finished, groups, len(tasks))
            advance(max(finished - done, 0))
            done = max(finished, done)
        return client.gather(futures)
    except KilledWorker as error:
        raise ClusterError(
            f"workers died repeatedly while running {error.task}, most likely for lack of memory: "
            "lower shard_rows, or give each worker thread more memory"
        ) from error
    except (FutureCancelledError, FuturesCancelledError, CommClosedError) as error:
        raise ClusterError("the job was cancelled, or the scheduler was lost: run it again") from error
    finally:
        with suppress(Exception):
            client.cancel(futures)


def _count_finished(groups: list[str], total: int, dask_scheduler: Any) -> int:
    known = [dask_scheduler.task_groups[name] for name in groups if name in dask_scheduler.task_groups]
    return total - sum(group.states[state] for group in known for state in _PENDING_STATES) if known else 0
