"""Mutual information on the "Beyond Normal" tasks (Czyż et al., 2023), against a peer's KSG estimator.

benchmark-mi needs an old NumPy, so ``write`` runs in an environment of its own and saves the samples.
``score`` then runs both estimators on them. docs/measures.md has the commands.
"""

import argparse
from pathlib import Path

import numpy as np

ROWS = 10_000
#: Every task of the suite is run, up to this many columns a side.
WIDEST = 25
#: KSG is slowest on the widest tasks and quickest on 1 + 1, where the error is noise and needs many runs.
REPETITIONS = {1: 10, WIDEST: 1}
OTHER_REPETITIONS = 3
KSG_RANK = 10


def write(folder: Path, first_seed: int) -> None:
    import bmi

    folder.mkdir(parents=True, exist_ok=True)
    for name, task in bmi.benchmark.BENCHMARK_TASKS.items():
        if task.dim_x <= WIDEST:
            seeds = range(first_seed, first_seed + REPETITIONS.get(task.dim_x, OTHER_REPETITIONS))
            x, y = map(np.array, zip(*(task.sample(ROWS, seed) for seed in seeds), strict=True))
            np.savez(folder / f"{name}.npz", x=x, y=y, truth=task.mutual_information)


def ksg(x: np.ndarray, y: np.ndarray) -> float:
    """On standardized columns, as the suite's own KSG is run."""
    from entropy_estimators import continuous

    x, y = ((each - each.mean(0, np.float64)) / each.std(0, np.float64) for each in (x, y))
    return continuous.get_mi(x, y, k=KSG_RANK)


def load(path: Path) -> dict[str, np.ndarray]:
    """A task with KSG's estimates, which take most of the time and so are kept beside the samples."""
    task = dict(np.load(path))
    if "ksg" not in task:
        task["ksg"] = np.array([ksg(x, y) for x, y in zip(task["x"], task["y"], strict=True)])
        np.savez(path, **task)
    return task


def score(folder: Path, pattern: str) -> None:
    import dentropy

    tasks = {path.stem: load(path) for path in folder.glob(f"{pattern}.npz")}
    print("| task | columns | runs | true | RMSE | KSG's RMSE | mean SE | covered |\n" + "|---" * 8 + "|")
    errors, covered, refusals = {}, [], []
    for name, task in sorted(tasks.items(), key=lambda item: (item[1]["x"].shape[2], item[0])):
        pairs, truth = list(zip(task["x"], task["y"], strict=True)), float(task["truth"])
        try:
            results = [dentropy.mutual_information(x, y) for x, y in pairs]
        except ValueError as error:
            refusals.append(f"{name} is refused, and left out of the means: {error}")
            continue
        values = np.array([[result.value for result in results], task["ksg"]])
        ours, theirs = errors[name] = np.sqrt(np.mean((values - truth) ** 2, axis=1))
        hits = [low <= truth <= high for low, high in (result.confidence_interval() for result in results)]
        covered += hits
        print(
            f"| {name} | {task['x'].shape[2]} + {task['y'].shape[2]} | {len(pairs)} | {truth:.3f} "
            f"| {ours:.4f} | {theirs:.4f} | {np.mean([result.standard_error for result in results]):.4f} "
            f"| {sum(hits)} |",
            flush=True,
        )
    ours, theirs = np.exp(np.log(list(errors.values())).mean(0))
    print(f"\ngeometric-mean RMSE: {ours:.4f}, KSG {theirs:.4f}, ratio {ours / theirs:.2f}")
    ratios = {name: a / b for name, (a, b) in errors.items() if tasks[name]["x"].shape[2] == 1}
    if ratios:
        worst = max(ratios, key=ratios.get)
        print(f"largest ratio on a 1 + 1 task: {ratios[worst]:.2f} ({worst})")
    print(f"95% intervals cover in {sum(covered)} of {len(covered)} runs", *refusals, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["write", "score"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="the first seed that write uses")
    parser.add_argument("--tasks", default="*", help="a pattern for the names that score runs")
    args = parser.parse_args()
    if args.step == "write":
        write(args.folder, args.seed)
    else:
        score(args.folder, args.tasks)


if __name__ == "__main__":
    main()
