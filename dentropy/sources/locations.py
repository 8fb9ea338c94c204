"""Paths and URLs: comparing them, opening them, and naming them without their secrets."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from dentropy.errors import MissingExtraError, OptionError

DECOMPRESSORS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def is_url(location: str) -> bool:
    """Whether fsspec, rather than the operating system, must find it."""
    return "://" in location


def absolute(location: str) -> str:
    """The location as a worker with another working directory must be given it."""
    location = location.removeprefix("file://")
    return location if is_url(location) else os.path.abspath(os.path.expanduser(location))


def canonical(location: str) -> str:
    """The one spelling of a place, through any links."""
    location = absolute(location)
    return location.rstrip("/") if is_url(location) else os.path.realpath(location)


def overlap(first: str, second: str) -> bool:
    """Whether two locations are the same, or one lies within the other."""
    first, second = (f"{without_secrets(canonical(location))}/" for location in (first, second))
    return first.startswith(second) or second.startswith(first)


def without_secrets(text: str) -> str:
    """The text without the user, password and query string of any URL in it."""
    text = re.sub(r"(?<=://)([^\s/:]*:(?!\d+/)[^\s?]*|[^\s/?]*)@", "", text)
    # Libraries also quote the part after the scheme alone, as the name of a host or bucket.
    text = re.sub(r"[^\s/:'\"]+:[^\s/'\"]+@", "", text)
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", text)


def filesystem(location: str) -> tuple[Any, str]:
    """The fsspec file system of a location, and the path within it."""
    import fsspec

    try:
        return fsspec.url_to_fs(location)
    except ImportError as error:
        remedy = "pip install s3fs" if location.startswith("s3") else str(error)
        raise MissingExtraError(f"{without_secrets(location)} needs another package: {remedy}") from None
    except ValueError as error:
        raise OptionError(without_secrets(f"cannot open {location}: {error}")) from None


def suffix(location: str) -> str:
    """The file name's ending, in lower case."""
    return os.path.splitext(without_secrets(location))[1].lower()


def members(archive: zipfile.ZipFile) -> list[str]:
    """The files in a zip, less what macOS adds."""
    return [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]


@contextmanager
def open_file(location: str) -> Iterator[tuple[Any, Any]]:
    """A file's content, decompressed as its ending says, and the file as it is stored."""
    fs, path = filesystem(location)
    # A web server need not serve ranges, so stream from it unless the format must seek.
    streams = location.startswith("http") and suffix(location) not in (".zip", ".npy")
    with fs.open(path, **({"block_size": 0} if streams else {})) as file:
        if suffix(location) == ".zip":
            with zipfile.ZipFile(file) as archive:
                yield archive.open(members(archive)[0]), file
        else:
            yield DECOMPRESSORS.get(suffix(location), lambda stored: stored)(file), file
