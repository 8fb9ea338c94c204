"""Finding the cluster, and checking that it can run dentropy before any work is sent."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, Any

from dentropy.errors import ClusterError, OptionError
from dentropy.sources.locations import without_secrets

if TYPE_CHECKING:
    from distributed import Client, Security

_TIMEOUT = "distributed.comm.timeouts.connect"
_TLS_SETTINGS = (
    "distributed.comm.tls.ca-file, .client.cert and .client.key in Dask's configuration, "
    "or the Airflow connection's TLS files"
)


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


def connect(scheduler: Any, security: Security | None = None) -> Client:
    """Open a client on an address, a scheduler file or a cluster object, or fail in bounded time.

    TLS comes from ``security``, else from the cluster object, else from Dask's configuration.
    """
    from distributed import Client, Security

    security = security or getattr(scheduler, "security", None) or Security()
    address = _address_of(getattr(scheduler, "scheduler_address", scheduler), security)
    arguments = _connection_arguments(address, security)
    try:
        _shake_hands(address, arguments)
        return Client(address, security=security, set_as_default=False, timeout=_timeout())
    except Exception as error:
        raise ClusterError(
            f"cannot connect to the scheduler at {address}: {_explain(error, address)}"
        ) from error


def check_cluster(client: Client) -> None:
    """Refuse a cluster with no workers, or one whose software differs from the client's."""
    if client.asynchronous:
        raise OptionError("the Dask client is asynchronous: give the scheduler's address instead")
    if client.status != "running":
        raise ClusterError(f"the Dask client is {client.status}: open a new one")
    require_workers(client)
    versions: Any = client.get_versions(packages=["dentropy"])
    ours = versions["client"]["packages"]["dentropy"]
    workers = {f"worker {address}": found for address, found in versions["workers"].items()}
    for host, found in {"the scheduler": versions["scheduler"], **workers}.items():
        if (theirs := found["packages"].get("dentropy")) != ours:
            has = f"has dentropy {theirs}" if theirs else "does not have dentropy"
            raise ClusterError(f"{host} {has}: install dentropy {ours} there, as on the client")


def require_workers(client: Client) -> None:
    """Wait a bounded time for the cluster to have a worker."""
    if client.nthreads():
        return
    # An adaptive cluster starts no worker until it has a task.
    demand = client.submit(int, pure=False)
    try:
        client.wait_for_workers(1, timeout=_timeout())
    except TimeoutError:
        raise ClusterError(
            f"the cluster has no workers after {_timeout():g} s: start some with `dask worker ADDRESS`, "
            f"or raise {_TIMEOUT} to wait longer"
        ) from None
    finally:
        demand.cancel()


def _timeout() -> float:
    import dask

    return dask.utils.parse_timedelta(dask.config.get(_TIMEOUT))


def _address_of(scheduler: Any, security: Security) -> str:
    from distributed.comm import get_address_host, normalize_address

    if not isinstance(scheduler, str | os.PathLike):
        raise OptionError(
            f"client must be a Dask Client, an address or a scheduler file, not {type(scheduler).__name__}"
        )
    place = os.path.expanduser(scheduler)
    if os.path.isfile(place):
        place = _read_scheduler_file(place)
    elif ":" not in place:
        raise ClusterError(f"{place!r} is neither a scheduler file nor an address such as tcp://host:8786")
    if without_secrets(place) != place:
        raise OptionError(
            f"a Dask address takes no password or token: use {without_secrets(place)}, with TLS certificates"
        )
    address = f"tls://{place}" if security.require_encryption and "://" not in place else place
    try:
        get_address_host(address)
    except ValueError:
        raise OptionError(f"{place} is not an address such as tcp://host:8786 or tls://host:8786") from None
    return normalize_address(address)


def _read_scheduler_file(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return str(json.load(file)["address"])
    except (ValueError, KeyError, TypeError):
        raise ClusterError(
            f"{path} holds no scheduler's address: give the file that `dask scheduler --scheduler-file` wrote"
        ) from None


def _connection_arguments(address: str, security: Security) -> dict[str, Any]:
    try:
        arguments = security.get_connection_args("client")
    except OSError as error:
        # The settings are not quoted, as Dask lets them hold the key itself.
        raise OptionError(f"cannot load the TLS files ({error.strerror}): check {_TLS_SETTINGS}") from None
    if address.startswith("tls://") and arguments["ssl_context"] is None:
        raise OptionError(f"the scheduler at {address} needs a TLS certificate: set {_TLS_SETTINGS}")
    if address.startswith("tcp://") and security.require_encryption:
        raise OptionError(f"{address} is not encrypted, and the TLS settings require it: use tls://")
    return arguments


def _shake_hands(address: str, arguments: dict[str, Any]) -> None:
    """Fail where a Client would wait for ever: on a port that accepts the connection and says nothing."""
    from distributed import comm
    from distributed.utils import LoopRunner

    async def greet() -> None:
        await (await comm.connect(address, timeout=_timeout(), **arguments)).close()

    loop = LoopRunner()
    loop.start()
    try:
        # The extra second lets Dask's own error, which has the cause, come first.
        loop.run_sync(greet, callback_timeout=_timeout() + 1)
    finally:
        loop.stop()


def _explain(error: BaseException, address: str) -> str:
    """Why a connection failed, and what to do."""
    import ssl

    from distributed.comm import CommClosedError

    cause = error
    while cause.__cause__ is not None:
        cause = cause.__cause__
    cause = getattr(cause, "real_error", None) or cause
    refused = isinstance(cause, ssl.SSLError) or isinstance(error, CommClosedError)
    if refused and address.startswith("tls://"):
        return (
            f"the TLS handshake failed ({getattr(cause, 'reason', None) or 'connection closed'}); check that "
            f"the scheduler uses TLS, and that its authority signed the certificate in {_TLS_SETTINGS}"
        )
    if refused:
        return (
            f"it closed the connection; if it uses TLS, start the address with tls:// and set {_TLS_SETTINGS}"
        )
    if isinstance(error, OSError):
        reason = getattr(cause, "strerror", None) or "no answer"
        return (
            f"{reason} for {_timeout():g} s; check that it is running and that this is its port, "
            f"not the dashboard's, or raise {_TIMEOUT} to wait longer"
        )
    return f"{' '.join(str(error).split())}; check the address, and that it runs the same Dask as this client"
