"""How a column was rounded: the width of the cell that each stored value stands for."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dentropy.checks.lattice import find_step
from dentropy.checks.levels import Levels

FLOAT_BITS = {8: "bfloat16", 11: "float16", 24: "float32", 53: "float64"}
#: Decimal digits that can be told from chance in a float of so many bits.
TELLING_DIGITS = {24: 6, 53: 14}
PROBES = 64
#: Adjacent gaps within this fraction of each other are alike. By chance, 7 pairs in 100 are.
ALIKE, ALIKE_SHARE = 0.15, 0.3


@dataclass(frozen=True)
class Step:
    """Evenly spaced values: integers, fixed decimals, packed or rescaled ones."""

    step: float

    def widths(self, values: np.ndarray) -> np.ndarray:
        return np.full(len(values), self.step)

    def __str__(self) -> str:
        return f"a step of {self.step:.4g}"


@dataclass(frozen=True)
class Digits:
    """So many significant digits, binary or decimal: the step grows with the magnitude."""

    base: int
    digits: int
    #: The smallest magnitude seen. Zero takes the step there.
    smallest: float

    def widths(self, values: np.ndarray) -> np.ndarray:
        sizes = np.maximum(np.abs(values), self.smallest)
        if self.base == 2:
            return np.ldexp(1.0, np.maximum(np.frexp(sizes)[1] - self.digits, -1074))
        return 10.0 ** (_decades(sizes) + 1 - self.digits)

    def __str__(self) -> str:
        return (
            f"{FLOAT_BITS[self.digits]} precision" if self.base == 2 else f"{self.digits} significant digits"
        )


@dataclass(frozen=True)
class Uneven:
    """A step that varies with the value, as after taking the logarithm of rounded values."""

    levels: np.ndarray
    steps: np.ndarray

    def widths(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.levels, self.steps)

    def __str__(self) -> str:
        return "uneven steps"


Rounding: TypeAlias = Step | Digits | Uneven


def is_last_bit(rounding: Rounding) -> bool:
    """Whether nothing but storage as float32 or float64 has rounded the values."""
    return isinstance(rounding, Digits) and rounding.base == 2 and rounding.digits in TELLING_DIGITS


def find_rounding(levels: Levels, known_step: float | None) -> Rounding:
    """The coarsest rounding that explains a column's values, which is also the likeliest."""
    probes = levels.values[:: 1 + len(levels) // PROBES]
    around_zero = np.searchsorted(levels.values, 0)
    sizes = np.abs(levels.values[max(around_zero - 1, 0) : around_zero + 2])
    stored = Digits(2, _significant_bits(levels.values), float(sizes[sizes > 0].min()))
    step = find_step(levels, finest=4 * stored.widths(levels.quantiles(0.25, 0.75)).min())
    candidates: list[Rounding] = [Step(size) for size in (known_step, step) if size]
    candidates += [*_decimal_roundings(probes[probes != 0], stored), stored]
    best = candidates[0]
    if len(candidates) > 1:
        coarseness = [np.log(candidate.widths(probes)).mean() for candidate in candidates]
        best = next(
            c for c, size in zip(candidates, coarseness, strict=True) if size > max(coarseness) - 0.01
        )
    return _uneven_rounding(levels, best) or best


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


def _decimal_roundings(probes: np.ndarray, stored: Digits) -> list[Rounding]:
    """The fixed decimals and the significant digits that the values were written with, if any."""
    bits = max(stored.digits, min(TELLING_DIGITS))
    most = TELLING_DIGITS[bits]
    sizes = np.maximum(np.abs(probes), np.finfo(float).tiny)
    decades = _decades(sizes)
    shifted = np.outer(sizes / 10.0**decades, 10.0 ** np.arange(most))
    whole = np.abs(shifted - shifted.round()) <= shifted * max(2.0**-bits, 2.0**-51)
    digits = np.where(whole.any(axis=1), 1 + whole.argmax(axis=1), most + 1)
    found: list[Rounding] = []
    if 3 * np.count_nonzero(digits <= most) >= 2 * len(probes) + 6:
        found.append(Step(float(f"1e{int((decades + 1 - digits).min())}")))
    if digits.max() <= most:
        found.append(Digits(10, int(digits.max()), stored.smallest))
    return found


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
    return Uneven(levels.values, np.minimum((narrow + wide) / 2, 2 * narrow))
