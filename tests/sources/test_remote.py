"""URLs, against servers that the tests start on the loopback interface."""

import shutil
import threading
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from dentropy.convert import convert
from dentropy.errors import DataError, OptionError, SourceNotFoundError
from dentropy.sources import open_source
from dentropy.sources.locations import without_secrets


@pytest.fixture
def web(tmp_path):
    """A server of tmp_path, which answers 503 once for each path in its ``busy``."""
    pytest.importorskip("aiohttp")

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path in server.busy:
                server.busy.remove(self.path)
                self.send_error(503)
            else:
                super().do_GET()

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path))
    server.busy, server.url = [], f"http://user:hunter2@127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def bucket(monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    s3fs.S3FileSystem.clear_instance_cache()
    s3fs.S3FileSystem().mkdir("data")
    yield s3fs.S3FileSystem()
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("https://me:p@ss/word@host/a.zarr?sig=1&b=2", "https://host/a.zarr"),
        ("503, url='https://token@host:80/a?sig=1'", "503, url='https://host:80/a'"),
        ('Invalid bucket "key:secret@bucket"', 'Invalid bucket "bucket"'),
        ("http://host:80/run@2/a.zarr", "http://host:80/run@2/a.zarr"),
        ("/data/what?/me@home.csv", "/data/what?/me@home.csv"),
    ],
)
def test_secrets_are_removed(text, clean):
    assert without_secrets(text) == clean


def test_zarr_over_http_with_a_busy_server(web, tmp_path, rows, read):
    zarr.create_array(tmp_path / "data.zarr", data=rows, chunks=(400, 3))
    web.busy += ["/data.zarr/c/1/0"] * 2
    assert_array_equal(read(f"{web.url}/data.zarr"), rows)
    assert not web.busy

    web.busy += ["/data.zarr/c/1/0"] * 99
    url = f"{web.url}/data.zarr"
    with pytest.raises(OSError, match="cannot read rows .*503") as caught:
        read(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_signed_url_is_read_but_never_shown(web, tmp_path, rows):
    np.savetxt(tmp_path / "data.csv", rows, delimiter=",")
    source = open_source(f"{web.url}/data.csv?signature=hunter2")
    assert_array_equal(source.array, rows)
    assert source.label == f"http://127.0.0.1:{web.server_port}/data.csv"
    url = f"{web.url}/typo.csv?signature=hunter2"
    with pytest.raises(SourceNotFoundError, match="typo.csv") as caught:
        open_source(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_s3(bucket, tmp_path, rows, read):
    pandas = pytest.importorskip("pandas")
    pandas.DataFrame(rows, columns=["a", "b", "c"]).to_parquet("s3://data/table.parquet")
    convert("s3://data/table.parquet", "s3://data/data.zarr")
    assert_array_equal(read("s3://data/data.zarr", ["c"], 1000), rows[:, 2:])
    with pytest.raises(OptionError, match="exists"):
        convert(rows, "s3://data/data.zarr")
    convert(-rows, "s3://data/data.zarr", overwrite=True)
    array = zarr.open("s3://data/data.zarr", mode="r", storage_options={"key": "a", "secret": "hunter2"})
    assert_array_equal(read(array, None, 1000), -rows)
    assert open_source(array).label == "s3://data/data.zarr"

    zarr.create_array(tmp_path / "data.zarr", data=rows)
    bucket.put_file(shutil.make_archive(tmp_path / "data", "zip", tmp_path, "data.zarr"), "data/data.zip")
    assert_array_equal(read("s3://data/data.zip", None, 1000), rows)

    bucket.pipe_file("data/data.zarr/c/0/0", b"damaged")
    with pytest.raises(DataError, match="chunk c/0/0 of s3://data/data.zarr is corrupt"):
        read("s3://data/data.zarr")
    with pytest.raises(SourceNotFoundError, match="s3://data/typo.zarr"):
        open_source("s3://data/typo.zarr")
