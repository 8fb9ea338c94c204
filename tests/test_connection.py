"""Schedulers that cannot be used give one clear error, in bounded time."""

import socket

import dask
import pytest
from distributed import Client, LocalCluster

from dentropy.cluster.connection import check_cluster, connect
from dentropy.errors import ClusterError, OptionError


@pytest.fixture
def impatient():
    with dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        yield


@pytest.fixture
def port():
    """A socket that holds a port, and refuses connections until it is told to listen."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        yield server


@pytest.fixture
def empty_cluster():
    with LocalCluster(
        n_workers=0, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster


@pytest.mark.parametrize(("listens", "reason"), [(False, "Connection refused"), (True, "no answer")])
def test_a_port_without_a_scheduler(impatient, port, listens, reason):
    if listens:
        port.listen()
    with pytest.raises(ClusterError, match=f"cannot connect to the scheduler at tcp://127.0.0.1:.*{reason}"):
        connect(f"127.0.0.1:{port.getsockname()[1]}")


def test_a_scheduler_file_that_is_missing_or_holds_no_address(tmp_path):
    with pytest.raises(ClusterError, match="neither a scheduler file nor an address"):
        connect(tmp_path / "scheduler.json")
    (tmp_path / "scheduler.json").write_text("{")
    with pytest.raises(ClusterError, match="holds no scheduler's address"):
        connect(tmp_path / "scheduler.json")


@pytest.mark.parametrize(
    ("address", "settings", "message"),
    [
        ("tcp://me:hunter2@127.0.0.1:{}", {}, "takes no password"),
        ("tcp://127.0.0.1:{}?token=hunter2", {}, "takes no password"),
        ("http://127.0.0.1:{}", {}, "not an address such as"),
        ("tcp://127.0.0.1:port", {}, "not an address such as"),
        ("tls://127.0.0.1:{}", {}, "needs a TLS certificate"),
        (
            "tls://127.0.0.1:{}",
            {"tls.ca-file": "hunter2", "tls.client.cert": "hunter2"},
            "cannot load the TLS",
        ),
        ("tcp://127.0.0.1:{}", {"require-encryption": True}, "is not encrypted"),
    ],
)
def test_what_is_refused_before_connecting(port, address, settings, message):
    settings = {f"distributed.comm.{name}": value for name, value in settings.items()}
    with dask.config.set(settings), pytest.raises(OptionError, match=message) as caught:
        connect(address.format(port.getsockname()[1]))
    assert "hunter2" not in str(caught.value)


def test_no_workers_and_then_a_closed_client(empty_cluster):
    with (
        Client(empty_cluster, set_as_default=False) as client,
        dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}),
        pytest.raises(ClusterError, match="no workers after 0.3 s"),
    ):
        check_cluster(client)
    with pytest.raises(ClusterError, match="client is closed"):
        check_cluster(client)


def test_an_adaptive_cluster_is_woken(empty_cluster):
    empty_cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=100)
    with connect(empty_cluster) as client:
        check_cluster(client)
        assert client.nthreads()
