import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from dentropy.cli import main
from dentropy.convert import convert
from dentropy.errors import DataError, OptionError, SourceNotFoundError
from dentropy.sources import open_source
from dentropy.sources.writer import Target, Writer

ROWS = np.random.default_rng(0).standard_normal((1000, 3))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("dentropy.sources.writer.CHUNK_VALUES", 3 * 125)


@pytest.fixture
def target(tmp_path):
    return tmp_path / "out.zarr"


def stored(path):
    return zarr.open_array(path, mode="r")[:]


@pytest.mark.parametrize("block_rows", [30, 125, 333, 5000])
def test_blocks_of_any_size_become_chunks_of_whole_rows(block_rows, target, monkeypatch):
    monkeypatch.setattr("dentropy.convert.BLOCK_VALUES", 3 * block_rows)
    convert(da.from_array(ROWS[:990], (min(block_rows, 170), 1)), target)
    assert_array_equal(stored(target), ROWS[:990])
    assert zarr.open_array(target, mode="r").chunks == (124, 3)
    assert [path.name for path in target.parent.iterdir()] == ["out.zarr"]


@pytest.mark.parametrize("n_rows", [7, 125, 1000, 990])
def test_the_command_streams_text_too_large_to_load(n_rows, tmp_path, target, capsys, monkeypatch):
    monkeypatch.setattr("dentropy.sources.delimited.ALWAYS_FITS_BYTES", 0)
    monkeypatch.setattr("dentropy.sources.delimited.BATCH_CELLS", 280)
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 100)
    pd.DataFrame(ROWS[:n_rows], columns=["a", "b", "c"]).assign(site="x").to_csv(tmp_path / "in.csv")
    assert main(["convert", str(tmp_path / "in.csv"), str(target), "--columns", "c,0,b"]) == 0
    assert f"{n_rows:,} x 3" in capsys.readouterr().out
    assert_array_equal(stored(target), ROWS[:n_rows, [2, 0, 1]])
    assert open_source(target).columns.names == ("c", "a", "b")


def test_on_a_cluster(client, target, tmp_path):
    zarr.create_array(tmp_path / "in.zarr", data=ROWS, chunks=(300, 1))
    convert(tmp_path / "in.zarr", target, client=client)
    assert_array_equal(stored(target), ROWS)


def test_a_dask_frame(target):
    convert(dd.from_pandas(pd.DataFrame(ROWS), 7), target)
    assert_array_equal(stored(target), ROWS)


def test_precision_and_missing_values_are_kept(target, tmp_path):
    frame = pd.DataFrame({"half": np.float16([0.1, 0.2]), "count": pd.array([7, None], "Int16")})
    assert convert(frame, target).columns == open_source(frame).columns
    assert_array_equal(
        stored(target), np.float32([[np.float16(0.1), 7], [np.float16(0.2), np.nan]]), strict=True
    )

    packed = zarr.create_array({}, data=np.int16([1, 2]), attributes={"scale_factor": 0.1, "add_offset": 1e6})
    columns = convert(packed, tmp_path / "packed.zarr").columns
    assert (columns.dtypes, columns.steps) == ((np.int16,), (0.1,))
    assert_array_equal(stored(tmp_path / "packed.zarr"), [[1e6 + 0.1], [1e6 + 0.2]])


def test_values_that_outgrew_their_stored_float32_are_not_rounded(target):
    single = np.float32(ROWS)
    packed = zarr.create_array({}, data=single, attributes={"add_offset": 1e6})
    decoded = xr.decode_cf(xr.DataArray(single, attrs={"add_offset": 1e6}).to_dataset(name="v")).v
    altered = xr.DataArray(ROWS + 1e6)
    altered.encoding["dtype"] = "float32"
    for source in (packed, decoded, altered):
        convert(source, target, overwrite=True)
        assert_allclose(stored(target) - 1e6, ROWS, rtol=0, atol=1e-6)


def test_a_later_format_is_refused(target):
    convert(ROWS, target)
    zarr.open_array(target, mode="r+").attrs["dentropy"] = {"format": 2}
    with pytest.raises(DataError, match="newer dentropy"):
        open_source(target)


def test_a_store_is_replaced_only_when_asked(target):
    convert(ROWS, target)
    with pytest.raises(OptionError, match="--overwrite"):
        convert(-ROWS, target)
    assert_array_equal(stored(target), ROWS)
    convert(da.from_zarr(str(target))[:100] * 2, target, overwrite=True)
    assert_array_equal(stored(target), ROWS[:100] * 2)


@pytest.mark.parametrize("name", ["out.zarr", "out.zarr/notes.txt", "out.zarr.unfinished/notes.txt"])
def test_what_is_not_a_store_is_never_deleted(name, tmp_path, target):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(OptionError, match="not a Zarr store"):
        convert(ROWS, target, overwrite=True)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["group.zarr", "group.zarr/x", "group.zarr/x/c", "link"])
def test_the_source_is_never_the_target(name, tmp_path):
    array = zarr.open_group(tmp_path / "group.zarr", mode="w").create_array("x", data=ROWS)
    (tmp_path / "link").symlink_to(tmp_path / "group.zarr")
    for source in (array, tmp_path / "group.zarr/x"):
        with pytest.raises(OptionError, match="the source"):
            convert(source, tmp_path / name, overwrite=True)
    assert_array_equal(array[:], ROWS)


def test_a_late_fault_leaves_the_old_store_and_nothing_else(tmp_path, target, monkeypatch):
    monkeypatch.setattr("dentropy.sources.delimited.BATCH_CELLS", 100)
    convert(ROWS, target)
    (tmp_path / "in.csv").write_text("1.5,2.5\n" * 900 + "1.5,oops\n")
    with pytest.raises(DataError, match="line 901"):
        convert(tmp_path / "in.csv", target, overwrite=True)
    assert_array_equal(stored(target), ROWS)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.zarr"]


def test_a_chunk_written_during_an_interrupt_does_not_revive_the_draft(target, monkeypatch):
    with pytest.raises(KeyboardInterrupt), Target(target, False).create(3, None, np.dtype(float)) as writer:
        raise KeyboardInterrupt
    with pytest.raises(SourceNotFoundError, match="shared file system"):
        writer.write(0, np.ones(3))
    monkeypatch.setattr(Writer, "_check_mark", lambda writer: None)
    writer.write(0, np.ones(3))
    assert not any(target.parent.iterdir())


def test_a_killed_run_leaves_nothing_that_opens_and_can_be_repeated(target, monkeypatch):
    def die(writer):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "finish", die)
        patch.setattr("dentropy.sources.writer._remove", lambda location: None)
        convert(ROWS, target)
    with pytest.raises(SourceNotFoundError, match="interrupted"):
        open_source(target)
    with pytest.raises(DataError, match="unfinished"):
        open_source(f"{target}.unfinished")
    with pytest.raises(FileNotFoundError):
        zarr.open(f"{target}.unfinished", mode="r")
    convert(ROWS, target)
    assert_array_equal(stored(target), ROWS)
