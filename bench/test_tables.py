"""`find_outliers` beside scikit-learn's detectors, on tables that nothing was tuned on."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import scale

import gpuoutlier as go
from tests.oracles import f1


def ours(x):
    found = go.find_outliers(x)
    return found.score, found.outliers


def isolation_forest(x):
    forest = IsolationForest(random_state=0).fit(x)
    return -forest.score_samples(x), forest.predict(x) < 0


def local_outlier_factor(x):
    flags = (factor := LocalOutlierFactor()).fit_predict(scale(x)) < 0
    return -factor.negative_outlier_factor_, flags


def problems(name):
    """Each class in turn, with a tenth as many rows from the others, in five draws."""
    x, classes = getattr(datasets, f"load_{name}")(return_X_y=True)
    for own in np.unique(classes):
        for seed in range(5):
            usual, rng = x[classes == own], np.random.default_rng(seed)
            odd = rng.choice(x[classes != own], len(usual) // 10, replace=False)
            yield np.vstack([usual, odd]), np.arange(len(usual) + len(odd)) >= len(usual)


@pytest.mark.filterwarnings("ignore::gpuoutlier.ReliabilityWarning")
@pytest.mark.parametrize("detect", [ours, isolation_forest, local_outlier_factor])
@pytest.mark.parametrize("name", ["iris", "wine", "digits"])
def test_accuracy(name, detect):
    results = []
    for x, truth in problems(name):
        score, flags = detect(x)
        results.append((roc_auc_score(truth, score), f1(flags, truth)))
    area, flagged = np.mean(results, axis=0)
    print(f"\n{name}, {detect.__name__}: AUC {area:.3f}, F1 {flagged:.3f}")
    assert area > 0.5
