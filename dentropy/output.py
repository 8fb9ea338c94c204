"""Writing small files so that a reader sees all of one or none of it."""

import os
import uuid
from collections.abc import Iterable

from dentropy.errors import OptionError
from dentropy.sources.faults import retrying, writing
from dentropy.sources.locations import absolute, canonical, filesystem, is_url, overlap


def write_atomically(target: str | os.PathLike[str], data: bytes) -> None:
    """Write ``data`` to a local path or an fsspec URL, replacing what is there."""
    location = os.fspath(target)
    with writing(location):
        store, path = filesystem(location)
        if getattr(store, "local_file", False):
            _replace(path, data)
        else:
            # Object stores publish an object only once it is whole.
            retrying(lambda: store.pipe_file(path, data))


def _is_stream(path: str) -> bool:
    """Whether it is a pipe or a device, which is written to and never replaced."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _replace(path: str, data: bytes) -> None:
    if _is_stream(path):
        with open(path, "wb") as file:
            file.write(data)
        return
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = f"{path}.{uuid.uuid4().hex}.partial"
    try:
        with open(partial, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.remove(partial)


def check_writable(target: str | os.PathLike[str], sources: Iterable[str] = ()) -> None:
    """Refuse, before any work, a local place that cannot be written, or that is an input."""
    place = absolute(os.fspath(target))
    if _is_stream(place):
        return
    if any(overlap(place, source) for source in sources):
        raise OptionError("the output would replace or alter the source: choose another place")
    if is_url(place):
        return
    place = canonical(place)
    folder = os.path.dirname(place)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if os.path.isdir(place) or not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise OptionError(f"cannot write the file {place}: choose another place")
