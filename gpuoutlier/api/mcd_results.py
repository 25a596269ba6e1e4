"""What the MCD returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..backend import Array, Device, Origin, follows_the_caller, to_host
from ..covariance.estimator import McdFits
from ..covariance.exact_fits import WithinPlane
from ..errors import InputError
from .results import Batch, Result, ResultGroup, count_true, item_field, stacked_field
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
    """The MCD of one table. Arrays are of the caller's kind, and distances are squared."""

    _LACKS = "this table was not fitted"

    def _read(self, name: str, convert: Callable[[Any], Any] | None) -> Any:
        group, index = self._computed(), self._index
        values = group.read(name)
        if convert is not None:
            return convert(values[index])
        return group.origin.restore(
            values[index, : group.lengths[index]] if name in _BY_ROW else values[index]
        )

    location = item_field("location", "The robust centre.")
    covariance = item_field("covariance", "The robust covariance, consistent for normal data.")
    distances = item_field("distances", "Infinite off an exact fit's plane; NaN where not valid.")
    outliers = item_field("outliers", "Boolean, for each row.")
    p_values = item_field("p_values", "The chance that a clean row lies at least as far out.")
    support = item_field("support", "Boolean: the h rows of the raw estimate.")
    valid = item_field("valid", "Boolean: false for a row with a missing value.")
    cutoff = item_field("cutoff", "The distance beyond which a new row is an outlier.", float)
    log_determinant = item_field(
        "log_determinant", "Of the support's covariance, divisor h.", float
    )
    exact_fit = item_field("exact_fit", "Whether h or more rows lie on one hyperplane.", bool)

    @property
    def hyperplane(self) -> np.ndarray | None:
        """Of an exact fit: a unit normal and d, with `normal @ row + d = 0` on the plane."""
        if not self.exact_fit:
            return None
        group, index = self._computed(), self._index
        whitening, frames = group.fits.scatter.whitening[index], group.fits.rows.frames[index]
        normal = to_host(whitening)[self.dependent_columns[0]] * to_host(frames)[:, 1]
        normal /= np.linalg.norm(normal)
        return np.append(normal, -normal @ to_host(group.read("location")[index]))

    @property
    def dependent_columns(self) -> list[int]:
        """Those that, on an exact fit's plane, are constant or follow from earlier columns."""
        group, index = self._computed(), self._index
        return np.flatnonzero(to_host(group.fits.flat[index])).tolist()

    @property
    def caveat(self) -> str | None:
        """What a reader of `outliers` should know, if anything."""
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

    def distances_to(self, rows: Any) -> Any:
        """The squared distances of new rows."""
        return self._of_new_rows(rows, lambda fits, distances: distances)

    def p_values_of(self, rows: Any) -> Any:
        """The p-values of new rows."""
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
    """A list of `Mcd` that also offers their fields stacked, padded with NaN or false."""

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

    location = stacked_field("location")
    covariance = stacked_field("covariance")
    distances = stacked_field("distances")
    outliers = stacked_field("outliers")
    p_values = stacked_field("p_values")
    support = stacked_field("support")
    valid = stacked_field("valid")
    log_determinant = stacked_field("log_determinant")
    exact_fit = stacked_field("exact_fit")
