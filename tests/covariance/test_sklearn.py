import numpy as np
import pytest

import gpuoutlier as go

from ..tables import table

pytest.importorskip("sklearn")
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuoutlier.sklearn import MinCovDet


@pytest.mark.filterwarnings("ignore::gpuoutlier.ReliabilityWarning")
@parametrize_with_checks([MinCovDet()])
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
