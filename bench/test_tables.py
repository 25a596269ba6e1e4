"""`find_outliers` beside IsolationForest, and `regress` beside RANSACRegressor."""

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import RANSACRegressor

import gpuoutlier as go
from tests.tables import everyday

DETECTORS = {
    "ours": lambda x: go.find_outliers(x).outliers,
    "IsolationForest": lambda x: IsolationForest(random_state=0).fit_predict(x) < 0,
}
REGRESSORS = {
    "ours": lambda x, y: go.regress(x, y).coefficients[1:],
    "RANSACRegressor": lambda x, y: RANSACRegressor(random_state=0).fit(x, y).estimator_.coef_,
}


@pytest.mark.parametrize("who", DETECTORS)
@pytest.mark.parametrize("rows", [100, 2000, 100_000, 1_000_000])
def test_time_of_outliers(benchmark, rows, who):
    x, benchmark.group = everyday("skewed", rows, columns=10), f"outliers, {rows:,}"
    x[: rows // 100] *= 300
    found = benchmark.pedantic(DETECTORS[who], (x,), rounds=3 if rows < 1e6 else 1, warmup_rounds=1)
    assert found[: rows // 100].mean() > 0.99


@pytest.mark.parametrize("who", REGRESSORS)
@pytest.mark.parametrize("rows", [100, 2000, 1_000_000])
def test_time_of_regression(benchmark, rows, who):
    rng, benchmark.group = np.random.default_rng(0), f"regression, {rows:,}"
    x = rng.normal(size=(rows, 3))
    y = x.sum(axis=1) + rng.normal(0, 0.1, rows) + 20 * (np.arange(rows) % 4 == 0)
    found = benchmark.pedantic(REGRESSORS[who], (x, y), rounds=3, warmup_rounds=1)
    np.testing.assert_allclose(found, 1, atol=0.1)
