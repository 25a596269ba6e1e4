import numpy as np
import pytest

from gpuoutlier.backend import choose, to_host
from gpuoutlier.neighbours import tree
from gpuoutlier.neighbours.nearest import nearest_neighbours


def check(device, points, count, queries=None):
    chosen = choose(device).device
    with chosen.active():
        sent = None if queries is None else chosen.put(queries)
        found = to_host(nearest_neighbours(chosen, chosen.put(points), count, sent))
    apart = np.linalg.norm((points if queries is None else queries)[:, None] - points, axis=2)
    expected = np.sort(apart, axis=1)[:, :count]
    np.testing.assert_allclose(np.take_along_axis(apart, found, 1), expected, rtol=1e-6)
    assert all(len(set(row)) == count for row in found.tolist())


@pytest.mark.parametrize(("n", "count"), [(1, 1), (5, 5), (32, 7), (33, 33), (65, 2), (300, 40)])
def test_against_all_pairs(n, count, device):
    rng = np.random.default_rng(n)
    check(device, rng.normal(size=(n, 3)), count)
    check(device, rng.normal(size=(n, 3)), count, 3 * rng.normal(size=(70, 3)))


@pytest.mark.parametrize("seed", range(12))
def test_repeats_strays_units_and_offsets(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 12, (rng.integers(40, 1200), 2 + seed % 2)).astype(float)
    points[::3], points[:4] = 0, 1e9 * rng.normal(size=points[:4].shape)
    check("cpu", (points + 5e6) * 10.0 ** rng.integers(-60, 60), int(rng.integers(1, 40)))


def test_ties_go_to_the_earlier_point():
    points = np.random.default_rng(0).permutation(np.indices((9, 9, 9)).reshape(3, -1).T * 0.5)
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    found = nearest_neighbours(choose("cpu").device, points, 12)
    assert np.array_equal(found, np.argsort(apart, axis=1, kind="stable")[:, :12])


def test_a_gpu_sorts_its_largest_nodes(cupy, monkeypatch):
    monkeypatch.setattr(tree, "_LONGEST_FOR_A_WARP", 64)
    check("gpu", np.random.default_rng(0).normal(size=(300, 3)), 5)
