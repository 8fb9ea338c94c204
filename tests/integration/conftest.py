"""One S3 server and one TLS cluster, both on loopback, serve all the tests here."""

import os

import pytest
import s3fs
from moto.server import ThreadedMotoServer

from tests.integration.compose import Compose, free_port, listening_hosts


@pytest.fixture(scope="package")
def s3_port():
    return free_port()


@pytest.fixture(scope="package")
def environment(s3_port):
    """For every process that the tests start: none of the user's own Airflow, AWS or Dask settings."""
    ours = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "secret-of-the-store",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    theirs = ("AIRFLOW", "AWS_", "DASK_")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)} | ours


@pytest.fixture(scope="package")
def s3(environment, s3_port):
    server = ThreadedMotoServer("127.0.0.1", s3_port, verbose=False)
    server.start()
    filesystem = s3fs.S3FileSystem(
        key=environment["AWS_ACCESS_KEY_ID"],
        secret=environment["AWS_SECRET_ACCESS_KEY"],
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        use_listings_cache=False,
    )
    filesystem.mkdir("bucket")
    yield filesystem
    server.stop()


@pytest.fixture(scope="package")
def compose(tmp_path_factory, environment):
    """The Compose file's scheduler and workers, running."""
    project = Compose(tmp_path_factory.mktemp("compose"), environment)
    try:
        project.run("certificate")
        project.start("scheduler")
        project.start("worker")
        yield project
    finally:
        project.stop()


@pytest.fixture(scope="package")
def tls_client(compose):
    with compose.client() as client:
        client.wait_for_workers(2, timeout=120)
        assert set().union(*map(listening_hosts, compose.processes)) == {"127.0.0.1"}
        yield client
