"""Outliers in tables, the MCD and regression."""

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import RANSACRegressor

import gpuoutlier as go
from gpuoutlier.sklearn import MinCovDet, RobustRegressor
from tests.tables import everyday

from .. import peers
from ..mcd_peers import ours, scikit_learn
from .job import OURS, SEED, jobs


def table(shape):
    rows = np.random.default_rng(SEED).normal(size=shape)
    rows[..., : shape[-2] // 10, :] += 12
    return rows


def mcd(shape, arrange=np.asarray, fit=ours):
    rows = arrange(table(shape))
    calls = {OURS: lambda: fit(rows), "scikit-learn": lambda: scikit_learn(rows)}

    def is_right(distances, who):
        return np.mean(distances[..., : shape[-2] // 10] > 5 * np.median(distances)) > 0.98

    return calls, is_right


def outliers(rows):
    x = everyday("skewed", rows, SEED, columns=10)
    x[: rows // 100] *= 300
    calls = {
        OURS: lambda: go.find_outliers(x).outliers,
        "IsolationForest": lambda: IsolationForest(random_state=0).fit_predict(x) < 0,
    }
    return calls, lambda found, who: found[: rows // 100].mean() > 0.99


def regression(shape, fit):
    """`fit` gives the slopes of one problem, or of several."""
    rng = np.random.default_rng(SEED)
    x = rng.normal(size=(*shape, 3))
    y = x.sum(axis=-1) + rng.normal(0, 0.1, shape) + 20 * (np.arange(shape[-1]) % 4 == 0)
    each = list(zip(x.reshape(-1, shape[-1], 3), y.reshape(-1, shape[-1]), strict=True))
    calls = {
        OURS: lambda: fit(x, y),
        "RANSACRegressor": lambda: [
            RANSACRegressor(random_state=0).fit(*one).estimator_.coef_ for one in each
        ],
    }
    return calls, lambda slopes, who: np.allclose(slopes, 1, atol=0.1)


def polyfit(shape, degree, dtype=np.float64):
    rng = np.random.default_rng(SEED)
    x = rng.uniform(-1, 1, shape).astype(dtype)
    y = np.cos(2 * x) + rng.normal(0, 0.05, shape).astype(dtype)
    expected = peers.numpy_fits(x.astype(float), y.astype(float), degree)
    calls = {
        OURS: lambda: go.polyfit(x, y, degree),
        "NumPy": lambda: np.polyfit(x, y, degree)[::-1],
    }
    if len(shape) > 1:
        calls["NumPy"] = lambda: peers.numpy_fits(x, y, degree)
    return calls, lambda found, who: np.allclose(found, expected, atol=1e-3)


SHAPES = [(40, 3), (10_000, 6), (100_000, 6), (40, 1), (10_000, 1), (10_000, 2), (10_000, 30)]
JOBS = [
    *jobs("`find_outliers`", ["IsolationForest"], outliers, {
        f"{rows:,} x 10": [rows] for rows in (100, 10_000, 1_000_000)
    }),
    *jobs("`regress`", ["RANSACRegressor"], regression, {
        f"{rows:,} x 3": [(rows,), lambda x, y: go.regress(x, y).coefficients[1:]]
        for rows in (100, 10_000, 1_000_000)
    }),
    *jobs("`regress_batch`", ["RANSACRegressor"], regression, {
        "100 of 200 x 3": [(100, 200), lambda x, y: go.regress_batch(x, y).coefficients[:, 1:]],
    }),
    *jobs("`RobustRegressor`", ["RANSACRegressor"], regression, {
        "10,000 x 3": [(10_000,), lambda x, y: RobustRegressor().fit(x, y).coef_],
    }),
    *jobs("`mcd`", ["scikit-learn"], mcd, {
        **{f"{rows:,} x {columns}": [(rows, columns)] for rows, columns in SHAPES},
        "10,000 x 6, float32": [(10_000, 6), np.float32],
        "10,000 x 6, column-major": [(10_000, 6), np.asfortranarray],
    }),
    *jobs("`mcd_batch`", ["scikit-learn"], mcd, {"100 of 40 x 3": [(100, 40, 3)]}),
    *jobs("`MinCovDet`", ["scikit-learn"], mcd, {
        "10,000 x 6": [(10_000, 6), np.asarray, lambda rows: MinCovDet().fit(rows).dist_],
    }),
    *jobs("`polyfit`", ["NumPy"], polyfit, {
        **{f"{n:,} points, cubic": [(n,), 3] for n in (50, 10_000, 100_000)},
        "100,000, degree 9": [(100_000,), 9],
        "100,000, float32": [(100_000,), 3, np.float32],
        "10,000 fits of 50": [(10_000, 50), 3],
    }),
]  # fmt: skip
