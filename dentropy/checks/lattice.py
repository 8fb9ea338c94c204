"""Find the step of evenly spaced values, whatever their scale and offset."""

import numpy as np

from dentropy.checks.levels import Levels

#: A value is on the lattice within this fraction of a step, and this share of rows must be.
TOLERANCE, ON_LATTICE_SHARE = 0.02, 0.9
#: Fewer levels than this could fit a lattice by chance, unless they are heavily tied.
FEWEST_LATTICE_LEVELS = 8
#: The step is refitted in windows that grow by this factor, so its error never adds up to a miss.
GROWTH = 8.0
#: A gap this much smaller than the next larger one may be floating-point noise, as in 0.1 + 0.2.
NOISE_RATIO = 1000


def find_step(levels: Levels, finest: float) -> float | None:
    """The largest step above ``finest`` of a lattice that holds nearly all rows."""
    with np.errstate(over="ignore", invalid="ignore"):  # Gaps may span the whole range of floats.
        steps = [_refine(levels, *guess) for guess in _guesses(levels) if guess[1] > finest]
    return max(filter(None, steps), default=None)


def _guesses(levels: Levels) -> list[tuple[float, float]]:
    """Pairs of a value and a gap beside it that may be one step."""
    gaps, values = levels.gaps, levels.values
    smallest = np.sort(gaps) if len(levels) < levels.rows else np.sort(np.partition(gaps, 3)[:4])
    jumps = np.flatnonzero(smallest[1:-1] > NOISE_RATIO * smallest[:-2])
    sizes = [smallest[jump + 1] for jump in jumps[-2:]]
    multiples = smallest[1:4] / smallest[0]
    if len(levels) < levels.rows or (np.abs(multiples - multiples.round()) < TOLERANCE).all():
        sizes.append(smallest[0])
    guesses = [(values[np.argmax(gaps == size)], size) for size in sizes]
    # Stray values between the points of a lattice are rare, so its well-filled points show it too.
    filled = values[4 * levels.counts >= max(levels.counts.max(), 8)]
    if len(filled) > 2:
        guesses.append((filled[np.diff(filled).argmin()], np.diff(filled).min()))
    return guesses


def _refine(levels: Levels, origin: float, step: float) -> float | None:
    offsets, reach, found = levels.values - origin, GROWTH, 0
    while True:
        window = slice(*np.searchsorted(offsets, [-reach * step, reach * step]))
        places, counts = offsets[window] / step, levels.counts[window]
        points = places.round()
        on = np.abs(places - points) < TOLERANCE
        if counts @ on < ON_LATTICE_SHARE * counts.sum():
            return None
        points, found = points[on], int(on.sum())
        step *= float(points @ places[on] / (points @ points)) if points.any() else 1.0
        # The far tails add nothing, and outliers there may have lost the precision to fit.
        if counts.sum() >= (1 + ON_LATTICE_SHARE) / 2 * levels.rows:
            break
        reach *= GROWTH
    distinct = 1 + np.count_nonzero(np.diff(points))
    if found < min(FEWEST_LATTICE_LEVELS, len(levels)) or distinct < 5:
        return None
    plain = float(f"{step:.3g}")
    return plain if abs(plain / step - 1) < 1e-5 else step
