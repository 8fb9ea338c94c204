"""How loops over rows are compiled: serial, without the GIL, and kept on disk."""

import numba
import numpy as np

#: Division follows NumPy, since a check for zero would keep a loop from using vector instructions.
compiled = numba.njit(nogil=True, cache=True, error_model="numpy")
#: May also add in any order, as BLAS does. Infinities and NaN keep their meaning.
compiled_sums = numba.njit(nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


def read_only(values: np.ndarray) -> np.ndarray:
    """A C-ordered float64 view that cannot be written. numba compiles anew for each kind of array."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.flags.writeable = False
    return view
