import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dentropy.errors import DentropyError
from dentropy.neighbors import choose_search, graph
from dentropy.neighbors.graph import Graph
from tests import naive

RANKS = np.array([1, 3, 8])


def normal(n, d):
    return np.random.default_rng(0).standard_normal((n, d))


def search_all(points, seed=0, threads=1):
    index = Graph(points, 8, seed, threads)
    found = [index.search_own(batch, RANKS) for batch in index.batches()]
    positions, squared = map(np.concatenate, zip(*found, strict=True))
    np.testing.assert_array_equal(positions, np.arange(len(points)))
    return squared


def exact(points):
    return naive.nearest(points, 8)[:, RANKS - 1]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-80, 0), (1e80, 0), (1, 1e9)])
def test_distances_are_nearly_all_exact_and_never_too_short(scale, offset):
    points = normal(2000, 16) * scale + offset
    ratios = search_all(points, threads=64) / exact(points)
    assert ratios.min() > 1 - 1e-5 and ratios.max() < 1.5
    assert np.mean(ratios < 1 + 1e-5) > 0.95


def test_rows_that_float32_cannot_tell_apart_are_exact():
    points = normal(1500, 6)
    points[:100] = points[100:200] + 1e-11
    points[200:700] = 0
    points[700] = 1e30
    np.testing.assert_allclose(search_all(points)[:701, 0], exact(points)[:701, 0], rtol=1e-4)


def test_barely_more_rows_than_neighbours():
    points = normal(9, 4)
    np.testing.assert_allclose(search_all(points), exact(points), rtol=1e-5)


def test_missing_neighbours_are_found_exactly(monkeypatch):
    descend = graph._descend

    def lose_some(*arguments):
        distances = descend(*arguments)
        distances[::7, 3:] = np.inf
        return distances

    monkeypatch.setattr(graph, "_descend", lose_some)
    points = normal(500, 4)
    np.testing.assert_allclose(search_all(points)[::7], exact(points)[::7], rtol=1e-5)


def test_graphs_built_side_by_side_repeat():
    points = normal(1500, 40)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(search_all, [points, points], [2**63] * 2)
    np.testing.assert_array_equal(first, second)


def test_callers_share_one_compile(tmp_path, monkeypatch, caplog):
    log = tmp_path / "runs"
    monkeypatch.setattr(graph, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(graph, "_WARM_UP", f"open({str(log)!r}, 'a').write('x')")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: graph.warm.__wrapped__(), range(3)))
    assert log.read_text() == "x"
    assert "Compiling pynndescent" in caplog.text


def test_a_failed_compile_names_its_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(graph, "_WARM_UP", "raise MemoryError")
    with pytest.raises(DentropyError, match="MemoryError.*exact"):
        graph.warm.__wrapped__()
    assert not list(tmp_path.glob("*.done"))


def test_importing_the_graph_does_not_import_pynndescent():
    code = "import sys, dentropy.neighbors.graph; sys.exit('pynndescent' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("n", "d", "search"),
    [(10**7, 3, "exact"), (100_000, 12, "exact"), (20_000, 1000, "exact"), (300_000, 32, "nndescent")],
)
def test_only_large_wide_data_goes_to_the_graph(n, d, search):
    assert choose_search(n, d, 32) == search
