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

from typing import Literal, Self

from numpy.typing import NDArray

from .api.mcd import mcd
from .api.mcd_results import Mcd
from .api.regress import regress
from .errors import InputError
from .options import one_of
from .typing import (
    ArrayLike,
    DeviceName,
)

_OFF_PLANE = 1e301  # beyond any cutoff, but finite, as scikit-learn expects of a score


def _seed_of(random_state: Any) -> int:
    if isinstance(random_state, int):
        return random_state
    return int(check_random_state(random_state).randint(1 << 31))


class MinCovDet(OutlierMixin, BaseEstimator):
    """[`mcd`][gpuoutlier.mcd] as an outlier detector, with a calibrated rate of false alarms.

    `predict` takes every row as new, even one that was in the training data. `outliers_` holds the
    test made for those; the two differ only in small samples.

    Args:
        support_fraction: The share of the rows in the raw estimate; by default just over half.
        level: As for `mcd`.
        contamination: Instead, flag this share of the training rows, at most 0.5.
        cutoff: As for `mcd`, but not `"irmcd"`.
        random_state: For the search's starts.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Attributes:
        location_: The robust centre.
        covariance_: The robust covariance.
        precision_: Its pseudo-inverse.
        outliers_: True for the outliers among the training rows.
        support_: True for the other training rows.
        dist_: The training rows' squared distances.
        raw_support_: True for the rows of the raw estimate.
        raw_location_: Their mean.
        raw_covariance_: Their covariance.
        offset_: The score below which a row is an outlier.
        result_: The whole result of `mcd`.

    Examples:
        >>> import numpy as np
        >>> from gpuoutlier.sklearn import MinCovDet
        >>> detector = MinCovDet().fit(np.random.default_rng(0).normal(size=(200, 3)))
        >>> detector.predict([[0, 0, 0], [9, 9, 9]]).tolist()
        [1, -1]
    """

    location_: NDArray[np.float64]
    covariance_: NDArray[np.float64]
    precision_: NDArray[np.float64]
    outliers_: NDArray[np.bool_]
    support_: NDArray[np.bool_]
    dist_: NDArray[np.float64]
    raw_support_: NDArray[np.bool_]
    raw_location_: NDArray[np.floating]
    raw_covariance_: NDArray[np.floating]
    offset_: float
    result_: Mcd

    def __init__(
        self,
        *,
        support_fraction: float | None = None,
        level: float = 0.975,
        contamination: float | None = None,
        cutoff: Literal["fsrmcd", "hardin-rocke", "chi2"] = "fsrmcd",
        random_state: int | np.random.RandomState | None = 0,
        device: DeviceName = "auto",
    ) -> None:
        self.support_fraction = support_fraction
        self.level = level
        self.contamination = contamination
        self.cutoff = cutoff
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Estimate the centre and the covariance.

        Args:
            X: (rows, features), all finite.
            y: Ignored.

        Returns:
            The estimator.

        Raises:
            ValueError: If `X` or an option cannot be used.
        """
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
        core = np.asarray(X)[fit.support]
        self.raw_location_, self.raw_covariance_ = core.mean(axis=0), empirical_covariance(core)
        self.support_ = ~fit.outliers
        if self.contamination is None:
            self.offset_ = -fit.cutoff
        else:
            self.offset_ = np.percentile(self.score_samples(X), 100 * self.contamination)
        return self

    def get_precision(self) -> NDArray[np.float64]:
        """Get `precision_`.

        Returns:
            The pseudo-inverse of `covariance_`.

        Raises:
            ValueError: If the estimator is not fitted.
        """
        check_is_fitted(self)
        return self.precision_

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Score rows under the robust normal distribution.

        Args:
            X: (rows, features).
            y: Ignored.

        Returns:
            Their mean log-likelihood.

        Raises:
            ValueError: If the estimator is not fitted, or `X` does not suit it.
        """
        check_is_fitted(self)
        centred = validate_data(self, X, reset=False) - self.location_
        return log_likelihood(empirical_covariance(centred, assume_centered=True), self.precision_)

    error_norm = EmpiricalCovariance.error_norm
    """The squared error between `covariance_` and another covariance, as in scikit-learn."""

    def mahalanobis(self, X: ArrayLike) -> NDArray[np.float64]:
        """Measure rows against the estimate.

        Args:
            X: (rows, features).

        Returns:
            Their squared robust distances.

        Raises:
            ValueError: If the estimator is not fitted, or `X` does not suit it.
        """
        check_is_fitted(self)
        return self.result_.distances_to(validate_data(self, X, reset=False))

    def score_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        """Score each row.

        Args:
            X: (rows, features).

        Returns:
            The negated squared distances, so that higher is more normal.

        Raises:
            ValueError: If the estimator is not fitted, or `X` does not suit it.
        """
        return -np.minimum(self.mahalanobis(X), _OFF_PLANE)

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Score each row against `offset_`.

        Args:
            X: (rows, features).

        Returns:
            Values that are negative for outliers.

        Raises:
            ValueError: If the estimator is not fitted, or `X` does not suit it.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """Label each row.

        Args:
            X: (rows, features).

        Returns:
            1 for an inlier and -1 for an outlier.

        Raises:
            ValueError: If the estimator is not fitted, or `X` does not suit it.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)


class RobustRegressor(RegressorMixin, BaseEstimator):
    """[`regress`][gpuoutlier.regress] as a regressor, in place of `RANSACRegressor`.

    Args:
        degree: As for `regress`.
        threshold: As for `regress`.
        random_state: For the search's starts.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Attributes:
        intercept_: The constant.
        coef_: The factors of the features, then of their squares, and so on.
        inlier_mask_: False for the outliers among the training rows.
        support_: True for the rows of the least trimmed squares.
        scale_: The standard deviation of the clean rows' residuals.

    Examples:
        >>> import numpy as np
        >>> from gpuoutlier.sklearn import RobustRegressor
        >>> x = np.arange(20.0)
        >>> model = RobustRegressor().fit(x[:, None], np.where(x < 14, 1 + 2 * x, 0))
        >>> model.predict([[100]]).round(6).tolist()
        [201.0]
    """

    intercept_: float
    coef_: NDArray[np.float64]
    inlier_mask_: NDArray[np.bool_]
    support_: NDArray[np.bool_]
    scale_: float

    def __init__(
        self,
        *,
        degree: int = 1,
        threshold: float = 3.3,
        random_state: int | np.random.RandomState | None = 0,
        device: DeviceName = "auto",
    ) -> None:
        self.degree = degree
        self.threshold = threshold
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the polynomial.

        Args:
            X: (rows, features), all finite.
            y: (rows,).

        Returns:
            The estimator.

        Raises:
            ValueError: If the data or an option cannot be used.
        """
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        seed = _seed_of(self.random_state)
        fit = regress(X, y, self.degree, threshold=self.threshold, rng=seed, device=self.device)
        self.intercept_, self.coef_ = float(fit.coefficients[0]), fit.coefficients[1:]
        self.inlier_mask_, self.support_, self.scale_ = ~fit.outliers, fit.support, fit.sigma
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """Evaluate the polynomial.

        Args:
            X: (rows, features).

        Returns:
            A value for each row.

        Raises:
            ValueError: If the estimator is not fitted, or `X` does not suit it.
        """
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=np.float64)
        return self.intercept_ + np.hstack([x**k for k in range(1, self.degree + 1)]) @ self.coef_
