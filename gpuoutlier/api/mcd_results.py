"""What the MCD returns."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backend import Array, Device, Origin, follows_the_caller, to_host
from ..covariance.estimator import McdFits
from ..covariance.exact_fits import WithinPlane
from ..errors import InputError
from ..typing import (
    ArrayLike,
)
from .results import Batch, Result, ResultGroup, count_true, stacked_field
from .tables import as_table

_BY_ROW = ("distances", "outliers", "p_values", "support", "valid")


@dataclass(frozen=True)
class McdGroup(ResultGroup):
    """Tables of a batch that were fitted together."""

    fits: McdFits
    positions: np.ndarray
    lengths: np.ndarray
    origin: Origin
    _fields: dict[str, Array] = field(default_factory=dict)

    @property
    def device(self) -> Device:
        return self.fits.device

    def read(self, name: str) -> Array:
        """The fields are those of `fits`, which keeps none of them."""
        if name not in self._fields:
            with self.device.active():
                self._fields[name] = getattr(self.fits, name)
        return self._fields[name]


class Mcd(Result[McdGroup]):
    """What [`mcd`][gpuoutlier.mcd] returns. Arrays are of the caller's kind."""

    _LACKS = "this table was not fitted"

    def _read(self, name: str, convert: Callable[[Any], Any] | None = None) -> Any:
        group, index = self._computed(), self._index
        values = group.read(name)
        if convert is not None:
            return convert(values[index])
        return group.origin.restore(
            values[index, : group.lengths[index]] if name in _BY_ROW else values[index]
        )

    @functools.cached_property
    def outliers(self) -> NDArray[np.bool_]:
        """(rows,): true for an outlier, and false for a row that was left out."""
        return self._read("outliers")

    @functools.cached_property
    def p_values(self) -> NDArray[np.float64]:
        """(rows,): the chance that a clean row lies at least as far out; NaN where not valid."""
        return self._read("p_values")

    @functools.cached_property
    def distances(self) -> NDArray[np.float64]:
        """(rows,): squared robust Mahalanobis distances; NaN where not valid."""
        return self._read("distances")

    @functools.cached_property
    def valid(self) -> NDArray[np.bool_]:
        """(rows,): false for a row that was left out."""
        return self._read("valid")

    @functools.cached_property
    def location(self) -> NDArray[np.float64]:
        """(columns,): the centre. It is reweighted, but raw for `"hardin-rocke"` and `"chi2"`."""
        return self._read("location")

    @functools.cached_property
    def covariance(self) -> NDArray[np.float64]:
        """(columns, columns): the covariance, likewise. It is consistent for normal data."""
        return self._read("covariance")

    @functools.cached_property
    def support(self) -> NDArray[np.bool_]:
        """(rows,): true for the `h` rows of the raw estimate."""
        return self._read("support")

    @functools.cached_property
    def log_determinant(self) -> float:
        """The log-determinant of the support's covariance, with divisor `h`."""
        return self._read("log_determinant", float)

    @functools.cached_property
    def cutoff(self) -> float:
        """The squared distance beyond which a new row is an outlier."""
        return self._read("cutoff", float)

    @functools.cached_property
    def exact_fit(self) -> bool:
        """Whether `h` or more rows lie on one hyperplane, as when most of a column is tied.

        The rows off it are then outliers, with infinite distance and p-value 0. Those on it are
        judged by their MCD without the `dependent_columns`.
        """
        return self._read("exact_fit", bool)

    @property
    def hyperplane(self) -> NDArray[np.float64] | None:
        """A unit normal and d, with `normal @ row + d == 0` on an exact fit's plane; else None."""
        if not self.exact_fit:
            return None
        group, index = self._computed(), self._index
        whitening, frames = group.fits.scatter.whitening[index], group.fits.rows.frames[index]
        normal = to_host(whitening)[self.dependent_columns[0]] * to_host(frames)[:, 1]
        normal /= np.linalg.norm(normal)
        return np.append(normal, -normal @ to_host(group.read("location")[index]))

    @property
    def dependent_columns(self) -> list[int]:
        """The columns that, on an exact fit's plane, are constant or follow from earlier ones."""
        group, index = self._computed(), self._index
        return np.flatnonzero(to_host(group.fits.flat[index])).tolist()

    @property
    def caveat(self) -> str | None:
        """A caution about an exact fit, or about fewer than 5 rows a column; otherwise None."""
        group, index = self._computed(), self._index
        fits, notes = group.fits, []
        while isinstance(fits, WithinPlane):
            if (on_plane := fits.inner.n[index]) < fits.n[index]:
                notes.append(
                    f"{on_plane} of {fits.n[index]} rows lie exactly on one plane, "
                    "and the others are flagged"
                )
            else:
                notes.append(
                    f"columns {self.dependent_columns} are constant or follow from the others, "
                    "so the outliers are those of the other columns"
                )
            fits = fits.inner
        n, w, p = fits.n[index], fits.w[index], fits.flat.shape[1]
        if fits.exact_fit[index] and w == n:
            notes.append(f"columns {self.dependent_columns} are constant, so no row is flagged")
        elif fits.exact_fit[index]:
            notes.append(f"{w} of {n} rows lie exactly on one plane, and the others are flagged")
        elif n < 5 * p:
            notes.append(f"with only {n} rows for {p} columns, the false-alarm rate is uncertain")
        return "; ".join(notes) or None

    def distances_to(self, rows: ArrayLike) -> NDArray[np.float64]:
        """Measure new rows against the estimate.

        Args:
            rows: (rows, columns).

        Returns:
            Their squared distances.

        Raises:
            InputError: If the columns differ in number, or this table of a batch was not fitted.

        Examples:
            >>> import numpy as np
            >>> import gpuoutlier as go
            >>> fit = go.mcd(np.random.default_rng(0).normal(size=(200, 3)))
            >>> (fit.distances_to([[0.0, 0, 0], [9, 9, 9]]) > fit.cutoff).tolist()
            [False, True]
        """
        return self._of_new_rows(rows, lambda fits, distances: distances)

    def p_values_of(self, rows: ArrayLike) -> NDArray[np.float64]:
        """Test new rows against the estimate.

        Args:
            rows: (rows, columns).

        Returns:
            Their p-values.

        Raises:
            InputError: If the columns differ in number, or this table of a batch was not fitted.

        Examples:
            >>> import numpy as np
            >>> import gpuoutlier as go
            >>> fit = go.mcd(np.random.default_rng(0).normal(size=(200, 3)))
            >>> fit.p_values_of([[0.0, 0, 0], [9, 9, 9]]).round().tolist()
            [1.0, 0.0]
        """
        return self._of_new_rows(rows, lambda fits, distances: fits.p_values_of(distances))

    @follows_the_caller
    def _of_new_rows(self, rows: Any, finish: Callable[[McdFits, Array], Array]) -> Any:
        group, index, table = self._computed(), self._index, as_table(rows, "rows")
        if table.shape[1] != (columns := group.fits.flat.shape[1]):
            raise InputError(f"rows must have the shape (rows, {columns}), not {table.shape}")
        with group.device.active():
            fits = group.fits.only(np.array([index]))
            distances = fits.distances_of(table[None])
            return Origin.of(rows).restore(finish(fits, distances)[0])

    def __repr__(self) -> str:
        if self.error:
            return f"Mcd(error={self.error!r})"
        return f"Mcd({count_true(self.outliers)} outliers in {len(self.outliers)} rows)"


class McdBatch(Batch[Mcd, McdGroup]):
    """A sequence of [`Mcd`][gpuoutlier.Mcd] that also has their fields stacked.

    Short or failed tables are padded with NaN or false. Tables of different widths do not stack.

    Attributes:
        outliers: (tables, rows).
        p_values: (tables, rows).
        distances: (tables, rows).
        valid: (tables, rows).
        location: (tables, columns).
        covariance: (tables, columns, columns).
        support: (tables, rows).
        log_determinant: (tables,).
        exact_fit: (tables,).
    """

    _ITEM = Mcd

    def _stack(self, name: str) -> Any:
        groups = self.groups
        if not groups or len({group.fits.flat.shape[1] for group in groups}) > 1:
            raise InputError(
                f"{name} cannot be stacked: no table was fitted, or their widths differ"
            )
        device, first = groups[0].device, groups[0].read(name)
        longest = max(int(group.lengths.max()) for group in groups)
        with device.active():
            shape = (len(self), longest) if name in _BY_ROW else (len(self), *first.shape[1:])
            whole = device.xp.full(shape, np.nan if first.dtype.kind == "f" else False, first.dtype)
            for group in groups:
                values, positions = device.put(group.read(name)), device.put(group.positions)
                if name in _BY_ROW:
                    whole[positions, : values.shape[1]] = values[:, :longest]
                else:
                    whole[positions] = values
            return groups[0].origin.restore(whole)

    location: NDArray[np.float64] = stacked_field("location")
    covariance: NDArray[np.float64] = stacked_field("covariance")
    distances: NDArray[np.float64] = stacked_field("distances")
    outliers: NDArray[np.bool_] = stacked_field("outliers")
    p_values: NDArray[np.float64] = stacked_field("p_values")
    support: NDArray[np.bool_] = stacked_field("support")
    valid: NDArray[np.bool_] = stacked_field("valid")
    log_determinant: NDArray[np.float64] = stacked_field("log_determinant")
    exact_fit: NDArray[np.bool_] = stacked_field("exact_fit")
