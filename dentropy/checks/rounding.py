"""How a column was rounded: the width of the cell that each stored value stands for."""

import dataclasses
import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dentropy.checks.lattice import find_step
from dentropy.checks.levels import Levels

FLOAT_BITS = {8: "bfloat16", 11: "float16", 24: "float32", 53: "float64"}
#: Decimal digits that can be told from chance in a float of so many bits.
TELLING_DIGITS = {24: 6, 53: 14}
PROBES = 128
#: A lattice within this many last bits of a float is the float's own.
LAST_BITS = 4
#: Adjacent gaps within this fraction of each other are alike. By chance, 7 pairs in 100 are.
ALIKE, ALIKE_SHARE = 0.15, 0.3
#: A gap more than this many times the one beside it is empty range, not a step.
WIDEST_GAP = 2.0
#: Significant digits are preferred to one step if they make the values this much likelier, in logs.
EVIDENCE = 8.0


@dataclass(frozen=True)
class Step:
    """Evenly spaced values: integers, fixed decimals, packed or rescaled ones."""

    step: float

    def widths(self, values: np.ndarray) -> np.ndarray:
        return np.full(len(values), self.step)

    def reach(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends of each value's cell, measured from the value."""
        half = self.widths(values) / 2
        return -half, half

    def __str__(self) -> str:
        return f"a step of {self.step:.4g}"


@dataclass(frozen=True)
class Digits:
    """So many significant digits, binary or decimal: the step grows with the magnitude."""

    base: int
    digits: int
    #: The smallest magnitude seen. Zero takes the step there.
    smallest: float
    #: No step is finer than this.
    finest: float = float(np.finfo(float).tiny)

    def widths(self, values: np.ndarray) -> np.ndarray:
        sizes = np.where(values == 0, self.smallest, np.abs(values))
        if self.base == 2:
            return np.maximum(np.ldexp(1.0, np.frexp(sizes)[1] - self.digits), self.finest)
        return np.maximum(10.0 ** (_decades(sizes) + 1 - self.digits), self.finest)

    def reach(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A power of the base has the finer step on the side towards zero.
        outer = self.widths(values) / 2
        inner = self.widths(np.abs(values) - outer) / 2
        return -np.where(values > 0, inner, outer), np.where(values < 0, inner, outer)

    def __str__(self) -> str:
        return (
            f"{FLOAT_BITS[self.digits]} precision" if self.base == 2 else f"{self.digits} significant digits"
        )


@dataclass(frozen=True)
class Uneven:
    """A step that varies with the value, as after taking the logarithm of rounded values."""

    levels: np.ndarray
    #: The steps from each level down and up.
    down: np.ndarray
    up: np.ndarray

    def widths(self, values: np.ndarray) -> np.ndarray:
        below, above = self.reach(values)
        return above - below

    def reach(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return -np.interp(values, self.levels, self.down) / 2, np.interp(values, self.levels, self.up) / 2

    def __str__(self) -> str:
        return "uneven steps"


Rounding: TypeAlias = Step | Digits | Uneven


def is_last_bit(rounding: Rounding) -> bool:
    """Whether nothing but storage as float32 or float64 has rounded the values."""
    return isinstance(rounding, Digits) and rounding.base == 2 and rounding.digits in TELLING_DIGITS


def find_rounding(levels: Levels, known_step: float | None) -> Rounding:
    """The coarsest rounding that explains a column's values, which is also the likeliest."""
    values, some = levels.values, slice(None, None, 1 + len(levels) // PROBES)
    probes = values[some]

    def log_likelihood(rounding: Rounding) -> float:
        # The narrower side, since a value such as 1.0 or 100 says nothing of the step above it.
        return levels.counts[some] @ np.log(np.abs(rounding.reach(probes)).min(axis=0))

    around_zero = np.searchsorted(values, 0)
    sizes = np.abs(values[max(around_zero - 1, 0) : around_zero + 2])
    smallest, bits = sizes[sizes > 0].min(), _significant_bits(values)
    best = Digits(2, bits, smallest)
    noise = LAST_BITS * best.widths(levels.quantiles(0.25, 0.75)).min() if bits in TELLING_DIGITS else 0.0
    decimal_step, digits = _decimals(probes[probes != 0], max(bits, min(TELLING_DIGITS)))
    if digits:
        best = max(best, Digits(10, digits, smallest), key=log_likelihood)
    rounding: Rounding = best
    if step := max(known_step or 0, find_step(levels, finest=noise) or 0, decimal_step or 0):
        # Large values may have lost further digits, as when "%g" prints them or float16 holds them.
        both = dataclasses.replace(best, finest=step)
        rounding = both if log_likelihood(both) > log_likelihood(Step(step)) + EVIDENCE else Step(step)
    return _uneven_rounding(levels, rounding) or rounding


def find_steps(rows: np.ndarray) -> np.ndarray:
    """The step that each column of finite float64 rows was rounded to, at its median; else 0."""
    steps = np.zeros(rows.shape[1])
    for j, levels in enumerate(map(Levels.of, rows.T)):
        if len(levels) > 1 and not is_last_bit(rounding := find_rounding(levels, None)):
            steps[j] = np.median(rounding.widths(rows[:, j]))
    return steps


def _significant_bits(values: np.ndarray) -> int:
    """The precision of the narrowest float that holds every value."""
    used = int(np.bitwise_or.reduce(values.view(np.uint64))) | 1 << 52
    return min(bits for bits in FLOAT_BITS if used % (1 << 53 - bits) == 0)


def _decades(sizes: np.ndarray) -> np.ndarray:
    # The nudge keeps 0.01 in its decade where float32 stores it as 0.0099999998.
    return np.floor(np.log10(sizes) + 1e-7)


def _decimals(probes: np.ndarray, bits: int) -> tuple[float | None, int | None]:
    """The decimal step and the significant digits that the values were written with, if any."""
    most = TELLING_DIGITS[bits]
    sizes = np.maximum(np.abs(probes), np.finfo(float).tiny)
    decades = _decades(sizes)
    shifted = np.outer(sizes / 10.0**decades, 10.0 ** np.arange(most))
    whole = np.abs(shifted - shifted.round()) <= shifted * max(2.0**-bits, 2.0**-51)
    digits = np.where(whole.any(axis=1), 1 + whole.argmax(axis=1), most + 1)
    # Large values may need more digits than can be told, but most values must show the step.
    shown = np.count_nonzero(digits <= most) >= 2 + 2 * len(probes) / 3
    step = float(f"1e{int((decades + 1 - digits).min())}") if shown else None
    return step, int(digits.max()) if digits.max() <= most else None


def _uneven_rounding(levels: Levels, finer: Rounding) -> Uneven | None:
    """Cells that reach halfway to the next level, if levels are locally even and wider apart."""
    if len(levels) > 0.9 * levels.rows:
        return None
    gaps = np.pad(levels.gaps, 1, mode="edge")
    narrow, wide = np.minimum(gaps[:-1], gaps[1:]), np.maximum(gaps[:-1], gaps[1:])
    alike = (wide < (1 + ALIKE) * narrow)[1:-1]
    weights = levels.counts[1:-1]
    if weights @ alike < max(ALIKE_SHARE, 2 / math.sqrt(len(levels))) * weights.sum():
        return None
    unexplained = (narrow > 1.5 * finer.widths(levels.values))[1:-1]
    if 2 * (weights @ (alike & unexplained)) < weights @ alike:
        return None
    return Uneven(levels.values, *(np.minimum(side, WIDEST_GAP * narrow) for side in (gaps[:-1], gaps[1:])))
