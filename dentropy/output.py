"""Writing small files so that a reader sees all of one or none of it."""

import os
import uuid
from collections.abc import Iterable

from dentropy.errors import OptionError


def write_atomically(target: str | os.PathLike[str], data: bytes) -> None:
    """Write ``data`` to a local path or an fsspec URL, replacing what is there."""
    import fsspec

    filesystem, path = fsspec.core.url_to_fs(os.fspath(target))
    if not filesystem.local_file:
        # Object stores publish an object only once it is whole.
        filesystem.pipe_file(path, data)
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
    place = os.fspath(target)
    if "://" not in place:
        place = os.path.realpath(os.path.expanduser(place))
    for source in sources:
        source = source if "://" in source else os.path.realpath(os.path.expanduser(source))
        if f"{place}/".startswith(f"{source.rstrip('/')}/"):
            raise OptionError("the output would replace or alter the source: choose another place")
    if "://" in place:
        return
    folder = os.path.dirname(place)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if os.path.isdir(place) or not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise OptionError(f"cannot write the file {place}: choose another place")
