import numpy as np
import pytest
from scipy import optimize, stats

import gpuoutlier as go

from .. import oracles
from ..oracles import f1
from ..scenes import block, pair, texture

SQUARE = np.ones((5, 5))


def noisy_pair(law=None, share=0.0, shape=(150, 200)):
    """Floats, with noise of deviation 2 in the reference alone."""
    law, image = law or stats.norm(), 200 * texture(shape)
    noise = (law.rvs(shape, random_state=0) - law.mean()) * 2 / law.std()
    truth = block(shape, share, (20, 30))
    return 10 + 0.5 * image + 0.002 * image**2 + noise + 40 * truth, image, truth


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "shrinkage"),
    [
        ((72, 101), np.uint8, {}, None),
        ((380, 351), np.uint8, {}, None),  # through the joint histogram
        ((72, 101), np.float64, {"degree": 4, "trim": 4.0}, None),
        ((72, 101), np.uint8, {"compensation": "empirical", "threshold": 1.5}, "empirical"),
        ((72, 101), np.uint8, {"compensation": "none"}, 1.0),
        ((72, 101, 3), np.uint8, {}, None),
        ((72, 101, 3), np.uint8, {"compensation": "empirical"}, "empirical"),
        ((40, 50, 8), np.uint8, {}, None),  # too many sums for registers
    ],
)
def test_equals_the_oracle(shape, dtype, options, shrinkage, device):
    reference, image, _ = pair(shape, 0.05, dtype=dtype)
    method = go.Rerun(**options)
    result = go.detect_changes(reference, image, method, channel_axis=2, device=device)
    scores, history = oracles.rerun(reference, image, method.degree, method.trim, shrinkage)
    np.testing.assert_allclose(result.history, history, rtol=1e-6)
    np.testing.assert_allclose(result.score, scores, rtol=1e-5, atol=1e-5)
    point = stats.chi2.isf(2 * stats.norm.sf(method.threshold), np.prod(shape[2:]))
    assert result.threshold == pytest.approx(point**0.5)
    expected = oracles.closing(oracles.opening(scores > point**0.5, SQUARE), SQUARE)
    assert np.array_equal(result.mask, expected.data)
    assert result.converged


def test_claim_the_variance_falls_at_every_step(device):
    reference, image, _ = noisy_pair(share=0.05)
    history = go.detect_changes(reference, image, go.Rerun(), device=device).history
    assert len(history) > 4
    assert np.all(np.diff(history) <= 0)


def test_claim_without_compensation_a_small_trim_collapses(device):
    reference, image, _ = noisy_pair()
    method = go.Rerun(trim=1.2, compensation="none", max_iterations=40)
    history = go.detect_changes(reference, image, method, device=device).history
    assert history[-1] < 1e-3 * history[0]


@pytest.mark.parametrize("trim", [2.0, 2.5, 4.0])
def test_claim_the_normal_compensation_recovers_the_noise(trim, device):
    reference, image, _ = noisy_pair()
    result = go.detect_changes(reference, image, go.Rerun(trim=trim), device=device)
    assert result.sigma == pytest.approx(2, rel=0.03)
    np.testing.assert_allclose(result.coefficients, [10, 0.5, 0.002], rtol=0.05)
    np.testing.assert_allclose(result.compensated, np.polyval(result.coefficients[::-1], image))
    assert not result.mask.any()


def test_claim_with_the_empirical_compensation_the_trim_hardly_matters(device):
    reference, image, truth = noisy_pair(share=0.03)
    masks = [
        go.detect_changes(reference, image, go.Rerun(2, trim, 1.5, "empirical"), device=device).mask
        for trim in (2.5, 3.0, 4.0)
    ]
    assert min(f1(mask, masks[0]) for mask in masks) > 0.99
    assert f1(masks[0], truth) > 0.99


def test_a_distribution_as_compensation(device):
    law = stats.laplace(3, 7)
    reference, image, _ = noisy_pair(law)
    sigmas = [
        go.detect_changes(reference, image, go.Rerun(compensation=given), device=device).sigma
        for given in (law, "normal", stats.norm(5, 2))
    ]
    assert sigmas[0] == pytest.approx(2, rel=0.04)
    assert sigmas[1] < 1.7
    assert sigmas[2] == pytest.approx(sigmas[1])


@pytest.mark.parametrize("degree", [2, 4])
def test_monotone_is_the_best_rising_fit(degree, device):
    image = texture((60, 70))
    reference = (
        np.sin(5 * image) + 2 * image + np.random.default_rng(0).normal(0, 0.05, image.shape)
    )
    method = go.Rerun(degree, monotone=True, max_iterations=1)
    result = go.detect_changes(reference, image, method, device=device)
    slopes = np.polynomial.polynomial.polyvander(np.linspace(0, 1, 400), degree - 1)
    slopes = np.hstack([np.zeros((400, 1)), slopes * np.arange(1, degree + 1)])
    design = np.polynomial.polynomial.polyvander(image.ravel(), degree)
    best = optimize.minimize(
        lambda c: np.mean((design @ c - reference.ravel()) ** 2), np.zeros(degree + 1),
        constraints=optimize.LinearConstraint(slopes, 0), tol=1e-12, options={"maxiter": 500},
    )  # fmt: skip
    assert (slopes @ best.x).min() < 1e-4  # The constraint binds.
    assert (slopes @ result.coefficients).min() > -1e-9
    assert result.history[0] == pytest.approx(best.fun, rel=2e-3)


def test_tolerance_cap_and_footprint(device):
    reference, image, _ = noisy_pair(share=0.05)

    def run(**options):
        return go.detect_changes(reference, image, go.Rerun(**options), device=device)

    assert (len(run(max_iterations=2).history), run(max_iterations=2).converged) == (2, False)
    assert len(run(tolerance=0.05).history) < len(run().history)
    raw = run(footprint=1)
    assert np.array_equal(raw.mask, raw.score > raw.threshold)


@pytest.mark.parametrize("wild", [[1e10], [1e10, -1e10, 1e6]])
def test_wild_values_cost_no_precision(wild, device):
    reference, image, truth = noisy_pair(share=0.05)
    reference[100, : len(wild)] = wild
    result = go.detect_changes(reference, image, go.Rerun(), device=device)
    assert result.sigma == pytest.approx(2, rel=0.05)
    assert f1(result.mask, truth) > 0.99


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 0}, {"degree": 11}, {"trim": 0}, {"threshold": np.nan}, {"tolerance": -1},
        {"max_iterations": 0}, {"compensation": "gauss"}, {"compensation": stats.cauchy()},
        {"footprint": -3},
    ],
)  # fmt: skip
def test_impossible_options(options):
    with pytest.raises(go.InputError, match=next(iter(options))):
        go.Rerun(**options)


@pytest.mark.parametrize("options", [{"monotone": True}, {"compensation": stats.laplace()}])
def test_options_for_one_band_refuse_several(options):
    with pytest.raises(go.InputError, match="the reference has 3"):
        go.detect_changes(*pair((20, 20, 3))[:2], go.Rerun(**options))
