"""Tables of 30 columns or more, and work that is cut into several launches."""

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend import CPU, to_host
from gpuoutlier.covariance import rows, turns
from gpuoutlier.regression import moments

from .. import oracles
from ..scenes import views
from ..tables import table

FIELDS = ("location", "covariance", "distances", "outliers", "p_values", "support")


def contaminated(n, p, share, spread, distance):
    """Correlated columns. The distance is in units of a clean row's, which is about sqrt(p)."""
    rng = np.random.default_rng(0)
    x, planted, direction = rng.normal(size=(n, p)), int(share * n), rng.normal(size=p)
    x[:planted] = spread * x[:planted] + distance * direction
    return x @ (np.eye(p) + 0.3 * rng.normal(size=(p, p))), planted


@pytest.mark.parametrize(("n", "p"), [(70, 30), (70, 31), (70, 32), (1100, 33), (140, 67)])
def test_scatter_and_distances_follow_their_definitions(n, p, device, monkeypatch):
    rng, chosen = np.random.default_rng(0), go.backend.choose(device).device
    monkeypatch.setattr(type(chosen), "workspace", 600_000)  # Two segments to a launch.
    x, weights, frames = rng.normal(size=(2, n, p)), rng.random((2, n)), 1 + rng.random((2, p, 2))
    x[:, 3, -1], weights[:, 3::7] = np.nan, 0
    with chosen.active():
        given = rows.Rows(chosen, *map(chosen.put, (x, frames, np.zeros((2, p)))))
        scatter = given.scatter(chosen.put(weights))
        distances = to_host(given.distances(scatter.mean, scatter.whitening))
    for item in range(2):
        y, used = (x[item] - frames[item, :, 0]) * frames[item, :, 1], weights[item] > 0
        mean = np.average(y[used], 0, weights[item, used])
        covariance = np.cov(y[used].T, aweights=weights[item, used], ddof=0)
        expected = mean, np.tril(covariance), np.linalg.inv(np.linalg.cholesky(covariance))
        for found, known in zip(
            scatter, (*expected, np.linalg.slogdet(covariance)[1]), strict=True
        ):
            np.testing.assert_allclose(to_host(found)[item], known, atol=1e-9)
        np.testing.assert_allclose(distances[item], oracles.mahalanobis(y, mean, covariance))


@pytest.mark.parametrize(("n", "p"), [(400, 30), (900, 90), (5000, 40)])
@pytest.mark.parametrize(
    ("share", "spread", "distance"),
    [(0.2, 1, 2), (0.4, 1, 10), (0.4, 3, 0), (0.3, 0.5, 10), (0.1, 0, 10), (0.4, 0.01, 10)],
)
def test_planted_outliers_are_found(n, p, share, spread, distance):
    x, planted = contaminated(n, p, share, spread, distance)
    fit = go.mcd(x)
    assert fit.outliers[:planted].all()
    assert fit.outliers[planted:].mean() < 0.05


def test_a_shift_that_no_column_shows():
    rng = np.random.default_rng(0)
    x, turn = rng.normal(size=(2000, 30)), np.linalg.qr(rng.normal(size=(30, 30)))[0]
    x[:400, 0] += 20
    assert go.mcd(x * np.geomspace(1e-3, 1, 30) @ turn).outliers[:400].all()


def test_flags_two_and_a_half_percent_of_clean_rows():
    clean = np.random.default_rng(0).normal(size=(20, 400, 40))
    assert go.mcd_batch(clean).outliers.mean() == pytest.approx(0.025, abs=0.01)


def test_a_lower_determinant_than_scikit_learn():
    x = table(300, 30, outliers=0.05)
    theirs = pytest.importorskip("sklearn.covariance").MinCovDet(random_state=0).fit(x).raw_support_
    level = np.linalg.slogdet(np.cov(x[theirs].T, ddof=0))[1]
    assert go.mcd(x, h=int(theirs.sum())).log_determinant < level


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_exact_fit(dtype):
    x = table(500, 40, outliers=0) + 30
    x[100:, 7] = x[100:, :7].sum(axis=1)
    with pytest.warns(go.ReliabilityWarning, match="400 of 500 rows"):
        fit = go.mcd(x.astype(dtype))
    assert np.array_equal(np.isinf(fit.distances), np.arange(500) < 100)
    assert fit.outliers[:100].all()
    assert fit.outliers[100:].mean() < 0.05
    assert fit.dependent_columns == [7]


def test_constant_and_redundant_columns_hide_nothing():
    x = table(400, 40).copy()
    x[:, 5], x[:, 35] = 7, x[:, 6:30].sum(axis=1)
    with pytest.warns(go.ReliabilityWarning, match=r"columns \[5, 35\]"):
        fit = go.mcd(x)
    assert np.array_equal(fit.distances, go.mcd(np.delete(x, [5, 35], 1)).distances)
    assert fit.outliers[:80].all()


def test_ties_and_wild_values():
    x = table(300, 32, outliers=0)
    wild = np.r_[x[:25] * 10.0 ** np.arange(10, 35)[:, None], x[25:]]
    tables = [wild, x.round(), x > 0, np.ones((90, 32)), np.tile(x[:50], (6, 1)), x[:34]]
    batch = go.mcd_batch(tables, cutoff="chi2")
    assert batch[0].outliers[:25].all()
    for fit, given in zip(batch, tables, strict=True):
        assert fit.support.sum() == (len(given) + 33) // 2
        assert not any(np.isnan(getattr(fit, name)).any() for name in FIELDS)


def test_the_same_bits_in_any_batch_and_on_any_threads(monkeypatch):
    tables = [table(n, 33, seed=n).copy() for n in (200, 210, 220, 215, 2500, 2500)]
    tables[1][::9, 4], tables[3][20:], tables[5][:2100] = np.nan, np.nan, np.nan
    singles = {k: go.mcd(tables[k], device="cpu") for k in (0, 1, 2, 4, 5)}
    monkeypatch.setenv("GPUOUTLIER_THREADS", "5")
    batch = go.mcd_batch(tables, device="cpu")
    assert list(batch.errors) == [3]
    for k, single in singles.items():
        for name in FIELDS:
            assert np.array_equal(getattr(batch[k], name), getattr(single, name), equal_nan=True)


def test_an_item_that_needs_no_search_beside_one_that_does():
    stack = np.stack([table(200, 30), table(200, 30, seed=1)])
    stack[0, 150:] = np.nan
    batch = go.mcd_batch(stack, h=150)
    assert np.array_equal(batch.support[0], batch.valid[0])
    assert np.array_equal(batch.distances[1], go.mcd(stack[1], h=150).distances)


def test_layouts_dtypes_and_units():
    x = (100 * table(200, 35)).round()
    expected = go.mcd(x)
    for view in [*dict(views(x)).values(), x.astype(np.int16), x * np.geomspace(1e-9, 1e9, 35)]:
        np.testing.assert_allclose(go.mcd(view).distances, expected.distances)


def test_the_gpu_agrees(cupy):
    stack = np.stack([table(90, 30), table(90, 30, seed=1)])
    stack[1, -3:] = np.nan
    found, expected = go.mcd_batch(cupy.asarray(stack)), go.mcd_batch(stack, device="cpu")
    for name in FIELDS:
        np.testing.assert_allclose(getattr(found, name).get(), getattr(expected, name), atol=1e-9)


def test_short_turns_change_no_bit(device, monkeypatch):
    rng = np.random.default_rng(0)
    points, x = rng.normal(size=(300, 3)), rng.normal(size=2100)

    def results():
        normals = go.estimate_normals(points, neighbours=6, method="pca", device=device).normals
        return (
            normals,
            go.mcd(points[:20], device=device).distances,
            go.polyfit(x, x**3, 22, device=device),
        )

    whole = results()
    monkeypatch.setattr(turns, "_LONGEST_TURN", 1)
    monkeypatch.setattr(moments, "_LONGEST_TURN", 1)
    monkeypatch.setattr(type(go.backend.choose(device).device), "workspace", 6000)
    assert all(map(np.array_equal, results(), whole))


def test_p_values_in_pieces(monkeypatch):
    x = table(250, 2)
    whole = go.mcd(x, device="cpu").p_values
    fit = go.mcd(x, device="cpu")
    monkeypatch.setattr(type(CPU), "workspace", 6400)
    assert np.array_equal(fit.p_values, whole)
