import numpy as np
import pytest
from numpy.polynomial import Polynomial, polynomial

import gpuoutlier as go

from ..scenes import views

RAW_VALUES = {
    "even": lambda rng: rng.integers(0, 65536, 3000),
    "skewed": lambda rng: np.minimum(rng.lognormal(6, 1, 3000), 65535),
    "narrow": lambda rng: rng.integers(20_000, 40_000, 3000),
    "sorted": lambda rng: np.sort(rng.integers(0, 4096, 3000)),
}


@pytest.mark.parametrize("step", [1, 12])  # Short fits have a kernel of their own.
@pytest.mark.parametrize("degree", [0, 1, 3, 10])
@pytest.mark.parametrize("kind", RAW_VALUES)
def test_as_accurate_as_numpy_on_raw_16_bit_values(kind, degree, step, device):
    rng = np.random.default_rng(degree)
    x = RAW_VALUES[kind](rng)[::step].astype(np.uint16)
    y = (200 * np.sqrt(x) + rng.normal(500, 20, len(x))).astype(np.uint16)
    expected = Polynomial.fit(x, y, degree).convert().coef
    np.testing.assert_allclose(go.polyfit(x, y, degree, device=device), expected, rtol=1e-8)


def test_weights_and_missing_values_over_leading_axes(device):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(3, 300)), rng.normal(size=(2, 3, 300)), rng.random(300)
    y[rng.random(y.shape) < 0.2], x[0, :40], x[1, 5], weights[9] = np.nan, np.nan, np.inf, np.nan
    found = go.polyfit(x, y, 3, weights=weights, device=device)
    for i, j in np.ndindex(2, 3):
        ok = np.isfinite(x[j] + y[i, j] + weights)
        expected = polynomial.polyfit(x[j, ok], y[i, j, ok], 3, w=weights[ok])
        np.testing.assert_allclose(found[i, j], expected, atol=1e-12)
    masked = np.ma.array(np.nan_to_num(y, nan=1e6), mask=np.isnan(y))
    np.testing.assert_allclose(go.polyfit(x, masked, 3, weights=weights, device=device), found)


def test_ends_that_hide_the_range(device):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 1000, (4, 400))
    x[0, :20] = x[0, -20:] = 5.0
    x[1, :20] = x[1, -20:] = 1e6 + rng.normal(0, 1e-9, 20)
    x[2, :20] = x[2, -20:] = np.nan
    y = 2 + 0.5 * x + rng.normal(size=x.shape)
    for row, values, found in zip(x, y, go.polyfit(x, y, 1, device=device), strict=True):
        expected = Polynomial.fit(row[~np.isnan(row)], values[~np.isnan(row)], 1).convert().coef
        np.testing.assert_allclose(found, expected, rtol=1e-8)


def test_too_few_distinct_values_lower_the_degree(device):
    x = np.array([[1.0, 1, 2, 2], [7, 7, 7, 7], [np.nan] * 4])
    found = go.polyfit(x, np.array([1.0, 2, 3, 4]), 3, device=device)
    np.testing.assert_allclose(found[:2], [[-0.5, 2, 0, 0], [2.5, 0, 0, 0]], atol=1e-9)
    assert np.isnan(found[2]).all()


def test_a_long_series_gives_the_same_bits_on_any_threads_and_in_a_batch(device, monkeypatch):
    x, y = np.random.default_rng(2).random((2, 2, 70_001))
    together = go.polyfit(x, y, 3, device=device)
    np.testing.assert_allclose(together[1], polynomial.polyfit(x[1], y[1], 3), atol=1e-10)
    monkeypatch.setenv("GPUOUTLIER_THREADS", "7")
    assert np.array_equal(go.polyfit(x[1], y[1], 3, device=device), together[1])


@pytest.mark.parametrize("degree", [0, 3, 10, 22])
def test_a_short_series_gives_the_same_bits_in_a_batch(degree, device):
    rng = np.random.default_rng(degree)
    x, y, weights = rng.lognormal(size=(3, 3, 70))
    x[0], y[1, ::7] = rng.integers(0, 3, 70), np.nan  # These take different numbers of passes.
    together = go.polyfit(x, y, degree, weights=weights, device=device)
    for k in range(3):
        alone = go.polyfit(x[k], y[k], degree, weights=weights[k], device=device)
        assert np.array_equal(alone, together[k])


def test_any_layout(device):
    x, y = np.random.default_rng(3).random((2, 5, 50))
    for _, view in views(x):
        assert np.array_equal(
            go.polyfit(view, y, 1, device=device), go.polyfit(x, y, 1, device=device)
        )


@pytest.mark.parametrize(
    ("arguments", "weights", "message"),
    [
        (([1.0, 2], [1.0, 2, 3], 1), None, "shapes do not match"),
        (([], [], 1), None, "no points"),
        (([np.nan, 1], [1, np.nan], 1), None, "no points"),
        (([1.0, 2], [1.0, 2], -1), None, "degree"),
        (([1.0, 2], [1.0, 2], 1.5), None, "degree"),
        (([1.0, 2], [1.0, 2], 1), [1, -1], "negative"),
        (([1j, 2], [1.0, 2], 1), None, "real numbers"),
    ],
)
def test_bad_input(arguments, weights, message):
    with pytest.raises(go.InputError, match=message):
        go.polyfit(*arguments, weights=weights)
