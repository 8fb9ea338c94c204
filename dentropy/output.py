"""Writing small files so that a reader sees all of one or none of it."""

import os
import uuid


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
