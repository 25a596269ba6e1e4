"""The steps that take shortcuts: the mask in float32, a shared first stage, and the hash set."""

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend import choose, language as kl, to_host
from gpuoutlier.consensus import estimator
from gpuoutlier.consensus.search.hash_set import clear, insert

from ..planted import planted


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("noise", "origin"), [(1e-2, 0), (1e-2, 3e3), (3e-5, 0), (1e-6, 0)])
def test_the_mask_is_that_of_the_exact_distances(noise, origin, dtype, device):
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (5000, 3))
    points[::50, :2] *= 1e4  # far out along the plane, where float32 cannot tell
    off = np.where(rng.random(5000) < 0.7, rng.normal(0, noise, 5000), points[:, 2])
    points[:, 2] = 0.3 * points[:, 0] - 0.2 * points[:, 1] + off
    points[7::500] = np.nan
    points = (points + origin).astype(dtype)
    fit = go.ransac(points, "plane", threshold=noise, device=device)
    assert 2000 < fit.inliers.sum() < 3000
    assert np.array_equal(fit.inliers, fit.residuals(points) <= noise)


def test_a_shared_first_stage_finds_the_model_alone_or_in_a_batch(cupy, monkeypatch):
    monkeypatch.setattr(estimator, "SHARED_FROM", 500)
    large, small = planted("plane", 600, 0.7), planted("plane", 200, 0.5)
    batch = go.ransac_batch([small.data, large.data], "plane", device="gpu")
    for made, fit in zip((small, large), batch, strict=True):
        assert np.mean(fit.inliers != made.truth) < 0.06
        assert np.array_equal(fit.params, go.ransac(made.data, "plane", device="gpu").params)


@kl.kernel(kl.Scope.BLOCK)
def insert_all(index, keys, chunks, table, slots, staging, found):
    clear(table, slots)
    for chunk in range(chunks):
        own = kl.as_lanes(keys)[chunk]
        kl.as_lanes(found)[chunk] = insert(table, slots, own, kl.ballot(own > 0), staging)


@pytest.mark.parametrize("step", [1, 1024, 4096], ids=["spread", "alike in ten bits", "one slot"])
def test_a_key_is_new_where_it_first_appears(step, device):
    chosen = choose(device).device
    keys = step * np.random.default_rng(0).integers(0, 90, 256, np.int32)
    with chosen.active():
        table, staging, found = (chosen.xp.empty(size, np.int32) for size in (4096, 32, 256))
        chosen.run(insert_all, 1, chosen.put(keys), 8, table, 4096, staging, found, cost=1, warps=1)
    found, usable = to_host(found), keys > 0
    first = [key > 0 and key not in keys[:k] for k, key in enumerate(keys)]
    assert (found >= 0).tolist() == first
    assert np.array_equal(to_host(table)[np.maximum(found, ~found)][usable], keys[usable])
