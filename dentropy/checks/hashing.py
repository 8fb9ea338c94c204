"""Find equal rows by their hashes, which sort far faster than rows do."""

import numpy as np

from dentropy.compiled import compiled, read_only


@compiled
def _hashes(rows: np.ndarray, skip: int) -> np.ndarray:
    out = np.empty(len(rows), np.uint64)
    for i in range(len(rows)):
        state = np.uint64(0)
        for j in range(rows.shape[1]):
            if j != skip:
                state ^= np.float64(rows[i, j] + 0.0).view(np.uint64)
                state = (state ^ (state >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
                state = (state ^ (state >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
        out[i] = state
    return out


def distinct(rows: np.ndarray) -> np.ndarray:
    """The first of each set of equal rows, in their order."""
    return rows[np.sort(np.unique(hash_rows(rows), return_index=True)[1])]


def hash_rows(rows: np.ndarray, skip: int = -1) -> np.ndarray:
    """A 64-bit hash of each row, without column ``skip``. Zeros of either sign hash alike."""
    return _hashes(read_only(rows), skip)
