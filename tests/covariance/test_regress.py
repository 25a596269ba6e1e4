import itertools

import numpy as np
import pytest

import gpuoutlier as go


def squares_of(x, y):
    terms = np.c_[np.ones(len(y)), x]
    return np.sum((y - terms @ np.linalg.lstsq(terms, y)[0]) ** 2)


@pytest.mark.parametrize("seed", range(6))
def test_the_support_is_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(12, 1 + seed % 2))
    y = x.sum(axis=1) + rng.standard_t(1.5, 12)
    support = go.regress(x, y).support
    assert support.sum() == (12 + x.shape[1] + 2) // 2
    best = min(
        squares_of(x[list(rows)], y[list(rows)])
        for rows in itertools.combinations(range(12), support.sum())
    )
    assert squares_of(x[support], y[support]) == pytest.approx(best)


@pytest.mark.parametrize("rows", [60, 600])
def test_a_curve_through_outliers_in_x_and_y(rows, device):
    rng, wrong = np.random.default_rng(1), np.arange(rows) < 0.35 * rows
    x = rng.uniform(1990, 2020, rows)
    y = 5 + 0.1 * (x - 2000) ** 2 + rng.normal(0, 0.5, rows) + 20 * wrong
    x[: rows // 10] += 500
    y[-1], valid = np.nan, np.arange(rows) != rows - 2
    fit = go.regress(x, y, 2, valid=valid, device=device)
    assert fit.outliers[wrong].all()
    assert fit.outliers[~wrong].mean() < 0.03
    assert fit.sigma == pytest.approx(0.5, rel=0.3)
    assert np.isnan(fit.residuals[-2:]).all()
    np.testing.assert_allclose(fit.predict([2000, 2010]), [5, 15], atol=0.4)
    np.testing.assert_allclose(
        fit.residuals[:-2], (y - np.polyval(fit.coefficients[::-1], x))[:-2], atol=1e-5
    )


@pytest.mark.parametrize(
    ("rows", "predictors", "degree"), [(200, 2, 2), (20_000, 3, 1), (1500, 32, 1)]
)
def test_the_order_of_the_coefficients(rows, predictors, degree):
    rng = np.random.default_rng(2)
    x, truth = rng.normal(1, 2, (rows, predictors)), rng.normal(size=1 + degree * predictors)
    y = np.hstack([np.ones((rows, 1)), *(x**k for k in range(1, degree + 1))]) @ truth
    y += rng.normal(0, 0.01, rows) + 5 * (np.arange(rows) % 5 == 0)
    np.testing.assert_allclose(go.regress(x, y, degree).coefficients, truth, atol=0.01)


@pytest.mark.parametrize("rows", [15, 100])
def test_clean_data_give_their_noise_and_few_flags(rows):
    x, y = np.random.default_rng(3).normal(size=(2, 300, rows))
    fits = go.regress_batch(x, x + y)
    assert np.median(fits.sigma) == pytest.approx(1, abs=0.06)
    assert fits.outliers.mean() < 0.006


def test_a_batch_equals_single_calls_and_a_bad_item_spoils_none():
    rng, x = np.random.default_rng(4), np.linspace(0, 1, 50)
    y = x + rng.standard_cauchy((6, 50))
    y[2, 3:], y[4, 30:] = np.nan, np.nan
    fits = go.regress_batch(x, y)
    assert list(fits.errors) == [2]
    assert np.isnan(fits.coefficients[2]).all()
    for k in (0, 1, 3, 4, 5):
        single = go.regress(x, y[k])
        assert np.array_equal(fits.coefficients[k], single.coefficients)
        assert np.array_equal(fits[k].outliers, single.outliers)


def test_exact_constant_and_redundant_data():
    x = np.arange(30.0)
    flat = go.regress(x, np.where(x < 20, 7, x))
    np.testing.assert_allclose(flat.coefficients, [7, 0], atol=1e-9)
    assert np.array_equal(flat.outliers, x >= 20)
    terms, y = np.c_[x, 2 * x, 0 * x], 3 * x + np.sin(x)
    assert abs(go.regress(terms, y).predict(terms) - y).max() < 1.5


def test_a_rare_category_keeps_its_coefficient():
    rng = np.random.default_rng(5)
    x = np.c_[rng.normal(size=400), np.arange(400) < 30]
    fit = go.regress(x, x @ (2, 5) + rng.normal(0, 0.1, 400))
    np.testing.assert_allclose(fit.coefficients, [0, 2, 5], atol=0.1)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ((9, 8), {}, "x and y must be"),
        (((9, 2), (9, 2)), {}, "x and y must be"),
        ((3, 3), {}, "at least 4 complete rows"),
        ((0, 0), {}, "at least 4 complete rows"),
        ((9, 9), {"degree": 0}, "degree"),
        ((9, 9), {"trim": 1}, "trim"),
        (((9, 200), 9), {}, "limit is 128"),
    ],
)
def test_bad_input(shapes, options, message):
    with pytest.raises(go.InputError, match=message):
        go.regress(*map(np.ones, shapes), **options)


@pytest.mark.parametrize("shift", [10, -10])
def test_a_group_far_out_in_one_of_many_predictors(shift):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 20))
    y = x.sum(axis=1) + rng.normal(0, 0.3, 600)
    x[:240, 7] += shift
    fit = go.regress(x, y)
    assert fit.outliers[:240].all()
    assert fit.coefficients[1:] == pytest.approx(1, abs=0.1)


def test_long_problems_with_gaps_equal_their_single_calls(device):
    rng = np.random.default_rng(0)
    x = rng.uniform(1000, 1002, (2, 8300))
    y = 3 * (x - 1000) ** 2 + rng.normal(0, 0.05, x.shape) + 9 * (np.arange(8300) % 4 == 0)
    x[1, 300:] = np.nan
    batch = go.regress_batch(x, y, 2, device=device)
    assert batch.coefficients[:, 2] == pytest.approx(3, abs=0.05)
    assert batch.outliers[0, ::4].all()
    assert np.array_equal(
        batch[1].coefficients, go.regress(x[1], y[1], 2, device=device).coefficients
    )
