from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial import cKDTree

from dentropy.neighbors import merge_nearest
from dentropy.neighbors.line import Line
from dentropy.neighbors.tree import Tree
from tests import naive


def normal(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def search_all(tree, ranks):
    found = [tree.search_own(batch, np.array(ranks)) for batch in tree.batches()]
    positions, squared = map(np.concatenate, zip(*found, strict=True))
    np.testing.assert_array_equal(np.sort(positions), np.arange(len(positions)))
    return squared[np.argsort(positions)]


def assert_same_entropy(squared, expected, d):
    """Ties are the same, and the rest give the same entropy at each rank to 1e-6 nats."""
    np.testing.assert_array_equal(squared == 0, expected == 0)
    ratios = np.divide(squared, expected, out=np.ones_like(expected), where=expected > 0)
    assert np.abs(ratios - 1).max() < 1e-3
    assert np.abs(d / 2 * np.log(ratios).mean(axis=0)).max() < 1e-6


@pytest.mark.parametrize("n", [2, 31, 32, 33, 1024, 1025, 2100])
@pytest.mark.parametrize("d", [1, 2, 3, 7, 24])
def test_own_neighbours_match_brute_force(n, d):
    points, k = normal(n, d), min(n - 1, 33)
    assert_same_entropy(search_all(Tree(points), range(1, k + 1)), naive.nearest(points, k), d)


@pytest.mark.parametrize("n", [1, 2, 9, 1500])
def test_a_line_matches_brute_force(n):
    points, ranks = normal(n, 1).round(2), np.array([1, 2, 7, 32])
    np.testing.assert_array_equal(
        search_all(Line(points, 32), ranks), naive.nearest(points, 32)[:, ranks - 1]
    )


def test_a_line_finds_neighbours_across_its_batches():
    points = normal(30_000, 1)
    expected = cKDTree(points).query(points, [2, 10])[0] ** 2
    np.testing.assert_allclose(search_all(Line(points, 9), [1, 9]), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("n", "d", "ranks"),
    [(1500, 4, [1]), (1500, 4, [2, 8, 9, 400]), (1300, 2, [1299]), (700, 150, [1, 5]), (100, 1000, [3])],
)
def test_any_ranks_and_widths(n, d, ranks):
    points = normal(n, d)
    expected = naive.nearest(points, max(ranks))[:, np.array(ranks) - 1]
    assert_same_entropy(search_all(Tree(points), ranks), expected, d)


def with_rows(points, rows, values):
    points[rows] = values
    return points


AWKWARD = {
    "offset": lambda x: x + 1e9,
    "huge": lambda x: x * 1e100,
    "tiny": lambda x: x * 1e-100,
    "unequal columns": lambda x: x * np.logspace(-12, 12, x.shape[1]),
    "outliers of 1e6": lambda x: with_rows(x, slice(0, 5), x[:5] * 1e6),
    "outliers of 1e30": lambda x: with_rows(x, slice(0, 5), x[:5] * 1e30),
    "one outlier of 1e14": lambda x: with_rows(x, 7, 1e14),
    "a far cluster": lambda x: with_rows(x, (slice(0, 50), 0), 1e30),
    "tiny clusters far apart": lambda x: x * 1e-7 + 1e3 * (np.arange(len(x)) % 7)[:, None],
    "clusters": lambda x: x + 300 * (np.arange(len(x)) % 2)[:, None],
    "a speck at the centre": lambda x: with_rows(x, slice(0, 900), x[:900] * 1e-25),
    "near copies": lambda x: with_rows(x, slice(0, 100), x[100:200] + 1e-11),
    "copies": lambda x: with_rows(x, slice(0, 100), x[100:200]),
    "half zero": lambda x: with_rows(x, slice(0, None, 2), 0),
    "constant": lambda x: x * 0 + 3,
    "rounded": lambda x: x.round(1),
    "heavy tails": lambda x: x / x[::-1] ** 3,
    "sorted": lambda x: np.sort(x, axis=0),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("d", [1, 3, 8])
def test_awkward_data_loses_no_precision(name, d):
    points = AWKWARD[name](normal(3000, d))
    expected = cKDTree(points).query(points, [2, 3, 13])[0] ** 2
    tree = Tree(points)
    assert_same_entropy(search_all(tree, [1, 2, 12]), expected, d)
    assert_same_entropy(tree.search(points, 12, np.arange(3000))[:, [0, 1, 11]], expected, d)


@pytest.mark.parametrize("size", [1e-3, 1e-5, 1e-7, 1e-12, 0])
@pytest.mark.parametrize("rows", [5, 300])
def test_a_tight_cluster_is_redone_among_the_rows_around_it(size, rows):
    points = normal(40_001, 3)
    points[:rows] = size * points[:rows] + [2.0, 1.5, -1.0]
    tree, expected = Tree(points), cKDTree(points).query(points, [2, 13])[0] ** 2
    assert_same_entropy(search_all(tree, [1, 12]), expected, 3)
    assert tree._double is None


def test_a_million_values_have_no_false_ties():
    values = normal(1_000_000, 1)
    order = np.argsort(values[:, 0])
    gaps = np.diff(values[order, 0], prepend=-np.inf, append=np.inf)
    np.testing.assert_array_equal(
        search_all(Tree(values), [1])[order, 0], np.minimum(gaps[1:], gaps[:-1]) ** 2
    )


def test_massive_ties():
    values = np.random.default_rng(0).integers(50, size=(300_000, 1)).astype(float)
    assert not search_all(Tree(values), [1, 32]).any()


def test_threads_change_nothing():
    points, ranks = normal(70_000, 3), np.array([1, 4])
    serial, parallel = Tree(points), Tree(points, threads=3)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda batch: parallel.search_own(batch, ranks), parallel.batches()))
    for batch, result in zip(serial.batches(), found, strict=True):
        np.testing.assert_equal(result, serial.search_own(batch, ranks))
    assert_same_entropy(search_all(serial, ranks), cKDTree(points).query(points, [2, 5])[0] ** 2, 3)


@pytest.mark.parametrize("d", [1, 3, 12])
@pytest.mark.parametrize("shift", [0, 50, 1e20])
def test_separate_queries(d, shift):
    points, queries = normal(5000, d), normal(300, d, seed=1) + shift
    np.testing.assert_allclose(
        Tree(points).search(queries, 40), naive.nearest(points, 40, queries), rtol=1e-4
    )


def test_a_row_is_excluded_by_position_only():
    points = np.repeat(normal(700, 3), 2, axis=0)
    exclude = np.where(np.arange(1400) % 3, np.arange(1400), -1)
    expected = naive.nearest(points, 3, points, exclude)
    np.testing.assert_allclose(Tree(points).search(points, 3, exclude), expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["offset", "tiny clusters far apart", "outliers of 1e30", "copies"])
@pytest.mark.parametrize("d", [2, 4])
def test_limits_keep_every_neighbour_within_them(name, d):
    points = AWKWARD[name](normal(3000, d))
    expected = naive.nearest(points, 8, points[:500])
    found = Tree(points).search(points[:500], 8, limit=expected[:, 3])
    kept = np.isfinite(found)
    assert kept[:, :4].all() and not kept.all()
    np.testing.assert_allclose(found[kept], expected[kept], rtol=1e-4)


@pytest.mark.parametrize(("n", "m"), [(0, 5), (3, 5), (40, 0)])
def test_too_few_points_or_no_queries(n, m):
    points, queries = normal(n, 3), normal(m, 3, seed=1)
    np.testing.assert_allclose(Tree(points).search(queries, 6), naive.nearest(points, 6, queries), rtol=1e-5)


def test_strided_and_read_only_input():
    points = normal(500, 8)[::2, ::2]
    points.flags.writeable = False
    assert_same_entropy(search_all(Tree(points), [1]), naive.nearest(points, 1), 4)


def test_merged_partials_are_the_nearest_of_the_union():
    points, queries = normal(100, 3), normal(50, 3, seed=1)
    partials = (naive.nearest(part, 7, queries) for part in (points[:4], points[4:]))
    np.testing.assert_array_equal(merge_nearest(*partials), naive.nearest(points, 7, queries))
