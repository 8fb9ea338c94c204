"""Error and coverage on rows that are both rounded and copied. Run as ``python -m benchmarks.copies``."""

import itertools

import numpy as np
from scipy import stats

import dentropy
from benchmarks.report import print_header, print_row

LAWS = stats.norm(), stats.gamma(2), stats.uniform(0, 4)
#: Rows, columns and decimals: the fullest cell holds from under one row to about twenty.
SHAPES = [(20_000, 1, 3), (200_000, 1, 4), (5000, 2, 1), (200_000, 2, 2), (20_000, 3, 1), (200_000, 4, 1)]
DRAWS = 6
#: How often each row is given.
COUNTS = {
    "none": lambda rng, n: np.ones(n, int),
    "30% of rows twice": lambda rng, n: 1 + (rng.random(n) < 0.3),
    "a bootstrap": lambda rng, n: rng.poisson(1, n),
    "four times on average": lambda rng, n: rng.geometric(1 / 4, n),
    "0.2% of rows 50 times": lambda rng, n: np.where(rng.random(n) < 0.002, 50, 1),
}


def main():
    print_header("Rounded and copied rows", "copies", "runs", "rows used", "RMSE", "95% interval covers")
    for name, counts in COUNTS.items():
        errors, covered, used = [], [], []
        for seed, (law, (n, d, decimals), _) in enumerate(itertools.product(LAWS, SHAPES, range(DRAWS))):
            rng = np.random.default_rng(seed)
            rows = np.repeat(law.rvs((n, d), random_state=rng).round(decimals), counts(rng, n), axis=0)
            result = dentropy.entropy(rng.permutation(rows)[:n])
            low, high = result.confidence_interval(0.95)
            errors.append(result.value - d * law.entropy())
            covered.append(low < d * law.entropy() < high)
            used.append(result.data[0]["rows_used"] / result.data[0]["rows"])
        rmse = np.sqrt(np.mean(np.square(errors)))
        print_row(name, str(len(errors)), f"{np.mean(used):.0%}", f"{rmse:.3f}", f"{np.mean(covered):.0%}")


if __name__ == "__main__":
    main()
