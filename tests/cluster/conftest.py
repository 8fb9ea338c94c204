import numpy as np
import pytest
import zarr


@pytest.fixture(scope="session")
def rows():
    """A curved law, so that the fitted map and the neighbours both matter."""
    z = np.random.default_rng(0).standard_normal((12_000, 3))
    z[:, 1] += z[:, 0] ** 2
    return z


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    def save(values, chunks=(1000, 3)):
        path = tmp_path_factory.mktemp("store") / "rows.zarr"
        zarr.create_array(path, data=values, chunks=chunks)
        return path

    return save


@pytest.fixture(scope="session")
def store(save, rows):
    return save(rows)
