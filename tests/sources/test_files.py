"""The .npy, Parquet and JSON formats, and public data sets as they are published."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dentropy.errors import DataError
from dentropy.sources import open_source


@pytest.fixture
def frame(rows):
    return pd.DataFrame(rows, columns=["a", "b", "c"])


@pytest.mark.parametrize("arrange", [np.asarray, np.asfortranarray, np.float32])
def test_npy_is_read_on_demand(arrange, tmp_path, rows, read):
    path, rows = tmp_path / "data.npy", arrange(rows)
    np.save(path, rows)
    assert open_source(path).array is None
    assert_array_equal(read(path), rows)
    for data in (path, np.load(path, mmap_mode="r")):
        assert_array_equal(read(data, [2, 0]), rows[:, [2, 0]])


@pytest.mark.parametrize("group_rows", [70, 1000])
def test_parquet_by_row_groups(group_rows, tmp_path, frame, read, monkeypatch):
    monkeypatch.setattr("dentropy.sources.parquet.BATCH_VALUES", 300)
    path = tmp_path / "data.parquet"
    frame = frame.sample(frac=1, random_state=0)
    frame.to_parquet(path, row_group_size=group_rows)
    assert_array_equal(read(path), frame)
    assert_array_equal(read(path, ["c", 0]), frame[["c", "a"]])


def test_a_parquet_folder_keeps_its_order_and_matches_columns_by_name(tmp_path, frame, read):
    for part in range(11):
        names = ["c", "b", "a"] if part == 4 else ["a", "b", "c"]
        frame[100 * part : 100 * part + 100][names].to_parquet(tmp_path / f"part.{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").write_text("About these files")
    assert_array_equal(read(tmp_path), frame)
    frame[["a", "b"]].to_parquet(tmp_path / "part.11.parquet")
    with pytest.raises(DataError, match="part.11.parquet has no column 'c'"):
        open_source(tmp_path)


def test_parquet_types(tmp_path, read):
    path = tmp_path / "data.parquet"
    table = {"n": pd.array([1, None], "Int32"), "price": [Decimal("1.25"), None], "site": ["a", "b"]}
    pd.DataFrame(table).to_parquet(path)
    assert_array_equal(read(path, ["n", "price"]), [[1, 1.25], [np.nan, np.nan]])
    assert open_source(path, ["n", "price"]).columns.steps == (None, 0.01)
    with pytest.raises(DataError, match="'site' .* text.* among n, price"):
        open_source(path)


def test_a_damaged_row_group_is_named(tmp_path, frame, read):
    path = tmp_path / "data.parquet"
    frame.to_parquet(path, row_group_size=500)
    path.write_bytes(b"PAR1" + b"\xff" * 40 + path.read_bytes()[44:])
    with pytest.raises(DataError, match="row group 0 of .*data.parquet is corrupt"):
        read(path)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame.to_dict("list"),
        lambda frame: [frame[:400].to_dict("list"), frame[400:][["b", "c", "a"]].to_dict("list")],
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.values.tolist(),
    ],
    ids=["columns", "chains", "records", "rows"],
)
def test_json(arrange, tmp_path, frame, read):
    (tmp_path / "data.json").write_text(json.dumps(arrange(frame)))
    assert_array_equal(read(tmp_path / "data.json"), frame)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '[{"a": [1, 2], "b": [1]}, {"a": [1], "b": [1, 2]}]', "item 0 .* differ in length"),
        ("a.json", '[{"a": [1]}, {"b": [1]}]', "item 1 .* other names"),
        ("a.json", '{"a": {"0": 1, "1": 2}}', 'rows or columns.*orient="records"'),
        ("a.json", "[[1, 2], [3]]", "differ in length"),
        ("a.json", '{"a": [1', "a.json is corrupt"),
        ("a.npy", "1,2", "a.npy is corrupt"),
        ("a.parquet", "1,2", "a.parquet is corrupt"),
        ("a.xlsx", "", "pandas.read_excel"),
    ],
)
def test_files_that_cannot_be_read(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=cause):
        open_source(tmp_path / name)
    with pytest.raises(DataError, match="neither a Zarr store nor Parquet|corrupt"):
        open_source(tmp_path)


def test_public_data(public_data):
    wine, magic = public_data / "wine/winequality-white.csv", public_data / "magic/magic04.data"
    assert_array_equal(open_source(wine).array, np.loadtxt(wine, delimiter=","))
    with pytest.raises(DataError, match="column 10 .* text such as 'g'.* columns option"):
        open_source(magic)
    assert_array_equal(
        open_source(magic, range(10)).array, np.loadtxt(magic, delimiter=",", usecols=range(10))
    )

    occupancy = public_data / "occupancy/datatraining.txt"
    with pytest.raises(DataError, match="column 'date' .* among Temperature"):
        open_source(occupancy)
    assert_array_equal(
        open_source(occupancy, ["Light", 1]).array,
        pd.read_csv(occupancy)[["Light", "Temperature"]],
    )

    draws = open_source(next(public_data.glob("posteriordb/*.json.zip")))
    assert (draws.array.shape, draws.columns.names[-1]) == ((10_000, 10), "tau")
