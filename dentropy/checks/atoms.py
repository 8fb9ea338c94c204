"""Tell an atom, one value with a probability of its own, from a peak of the density."""

import numpy as np

from dentropy.checks.levels import Levels

FEWEST_ATOM_ROWS, ATOM_ERRORS = 5, 3.0
#: A peak may hold this many times its neighbour's rows, times the steepness beside it, up to a cap.
PEAK_RATIO, STEEPEST_PEAK_RATIO = 2.0, 6.0
#: More spikes than this are a pattern (repeated rows, mixed precision), not atoms.
MOST_ATOMS = 3
#: Levels on each side over which small counts are averaged.
AROUND = 8
#: Levels with less than this fraction of the usual count are strays, and nobody's neighbours.
STRAY_RATIO = 1 / 8
#: Among this many levels, the emptiest tenth show how often rows were copied.
MANY_LEVELS = 50


def find_atom(levels: Levels, tolerated_share: float) -> int | None:
    """The level that holds far more rows than the levels around it predict, if any.

    A small atom among other values is tolerated. One far from them never is: it is a fill value.
    """
    if levels.counts.max() < FEWEST_ATOM_ROWS:
        return None
    ascending = np.sort(levels.counts)[:-MOST_ATOMS]
    usual = ascending[np.searchsorted(ascending.cumsum(), ascending.sum() / 2)]
    copies = ascending[len(ascending) // 10] if len(levels) > MANY_LEVELS else 1
    isolated = _isolated(levels)
    compared = np.flatnonzero(isolated | (levels.counts >= STRAY_RATIO * usual))
    counts, isolated = levels.counts[compared], isolated[compared]

    highest, noise = _highest_peaks(counts, usual)
    highest[isolated] = (1 + PEAK_RATIO) * copies
    spikes = np.sort(counts[counts > highest])
    if len(spikes) > MOST_ATOMS:
        highest = np.maximum(highest, PEAK_RATIO * spikes[-1 - MOST_ATOMS])
    least = np.maximum(highest + ATOM_ERRORS * np.sqrt(highest * noise), tolerated_share * levels.rows)
    atoms = counts >= np.where(isolated, np.maximum(highest, FEWEST_ATOM_ROWS), least)
    return int(compared[np.argmax(counts * atoms)]) if atoms.any() else None


def _highest_peaks(counts: np.ndarray, usual: int) -> tuple[np.ndarray, np.ndarray]:
    """The most rows that a density could put at each level, and the variance of that per row."""
    padded = np.pad(counts, 2, constant_values=1)
    next_to, beyond = np.maximum(padded[1:-3], padded[3:-1]), np.maximum(padded[:-4], padded[4:])
    # A density may rise steeply to a peak, but then its neighbours already show the rise.
    rise = next_to / (beyond + np.sqrt(beyond))
    ratio = np.clip(PEAK_RATIO * rise**2, PEAK_RATIO, STEEPEST_PEAK_RATIO)
    # Where counts are small, four neighbours can all be low by chance.
    window = np.full(2 * AROUND + 1, 1 / (2 * AROUND + 1))
    around = np.convolve(np.minimum(counts, usual), window)[AROUND:-AROUND]
    return ratio * np.max([next_to, beyond, around], axis=0), 1 + ratio


def _isolated(levels: Levels) -> np.ndarray:
    """Levels farther from both their neighbours than the middle nine tenths of levels are wide."""
    low, high = levels.values[[len(levels) // 20 + 1, -2 - len(levels) // 20]]
    far = np.pad(levels.gaps > abs(high - low), 1, constant_values=True)
    return far[:-1] & far[1:]
