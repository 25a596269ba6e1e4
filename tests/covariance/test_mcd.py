import json
import pickle

import numpy as np
import pytest
from scipy import stats

import gpuoutlier as go
from gpuoutlier.backend import to_host
from gpuoutlier.covariance import cutoffs, support

from .. import oracles
from ..scenes import views
from ..tables import table


@pytest.mark.parametrize(("n", "p", "h"), [(15, 1, None), (14, 1, 11), (14, 2, None), (16, 3, 12)])
def test_finds_the_least_determinant_of_all_subsets(n, p, h, device):
    for seed in range(3):
        x = table(n, p, seed=seed)
        fit, (level, subset) = (
            go.mcd(x, h=h, device=device),
            oracles.least_determinant(x, h or (n + p + 1) // 2),
        )
        assert np.flatnonzero(fit.support).tolist() == subset.tolist()
        assert fit.log_determinant == pytest.approx(level)


def test_classic_data(real_data, device):
    folder = real_data / "mcd"
    for name, known in json.loads((folder / "expected.json").read_text()).items():
        if device == "gpu" and known["p"] > 3:
            continue  # slow under emulation
        fit = go.mcd_batch(
            [np.loadtxt(folder / known["file"], delimiter=",", skiprows=1)], device=device
        )[0]
        assert fit.exact_fit == known["exact_fit"], name
        if fit.exact_fit:
            assert np.flatnonzero(fit.outliers).tolist() == known["outliers"]
            continue
        assert fit.log_determinant < known["logdet"] + 0.07, name
        if np.flatnonzero(fit.support).tolist() == known["best_subset"]:
            assert np.flatnonzero(fit.outliers).tolist() == known["flagged_fsrmcd"], name


def test_the_reweighted_test_follows_its_definition(device):
    x, new, (n, p, h) = table(60, 3), table(9, 3, seed=5), (60, 3, 32)
    fit = go.mcd(x, device=device)
    raw = oracles.mahalanobis(x, x[fit.support].mean(0), np.cov(x[fit.support].T, ddof=0))
    kept = raw / cutoffs.consistency(p, h / n) <= cutoffs.reweighting_cut(n, p, h)
    w, covariance = kept.sum(), np.cov(x[kept].T) * cutoffs.consistency(p, 0.975)
    np.testing.assert_allclose(fit.location, x[kept].mean(0))
    np.testing.assert_allclose(fit.covariance, covariance)
    np.testing.assert_allclose(fit.distances, oracles.mahalanobis(x, fit.location, covariance))
    inner = stats.beta(p / 2, (w - p - 1) / 2, scale=(w - 1) ** 2 / w)
    outer = stats.f(p, w - p, scale=(w * w - 1) * p / (w * (w - p)))
    np.testing.assert_allclose(
        fit.p_values, np.where(kept, inner.sf(fit.distances), outer.sf(fit.distances))
    )
    np.testing.assert_allclose(
        fit.distances_to(new), oracles.mahalanobis(new, fit.location, covariance)
    )
    np.testing.assert_allclose(fit.p_values_of(new), outer.sf(fit.distances_to(new)))
    assert fit.cutoff == pytest.approx(outer.ppf(0.975))


@pytest.mark.parametrize("cutoff", ["fsrmcd", "irmcd", "hardin-rocke", "chi2"])
def test_flags_agree_with_p_values(cutoff, device):
    fit = go.mcd(table(60, 3), level=0.9, cutoff=cutoff, device=device)
    assert np.array_equal(fit.outliers, fit.p_values < 0.1)
    assert fit.outliers[:12].all()


@pytest.mark.parametrize(("n", "p"), [(30, 1), (30, 3), (50, 5), (100, 10), (700, 3)])
@pytest.mark.slow
def test_flags_two_and_a_half_percent_of_clean_rows(n, p):
    clean = np.random.default_rng(n).normal(size=(20_000 // n, n, p))
    assert go.mcd_batch(clean).outliers.mean() == pytest.approx(0.025, abs=0.01)


def test_irmcd_rarely_flags_anything_in_a_clean_table():
    clean = np.random.default_rng(0).normal(size=(600, 100, 2))
    assert go.mcd_batch(clean, cutoff="irmcd").outliers.any(axis=1).mean() < 0.045


def test_a_table_larger_than_the_search_sample(device):
    x = table(5000, 3, outliers=0.4).copy()
    x[::50, 1] = np.nan
    fit = go.mcd(x, device=device)
    assert fit.support.sum() == (4900 + 4) // 2
    assert np.array_equal(fit.outliers[:2000], fit.valid[:2000])
    assert 0.005 < fit.outliers[2000:].mean() < 0.04
    subset = x[fit.support]
    distances = oracles.mahalanobis(x, subset.mean(0), np.cov(subset.T))
    again = x[np.argsort(distances)[: len(subset)]]
    assert np.linalg.slogdet(np.cov(again.T, ddof=0))[1] > fit.log_determinant - 1e-4


def test_many_columns_and_many_outliers():
    fit = go.mcd(table(2000, 30, outliers=0.4))
    assert fit.outliers[:800].all()
    assert fit.outliers[800:].mean() < 0.04


def test_coarse_float32_is_no_exact_fit():
    x = (5 * table(200, 3) + [5e5, 5.4e6, 300]).astype(np.float32)
    assert go.mcd(x).outliers[:40].all()


def test_as_good_as_scikit_learn():
    covariance = pytest.importorskip("sklearn.covariance")
    for n, p in ((80, 4), (1000, 5), (4000, 3)):
        x = table(n, p)
        theirs = covariance.MinCovDet(random_state=0).fit(x).raw_support_
        level = np.linalg.slogdet(np.cov(x[theirs].T, ddof=0))[1]
        assert go.mcd(x, h=int(theirs.sum())).log_determinant < level + 0.005


@pytest.mark.parametrize("p", [1, 3])
def test_an_affine_change_changes_nothing(p, device):
    x, rng = table(60, p), np.random.default_rng(1)
    moved = x @ rng.normal(size=(p, p)) * [1e-8, 1, 1e9][:p] + [5e-3, 5.4e6, -1e12][:p]
    fit, other = go.mcd(x, device=device), go.mcd(moved, device=device)
    assert np.array_equal(fit.support, other.support)
    assert np.array_equal(fit.outliers, other.outliers)
    np.testing.assert_allclose(fit.distances, other.distances, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("p", [1, 3])
def test_wild_values(p, device):
    x = table(60, p, outliers=0).copy()
    x[:20] *= 10.0 ** np.arange(10, 30)[:, None]
    fit = go.mcd(x, device=device)
    assert fit.outliers[:20].all()
    assert fit.outliers[20:].sum() <= 3


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_exact_fit(dtype, device):
    x = table(100, 3, outliers=0) + 300
    x[:70, 2] = 2 * x[:70, 0] - x[:70, 1] + 1
    with pytest.warns(go.ReliabilityWarning, match="70 of 100 rows"):
        fit = go.mcd(x.astype(dtype), device=device)
    within = go.mcd(x[:, :2].astype(dtype), valid=np.arange(100) < 70, device="cpu")
    assert np.array_equal(fit.outliers, within.outliers | ~within.valid)
    np.testing.assert_allclose(fit.p_values, np.nan_to_num(within.p_values), atol=1e-6)
    assert (fit.exact_fit, fit.log_determinant) == (True, -np.inf)
    np.testing.assert_allclose(fit.covariance[:2, :2], within.covariance, atol=1e-4)
    np.testing.assert_allclose(fit.hyperplane[:3] / fit.hyperplane[2], [-2, 1, 1], atol=1e-4)
    assert np.isinf(fit.distances_to(x[69:71])).tolist() == [False, True]


@pytest.mark.parametrize("column", [lambda x: 7, lambda x: 0, lambda x: x[:, 0] - 3 * x[:, 1]])
def test_a_constant_or_redundant_column_is_named_and_hides_nothing(column, device):
    x = table(50, 4).copy()
    x[:, 2] = column(x)
    with pytest.warns(go.ReliabilityWarning, match=r"columns \[2\]"):
        fit = go.mcd(x, device=device)
    without = go.mcd(x[:, [0, 1, 3]], device=device)
    assert (fit.exact_fit, fit.log_determinant, fit.cutoff) == (True, -np.inf, without.cutoff)
    assert fit.outliers[:10].all()
    for name in ("outliers", "distances", "p_values", "support"):
        assert np.array_equal(getattr(fit, name), getattr(without, name)), name
    np.testing.assert_allclose(fit.location[[0, 1, 3]], without.location)
    np.testing.assert_allclose(fit.covariance[[0, 1, 3]][:, [0, 1, 3]], without.covariance)
    np.testing.assert_allclose(x @ fit.hyperplane[:4], -fit.hyperplane[4], atol=1e-9)
    new = np.array([x[20], x[20] + (0, 0, 1, 0), x[20] + (0, 0, np.nan, 0)])
    np.testing.assert_allclose(fit.distances_to(new), [fit.distances[20], np.inf, np.nan])
    assert fit.p_values_of(new)[:2].tolist() == [without.p_values_of(new[:1, [0, 1, 3]])[0], 0]


def test_each_table_of_a_batch_has_its_own_redundant_columns(device):
    stack = np.stack([table(40, 3, seed=seed) for seed in range(6)])
    stack[0, 2:], stack[1, :, :2], stack[3, :, 1:], stack[4], stack[5, :, :2] = np.nan, 1, 2, 3, 4
    batch = go.mcd_batch(stack, device=device)
    assert batch.exact_fit.tolist() == [False, True, False, True, True, True]
    for index, column in ((1, 2), (3, 0), (5, 2)):
        alone = go.mcd(stack[index, :, column], device=device)
        assert np.array_equal(batch.outliers[index], alone.outliers)
        assert alone.outliers.any()
    assert "no row is flagged" in batch[4].caveat
    for index in range(1, 6):
        (single,) = go.mcd_batch([stack[index]], device=device)
        assert np.array_equal(batch.distances[index], single.distances)
        assert np.array_equal(batch[index].distances_to(stack[index]), single.distances)


def test_ties_and_rounded_data(device):
    ties = np.r_[[5.0] * 10, 1, 2, 5.5, 8, 9]
    tables = [ties, np.ones((20, 3)), (2 * table(90, 3)).round(), np.tile(table(10, 3), (6, 1))]
    batch = go.mcd_batch(tables, device=device)
    assert np.array_equal(batch[0].outliers, ties != 5)
    assert not batch[1].outliers.any()
    assert batch[2].outliers[:18].all()
    for fit, x in zip(batch, tables, strict=True):
        assert fit.support.sum() == (len(x) + x[0].size + 1) // 2
        assert not any(
            np.isnan(field).any() for field in (fit.distances, fit.p_values, fit.covariance)
        )


@pytest.mark.parametrize("p", [1, 3])
def test_incomplete_rows_are_left_out(p, device):
    x = table(60, p).copy()
    x[[0, 30], 0], x[59, -1] = np.nan, np.inf
    valid = np.isfinite(x).all(axis=1)
    expected = go.mcd(x[valid], device=device)
    for given in (x, np.ma.array(np.nan_to_num(x, posinf=0), mask=~np.isfinite(x))):
        fit = go.mcd(given, device=device)
        assert np.array_equal(fit.valid, valid)
        assert not fit.outliers[~valid].any()
        np.testing.assert_allclose(fit.distances[valid], expected.distances)
    whole = table(60, p)
    for given in (whole[None], [whole]):
        batch = go.mcd_batch(given, valid=[valid], device=device)
        assert np.array_equal(batch.distances[0], fit.distances, equal_nan=True)
    assert np.array_equal(go.mcd(whole, valid=valid, device=device).outliers, fit.outliers)


def test_a_ragged_batch_equals_single_calls_and_a_bad_item_spoils_nothing(device):
    tables = [table(n, 3, seed=n) for n in (20, 31, 50, 3, 64, 29)] + ["text", table(40, 1)]
    batch = go.mcd_batch(tables, device=device)
    assert sorted(batch.errors) == [3, 6]
    assert "at least 5" in batch[3].error
    for index in (0, 1, 2, 4, 5, 7):
        single = go.mcd(tables[index], device=device)
        for name in ("location", "covariance", "distances", "outliers", "p_values", "support"):
            assert np.array_equal(getattr(batch[index], name), getattr(single, name)), name
    stacked = go.mcd_batch(tables[:4], device=device)
    assert stacked.outliers.shape == (4, 50)
    assert np.array_equal(stacked.distances[1, :31], batch[1].distances)
    assert np.isnan(stacked.location[3]).all()


def test_a_stack_in_pieces_and_on_any_threads(monkeypatch):
    stack = np.stack([table(200, 3, seed=seed) for seed in range(7)])
    stack[2, 3:] = np.nan
    whole = go.mcd_batch(stack, device="cpu")
    monkeypatch.setenv("GPUOUTLIER_THREADS", "8")
    monkeypatch.setattr(type(go.backend.CPU), "workspace", 40_000)
    pieces = go.mcd_batch(stack, device="cpu")
    assert list(whole.errors) == list(pieces.errors) == [2]
    assert np.array_equal(whole.distances, pieces.distances, equal_nan=True)
    assert np.array_equal(pieces[6].distances_to(stack[6]), whole.distances[6])


@pytest.mark.parametrize("shape", [(130, 2)])
def test_a_team_for_each_start_changes_no_bit(shape, device, monkeypatch):
    table = np.random.default_rng(0).integers(0, 4, shape).astype(float)  # Many fits are tied.
    found, best_fits = [], support.best_fits

    def both_ways(chosen, *arguments):
        for few in (0, 100):
            monkeypatch.setattr(chosen, "few_tasks", few)
            found.append(to_host(fits := best_fits(chosen, *arguments)))
        return fits

    monkeypatch.setattr(support, "best_fits", both_ways)
    go.mcd(table, device=device)
    assert np.array_equal(*found[:2])


def test_layouts_dtypes_and_pickling():
    x = (100 * table(60, 3)).round()
    expected = go.mcd(x)
    for view in [*dict(views(x)).values(), x.astype(np.int16), x.tolist()]:
        np.testing.assert_allclose(go.mcd(view).distances, expected.distances)
    assert np.array_equal(pickle.loads(pickle.dumps(expected)).distances_to(x), expected.distances)


def test_cupy_in_cupy_out(cupy):
    tables = [table(n, 3) for n in (25, 30)]
    batch = go.mcd_batch([cupy.asarray(x) for x in tables])
    assert np.array_equal(batch.outliers.get(), go.mcd_batch(tables, device="cpu").outliers)
    assert isinstance(batch[0].p_values, cupy.ndarray)


def test_all_rows_give_the_classical_estimate():
    x = table(60, 3)
    np.testing.assert_allclose(go.mcd(x, h=1.0).covariance, np.cov(x.T))


@pytest.mark.parametrize("cutoff", ["fsrmcd", "hardin-rocke", "chi2"])
@pytest.mark.parametrize("n", [3, 4, 5, 6, 7, 9])
def test_few_rows_give_a_fit_or_a_clear_error(n, cutoff):
    (fit,) = go.mcd_batch([table(n, 4)], cutoff=cutoff)
    if fit.error:
        assert "rows" in fit.error
    else:
        assert np.isfinite([fit.distances, fit.p_values]).all()
        assert "only" in fit.caveat


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.ones((4, 5, 6)), {}, "rows, columns"),
        (np.ones((0, 3)), {}, "rows, columns"),
        (np.ones((9, 600)), {}, "limit"),
        (np.full((30, 2), np.nan), {}, "there are 0"),
        ([["a", "b"]], {}, "real numbers"),
        (table(30, 2), {"h": 10}, "from 16 to 30"),
        (table(30, 2), {"h": 0.3}, "share"),
        (table(30, 2), {"level": 0.025}, "level"),
        (table(30, 2), {"cutoff": "f"}, "cutoff"),
        (table(30, 2), {"rng": "seed"}, "rng"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(go.InputError, match=message):
        go.mcd(x, **options)


@pytest.mark.filterwarnings("ignore::gpuoutlier.ReliabilityWarning")
def test_a_wild_value_on_planes_within_planes_is_flagged():
    x = table(400, 4, outliers=0).copy()
    x[:300, 3], x[:200, 2], x[0, 0] = 0, 0, 1e6
    fit = go.mcd(x)
    assert fit.outliers[0]
    assert fit.p_values[0] < 1e-20
    assert fit.outliers[200:].all()
    assert fit.outliers[1:200].mean() < 0.06
    assert fit.p_values_of([[1e6, 0, 0, 0], fit.location]).round(6).tolist() == [0, 1]
