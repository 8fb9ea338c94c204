"""Finished searches, saved by the client so that a killed job can resume."""

from __future__ import annotations

import dataclasses
import hashlib
import io
import json
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from dentropy import __version__
from dentropy.estimators.sums import Sums
from dentropy.output import write_atomically
from dentropy.pipeline.probes import Partial
from dentropy.pipeline.tally import Tally, TermTally
from dentropy.progress import logger
from dentropy.sources.faults import writing
from dentropy.sources.locations import filesystem

FORMAT = 1
_RECORDS = {kind.__name__: kind for kind in (Sums, TermTally, Tally, Partial)}


class Checkpoint:
    """Files in a folder, all named by a hash of ``identity``: whatever decides the saved values."""

    def __init__(self, folder: str | os.PathLike[str], identity: Any) -> None:
        key = hashlib.sha256(json.dumps([FORMAT, __version__, identity]).encode()).hexdigest()[:32]
        self._prefix = f"{os.fspath(folder).rstrip('/')}/dentropy-{key}"
        self._ledgers: list[Ledger] = []

    def ledger(self, name: str, merge: Callable[[Any, Any], Any]) -> Ledger:
        """The saved progress of one stage."""
        self._ledgers.append(Ledger(f"{self._prefix}-{name}.npz", merge))
        return self._ledgers[-1]

    def delete(self) -> None:
        for ledger in self._ledgers:
            ledger.delete()


class Ledger:
    """Which numbered pieces of work are done, and their merged value."""

    def __init__(self, file: str, merge: Callable[[Any, Any], Any]) -> None:
        self._file, self._merge = file, merge
        self.done: set[int] = set()
        self.value: Any = None
        self._filesystem, self._path = filesystem(file)
        with writing(file):
            saved = self._filesystem.cat_file(self._path) if self._filesystem.isfile(self._path) else b""
        try:
            with np.load(io.BytesIO(saved)) as arrays:
                self.value = _decode(json.loads(arrays["layout"].item()), arrays)
                self.done = set(arrays["done"].tolist())
        except (zipfile.BadZipFile, EOFError, ValueError):
            # New or damaged. Saving now shows an unwritable place before any search is spent.
            self._save()
        if self.done:
            logger.info("Resuming from the checkpoint: %d searches are already done", len(self.done))

    def record(self, piece: int, value: Any) -> None:
        self.value = value if self.value is None else self._merge(self.value, value)
        self.done.add(piece)
        self._save()

    def delete(self) -> None:
        self.value = None
        with writing(self._file), suppress(FileNotFoundError):
            self._filesystem.rm_file(self._path)

    def _save(self) -> None:
        arrays: dict[str, Any] = {}
        layout, file = json.dumps(_encode(self.value, arrays)), io.BytesIO()
        np.savez(file, format=FORMAT, layout=layout, done=np.array(sorted(self.done), np.int64), **arrays)
        write_atomically(self._file, file.getvalue())


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON for ``value``, with its arrays set aside. Unlike a pickle, it cannot run code when read."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if dataclasses.is_dataclass(value):
        return {
            "record": type(value).__name__,
            "fields": {k: _encode(v, arrays) for k, v in vars(value).items()},
        }
    return [_encode(item, arrays) for item in value] if isinstance(value, tuple) else value


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    return _RECORDS[value["record"]](
        **{name: _decode(item, arrays) for name, item in value["fields"].items()}
    )
