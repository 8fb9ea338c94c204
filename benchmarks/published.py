"""The default estimate against the published errors of six estimators, each tuned with the answer in hand.

python -m benchmarks.published pss_five_family_rmse.csv [--repetitions 30]

The table comes from the results of arXiv 2511.13602 (github.com/hoo0321-design/Partitioned-Sample-Spacing).
Its columns are family, d, n, rho, and one RMSE for each method. Each law is a normal copula with equal
correlations rho, and the family's marginals.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from scipy import special, stats

import dentropy
from benchmarks.accuracy import Z95, geometric_mean
from benchmarks.laws import Sample, log_normal_density

FAMILIES = {
    "Normal": stats.norm(),
    "Gamma": stats.gamma(0.4, scale=0.3),
    "Beta": stats.beta(0.5, 2),
    "Lognormal": stats.lognorm(1),
    "Laplace": stats.laplace(scale=0.5**0.5),
}


def correlation_root(d: int, rho: float) -> np.ndarray:
    return np.linalg.cholesky(rho + (1 - rho) * np.eye(d))


def draw(rng: np.random.Generator, family: str, n: int, d: int, rho: float) -> Sample:
    marginal, root = FAMILIES[family], correlation_root(d, rho)
    if rho == 0:
        x = marginal.rvs((n, d), random_state=rng)
        return x, marginal.logpdf(x).sum(1)
    white = rng.standard_normal((n, d))
    z = white @ root.T
    x = marginal.ppf(special.ndtr(z))
    copula = log_normal_density(white) - log_normal_density(z) - np.log(root.diagonal()).sum()
    return x, copula + marginal.logpdf(x).sum(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--repetitions", type=int, default=30)
    arguments = parser.parse_args()
    print("| family | d | n | rho | RMSE | best published | floor | covered |\n" + "|---" * 8 + "|")
    figures = []
    for number, row in enumerate(csv.DictReader(arguments.table.read_text().splitlines())):
        family, d, n, rho = row.pop("family"), int(row.pop("d")), int(row.pop("n")), float(row.pop("rho"))
        truth = d * FAMILIES[family].entropy() + np.log(correlation_root(d, rho).diagonal()).sum()
        runs = []
        for repetition in range(arguments.repetitions):
            x, log_density = draw(np.random.default_rng([number, repetition]), family, n, d, rho)
            result = dentropy.entropy(x)
            runs.append((result.value - truth, result.standard_error, log_density.std() / n**0.5))
        errors, standard_errors, floors = np.array(runs).T
        rmse, best = np.sqrt(np.mean(errors**2)), min(map(float, row.values()))
        covered = np.mean(abs(errors) <= Z95 * standard_errors)
        figures.append((rmse, best, floors.mean(), covered))
        setting = f"{family} | {d} | {n} | {rho}"
        print(f"| {setting} | {rmse:.4f} | {best:.4f} | {floors.mean():.4f} | {covered:.0%} |", flush=True)
    *errors, covered = np.array(figures).T
    means = " | ".join(f"{geometric_mean(column):.4f}" for column in errors)
    print(f"| geometric mean | | | | {means} | {covered.mean():.1%} |")


if __name__ == "__main__":
    main()
