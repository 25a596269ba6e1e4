"""Progressive sampling."""

import numpy as np
import pytest

import gpuoutlier as go

from ..planted import planted


def scored(kind, n, outliers, seed=0):
    problem = planted(kind, n, outliers, seed=seed)
    return problem, 3 * problem.truth + np.random.default_rng(seed).normal(size=n)


def recall(fit, problem):
    return np.asarray(fit.inliers)[problem.truth].mean()


@pytest.mark.parametrize(("kind", "outliers"), [("homography", 0.97), ("fundamental", 0.94)])
def test_they_find_what_uniform_samples_cannot(kind, outliers, hardware):
    problem, scores = scored(kind, 2000, outliers)
    options = {"max_trials": 3000, "device": hardware}
    assert not go.ransac(problem.data, kind, **options).found
    assert recall(go.ransac(problem.data, kind, scores=scores, **options), problem) > 0.9


def test_only_their_order_counts(device):
    problem, scores = scored("affine", 200, 0.7)
    one, other = (
        go.ransac(problem.data, "affine", scores=values, device=device)
        for values in (scores, np.exp(scores) * 1e6 - 7)
    )
    assert np.array_equal(one.params, other.params)
    assert one.trials < go.ransac(problem.data, "affine", device="cpu").trials


@pytest.mark.parametrize("kind", ["plane", "homography", "fundamental"])
@pytest.mark.parametrize("n", [40, 600, 6000])
def test_useless_ones_cost_only_time(kind, n):
    problem, scores = scored(kind, n, 0.4)
    for useless in (-scores, np.ones(n, int), np.full(n, np.nan), np.where(scores > 1, np.inf, 0)):
        assert recall(go.ransac(problem.data, kind, scores=useless), problem) > 0.9


def test_the_best_of_the_matches_that_share_a_point_is_kept():
    problem, rng = planted("affine", 40, 0), np.random.default_rng(0)
    source, target = np.vstack([problem.data[0], rng.uniform(-500, 500, (760, 2))]), problem.data[1]
    fit = go.ransac((source, np.tile(target, (20, 1))), "affine", scores=-np.arange(800))
    assert fit.inliers[:40].all()


def test_an_item_of_a_batch_equals_the_single_call():
    problems, scores = zip(
        *(scored("homography", 300, 0.8, seed) for seed in range(3)), strict=True
    )
    rows = np.array([np.hstack(problem.data) for problem in problems])
    stacked = go.ransac_batch(rows, "homography", scores=np.array(scores))
    given = [scores[0], None, scores[2][:5]]
    listed = go.ransac_batch(list(rows), "homography", scores=given)
    single = go.ransac(rows[0], "homography", scores=scores[0])
    assert np.array_equal(stacked[0].params, single.params)
    assert np.array_equal(listed[0].params, single.params)
    assert np.array_equal(listed[1].params, go.ransac(rows[1], "homography").params)
    assert "scores must have the shape (300,)" in listed.errors[2]
    with pytest.raises(go.InputError, match="scores must hold one array"):
        go.ransac_batch(list(rows), "homography", scores=given[:2])
