"""The MCD and `regress` as scikit-learn estimators. Only this module needs scikit-learn."""

from typing import Any

import numpy as np

try:
    from sklearn.base import BaseEstimator, OutlierMixin, RegressorMixin
    from sklearn.covariance import EmpiricalCovariance, empirical_covariance, log_likelihood
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('this needs scikit-learn: pip install "scikit-learn>=1.10"') from error

from .api.mcd import mcd
from .api.regress import regress
from .errors import InputError
from .options import one_of

_OFF_PLANE = 1e301  # beyond any cutoff, but finite, as scikit-learn expects of a score


def _seed_of(random_state: Any) -> int:
    if isinstance(random_state, int):
        return random_state
    return int(check_random_state(random_state).randint(1 << 31))


class MinCovDet(OutlierMixin, BaseEstimator):
    """Flags the rows that lie far from a robust centre, at a calibrated rate of false alarms.

    `predict` takes every row as new, even one that was in the training data. `outliers_` holds the
    test made for those, as in `gpuoutlier.mcd`; the two differ only in small samples.

    Args:
        support_fraction: The share of the rows in the raw estimate; by default just over half.
        level: A clean row is flagged with probability 1 - level.
        contamination: Instead, flag this share of the training rows.
        cutoff: "fsrmcd", "hardin-rocke" or "chi2".
        random_state: For the search's starts.
        device: "auto", "cpu", "gpu" or "gpu:N".
    """

    def __init__(
        self,
        *,
        support_fraction: float | None = None,
        level: float = 0.975,
        contamination: float | None = None,
        cutoff: str = "fsrmcd",
        random_state: Any = 0,
        device: str = "auto",
    ) -> None:
        self.support_fraction = support_fraction
        self.level = level
        self.contamination = contamination
        self.cutoff = cutoff
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any = None) -> "MinCovDet":
        X = validate_data(self, X, ensure_min_samples=2)
        one_of(self.cutoff, "cutoff", ("fsrmcd", "hardin-rocke", "chi2"))
        if self.contamination is not None and not 0 < self.contamination <= 0.5:
            raise InputError(
                f"contamination must be above 0 and at most 0.5, not {self.contamination}"
            )
        seed = _seed_of(self.random_state)
        share = None if self.support_fraction is None else float(self.support_fraction)
        fit = mcd(X, h=share, level=self.level, cutoff=self.cutoff, rng=seed, device=self.device)
        self.result_, self.location_, self.covariance_ = fit, fit.location, fit.covariance
        self.precision_ = np.linalg.pinv(fit.covariance, hermitian=True)
        self.raw_support_, self.dist_, self.outliers_ = fit.support, fit.distances, fit.outliers
        core = X[fit.support]
        self.raw_location_, self.raw_covariance_ = core.mean(axis=0), empirical_covariance(core)
        self.support_ = ~fit.outliers
        if self.contamination is None:
            self.offset_ = -fit.cutoff
        else:
            self.offset_ = np.percentile(self.score_samples(X), 100 * self.contamination)
        return self

    def get_precision(self) -> np.ndarray:
        """The pseudo-inverse of `covariance_`."""
        check_is_fitted(self)
        return self.precision_

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of the rows under the robust normal law."""
        check_is_fitted(self)
        centred = validate_data(self, X, reset=False) - self.location_
        return log_likelihood(empirical_covariance(centred, assume_centered=True), self.precision_)

    error_norm = EmpiricalCovariance.error_norm

    def mahalanobis(self, X: Any) -> np.ndarray:
        """Squared robust distances."""
        check_is_fitted(self)
        return self.result_.distances_to(validate_data(self, X, reset=False))

    def score_samples(self, X: Any) -> np.ndarray:
        """Higher is more normal."""
        return -np.minimum(self.mahalanobis(X), _OFF_PLANE)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """1 for inliers and -1 for outliers."""
        return np.where(self.decision_function(X) < 0, -1, 1)


class RobustRegressor(RegressorMixin, BaseEstimator):
    """`gpuoutlier.regress`, in place of `RANSACRegressor`. It needs no threshold.

    `coef_` has the features, then their squares, and so on. `inlier_mask_` is false for outliers.

    Args:
        degree: Each feature gets its own powers, and no products.
        threshold: Rows beyond so many deviations are outliers.
        random_state: For the search's starts.
        device: "auto", "cpu", "gpu" or "gpu:N".
    """

    def __init__(
        self,
        *,
        degree: int = 1,
        threshold: float = 3.3,
        random_state: Any = 0,
        device: str = "auto",
    ) -> None:
        self.degree = degree
        self.threshold = threshold
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any) -> "RobustRegressor":
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        seed = _seed_of(self.random_state)
        fit = regress(X, y, self.degree, threshold=self.threshold, rng=seed, device=self.device)
        self.intercept_, self.coef_ = float(fit.coefficients[0]), fit.coefficients[1:]
        self.inlier_mask_, self.support_, self.scale_ = ~fit.outliers, fit.support, fit.sigma
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        return self.intercept_ + np.hstack([X**k for k in range(1, self.degree + 1)]) @ self.coef_
