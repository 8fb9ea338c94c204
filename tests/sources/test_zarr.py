import pickle
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from dentropy.errors import DataError, SourceNotFoundError
from dentropy.sources import open_source

LAYOUTS = {
    "format 2": {"chunks": (100, 3), "zarr_format": 2},
    "format 2, column order": {"chunks": (100, 2), "zarr_format": 2, "order": "F"},
    "format 3": {"chunks": (100, 3)},
    "columns split": {"chunks": (500, 1)},
    "sharded": {"chunks": (50, 3), "shards": (400, 3)},
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
each_format = pytest.mark.parametrize("version", [2, 3])
pytestmark = pytest.mark.filterwarnings("ignore:.*(Consolidated metadata|Zarr V3 specification)")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.zarr"


@each_layout
@pytest.mark.parametrize("tile_bytes", [1000, 2**20])
def test_any_chunking_gives_the_same_rows(layout, tile_bytes, path, rows, read, monkeypatch):
    monkeypatch.setattr("dentropy.sources.zarr_arrays.TILE_BYTES", tile_bytes)
    array = zarr.create_array(path, data=rows, **layout)
    assert_array_equal(read(path), rows)
    assert_array_equal(read(array, [2, 0]), rows[:, [2, 0]])


@pytest.mark.parametrize("dtype", ["f2", ">f4", "i1", "u8", "bool"])
def test_dtypes_and_one_dimension(dtype, path, rows, read):
    values = abs(3 * rows[:, 0]).astype(dtype)
    zarr.create_array(path, data=values, chunks=(300,), zarr_format=2)
    assert_array_equal(read(path)[:, 0], values)
    assert open_source(path).columns.dtypes == (values.dtype,)


@each_layout
@pytest.mark.parametrize(("dtype", "fill"), [("f8", 0), ("f4", np.nan), ("i2", 0), ("i8", -1)])
def test_unwritten_chunks_are_missing(layout, dtype, fill, path, rows, read):
    array = zarr.create_array(path, shape=rows.shape, dtype=dtype, fill_value=fill, **layout)
    expected = (2 * rows).astype(dtype).astype(float)
    array[:500] = expected[:500]
    expected[500:] = np.nan
    assert_array_equal(read(path), expected)


def test_rows_after_a_writer_stopped_inside_a_chunk_are_missing(path, rows, read):
    zarr.create_array(path, shape=rows.shape, dtype=float, chunks=(200, 3))[:520] = rows[:520]
    rows[520:] = np.nan
    assert_array_equal(read(path), rows)


@pytest.mark.parametrize(("n_rows", "chunks"), [(60, (1, 1)), (60, (4, 3)), (201, (100, 1))])
def test_small_chunks_that_are_zero_by_chance_are_data(n_rows, chunks, path, rows, read):
    values = rows[:n_rows].astype(int)
    values[-4:] = 0
    array = zarr.create_array(path, data=values, chunks=chunks)
    assert array.nchunks_initialized < array.nchunks
    assert_array_equal(read(path), values)


def test_stored_zeros_and_values_equal_to_the_marker_are_data(path, rows, read):
    rows[200:400] = 0
    zarr.create_array(path, data=rows, chunks=(200, 3), config={"write_empty_chunks": True})
    assert_array_equal(read(path), rows)
    values = np.arange(600).reshape(200, 3).astype("u1") - np.uint8(2)
    assert_array_equal(read(zarr.create_array({}, data=values)), values)


@pytest.mark.parametrize("fill", [None, 254])
def test_any_fill_value_leaves_stored_integers_alone(fill, path, read):
    values = np.arange(600).reshape(200, 3).astype("u1") - np.uint8(2)
    zarr.create_array(path, data=values, fill_value=fill, zarr_format=2)
    assert_array_equal(read(path), values)


def test_a_fill_value_that_is_a_sentinel_is_missing_wherever_it_stands(path, read):
    zarr.create_array(path, data=np.float32([1, -9999.9, 3]), fill_value=-9999.9)
    assert_array_equal(read(path), [[1], [np.nan], [3]])


def test_a_store_that_a_worker_cannot_see_is_not_read_as_missing(path, rows):
    zarr.create_array(path, data=rows)
    (block,) = open_source(path).blocks(1000)
    shutil.rmtree(path)
    with pytest.raises(SourceNotFoundError, match="cannot see it"):
        block.rows()


@pytest.mark.parametrize(
    ("layout", "key"), [("format 2", "3.0"), ("columns split", "c/1/2"), ("sharded", "c/1/0")]
)
@pytest.mark.parametrize("kept", [0, 100])
def test_a_corrupt_chunk_is_named(layout, key, kept, path, rows, read):
    zarr.create_array(path, data=rows, **LAYOUTS[layout])
    (path / key).write_bytes((path / key).read_bytes()[:kept])
    with pytest.raises(DataError, match=f"chunk {key} of .*data.zarr is corrupt"):
        read(path)


@pytest.mark.parametrize("failures", [2, 100])
def test_read_errors_are_retried(failures, path, rows, monkeypatch):
    zarr.create_array(path, data=rows, chunks=rows.shape)
    (block,) = open_source(path).blocks(1000)
    get, errors = zarr.storage.LocalStore.get, [ConnectionResetError("reset by peer")] * failures

    async def flaky(*arguments, **options):
        if errors:
            raise errors.pop()
        return await get(*arguments, **options)

    monkeypatch.setattr(zarr.storage.LocalStore, "get", flaky)
    monkeypatch.delattr(zarr.storage.LocalStore, "get_sync", raising=False)
    if failures == 2:
        assert_array_equal(block.rows(), rows)
        assert not errors
    else:
        with pytest.raises(OSError, match="cannot read rows 0 to 999 .* reset by peer"):
            block.rows()


@each_format
@pytest.mark.parametrize("with_folder", [False, True])
def test_groups_and_zips(version, with_folder, path, rows, read):
    group = zarr.open_group(path, mode="w", zarr_format=version)
    group.create_array("run/samples", data=rows)
    assert_array_equal(read(path), rows)
    group.create_array("other", data=rows[:9])
    inside = (path.parent, path.name) if with_folder else (path,)
    archive = shutil.make_archive(path.parent / "packed", "zip", *inside)
    for store in (path, archive):
        assert_array_equal(read(f"{store}/run/samples"), rows)
        with pytest.raises(DataError, match=r"several arrays: other \(9, 3\), run/samples \(1000, 3\)"):
            open_source(store)


def test_a_zip_that_is_still_open_for_writing_is_not_harmed(tmp_path, rows, read):
    with zarr.storage.ZipStore(tmp_path / "data.zip", mode="w") as store:
        assert_array_equal(read(zarr.create_array(store, data=rows)), rows)
    assert_array_equal(read(tmp_path / "data.zip"), rows)


@each_format
def test_packing_and_fill_values_are_decoded_as_xarray_does(version, path, rows, read):
    rows[5] = np.nan
    table = xr.Dataset(
        {"a": ("time", rows[:, 0]), "b": ("time", rows[:, 1]), "c": ("time", rows[:, 2])},
        {"time": np.arange(1000), "depth": ("time", np.ones(1000))},
    )
    table["when"] = ("time", np.arange(1000).astype("M8[s]"))
    encoding = {
        "a": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 3.0, "_FillValue": -32768},
        "b": {"dtype": "f4", "_FillValue": -999.9, "chunks": 300},
        "c": {"missing_value": 1e20, "_FillValue": None},
    }
    table.to_zarr(path, zarr_format=version, encoding=encoding)
    expected = xr.open_zarr(path)[["c", "a", "b"]].to_dataarray().values.T
    assert np.isnan(expected[5]).all()
    assert_allclose(read(path, ["c", "a", "b"]), expected, rtol=1e-15)
    columns = open_source(path, ["a", "b"]).columns
    assert (columns.dtypes, columns.steps) == ((np.int16, np.float32), (0.01, None))
    with pytest.raises(DataError, match="'when' .* dates.* among a, b, c with"):
        open_source(path)


@each_format
def test_a_lone_variable_is_named_by_its_coordinate(version, path, rows, read):
    coordinates = {"row": np.arange(1000), "name": ["x", "y", "z"]}
    xr.Dataset({"samples": (("row", "name"), rows)}, coordinates).to_zarr(path, zarr_format=version)
    for location in (path, path / "samples"):
        assert_array_equal(read(location, ["z", "x"]), rows[:, [2, 0]])


def test_a_wrong_path_creates_nothing(path):
    with pytest.raises(SourceNotFoundError, match="nothing at .*data.zarr"):
        open_source(path)
    assert not path.exists()


def test_blocks_survive_a_change_of_directory(tmp_path, rows, monkeypatch):
    monkeypatch.chdir(tmp_path)
    array = zarr.create_array("data.zarr", data=rows)
    blocks = [open_source(data).blocks(1000)[0] for data in ("data.zarr", array)]
    monkeypatch.chdir("/")
    for block in blocks:
        assert_array_equal(block.rows(), rows)


def test_blocks_of_a_huge_store_are_small_and_follow_its_chunks(path):
    zarr.create_array(path, shape=(10**10, 6), chunks=(3000, 6), dtype=float)
    blocks = open_source(path).blocks(10**6)
    assert blocks[-1].stop == 10**10
    assert all(block.start % 3000 == 0 for block in blocks)
    assert len(pickle.dumps(blocks[-1].rows)) < 5000


def test_memory_does_not_grow_with_the_chunks_that_a_block_touches(path, monkeypatch):
    monkeypatch.setattr("dentropy.sources.zarr_arrays.TILE_BYTES", 2**18)
    values = np.random.default_rng(0).random((50_000, 20))
    zarr.create_array(path, data=values, chunks=(50_000, 1))
    source = open_source(path)
    tracemalloc.start()
    block = source.blocks(1000)[7].rows()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - block.nbytes < source.read_bytes < values.nbytes / 4


def test_a_plain_store_imports_nothing_heavy(path, rows):
    zarr.create_array(path, data=rows)
    code = (
        "import sys; from dentropy.sources import open_source; open_source(sys.argv[1]).blocks(99)[0].rows();"
        "print(*{'dask', 'pandas', 'xarray', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).strip() == ""
