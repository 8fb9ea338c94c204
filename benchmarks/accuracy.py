"""The error of the default estimate, and how often its interval holds, against the textbook estimator.

python -m benchmarks.accuracy [--laws tuned unseen development] [--rows 10000] [--dimensions 3 6 12 24]
                              [--alpha 1] [--repetitions 6] [--transform auto] [--weights adaptive]
                              [--cells] [--record runs.jsonl]
"""

import argparse
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import dentropy
from benchmarks import development_laws, laws, unseen_laws

GROUPS = {"tuned": laws.LAWS, "unseen": unseen_laws.LAWS, "development": development_laws.LAWS}
#: The normal quantile of a 95% interval.
Z95 = 1.96


class Run(NamedTuple):
    """Errors, in nats, on one sample."""

    law: str
    dimension: int
    error: float
    standard_error: float
    #: Of the textbook estimator at k = 1 and k = 4; k = 1 does not exist from alpha = 2 up.
    textbook: tuple[float, float]


def draw(law: laws.Law, rows: int, dimension: int, repetition: int) -> np.ndarray:
    return law(np.random.default_rng([*law.__name__.encode(), rows, dimension, repetition]), rows, dimension)[
        0
    ]


def measure(group: str, arguments: argparse.Namespace) -> Iterator[Run]:
    alpha, options = arguments.alpha, {"transform": arguments.transform, "weights": arguments.weights}
    for law, dimension in itertools.product(GROUPS[group], arguments.dimensions):
        if not laws.has_finite_variance(law, dimension, alpha):
            continue
        truth = laws.true_entropy(law, dimension, alpha)
        for repetition in range(arguments.repetitions):
            x = draw(law, arguments.rows, dimension, repetition)
            result = dentropy.entropy(x, alpha, **options)
            # Uniform weights up to k = 4 give both textbook estimates from one search.
            textbook = dentropy.entropy(x, alpha, weights="uniform", k=4, transform="none", search="exact")
            errors = dict(zip(textbook.k_values.tolist(), (textbook.per_k - truth).tolist(), strict=True))
            baselines = errors.get(1, np.inf), errors[4]
            yield Run(law.__name__, dimension, result.value - truth, result.standard_error, baselines)


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.log(list(values)).mean()))


def summarize(label: str, runs: list[Run]) -> str:
    """One row of the table. A cell is one law in one dimension."""
    cells = [list(cell) for _, cell in itertools.groupby(runs, key=lambda run: run[:2])]
    squares = np.array(
        [np.mean([np.square([run.error, *run.textbook]) for run in cell], 0) for cell in cells]
    )
    ours, first, fourth = np.sqrt(squares).T
    baseline = np.minimum(first, fourth)
    widths = [Z95 * np.mean([run.standard_error for run in cell]) for cell in cells] / ours
    sizes = np.array([abs(run.error) / run.standard_error for run in runs])
    figures = [
        *(f"{geometric_mean(rmse):.4f}" for rmse in (ours, first, fourth)),
        f"{geometric_mean(baseline / ours):.1f}x",
        f"{(baseline / ours).min():.2f}x",
        f"{np.mean(sizes <= Z95):.1%}",
        f"{np.median(widths):.1f}",
        f"{np.sum(sizes > 5)} of {len(runs)}",
    ]
    return f"| {label} | {' | '.join(figures)} |"


def report(group: str, runs: list[Run], by_cell: bool) -> None:
    print(f"\n| {group} | RMSE | k=1 | k=4 | gain | least gain | covered | half-width / RMSE | over 5 SE |")
    print("|---" * 9 + "|")
    if by_cell:
        for (law, dimension), cell in itertools.groupby(runs, key=lambda run: run[:2]):
            print(summarize(f"{law}, d = {dimension}", list(cell)))
    for dimension in sorted({run.dimension for run in runs}):
        print(summarize(f"d = {dimension}", [run for run in runs if run.dimension == dimension]))
    print(summarize("all", runs), flush=True)


def _record(path: Path, settings: dict[str, Any], run: Run) -> None:
    with path.open("a") as file:
        print(json.dumps(settings | run._asdict()), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--laws", nargs="+", choices=GROUPS, default=["tuned", "unseen"])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--dimensions", type=int, nargs="+", default=[3, 6, 12, 24])
    parser.add_argument("--alpha", type=float, default=1.0)
    parser.add_argument("--repetitions", type=int, default=6)
    parser.add_argument("--transform", default="auto")
    parser.add_argument("--weights", default="adaptive")
    parser.add_argument("--cells", action="store_true", help="also print a row for each law and dimension")
    parser.add_argument("--record", type=Path, help="append each run to this file as a line of JSON")
    arguments = parser.parse_args()
    for group in arguments.laws:
        runs = []
        for run in measure(group, arguments):
            runs.append(run)
            if arguments.record:
                _record(arguments.record, {"rows": arguments.rows, "alpha": arguments.alpha}, run)
        report(group, runs, arguments.cells)


if __name__ == "__main__":
    main()
