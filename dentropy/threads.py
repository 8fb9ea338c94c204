"""Threads within one task."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def local_threads() -> int:
    """The cores that this process may use, or ``NUMBA_NUM_THREADS``."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Threads:
    """How many threads a task may use, and whom it tells of its progress."""

    count: int = 1
    #: Called with the rows just searched. It may raise, to stop the task.
    advance: Callable[[int], object] = lambda rows: None

    def map(self, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        if self.count == 1 or len(items) <= 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(self.count) as pool:
            return list(pool.map(function, items))


SERIAL = Threads()

_lock = threading.Lock()
_limiters: list[Any] = []


@cache
def _controller() -> ThreadpoolController:
    # It sees only the libraries that are already loaded, and SciPy brings a BLAS of its own.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread: ours already fill the cores, and its sums then round alike everywhere."""
    # The limit is process-wide, so overlapping tasks share a stack and the last one out restores it.
    with _lock:
        _limiters.append(_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limiters.pop().restore_original_limits()
