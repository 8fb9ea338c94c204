"""What each kind of step is worth: the divergence that the map leaves when it may not use that kind.

python -m benchmarks.ablation [--rows 10000] [--dimension 12]

The divergence is the map's own entropy less -mean(log f) on the same rows, so it has no sampling error.
In high dimensions the neighbours see little of it, and it is most of the estimate's bias.
"""

import argparse

import numpy as np

from benchmarks import development_laws, laws
from benchmarks.accuracy import geometric_mean
from dentropy.estimators.volumes import log_volumes
from dentropy.transforms import fit_map, sample_rows
from dentropy.transforms.chain import STEP_KINDS


def divergence(law: laws.Law, rows: int, d: int, kinds: frozenset[str]) -> float:
    rng = np.random.default_rng(0)
    x, log_density = law(rng, rows, d)
    fitted = fit_map(x[: sample_rows(d)], total_rows=rows, seed=0, kinds=kinds)
    points, log_jacobian, part = fitted.apply(x, rng.random(rows))
    shares = 0 if part is None else fitted.log_shares[part]
    surprisal = log_volumes(np.empty((rows, 0)), points, normal_reference=True)[:, 0]
    return float(np.mean(surprisal - log_jacobian - shares + log_density))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--dimension", type=int, default=12)
    arguments = parser.parse_args()
    rows, d, tried = arguments.rows, arguments.dimension, laws.LAWS + development_laws.LAWS
    # Far below the sampling error of a normal law, a smaller divergence is no better.
    floor = (d / 2 / rows) ** 0.5 / 2
    choices = {"all steps": STEP_KINDS} | {f"no {kind}": STEP_KINDS - {kind} for kind in sorted(STEP_KINDS)}
    print("| map | divergence | hurts most | from | to |\n" + "|---" * 5 + "|")
    full = None
    for label, kinds in (choices | {"whitening alone": frozenset()}).items():
        left = np.array([divergence(law, rows, d, kinds) for law in tried])
        full = left if full is None else full
        worst = int((np.hypot(left, floor) / np.hypot(full, floor)).argmax())
        hurt = "| |" if left is full else f"{tried[worst].__name__} | {full[worst]:.3f} | {left[worst]:.3f}"
        print(f"| {label} | {geometric_mean(np.hypot(left, floor)):.3f} | {hurt} |", flush=True)


if __name__ == "__main__":
    main()
