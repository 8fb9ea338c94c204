"""Arrays and tables that arrive as Python objects."""

from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import dentropy
from dentropy.convert import convert
from dentropy.errors import DataError, OptionError
from dentropy.sources import open_source
from dentropy.sources.source import regular_spans, spans

NAMES = ["a", "b", "c"]


def dataset(rows):
    return xr.Dataset({name: ("time", column) for name, column in zip(NAMES, rows.T, strict=True)})


UNNAMED = {
    "array": lambda x: x,
    "fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f8"),
    "matrix": lambda x: x.view(np.matrix),
    "list": lambda x: x.tolist(),
    "objects": lambda x: x.astype(object),
    "dask": lambda x: da.from_array(x, (70, 3)),
    "dask, columns split": lambda x: da.from_array(x, (600, 1)),
    "dask, unknown sizes": lambda x: dd.from_array(x, 300).values,
    "dask, empty chunk": lambda x: da.from_array(x, ((400, 0, 600), 3)),
}
NAMED = {
    "dict": lambda x: dict(zip(NAMES, x.T, strict=True)),
    "records": lambda x: np.rec.fromarrays(x.T, names=NAMES),
    "pandas": lambda x: pd.DataFrame(x, columns=NAMES),
    "pandas on arrow": lambda x: pd.DataFrame(x, columns=NAMES, dtype="double[pyarrow]"),
    "dask frame": lambda x: dd.from_pandas(pd.DataFrame(x, columns=NAMES), 3),
    "xarray": lambda x: xr.DataArray(x, {"name": NAMES}, ("row", "name")),
    "lazy xarray": lambda x: xr.DataArray(x, {"name": NAMES}, ("row", "name")).chunk(row=400),
    "dataset": dataset,
    "lazy dataset": lambda x: dataset(x).chunk(time=400),
}


@pytest.mark.parametrize("kind", UNNAMED | NAMED)
def test_every_kind_gives_the_same_rows(kind, rows, read):
    data = (UNNAMED | NAMED)[kind](rows)
    assert_array_equal(read(data), rows)
    assert_array_equal(read(data, [2, "a" if kind in NAMED else 0]), rows[:, [2, 0]])
    assert open_source(data, [2]).columns.describe(0) == ("column 'c'" if kind in NAMED else "column 2")


@pytest.mark.parametrize("wrap", [np.asarray, list, pd.Series, xr.DataArray, da.from_array])
def test_one_dimension_is_one_column(wrap, rows, read):
    assert_array_equal(read(wrap(rows[:, 0])), rows[:, :1])


def test_float64_in_memory_is_not_copied(rows):
    assert np.shares_memory(open_source(rows).array, rows)


@pytest.mark.parametrize(
    "data",
    [
        np.ma.masked_equal([1, -999, 3], -999),
        np.ma.masked_equal([1.0, -999, 3], -999),
        da.ma.masked_equal(da.from_array(np.array([1, -999, 3]), 2), -999),
        [1, None, Decimal(3)],
        pd.Series([1, None, 3], dtype="Int16"),
        pd.Series([1, pd.NA, 3], dtype=object),
        xr.DataArray([1, -999, 3], attrs={"_FillValue": -999}),
    ],
)
def test_missing_values_become_nan(data, read):
    assert_array_equal(read(data), [[1], [np.nan], [3]])


def test_a_masked_array_is_left_as_it_was():
    data = np.ma.masked_equal([1.0, -999, 3], -999)
    open_source(data)
    assert data.data[1] == -999


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.ones((5, 2), complex), "column 0 of the array holds complex numbers"),
        ([["1", "2"]], "holds text"),
        (np.ones((4, 3, 2)), r"3 dimensions, shape \(4, 3, 2\)"),
        (np.ones((4, 0)), "no columns"),
        ([[1, 2], [3]], "differ in length"),
        (None, "cannot read rows from a NoneType"),
        ({"a": [1, 2], "b": [1]}, "column 'b' of the table has 1 values"),
        (
            pd.DataFrame({"x": [1.0], "when": pd.to_datetime(["2020"], utc=True)}),
            "'when' .* dates.* among x with",
        ),
        (pd.DataFrame({"x": [1.0], "site": ["a"]}), "'site' .* text"),
        (pd.DataFrame({"x": [1.0], "kind": pd.Categorical([1])}), "'kind' .* categories"),
        (dd.from_pandas(pd.DataFrame({"x": [1.0], "site": ["a"]})), "'site' .* text"),
        (xr.Dataset({"a": ("x", [1, 2]), "b": ("y", [1, 2])}), "several arrays"),
    ],
)
def test_what_is_not_a_table_of_real_numbers_is_refused(data, cause):
    with pytest.raises(DataError, match=cause):
        open_source(data)


@pytest.mark.parametrize(
    "wrap",
    [
        np.array,
        list,
        lambda x: np.array(x, np.uint64),
        lambda x: pd.DataFrame({"a": 0.5, "b": x}),
        lambda x: da.from_array(np.array(x), 1),
        lambda x: xr.Dataset({"a": ("t", [0.5, 1.5]), "b": ("t", x)}).chunk(t=1),
    ],
)
def test_integers_are_never_rounded_silently(wrap, read):
    assert read(wrap([5, 2**60]))[1, -1] == 2**60
    with pytest.raises(DataError, match=f"row 1 of column .* holds {2**60 + 1}"):
        read(wrap([5, 2**60 + 1]))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (["a", 0], "column 'a' twice"),
        (["z"], "no column 'z'.* a, b, b"),
        ([3], "no column 3"),
        ("b", "several columns"),
        ([], "selects nothing"),
        ([0.5], "name or number"),
        ([True, False, True], "name or number"),
    ],
)
def test_bad_selections(columns, cause, rows):
    with pytest.raises(OptionError, match=cause):
        open_source(pd.DataFrame(rows, columns=["a", "b", "b"]), columns)


def test_stored_dtypes_are_kept():
    frame = pd.DataFrame({"a": np.ones(2, "f2"), "b": pd.array([1, None], "Int16")})
    assert open_source(frame).columns.dtypes == (np.float16, np.int16)


def test_an_encoding_gives_the_step_only_while_the_values_fit_it(rows):
    packed = xr.decode_cf(
        xr.Dataset({"v": (("r", "c"), (rows * 100).astype("i2"), {"scale_factor": 0.01})})
    ).v
    assert_allclose(open_source(packed).columns.steps, 0.01)
    assert open_source(packed.copy(data=rows)).columns.steps == (None,) * 3


def test_a_scalar_variable_can_be_left_out(rows, read):
    with_scalar = xr.decode_cf(dataset(rows).assign(crs=((), 0, {"_FillValue": -1})))
    assert_array_equal(read(with_scalar, NAMES), rows)


def test_a_filtered_dask_frame_with_empty_partitions(rows, read):
    frame = pd.DataFrame(rows, columns=NAMES).sort_values("a", ignore_index=True)
    lazy = dd.from_pandas(frame, 5)
    assert_array_equal(read(lazy[lazy.a > 0]), frame[frame.a > 0])


def test_spans_join_small_chunks_and_split_large_ones():
    assert spans([3, 3, 3, 25, 0, 2], 10) == [(0, 9), (9, 17), (17, 25), (25, 34), (34, 36)]
    assert regular_spans(25, 4, 10) == [(0, 8), (8, 16), (16, 25)]
    assert regular_spans(0, 4, 10) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda frame, client, folder: convert(frame, folder / "out.zarr", client=client).n_rows,
        lambda frame, client, folder: len(dentropy.sliding_entropy(frame, window=1, client=client)),
        lambda frame, client, folder: len(
            dentropy.EntropyDetector(0.1)
            .fit(frame, client=client)
            .detect(frame, frame.a > 0, client=client)
            .scores
        ),
        lambda frame, client, folder: (
            dentropy.dry_run(
                np.zeros(1000), np.zeros(1000), given=frame, measure="mutual-information", client=client
            ).rows
        ),
    ],
    ids=["convert", "sliding_entropy", "detector", "dry_run"],
)
def test_rows_are_counted_on_the_given_client(call, client, rows, tmp_path):
    frame = dd.from_pandas(pd.DataFrame(rows, columns=NAMES), 2)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed away from the client")):
        assert call(frame, client, tmp_path) == len(rows)
