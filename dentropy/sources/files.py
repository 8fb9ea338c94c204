"""Paths and URLs: which reader a location needs."""

import json
import os
import re
import zipfile
from functools import partial
from typing import Any

import numpy as np

from dentropy.columns import Selection
from dentropy.errors import DataError, SourceNotFoundError
from dentropy.sources.arrays import from_array, from_npy
from dentropy.sources.delimited import TextTable, from_text
from dentropy.sources.faults import reading, retrying
from dentropy.sources.json_tables import from_json
from dentropy.sources.locations import (
    DECOMPRESSORS,
    absolute,
    filesystem,
    is_url,
    members,
    open_file,
    suffix,
    without_secrets,
)
from dentropy.sources.source import Source

ZARR_METADATA = ("zarr.json", ".zarray", ".zgroup")
UNFINISHED_MARK = "dentropy-unfinished"
UNFINISHED = "the command that writes it was interrupted or still runs"
DRAFT_SUFFIX = ".unfinished"
PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
UNREAD_FORMATS = {
    ".mat": "scipy.io.loadmat",
    ".npz": "numpy.load",
    **dict.fromkeys((".nc", ".nc4"), "xarray.open_dataset"),
    **dict.fromkeys((".h5", ".hdf5"), "h5py"),
    **dict.fromkeys((".xls", ".xlsx", ".ods"), "pandas.read_excel"),
    **dict.fromkeys((".feather", ".arrow"), "pandas.read_feather"),
}


def from_path(location: str, selection: Selection) -> Source:
    """A source of whatever is stored at a path or URL."""
    location, label = _resolve(location)
    with reading(label):
        match retrying(partial(_format, location, label)):
            case "zarr":
                from dentropy.sources.zarr_stores import from_zarr

                return from_zarr(_zarr_store(location), selection, label)
            case "parquet":
                from dentropy.sources.parquet import from_parquet

                return from_parquet(location, selection, label)
            case "npy" if not is_url(location) and location.lower().endswith(".npy"):
                return from_npy(location, selection)
            case "npy":
                with open_file(location) as (file, _):
                    return from_array(np.load(file), selection, label)
            case "json":
                with open_file(location) as (file, _):
                    return from_json(json.load(file), selection, label)
            case _:
                return from_text(TextTable(location, selection))


def open_text(location: str, selection: Selection) -> TextTable | None:
    """The ``TextTable`` at a location, to be read in batches, or None if it holds another format."""
    location, label = _resolve(location)
    with reading(label):
        if retrying(partial(_format, location, label)) != "text":
            return None
        return TextTable(location, selection)


def _resolve(location: str) -> tuple[str, str]:
    if not location:
        raise SourceNotFoundError("the path of the data is empty")
    location = absolute(location).rstrip("/")
    return location, without_secrets(location)


def _format(location: str, label: str) -> str:
    if _zip_member(location) is not None:
        return "zarr"
    fs, path = filesystem(location)
    ending = suffix(location)
    if ending in (*DECOMPRESSORS, ".zip"):
        ending = suffix(_inner_name(location, label))
    fs.invalidate_cache()
    is_web = location.startswith("http")
    # A web server calls a folder's index page a file, so look for Zarr's own files first.
    if not (is_web and "?" in location) and any(fs.isfile(f"{path}/{name}") for name in ZARR_METADATA):
        return "zarr"
    if not is_web and fs.isdir(path):
        if fs.exists(f"{path}/{UNFINISHED_MARK}"):
            raise DataError(f"{label} is unfinished: {UNFINISHED}")
        if ending in PARQUET_SUFFIXES or any(name.endswith(PARQUET_SUFFIXES) for name in fs.find(path)):
            return "parquet"
        raise DataError(f"{label} is a folder that holds neither a Zarr store nor Parquet files")
    if not is_url(location) and not fs.exists(path) and fs.exists(path + DRAFT_SUFFIX):
        raise SourceNotFoundError(f"there is nothing at {label}: {UNFINISHED}")
    fs.info(path)
    if ending in UNREAD_FORMATS:
        raise DataError(
            f"{label}: {ending} files are not read directly; load it with {UNREAD_FORMATS[ending]} "
            "and pass the array or table, or save it as CSV"
        )
    return "parquet" if ending in PARQUET_SUFFIXES else {".npy": "npy", ".json": "json"}.get(ending, "text")


def _zip_names(location: str) -> list[str]:
    fs, path = filesystem(location)
    with fs.open(path) as file, zipfile.ZipFile(file) as archive:
        return members(archive)


def _inner_name(location: str, label: str) -> str:
    """The name of the one file that a compressed file holds."""
    if suffix(location) != ".zip":
        return os.path.splitext(label)[0]
    names = _zip_names(location)
    if len(names) != 1:
        raise DataError(f"{label} holds {len(names)} files and no Zarr store; unpack the one to read")
    return names[0]


def _zip_member(location: str) -> tuple[str, str] | None:
    """The archive and the path within it, if the location is a zipped Zarr store or lies in one."""
    match = re.fullmatch(r"(.*\.zip)(?:/(.*))?", location, re.IGNORECASE)
    if match is None:
        return None
    archive, inner = match[1], match[2] or ""
    fs, path = filesystem(archive)
    names = _zip_names(archive) if fs.isfile(path) else []
    roots = [os.path.dirname(name) for name in names if os.path.basename(name) in ZARR_METADATA]
    if not roots:
        return None
    # Zipping a store's folder, rather than its content, puts the folder's name before every path.
    return archive, inner if inner in roots else f"{min(roots, key=len)}/{inner}".strip("/")


def _zarr_store(location: str) -> Any:
    import zarr

    member = _zip_member(location)
    if member is None:
        return location
    archive, inner = member
    if is_url(archive):
        return f"zip://{inner}::{archive}"
    return zarr.open(zarr.storage.ZipStore(archive, mode="r"), path=inner, mode="r")
