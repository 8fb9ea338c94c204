"""Writing a Zarr store that looks complete only once it is."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec
from zarr.storage import FsspecStore, LocalStore, StorePath

from dentropy.columns import Columns
from dentropy.errors import OptionError, SourceNotFoundError
from dentropy.sources.faults import retrying, writing
from dentropy.sources.files import DRAFT_SUFFIX, UNFINISHED_MARK, ZARR_METADATA
from dentropy.sources.locations import canonical, filesystem, is_url, overlap, without_secrets
from dentropy.sources.zarr_stores import ATTRIBUTE, FORMAT_VERSION

CHUNK_VALUES = 2**20
UNKNOWN_ROWS = 2**48


def chunk_rows(n_rows: int | None, width: int) -> int:
    """Rows per chunk: about CHUNK_VALUES values, evened out so that the last chunk is not mostly padding."""
    most = max(1, CHUNK_VALUES // width)
    return most if n_rows is None else max(1, -(-n_rows // max(1, -(-n_rows // most))))


class Target:
    """A place for a new store, checked before any work is done.

    A local store is built beside its place and then renamed, so a failure leaves the old one as it
    was. Anywhere, the metadata is written last, and no Zarr reader opens a store without it.
    """

    def __init__(self, location: str | os.PathLike, overwrite: bool, source: str | None = None) -> None:
        if not isinstance(location, str | os.PathLike) or not os.fspath(location):
            raise OptionError(f"the target must be a path or URL, not {location!r}")
        self.location = canonical(os.fspath(location))
        self.label, self.overwrite = without_secrets(self.location), overwrite
        self.draft = self.location if is_url(self.location) else self.location + DRAFT_SUFFIX
        if self.label.lower().endswith(".zip"):
            raise OptionError(f"cannot write into the zip file {self.label}; name a folder such as data.zarr")
        if source is not None and (overlap(self.location, source) or overlap(self.draft, source)):
            raise OptionError(f"the target {self.label} would replace or alter the source; choose another")
        with writing(self.label):
            self._check_free(self.location)
            self._check_free(self.draft)

    def _check_free(self, location: str) -> None:
        fs, path = filesystem(location)
        fs.invalidate_cache()
        if not fs.exists(path):
            return
        label = without_secrets(location)
        names = {os.path.basename(name.rstrip("/")) for name in fs.ls(path, detail=False)}
        # A draft without its mark is what a task killed just after an interrupt leaves.
        abandoned = names == {"c"} and location != self.location
        if fs.isdir(path) and (not names or abandoned or names - {"c"} == {UNFINISHED_MARK}):
            return
        if not fs.isdir(path) or names.isdisjoint(ZARR_METADATA):
            raise OptionError(f"{label} exists and is not a Zarr store, so it is left alone; choose another")
        if not self.overwrite:
            raise OptionError(f"{label} exists; pass --overwrite (overwrite=True) to replace it")

    @contextmanager
    def create(
        self, n_rows: int | None, columns: Columns | None, dtype: np.dtype, **record: Any
    ) -> Iterator["Writer"]:
        """Yield a writer of chunks, and publish the store if the block ends without an error.

        Without ``columns`` the store has one dimension. If ``n_rows`` is not known yet, set it on the writer.
        """
        writer = Writer(self.draft, n_rows, columns, dtype, record)
        try:
            with writing(self.label):
                _remove(self.draft)
                writer.begin()
            yield writer
            with writing(self.label):
                writer.finish()
                if self.draft != self.location:
                    self._check_free(self.location)
                    _remove(self.location)
                    os.rename(self.draft, self.location)
        except BaseException:
            with suppress(Exception):
                _remove(self.draft)
            raise


class Writer:
    """Writes whole chunks of a store's draft. Workers get it pickled.

    Chunks carry a checksum and no compression: measured values shrink by a few percent, which
    would cost more time in each of a job's passes than it saves.
    """

    def __init__(
        self, location: str, n_rows: int | None, columns: Columns | None, dtype: np.dtype, record: dict
    ) -> None:
        self.location, self.token = location, uuid.uuid4().hex.encode()
        self.n_rows = n_rows
        self.chunk_rows = chunk_rows(n_rows, len(columns) if columns else 1)
        width = (len(columns),) if columns else ()
        record = {"format": FORMAT_VERSION, **record}
        if columns:
            record |= {
                "names": columns.names,
                "dtypes": [t.name for t in columns.dtypes],
                "steps": columns.steps,
            }
        self.metadata = zarr.create_array(
            {},
            shape=(UNKNOWN_ROWS if n_rows is None else n_rows, *width),
            chunks=(self.chunk_rows, *width),
            dtype=dtype,
            fill_value=np.nan,
            compressors=Crc32cCodec(),
            dimension_names=("row", "column")[: 1 + len(width)],
            attributes={ATTRIBUTE: record},
            zarr_format=3,
        ).metadata

    def begin(self) -> None:
        fs, path = filesystem(self.location)
        if not is_url(self.location):
            os.makedirs(path)
        fs.pipe_file(f"{path}/{UNFINISHED_MARK}", self.token)

    def write(self, start: int, rows: np.ndarray) -> None:
        """Store the chunk that begins at row ``start``."""
        remote = is_url(self.location)
        with writing(without_secrets(self.location)):
            retrying(self._check_mark)
            store = FsspecStore.from_url(self.location) if remote else LocalStore(self.location)
            array = zarr.AsyncArray(self.metadata, StorePath(store), {"write_empty_chunks": True})  # type: ignore
            retrying(partial(zarr.Array(array).set_basic_selection, slice(start, start + len(rows)), rows))
        # Dask does not stop a running task, so this chunk may have revived a draft that was just removed.
        with suppress(OSError):
            if not remote and os.listdir(self.location) == ["c"]:
                shutil.rmtree(self.location)

    def finish(self) -> None:
        self._check_mark()
        fs, path = filesystem(self.location)
        assert self.n_rows is not None
        metadata = self.metadata.update_shape((self.n_rows, *self.metadata.shape[1:]))
        for name, content in metadata.to_buffer_dict(zarr.core.buffer.default_buffer_prototype()).items():
            fs.pipe_file(f"{path}/{name}", content.to_bytes())
        fs.rm_file(f"{path}/{UNFINISHED_MARK}")

    def _check_mark(self) -> None:
        """Without this, a worker with a disk of its own would write chunks that nobody else can see."""
        fs, path = filesystem(self.location)
        with suppress(FileNotFoundError):
            if fs.cat_file(f"{path}/{UNFINISHED_MARK}") == self.token:
                return
        raise SourceNotFoundError(
            f"{without_secrets(self.location)} is not visible here, or another command took it over; "
            "on a cluster, write to a shared file system or an object store"
        )


def _remove(location: str) -> None:
    """Delete a store, so that no stage of the deletion looks like a complete one."""
    fs, path = filesystem(location)
    fs.invalidate_cache()
    if not fs.exists(path):
        return
    if is_url(location):
        for name in ZARR_METADATA:
            if fs.exists(f"{path}/{name}"):
                fs.pipe_file(f"{path}/{UNFINISHED_MARK}", b"")
                fs.rm_file(f"{path}/{name}")
        fs.rm(path, recursive=True)
    else:
        aside = f"{path}.deleted-{uuid.uuid4().hex[:8]}"
        os.rename(path, aside)
        shutil.rmtree(aside)
