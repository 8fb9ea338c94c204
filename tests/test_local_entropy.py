import numpy as np
import pytest
import zarr
from scipy import special, stats

import dentropy
from tests import naive

X = np.random.default_rng(0).standard_normal((6000, 3))
SURPRISAL = -stats.norm.logpdf(X).sum(axis=1)


def test_textbook_values_are_the_per_row_terms():
    volumes = 4 / 3 * np.pi * naive.nearest(X[:500], 4)[:, -1] ** 1.5
    local = dentropy.local_entropy(X[:500], weights="single", transform="none", k=4)
    np.testing.assert_allclose(local, np.log(499 * volumes) - special.digamma(4), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"shard_rows": 2000, "base": 2}])
def test_values_follow_the_true_surprisal_and_average_to_the_entropy(options):
    local = dentropy.local_entropy(X, **options)
    assert np.corrcoef(local, SURPRISAL)[0, 1] > 0.98
    assert local.mean() == pytest.approx(dentropy.entropy(X, **options).value, abs=1e-9)


@pytest.mark.parametrize("shard_rows", [None, 2000])
def test_repeated_rows_are_scored_and_missing_ones_are_nan(shard_rows):
    x = np.repeat(X[:3000], 2, axis=0)
    x[11, 1] = np.nan
    local = dentropy.local_entropy(x, nan_policy="omit", shard_rows=shard_rows)
    assert np.flatnonzero(np.isnan(local)).tolist() == [11]
    assert np.nanmean(np.abs(local - np.repeat(SURPRISAL[:3000], 2))) < 0.25


def test_a_cluster_writes_the_same_values_to_zarr(client, tmp_path):
    written = dentropy.local_entropy(X, shard_rows=2000, client=client, output=tmp_path / "local.zarr")
    np.testing.assert_allclose(written[:], dentropy.local_entropy(X, shard_rows=2000), atol=1e-6)
    with pytest.raises(ValueError, match="overwrite"):
        dentropy.local_entropy(X, output=tmp_path / "local.zarr")
    assert zarr.open_array(tmp_path / "local.zarr", mode="r").shape == (6000,)
