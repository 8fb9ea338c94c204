"""Rows that are easy or awkward for a neighbour search."""

import numpy as np

KINDS = ("normal", "clustered", "heavy-tailed", "rounded", "sorted", "curved")
#: The options for what the peers compute.
TEXTBOOK = {"weights": "single", "transform": "none", "k": 4}


def draw(kind, n, d, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((n, d))
    match kind:
        case "clustered":
            cluster = rng.integers(20, size=n)
            return rows * rng.uniform(0.1, 1, (20, 1))[cluster] + rng.normal(0, 10, (20, d))[cluster]
        case "heavy-tailed":  # Student's t with 2 degrees of freedom
            return rows / np.sqrt(rng.chisquare(2, (n, 1)) / 2)
        case "rounded":
            return rows.round(2)
        case "sorted":
            return rows[np.argsort(rows[:, 0])]
        case "curved":  # each column bends with the one before it
            rows[:, 1:] += 2 * np.cos(rows[:, :-1])
    return rows
