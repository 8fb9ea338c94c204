import pickle

import numpy as np
import pytest

from dentropy.sources import open_source


@pytest.fixture
def rows():
    return np.random.default_rng(0).standard_normal((1000, 3))


@pytest.fixture(scope="session")
def read():
    """Read every block as a worker would, and check what the blocks promise."""

    def read(data, columns=None, max_rows=230):
        source = open_source(data, columns)
        parts, end = [], 0
        for start, stop, rows in source.blocks(max_rows):
            part = (
                rows.compute(scheduler="sync")
                if hasattr(rows, "dask")
                else pickle.loads(pickle.dumps(rows))()
            )
            assert start == end and 0 < stop - start <= max_rows
            assert part.shape == (stop - start, len(source.columns))
            assert part.dtype == np.float64 and part.flags.c_contiguous
            parts.append(part)
            end = stop
        assert end == source.n_rows
        return np.concatenate(parts)

    return read


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("dentropy.sources.faults.RETRY_SECONDS", (0, 0, 0))
