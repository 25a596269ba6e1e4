import numpy as np
import pytest

import gpuoutlier as go

from ..tables import table

pytest.importorskip("sklearn")
from sklearn import covariance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuoutlier.sklearn import MinCovDet, RobustRegressor


@pytest.mark.filterwarnings("ignore::gpuoutlier.ReliabilityWarning")
@parametrize_with_checks([MinCovDet(), RobustRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline(device):
    x = table(100, 3)
    pipeline = make_pipeline(StandardScaler(), MinCovDet(device=device)).fit(x)
    assert np.array_equal(pipeline[-1].outliers_, go.mcd(x).outliers)
    assert (pipeline.predict(x[:20]) == -1).all()
    assert (pipeline.predict(x[20:]) == 1).mean() > 0.95


def test_new_clean_rows_are_flagged_at_the_stated_rate_or_the_given_share():
    x = table(6000, 3, outliers=0)
    assert (MinCovDet().fit(x[:1000]).predict(x) == -1).mean() == pytest.approx(0.025, abs=0.012)
    assert (MinCovDet(contamination=0.1).fit_predict(x) == -1).sum() == 600


def test_the_attributes_and_methods_of_its_namesake():
    x = table(300, 3)
    theirs = covariance.MinCovDet(random_state=0).fit(x)
    ours = MinCovDet(support_fraction=theirs.raw_support_.mean()).fit(x)
    for name in ("raw_location_", "raw_covariance_", "location_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=0.1)
    np.testing.assert_allclose(ours.get_precision() @ ours.covariance_, np.eye(3), atol=1e-9)
    theirs.location_, theirs.precision_ = ours.location_, ours.precision_
    assert ours.score(x[100:]) == pytest.approx(theirs.score(x[100:]))
    assert ours.error_norm(ours.covariance_) == 0


def test_the_regressor_is_regress():
    x = np.random.default_rng(0).uniform(-2, 2, (100, 2))
    y = np.where(np.arange(100) < 30, 9, 1 + x[:, 0] - x[:, 1] ** 2)
    model = RobustRegressor(degree=2).fit(x, y)
    np.testing.assert_allclose([model.intercept_, *model.coef_], [1, 1, 0, 0, -1], atol=1e-8)
    np.testing.assert_allclose(model.predict(x[30:]), y[30:], atol=1e-8)
    assert np.array_equal(model.inlier_mask_, np.arange(100) >= 30)
