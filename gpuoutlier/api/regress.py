"""Polynomial regression that ignores outliers."""

import collections
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backend import Array, Device, Origin, choose, follows_the_caller, to_host, work
from ..covariance.rows import count_rows
from ..covariance.support import work_of
from ..covariance.trimmed import Trimmed, fit_trimmed
from ..errors import InputError
from ..options import positive_number, seed_of, whole_number
from ..regression.observations import LARGEST
from ..typing import (
    ArrayLike,
    DeviceName,
    Seed,
)
from .foreign import numbers_of
from .masks import row_mask
from .results import Batch, Result, ResultGroup, count_true, stacked_field

_HIGHEST_DEGREE, _MOST_TERMS, _LEAST_TRIM = 12, 128, 2


@dataclass(frozen=True)
class RegressionGroup(ResultGroup):
    fits: Trimmed
    positions: np.ndarray
    origin: Origin
    home: Device
    predictors: int

    @property
    def device(self) -> Device:
        return self.home

    def read(self, name: str) -> Array:
        return getattr(self.fits, name)


class Regression(Result[RegressionGroup]):
    """What [`regress`][gpuoutlier.regress] returns. Arrays are of the caller's kind."""

    def _read(self, name: str, convert: Callable[[Any], Any] | None = None) -> Any:
        values = self._computed().read(name)[self._index]
        return convert(values) if convert else self._computed().origin.restore(values)

    @functools.cached_property
    def coefficients(self) -> NDArray[np.float64]:
        """The constant, then the factors of the predictors, of their squares, and so on."""
        return self._read("coefficients")

    @functools.cached_property
    def sigma(self) -> float:
        """The standard deviation of the clean rows' residuals."""
        return self._read("sigma", float)

    @functools.cached_property
    def outliers(self) -> NDArray[np.bool_]:
        """(rows,): true beyond `threshold`, and false for a row that was left out."""
        return self._read("outliers")

    @functools.cached_property
    def support(self) -> NDArray[np.bool_]:
        """(rows,): the `(rows + coefficients + 1) // 2` rows of the least trimmed squares."""
        return self._read("support")

    @functools.cached_property
    def residuals(self) -> NDArray[np.float64]:
        """(rows,): y less its fitted value; NaN for a row that was left out."""
        return self._read("residuals")

    @follows_the_caller
    def predict(self, x: ArrayLike) -> NDArray[np.float64]:
        """Evaluate the polynomial at new rows.

        Args:
            x: (rows,) or (rows, predictors).

        Returns:
            A value for each row.

        Raises:
            InputError: If the predictors differ in number, or this item of a batch was not fitted.

        Examples:
            >>> import numpy as np
            >>> import gpuoutlier as go
            >>> x = np.arange(20.0)
            >>> go.regress(x, 1 + 2 * x).predict([100]).round(6).tolist()
            [201.0]
        """
        group, given = self._computed(), numbers_of(x, "x")
        if (rows := given[:, None] if given.ndim == 1 else given).shape[1:] != (group.predictors,):
            raise InputError(f"x must have the shape (rows, {group.predictors}), not {given.shape}")
        with group.home.active():
            rows, own, total = group.home.put(rows), group.fits.coefficients[self._index], 0.0
            for weights in own[1:].reshape(-1, group.predictors)[::-1]:
                total = (total + weights) * rows
            return Origin.of(x).restore(own[0] + group.home.xp.sum(total, axis=1))

    def __repr__(self) -> str:
        if self.error:
            return f"Regression(error={self.error!r})"
        return f"Regression({count_true(self.outliers)} outliers in {len(self.outliers)} rows)"


class RegressionBatch(Batch[Regression, RegressionGroup]):
    """A sequence of [`Regression`][gpuoutlier.Regression] that also has their fields stacked.

    A problem that failed has NaN or false.

    Attributes:
        coefficients: (problems, coefficients).
        sigma: (problems,).
        outliers: (problems, rows).
        support: (problems, rows).
        residuals: (problems, rows).
    """

    _ITEM = Regression

    def _stack(self, name: str) -> Any:
        if not self.groups:
            raise InputError(f"{name} cannot be stacked: no problem was fitted")
        device, first = self.groups[0].home, self.groups[0].read(name)
        with device.active():
            blank = False if first.dtype == bool else np.nan
            whole = device.xp.full((len(self), *first.shape[1:]), blank, first.dtype)
            for group in self.groups:
                whole[device.put(group.positions)] = group.read(name)
            return self.groups[0].origin.restore(whole)

    coefficients: NDArray[np.float64] = stacked_field("coefficients")
    sigma: NDArray[np.float64] = stacked_field("sigma")
    outliers: NDArray[np.bool_] = stacked_field("outliers")
    support: NDArray[np.bool_] = stacked_field("support")
    residuals: NDArray[np.float64] = stacked_field("residuals")


@follows_the_caller
def regress(
    x: ArrayLike,
    y: ArrayLike,
    degree: int = 1,
    *,
    trim: float = 2.5,
    threshold: float = 3.3,
    valid: ArrayLike | None = None,
    rng: Seed = 0,
    device: DeviceName = "auto",
) -> Regression:
    """Fit y by a polynomial of x, though nearly half of the rows may be wrong in x or y.

    Args:
        x: (rows,) or (rows, predictors). Each predictor gets its own powers, up to 128 terms in
            all. For a product, add it as a predictor.
        y: (rows,). A row with a NaN, infinite or masked value is left out.
        degree: From 1 to 12.
        trim: Rows within this many standard deviations are fitted again. At least 2.
        threshold: Rows beyond this many are outliers.
        valid: Boolean, for each row: which to use.
        rng: A seed or a NumPy generator.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        The polynomial, and the outliers.

    Raises:
        InputError: If a shape or an option is wrong, or the complete rows do not outnumber the
            coefficients by two.
        DeviceError: If the device cannot be used.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> x = np.arange(20.0)
        >>> fit = go.regress(x, np.where(x < 14, 1 + 2 * x, 0))
        >>> fit.coefficients.round(6).tolist(), np.flatnonzero(fit.outliers).tolist()
        ([1.0, 2.0], [14, 15, 16, 17, 18, 19])
    """
    (result,) = _fit_all(x, y, degree, trim, threshold, valid, rng, device, batch=False)
    if result.error:
        raise InputError(result.error)
    return result


@follows_the_caller
def regress_batch(
    x: ArrayLike,
    y: ArrayLike,
    degree: int = 1,
    *,
    trim: float = 2.5,
    threshold: float = 3.3,
    valid: ArrayLike | None = None,
    rng: Seed = 0,
    device: DeviceName = "auto",
) -> RegressionBatch:
    """Run [`regress`][gpuoutlier.regress] on many problems.

    Args:
        x: (problems, rows) or (problems, rows, predictors); or (rows,), which serves all.
        y: (problems, rows). Pad shorter problems with NaN.
        degree: As for `regress`.
        trim: As for `regress`.
        threshold: As for `regress`.
        valid: Boolean, in the shape of `y`: which rows to use.
        rng: A seed or a NumPy generator.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A fit for each problem, equal to that of the single call.

    Raises:
        InputError: If a shape or an option is wrong. A problem of too few rows gets an `error`.
        DeviceError: If the device cannot be used.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> x = np.arange(20.0)
        >>> go.regress_batch(x, [1 + 2 * x, 5 - x]).coefficients.round(6).tolist()
        [[1.0, 2.0], [5.0, -1.0]]
    """
    return _fit_all(x, y, degree, trim, threshold, valid, rng, device, batch=True)


def _fit_all(
    x: Any, y: Any, degree: Any, trim: Any, threshold: Any, valid: Any, rng: Any, request: str,
    batch: bool,
) -> RegressionBatch:  # fmt: skip
    degree, origin = whole_number(degree, "degree", 1, _HIGHEST_DEGREE), Origin.among(y, x)
    settings = positive_number(trim, "trim"), positive_number(threshold, "threshold"), seed_of(rng)
    if trim < _LEAST_TRIM:
        raise InputError(f"trim must be at least {_LEAST_TRIM}, not {trim}")
    x, y = numbers_of(x, "x"), numbers_of(y, "y")
    is_shared = batch and x.shape == y.shape[1:]
    if (
        y.ndim != 1 + batch
        or not (is_shared or y.shape in (x.shape, x.shape[:-1]))
        or 0 in x.shape[y.ndim :]
    ):
        rows = "problems, rows" if batch else "rows"
        raise InputError(
            f"x and y must be ({rows}[, predictors]) and ({rows}), not {x.shape} and {y.shape}"
        )
    mask = None if valid is None else row_mask(valid, y.shape)
    items, length = y.shape if batch else (1, len(y))
    predictors = x.shape[-1] if x.ndim > y.ndim else 1
    if (terms := degree * predictors) > _MOST_TERMS:
        raise InputError(f"the fit has {terms} terms, and the limit is {_MOST_TERMS}")
    job = collections.Counter(work_of(items, length, min(terms + 1, 29)))
    job[work.TABLE_ROWS] *= 5
    device, groups, errors = choose(request, [x, y], job, copies=8 * degree).device, [], {}
    with device.active():
        xp, y = device.xp, device.put(y).reshape(items, length)
        x = xp.broadcast_to(
            device.put(x).reshape(1 if is_shared else items, length, predictors),
            (items, length, predictors),
        )
        usable = abs(y) < LARGEST
        for k in range(predictors):  # NumPy is slow along a short axis.
            usable &= abs(x[:, :, k]) < LARGEST
        if mask is not None:
            usable &= device.put(mask).reshape(items, length)
        counts = to_host(count_rows(device, usable)) if items else np.zeros(0, int)
        for item in np.flatnonzero(counts < terms + 3).tolist():
            errors[item] = (
                f"{terms + 1} coefficients need at least {terms + 3} complete rows, "
                f"but there are {counts[item]}"
            )
        sound, at_once = (
            np.flatnonzero(counts >= terms + 3),
            max(device.workspace // (32 * max(length, 1) * (terms + 2)), 1),
        )
        for start in range(0, len(sound), at_once):
            positions = sound[start : start + at_once]
            own = slice(None) if len(positions) == items else device.put(positions)
            given = x[own].astype(float, copy=False), y[own], usable[own]
            if (counts[positions] < length).any():
                given = xp.where(given[2][:, :, None], given[0], 0), *given[1:]
            fits = fit_trimmed(device, *given, counts[positions], degree, *settings)
            groups.append(RegressionGroup(fits, positions, origin, device, predictors))
    return RegressionBatch(items, groups, errors)
