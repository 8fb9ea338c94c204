"""Two samples that are not independent: the divergence of zero, or a refusal."""

import numpy as np
import pytest

import dentropy

X, NOISE = np.random.default_rng(0).standard_normal((2, 4000, 4))


@pytest.mark.parametrize(
    ("p", "q", "options"),
    [
        (X[:2000].round(4), X.round(4), {}),
        (X[1:].round(4), X.round(4), {}),
        (X.astype("f4"), X, {}),
        (X.round(4), X.round(4)[::-1], {"shard_rows": 2000}),
    ],
)
def test_a_row_saved_twice_is_not_its_own_neighbour(p, q, options):
    result = dentropy.kl_divergence(p, q, **options)
    assert abs(result.value) < 3 * result.standard_error < 0.1


@pytest.mark.parametrize("measure", [dentropy.kl_divergence, dentropy.cross_entropy])
@pytest.mark.parametrize(("p", "q"), [(X + 0.05 * NOISE, X), (X[:2000].round(1), X.round(1))])
def test_near_copies_are_refused(measure, p, q):
    with pytest.raises(dentropy.DataError, match="no rows in common"):
        measure(p, q)


def test_the_rows_of_q_that_were_met_are_counted_once():
    twice = dentropy.kl_divergence(X, np.repeat(NOISE[:400], 2, axis=0), shard_rows=1000).data[1]
    assert (twice["rows_used"], twice["repeats"]) == (400, 400)
    assert dentropy.kl_divergence(X[:500], NOISE, shard_rows=1000).data[1]["rows_used"] == 1000
