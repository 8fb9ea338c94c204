"""The README's figure: error against dimension, beside the peers, on laws that nothing was tuned on.

python -m benchmarks.figure docs/figures/accuracy.png
"""

import argparse

import numpy as np
import tropygal
from entropy_estimators import continuous
from matplotlib.figure import Figure

import dentropy
from benchmarks import laws, unseen_laws
from benchmarks.accuracy import draw, geometric_mean

ROWS, REPETITIONS, DIMENSIONS = 10_000, 2, (3, 6, 12, 24)
ESTIMATORS = {
    "entropy-estimators, k = 4": lambda x: continuous.get_h(x, k=4, workers=-1),
    "tropygal, k = 4": lambda x: tropygal.entropy(x, k=4, workers=-1),
    "dentropy": lambda x: dentropy.entropy(x).value,
}


def error(estimate, dimension):
    """The geometric mean over laws of the RMSE."""
    errors = [
        [
            estimate(draw(law, ROWS, dimension, i)) - laws.true_entropy(law, dimension, 1.0)
            for i in range(REPETITIONS)
        ]
        for law in unseen_laws.LAWS
    ]
    return geometric_mean(np.sqrt(np.square(errors).mean(axis=1)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="where to save the figure")
    path = parser.parse_args().file
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, estimate in ESTIMATORS.items():
        errors = [error(estimate, dimension) for dimension in DIMENSIONS]
        print(name, np.round(errors, 3), flush=True)
        axes.loglog(DIMENSIONS, errors, "o-", label=name, linewidth=3 if name == "dentropy" else 1.5)
    axes.set(xlabel="dimension", ylabel="RMSE, nats", title=f"Ten unseen laws, {ROWS:,} rows")
    axes.set_xticks(DIMENSIONS, map(str, DIMENSIONS))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend()
    figure.savefig(path, dpi=110)
