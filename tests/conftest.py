import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def cluster():
    from tests.cluster_processes import Cluster

    with Cluster(workers=2) as running:
        yield running


@pytest.fixture(scope="session")
def client(cluster):
    """A client of real scheduler and worker processes. It is not the ambient client."""
    return cluster.client


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets named by DENTROPY_DATA."""
    folder = os.environ.get("DENTROPY_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("DENTROPY_DATA does not name a folder of public data")
    return Path(folder)
