"""The exact audit removes whatever bias an approximate search has."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import dentropy
from dentropy.neighbors.tree import Tree


class Careless(Tree):
    """Misses the nearest neighbour of every other row."""

    def __init__(self, points, k, seed, threads):
        super().__init__(points, threads)

    def search_own(self, batch, ranks):
        positions, found = super().search_own(batch, ranks)
        found[positions % 2 == 0] = super().search_own(batch, ranks + 1)[1][positions % 2 == 0]
        return positions, found


@pytest.mark.parametrize("alpha", [1, 0.8])
def test_a_careless_search_is_corrected(monkeypatch, alpha):
    monkeypatch.setitem(sys.modules, "dentropy.neighbors.graph", SimpleNamespace(Graph=Careless))
    x = np.random.default_rng(0).standard_normal((100_000, 2))
    audited, exact = (dentropy.entropy(x, alpha, k=4, search=search) for search in ("nndescent", "exact"))
    # Unaudited, the first rank would be half a nat too high.
    np.testing.assert_allclose(audited.per_k, exact.per_k, rtol=0, atol=0.02)
    assert audited.terms[0].audited_rows < len(x) / 2
    assert audited.plan["sampling_error"] > 0
