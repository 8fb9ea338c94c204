"""Randomness keyed on (seed, row number), so that chunking and cluster size change nothing."""

import math

import numba
import numpy as np

from dentropy.compiled import compiled

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = 6


@numba.njit(inline="always")
def _mix(z: np.uint64) -> np.uint64:
    """The SplitMix64 finalizer."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def _key(seed: int, purpose: str) -> np.uint64:
    return np.random.SeedSequence([seed, *purpose.encode()]).generate_state(1, np.uint64)[0]


@compiled
def _uniforms(numbers: np.ndarray, key: np.uint64) -> np.ndarray:
    out = np.empty(len(numbers))
    for i in range(len(numbers)):
        out[i] = ((_mix(key + np.uint64(numbers[i]) * _GOLDEN) >> np.uint64(12)) + 0.5) * 2.0**-52
    return out


def uniforms(numbers: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """One draw in (0, 1) per row number. Draws for different purposes are independent."""
    return _uniforms(np.ascontiguousarray(numbers, np.int64), _key(seed, purpose))


@compiled
def _permute(numbers: np.ndarray, size: int, side: int, key: np.uint64, inverse: bool) -> np.ndarray:
    out = np.empty(len(numbers), np.int64)
    for i in range(len(numbers)):
        value = numbers[i]
        while True:
            left, right = divmod(value, side)
            for step in range(_ROUNDS):
                salt = np.uint64(_ROUNDS - 1 - step if inverse else step) << np.uint64(40)
                noise = _mix(key + (salt + np.uint64(left if inverse else right)) * _GOLDEN)
                shift = np.int64(((noise >> np.uint64(32)) * np.uint64(side)) >> np.uint64(32))
                if inverse:
                    left, right = right - shift + side * (right < shift), left
                else:
                    left, right = right, left + shift - side * (left + shift >= side)
            value = left * side + right
            if value < size:
                break
        out[i] = value
    return out


def permute(numbers: np.ndarray, size: int, seed: int, purpose: str, *, inverse: bool = False) -> np.ndarray:
    """Where a random permutation of ``range(size)`` sends each number, without building it.

    A Feistel network on a square that covers the range, walked until it lands inside. Any run of
    places is a true random sample of an exactly known size, whatever the order of the data.
    """
    numbers = np.ascontiguousarray(numbers, np.int64)
    return _permute(numbers, size, math.isqrt(size) + 1, _key(seed, purpose), inverse)


@compiled
def _digest(bits: np.ndarray, start: int) -> np.uint64:
    total = np.uint64(0)
    for i in range(len(bits)):
        total += _mix(bits[i] ^ _mix(np.uint64(start + i) * _GOLDEN))
    return total


def digest(rows: np.ndarray, start: int) -> int:
    """A fingerprint of float64 rows and their place. Those of blocks add up, modulo 2**64."""
    return int(_digest(np.ascontiguousarray(rows).ravel().view(np.uint64), start * rows.shape[1]))
