"""Finding the cluster, and checking that it can run dentropy before any work is sent."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

from dentropy.errors import ClusterError, OptionError

if TYPE_CHECKING:
    from distributed import Client


def running_task() -> Any:
    """The worker's record of the task that this thread is running, if it is running one."""
    if "distributed" not in sys.modules:
        return None
    from distributed.worker import thread_state

    if not hasattr(thread_state, "execution_state"):
        return None
    return thread_state.execution_state["worker"].state.tasks.get(thread_state.key)


def ambient_client() -> Client | None:
    """The default Dask client, unless this code is itself a task, which could then wait on itself."""
    if "distributed" not in sys.modules or running_task() is not None:
        return None
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None


def _timeout() -> float:
    import dask

    return dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))


def connect(scheduler: Any, security: Any = None) -> Client:
    """Open a client on an address or a scheduler file. TLS comes from Dask's configuration by default."""
    from distributed import Client

    if not isinstance(scheduler, str | os.PathLike):
        raise OptionError(
            f"client must be a Dask Client, an address or a scheduler file, not {scheduler!r:.40}"
        )
    place = os.fspath(scheduler)
    is_file = os.path.isfile(place)
    # Dask waits for ever on a scheduler file that does not exist.
    if not is_file and ":" not in place:
        raise ClusterError(f"{place!r} is neither a scheduler file nor an address such as tcp://host:8786")
    try:
        where = {"scheduler_file": place} if is_file else {"address": place}
        return Client(**where, security=security, set_as_default=False, timeout=_timeout())
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise ClusterError(
            f"cannot connect to the scheduler at {place} ({error.__cause__ or error}): check that it is running "
            "and, if it uses TLS, that the address starts with tls:// and that distributed.comm.tls.ca-file, "
            ".client.cert and .client.key are set in Dask's configuration"
        ) from error


def check_cluster(client: Client) -> None:
    """Refuse a cluster with no workers, or one whose software differs from the client's."""
    try:
        client.wait_for_workers(1, timeout=_timeout())
    except TimeoutError:
        raise ClusterError(
            f"the cluster has no workers after {_timeout():g} s: start some with `dask worker ADDRESS`, "
            "or raise distributed.comm.timeouts.connect to wait longer"
        ) from None
    versions: Any = client.get_versions(packages=["dentropy"])
    ours = versions["client"]["packages"]["dentropy"]
    hosts = {"the scheduler": versions["scheduler"]} | {
        f"worker {a}": v for a, v in versions["workers"].items()
    }
    for host, found in hosts.items():
        if (theirs := found["packages"].get("dentropy")) != ours:
            has = f"has dentropy {theirs}" if theirs else "does not have dentropy"
            raise ClusterError(f"{host} {has}: install dentropy {ours} there, as on the client")
