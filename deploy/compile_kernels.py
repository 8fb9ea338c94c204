"""Fill numba's cache by running small jobs of every kind, so that an image starts without compiling."""

import tempfile

import numpy as np

import dentropy

ROWS = 4000


def main() -> None:
    rng = np.random.default_rng(0)
    # The tree searches two columns in float64, and six in float32.
    for dimension in (2, 6):
        p, q = rng.standard_normal((2, ROWS, dimension))
        # Curves, skew, clusters and rounding each bring in more of the map and the checks.
        curved = np.column_stack([np.exp(p[:, 0]), p[:, 1:] + p[:, :-1] ** 2])
        clustered = p + 8 * rng.integers(2, size=(ROWS, 1))
        for rows in (p, curved, clustered, p.round(1)):
            dentropy.entropy(rows)
        dentropy.entropy(curved, alpha=0.8, tol=0.1, shard_rows=ROWS // 2)
        dentropy.kl_divergence(p, q)
        dentropy.mutual_information(curved, q)
        dentropy.local_entropy(p)
        with tempfile.TemporaryDirectory() as folder:
            dentropy.entropy(curved, shard_rows=ROWS // 2, checkpoint=folder)
    dentropy.sliding_entropy(rng.standard_normal((100, 50)))
    dentropy.sliding_entropy(p, window=100, step=100, sample="rows")
    dentropy.entropy(p, search="nndescent")


if __name__ == "__main__":
    main()
