"""The poster's simulation: mean squared error against sample size, for each weighting.

The law is 0.8 Beta(1.5, 1.5)^6 + 0.2 uniform on the six-dimensional unit cube.

    python examples/simulation.py --plot simulation.png
"""

import argparse

import numpy as np
from scipy import stats

import dentropy

DIMENSION, BETA_SHARE, BETA = 6, 0.8, stats.beta(1.5, 1.5)
ALPHAS = (0.8, 1.0)
ESTIMATORS = {
    "single": {"weights": "single", "transform": "none"},
    "uniform": {"weights": "uniform", "transform": "none"},
    "first-order": {"weights": "first-order", "transform": "none"},
    "optimized, c0 = 1": {"weights": "optimized", "transform": "none", "c0": 1},
    "optimized": {"weights": "optimized", "transform": "none"},
    "default": {},
}
#: Repetitions at each sample size.
FULL = {100: 60, 300: 60, 1000: 60, 3000: 40, 10_000: 30, 30_000: 20, 100_000: 12}
QUICK = {100: 2, 1000: 2}


def draw(n, rng):
    from_beta = rng.random((n, 1)) < BETA_SHARE
    return np.where(from_beta, BETA.rvs((n, DIMENSION), rng), rng.random((n, DIMENSION)))


def true_entropy(alpha):
    """By quasi-Monte Carlo integration over the cube."""
    points = stats.qmc.Sobol(DIMENSION, rng=0).random_base2(17)
    density = BETA_SHARE * BETA.pdf(points).prod(axis=1) + 1 - BETA_SHARE
    return (
        -np.mean(density * np.log(density)) if alpha == 1 else np.log(np.mean(density**alpha)) / (1 - alpha)
    )


def estimate(rows, alpha, options):
    """NaN if refused: negative weights can make the estimate of the integral of f^alpha negative."""
    try:
        return dentropy.entropy(rows, alpha, **options).value
    except dentropy.DataError:
        return np.nan


def errors(alpha, repetitions):
    """For each size, the errors (repetitions, estimators). All estimators see the same samples."""
    truth, rng = true_entropy(alpha), np.random.default_rng(0)
    print(f"alpha = {alpha:g}, true entropy {truth:.4f} nats: mean squared error, and its slope against n")
    for n, count in repetitions.items():
        samples = (draw(n, rng) for _ in range(count))
        yield (
            np.array([[estimate(x, alpha, options) for options in ESTIMATORS.values()] for x in samples])
            - truth
        )


def mean_squares(by_size):
    return np.array([np.nanmean(table**2, axis=0) for table in by_size])


def slopes(sizes, by_size):
    return np.polyfit(np.log(sizes), np.log(mean_squares(by_size)), 1)[0]


def report(sizes, by_size):
    rng = np.random.default_rng(0)
    resampled = [slopes(sizes, [rng.choice(table, len(table)) for table in by_size]) for _ in range(200)]
    refusals = sum(np.isnan(table).sum(axis=0) for table in by_size)
    print(f"{'n':18}", *(f"{n:>8}" for n in sizes))
    columns = mean_squares(by_size).T, slopes(sizes, by_size), np.nanstd(resampled, axis=0), refusals
    for name, row, slope, error, refused in zip(ESTIMATORS, *columns, strict=True):
        note = f"  ({refused} refused)" if refused else ""
        print(f"{name:18}", *(f"{value:8.1e}" for value in row), f" {slope:+.2f} ± {error:.2f}{note}")


def plot(sizes, results, target):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, (alpha, by_size) in zip(figure.subplots(1, 2, sharey=True), results.items(), strict=True):
        axes.loglog(sizes, mean_squares(by_size), "o-", markersize=3, label=list(ESTIMATORS))
        axes.loglog(sizes, 1 / sizes, ":", color="black", label="1/n")
        axes.set(xlabel="n", title=f"α = {alpha:g}")
    figure.axes[0].set_ylabel("mean squared error (nats²)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(target)


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--plot", metavar="FILE", help="draw the errors")
    parser.add_argument("--quick", action="store_true", help="two small sizes, twice each")
    args = parser.parse_args(argv)

    repetitions = QUICK if args.quick else FULL
    sizes, results = np.array(list(repetitions)), {}
    for alpha in ALPHAS:
        results[alpha] = list(errors(alpha, repetitions))
        report(sizes, results[alpha])
    if args.plot:
        plot(sizes, results, args.plot)


if __name__ == "__main__":
    main()
