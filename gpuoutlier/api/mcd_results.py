"""What the MCD returns."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..backend import Array, Origin, adopt_missing, follows_the_caller, to_host
from ..covariance.estimator import Fits
from ..errors import InputError
from .batch import GroupedBatch, count_true

MOST_COLUMNS = 512
_BY_ROW = ("distances", "outliers", "p_values", "support", "valid")


def as_table(value: Any, name: str, *, batch: bool = False) -> Array:
    """Of shape (rows, columns), after a first axis for a batch, with NaN where masked."""
    array = adopt_missing(value, name)
    table = array[..., None] if array.ndim == 1 + batch else array
    if table.ndim != 2 + batch or 0 in table.shape[batch:]:
        wanted = "(tables, rows, columns), or a list" if batch else "(rows, columns)"
        raise InputError(f"{name} must be {wanted}, but its shape is {array.shape}")
    if table.shape[-1] > MOST_COLUMNS:
        raise InputError(f"{name} has {table.shape[-1]} columns, and the limit is {MOST_COLUMNS}")
    return table


@dataclass(frozen=True)
class Group:
    """Tables of a batch that were fitted together."""

    fits: Fits
    positions: np.ndarray
    lengths: np.ndarray
    origin: Origin
    _fields: dict[str, Array] = field(default_factory=dict)

    def stacked(self, name: str) -> Array:
        if name not in self._fields:
            with self.fits.device.active():
                self._fields[name] = getattr(self.fits, name)
        return self._fields[name]


def _field(name: str, doc: str, convert: Callable[[Any], Any] | None = None) -> Any:
    def get(self: Any) -> Any:
        group, index = self._fitted()
        values = group.stacked(name)
        if convert is not None:
            return convert(values[index])
        return group.origin.restore(
            values[index, : group.lengths[index]] if name in _BY_ROW else values[index]
        )

    return property(get, doc=doc)


class Mcd:
    """The MCD of one table. Arrays are of the caller's kind, and distances are squared."""

    def __init__(self, group: Group | None, index: int = 0, error: str | None = None) -> None:
        self._group, self._index, self.error = group, index, error

    def _fitted(self) -> tuple[Group, int]:
        if self._group is None:
            raise InputError(f"this table was not fitted: {self.error}")
        return self._group, self._index

    location = _field("location", "The robust centre.")
    covariance = _field("covariance", "The robust covariance, consistent for normal data.")
    distances = _field("distances", "Infinite off an exact fit's plane; NaN where not valid.")
    outliers = _field("outliers", "Boolean, for each row.")
    p_values = _field("p_values", "The chance that a clean row lies at least as far out.")
    support = _field("support", "Boolean: the h rows of the raw estimate.")
    valid = _field("valid", "Boolean: false for a row with a missing value.")
    cutoff = _field("cutoff", "The distance beyond which a new row is an outlier.", float)
    log_determinant = _field("log_determinant", "Of the support's covariance, divisor h.", float)
    exact_fit = _field("exact_fit", "Whether h or more rows lie on one hyperplane.", bool)

    @property
    def hyperplane(self) -> np.ndarray | None:
        """Of an exact fit: a unit normal and d, with `normal @ row + d = 0` on the plane."""
        if not self.exact_fit:
            return None
        group, index = self._fitted()
        whitening, frames = group.fits.scatter.whitening[index], group.fits.rows.frames[index]
        normal = to_host(whitening)[self.dependent_columns[0]] * to_host(frames)[:, 1]
        normal /= np.linalg.norm(normal)
        return np.append(normal, -normal @ to_host(group.stacked("location")[index]))

    @property
    def dependent_columns(self) -> list[int]:
        """Those that, on an exact fit's plane, are constant or follow from earlier columns."""
        group, index = self._fitted()
        return np.flatnonzero(to_host(group.fits.flat[index])).tolist()

    @property
    def caveat(self) -> str | None:
        """What a reader of `outliers` should know, if anything."""
        group, index = self._fitted()
        n, w, p = group.fits.n[index], group.fits.w[index], group.fits.flat.shape[1]
        if self.exact_fit and w == n:
            return (
                f"columns {self.dependent_columns} are constant or follow from the others, so all "
                "rows lie on one plane and none is flagged; drop those columns"
            )
        if self.exact_fit:
            return f"{w} of {n} rows lie exactly on one plane, and all the others are flagged"
        if n < 5 * p:
            return f"with only {n} rows for {p} columns, the share of false alarms is uncertain"
        return None

    def distances_to(self, rows: Any) -> Any:
        """The squared distances of new rows."""
        return self._of_new_rows(rows, lambda fits, distances: distances)

    def p_values_of(self, rows: Any) -> Any:
        """The p-values of new rows."""
        return self._of_new_rows(rows, Fits.p_values_of)

    @follows_the_caller
    def _of_new_rows(self, rows: Any, finish: Callable[[Fits, Array], Array]) -> Any:
        (group, index), table = self._fitted(), as_table(rows, "rows")
        if table.shape[1] != (columns := group.fits.flat.shape[1]):
            raise InputError(f"rows must have the shape (rows, {columns}), not {table.shape}")
        with group.fits.device.active():
            fits = group.fits.only(index)
            distances = fits.distances_of(table[None])
            return Origin.of(rows).restore(finish(fits, distances)[0])

    def __repr__(self) -> str:
        if self.error:
            return f"Mcd(error={self.error!r})"
        return f"Mcd({count_true(self.outliers)} outliers in {len(self.outliers)} rows)"


def _stacked_field(name: str) -> Any:
    def get(self: Any) -> Any:
        groups = self.groups
        if not groups or len({group.fits.flat.shape[1] for group in groups}) > 1:
            raise InputError(
                f"{name} cannot be stacked: no table was fitted, or their widths differ"
            )
        device, first = groups[0].fits.device, groups[0].stacked(name)
        longest = max(int(group.lengths.max()) for group in groups)
        with device.active():
            shape = (len(self), longest) if name in _BY_ROW else (len(self), *first.shape[1:])
            whole = device.xp.full(shape, np.nan if first.dtype.kind == "f" else False, first.dtype)
            for group in groups:
                values, positions = device.put(group.stacked(name)), device.put(group.positions)
                if name in _BY_ROW:
                    whole[positions, : values.shape[1]] = values[:, :longest]
                else:
                    whole[positions] = values
            return groups[0].origin.restore(whole)

    get.__doc__ = f"`Mcd.{name}` of all the tables; NaN or false for a bad table or past its end."
    return functools.cached_property(get)


class McdBatch(GroupedBatch[Mcd]):
    """A list of `Mcd` that also offers their fields stacked."""

    def _item(self, position: int) -> Mcd:
        return Mcd(*self._place(position), self.errors.get(position))

    location = _stacked_field("location")
    covariance = _stacked_field("covariance")
    distances = _stacked_field("distances")
    outliers = _stacked_field("outliers")
    p_values = _stacked_field("p_values")
    support = _stacked_field("support")
    valid = _stacked_field("valid")
    log_determinant = _stacked_field("log_determinant")
    exact_fit = _stacked_field("exact_fit")
