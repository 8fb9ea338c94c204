"""KL divergence against the textbook k-NN estimator (Wang, Kulkarni and Verdú, 2009), with coverage."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats
from scipy.spatial import KDTree

import dentropy
from benchmarks.laws import autoregressive_root, rotation

SIZES = [(5000, 5000), (1000, 10_000), (10_000, 1000)]
TEXTBOOK_RANKS = [1, 4]
MONTE_CARLO_ROWS = 1_000_000


@dataclass(frozen=True)
class Law:
    draw: Callable[[np.random.Generator, int], np.ndarray]
    log_density: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Pair:
    """Two laws, seen through one invertible map, which leaves their divergence as it is."""

    p: Law
    q: Law
    warp: Callable[[np.ndarray], np.ndarray] = np.asarray

    def divergence(self) -> float:
        if self.p is self.q:
            return 0.0
        x = self.p.draw(np.random.default_rng(99), MONTE_CARLO_ROWS)
        return float(np.mean(self.p.log_density(x) - self.q.log_density(x)))


def joint(frozen) -> Law:
    return Law(lambda rng, n: frozen.rvs(n, random_state=rng), frozen.logpdf)


def independent(frozen, d: int) -> Law:
    return Law(lambda rng, n: frozen.rvs((n, d), random_state=rng), lambda x: frozen.logpdf(x).sum(1))


def clusters(shares: list[float], d: int) -> Law:
    centres = 2 * np.random.default_rng(d).standard_normal((len(shares), d))
    parts = [stats.multivariate_normal(centre) for centre in centres]
    return Law(
        lambda rng, n: centres[rng.choice(len(shares), n, p=shares)] + rng.standard_normal((n, d)),
        lambda x: special.logsumexp([part.logpdf(x) for part in parts], 0, np.array(shares)[:, None]),
    )


def bend(x: np.ndarray) -> np.ndarray:
    bent = x.copy()
    bent[:, 1::2] += 0.7 * x[:, :-1:2] ** 2
    return bent


def pairs(d: int) -> dict[str, Pair]:
    root, shift = autoregressive_root(d, 0.6), np.full(d, d**-0.5)
    normal, shifted = joint(stats.multivariate_normal(0 * shift)), joint(stats.multivariate_normal(shift))
    student, simplex = joint(stats.multivariate_t(0 * shift, df=5)), independent(stats.gamma(2), d + 1)
    return {
        "equal normal": Pair(normal, normal),
        "equal Dirichlet": Pair(simplex, simplex, lambda x: x[:, 1:] / x.sum(1, keepdims=True)),
        "shifted normal": Pair(shifted, normal),
        "correlated normal": Pair(joint(stats.multivariate_normal(0 * shift, root @ root.T)), normal),
        "normal, Student": Pair(normal, student),
        "wider Student": Pair(joint(stats.multivariate_t(0 * shift, 2, df=5)), student),
        "Beta, uniform": Pair(independent(stats.beta(2, 2), d), independent(stats.uniform(), d)),
        "rotated Gamma": Pair(
            independent(stats.gamma(2.5), d), independent(stats.gamma(2), d), lambda x: x @ rotation(d, 3)
        ),
        "shifted banana": Pair(shifted, normal, bend),
        "reweighted clusters": Pair(clusters([0.6, 0.3, 0.1], d), clusters([0.3, 0.3, 0.4], d)),
    }


def textbook(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The estimate at each of the textbook ranks."""
    within = KDTree(p).query(p, [k + 1 for k in TEXTBOOK_RANKS])[0]
    across = KDTree(q).query(p, TEXTBOOK_RANKS)[0]
    return p.shape[1] * np.log(across / within).mean(0) + np.log(len(q) / (len(p) - 1))


def run_case(pair: Pair, truth: float, sizes: tuple[int, int], seeds: range) -> tuple[np.ndarray, list[bool]]:
    """The RMSE of dentropy and of each textbook rank, and whether each interval held the truth."""
    values, covered = [], []
    for seed in seeds:
        rng = np.random.default_rng([seed, *sizes])
        p, q = (pair.warp(law.draw(rng, n)) for law, n in zip((pair.p, pair.q), sizes, strict=True))
        result = dentropy.kl_divergence(p, q)
        low, high = result.confidence_interval()
        values.append([result.value, *textbook(p, q)])
        covered.append(low <= truth <= high)
    return np.sqrt(np.mean((np.array(values) - truth) ** 2, axis=0)), covered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", type=int, nargs="+", default=[3, 6, 12])
    parser.add_argument("--repetitions", type=int, default=2)
    args = parser.parse_args()
    print("| d | laws | true | RMSE | textbook, k=1 | textbook, k=4 | covered |\n" + "|---" * 7 + "|")
    for d in args.dimensions:
        errors, covered = [], []
        for number, (name, pair) in enumerate(pairs(d).items()):
            truth, seeds = pair.divergence(), range(1000 * number, 1000 * number + args.repetitions)
            by_size, hits = zip(*(run_case(pair, truth, sizes, seeds) for sizes in SIZES), strict=True)
            errors.append(by_size)
            covered.append(hits)
            _report(d, name, f"{truth:.3f}", by_size, hits)
        for number, (n, m) in enumerate(SIZES):
            _report(
                d, f"all, {n:,} and {m:,} rows", "", np.array(errors)[:, number], np.array(covered)[:, number]
            )
        _report(d, "all", "", np.concatenate(errors), covered)


def _report(d: int, name: str, truth: str, errors, covered) -> None:
    """One line, with the geometric mean of the cases' RMSEs."""
    means = " | ".join(f"{error:.4f}" for error in np.exp(np.log(errors).mean(0)))
    print(f"| {d} | {name} | {truth} | {means} | {np.sum(covered)} of {np.size(covered)} |", flush=True)


if __name__ == "__main__":
    main()
