"""Public data sets, from their files as they are: a stable estimate, or the true cause of a refusal."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import dentropy
from tests.checks.samples import shuffled


def assert_credible(result, rows):
    """No law has more entropy than the normal one of its covariance, and random halves must agree."""
    bound = np.linalg.slogdet(2 * np.pi * np.e * np.cov(rows.T))[1] / 2
    assert result.value <= bound
    first, second = map(dentropy.entropy, np.array_split(shuffled(rows), 2))
    assert abs(first.value - second.value) <= 3 * np.hypot(first.standard_error, second.standard_error)


def test_magic(public_data):
    path = public_data / "magic" / "magic04.data"
    with pytest.raises(ValueError, match="column 10.*columns"):
        dentropy.entropy(path)
    result = dentropy.entropy(path, columns=range(10))
    assert (result.data[0]["rows"], result.data[0]["repeats"]) == (19_020, 115)
    assert_credible(result, np.loadtxt(path, delimiter=",", usecols=range(10)))


def test_posteriordb(public_data):
    with zipfile.ZipFile(next((public_data / "posteriordb").glob("*.json.zip"))) as archive:
        chains = json.loads(archive.read(archive.namelist()[0]))
    draws = pd.concat(map(pd.DataFrame, chains))
    result = dentropy.entropy(draws)
    assert result.notes == []
    assert_credible(result, draws.to_numpy())


def test_wine(public_data):
    path = public_data / "wine" / "winequality-white.csv"
    rows = np.loadtxt(path, delimiter=",")
    # Citric acid is 0.49 in five times as many wines as 0.48 or 0.50.
    assert [np.sum(rows[:, 2] == value) for value in (0.48, 0.49, 0.5)] == [39, 215, 35]
    for data in (path, shuffled(rows)):
        with pytest.raises(ValueError, match="column 2 is exactly 0.49|near-copies"):
            dentropy.entropy(data)


def test_occupancy(public_data):
    path = public_data / "occupancy" / "datatraining.txt"
    for columns, cause in [
        (None, "date.*columns"),
        (["Temperature", "Light", "CO2"], "column 'Light' is exactly 0 in 63"),
        (["Temperature", "Occupancy"], "column 'Occupancy' is discrete"),
        (["Temperature", "Humidity", "CO2"], "time series that is too short"),
    ]:
        with pytest.raises(ValueError, match=cause):
            dentropy.entropy(path, columns=columns)
