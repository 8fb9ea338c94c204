import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from scipy import stats

from dentropy.cli import main
from dentropy.convert import convert
from dentropy.errors import OptionError
from dentropy.laws import LAWS
from dentropy.simulate import simulate
from dentropy.sources import open_source

LOG_DENSITIES = {
    "normal": lambda x: stats.norm.logpdf(x).sum(axis=1),
    "correlated": stats.multivariate_normal(cov=0.8 ** abs(np.subtract.outer(range(3), range(3)))).logpdf,
    "cube": lambda x: stats.uniform.logpdf(x).sum(axis=1),
    "student": stats.multivariate_t(shape=np.eye(3), df=5).logpdf,
    "banana": lambda x: stats.norm.logpdf(x - np.outer((x[:, 0] ** 2 - 1) / 2, [0, 1, 0])).sum(axis=1),
}


def stored(path):
    return zarr.open_array(path, mode="r")[:]


@pytest.mark.parametrize("law", LAWS)
def test_the_known_entropy_is_that_of_the_stored_rows(law, tmp_path):
    source = simulate(tmp_path / "s.zarr", rows=200_000, dimension=3, law=law)
    log_density = LOG_DENSITIES[law](stored(tmp_path / "s.zarr"))
    assert source.known_entropy(1) == pytest.approx(-log_density.mean(), abs=0.015)
    for alpha in (0.8, 2):
        expected = np.log(np.exp((alpha - 1) * log_density).mean()) / (1 - alpha)
        assert source.known_entropy(alpha) == pytest.approx(expected, abs=0.03)
    recorded = zarr.open_array(tmp_path / "s.zarr", mode="r").attrs["dentropy"]["entropy"]
    assert recorded["2"] == source.known_entropy(2)


def test_the_entropy_is_known_only_for_all_columns_and_where_finite(tmp_path):
    path = tmp_path / "s.zarr"
    source = simulate(path, rows=10, dimension=3, law="student", dtype=np.float32)
    assert source.columns.dtypes[0] == np.float32
    assert source.known_entropy(0.3) is None
    assert open_source(path, [0, 1]).known_entropy(1) is None
    assert open_source(path, [2, 0, 1]).known_entropy(1) == source.known_entropy(1)
    assert convert(path, tmp_path / "copy.zarr").known_entropy(1) == source.known_entropy(1)


def test_rows_depend_on_the_seed_and_not_on_the_workers(client, tmp_path, monkeypatch):
    monkeypatch.setattr("dentropy.sources.writer.CHUNK_VALUES", 300)
    simulate(tmp_path / "local", rows=950)
    simulate(tmp_path / "other", rows=950, seed=1)
    monkeypatch.setattr("dentropy.simulate.MOST_TASKS", 3)
    simulate(tmp_path / "cluster", rows=950, client=client)
    assert_array_equal(stored(tmp_path / "cluster"), stored(tmp_path / "local"))
    assert len(np.unique([stored(tmp_path / "local"), stored(tmp_path / "other")])) == 2 * 950 * 3


@pytest.mark.parametrize(
    "option", [{"rows": 0}, {"rows": 1.5}, {"dimension": -1}, {"seed": -1}, {"law": "x"}, {"dtype": "int8"}]
)
def test_bad_options_write_nothing(option, tmp_path):
    with pytest.raises(OptionError, match=f"^{next(iter(option))} must"):
        simulate(tmp_path / "s.zarr", **option)
    assert not any(tmp_path.iterdir())


def test_the_command_prints_the_entropy(tmp_path, capsys):
    command = ["simulate", str(tmp_path / "s.zarr"), "--rows", "2e3", "--dimension", "3"]
    assert main(command) == 0
    assert "True Shannon entropy: 4.2568 nats" in capsys.readouterr().out
    assert stored(tmp_path / "s.zarr").shape == (2000, 3)
    assert main(command) == 2
    assert main([*command, "--overwrite"]) == 0
