"""The radix select against a stable sort."""

import numpy as np
import pytest

from gpuoutlier.backend import choose, to_host
from gpuoutlier.covariance.selection import nearest


@pytest.mark.parametrize("levels", [1, 3, 10**9])
@pytest.mark.parametrize("length", [1, 31, 700])
def test_the_nearest_rows_are_those_of_a_stable_sort(length, levels, device, monkeypatch):
    chosen, rng = choose(device).device, np.random.default_rng(length)
    monkeypatch.setattr(chosen, "least_segment", 100)
    distances = np.float32(rng.integers(0, levels, (4, length)) ** 2).astype(float)
    distances[1, ::3], distances[2, ::2] = np.nan, np.inf
    counts = np.array([1, length, (length + 1) // 2, rng.integers(1, length + 1)])
    with chosen.active():
        found = to_host(nearest(chosen, chosen.put(distances), counts))
    ranks = distances.argsort(axis=1, kind="stable").argsort(axis=1)
    assert np.array_equal(found, ranks < counts[:, None])
