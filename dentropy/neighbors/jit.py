"""How the tree's kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba.extending

# Kernels allocate nothing, so they need none of numba's reference counting.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SHARED = ("distances", "jit", "lanes", "layout", "nearest", "networks")
_FINGERPRINT = zlib.crc32(b"".join(Path(__file__).with_stem(name).read_bytes() for name in _SHARED))

#: Turns a generator of LLVM code into a function, whose callers pass all but its first argument.
intrinsic: Callable[[Callable], Callable] = numba.extending.intrinsic


def kernel(function: Callable) -> Callable:
    """Compile a function that Python calls, without the GIL, and keep it on disk."""
    # numba notices edits only to the function's own file, but names its cache after the function.
    function.__qualname__ += f"_{_FINGERPRINT:08x}"
    return numba.njit(nogil=True, cache=True, **_OPTIONS)(function)


def step(function: Callable) -> Callable:
    """Compile a function that only kernels call."""
    return numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function)


def cache_folder() -> Path:
    """Where numba keeps this package's compiled code."""
    return Path(str(numba.njit(cache=True)(cache_folder).stats.cache_path))
