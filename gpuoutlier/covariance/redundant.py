"""Tables with a constant or redundant column. All rows lie on one plane, so look within it."""

import collections
import functools
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..backend import CPU, Array, to_host
from . import estimator
from .estimator import McdFits

_FROM_WITHIN = ("valid", "support", "kept", "w", "factor", "distances")


@dataclass(frozen=True)
class WithinPlane(McdFits):
    """An exact fit whose rows are judged by the MCD of its independent columns."""

    inner: McdFits
    columns: np.ndarray

    def only(self, items: np.ndarray) -> Self:
        return replace(super().only(items), inner=self.inner.only(items))

    def distances_of(self, values: Array) -> Array:
        within = self.inner.distances_of(_columns(self, values, self.columns))
        whole = super().distances_of(values)
        return self.device.xp.where(whole < np.inf, within, whole)

    @functools.cached_property
    def outliers(self) -> Array:
        return self.inner.outliers

    @property
    def cutoff(self) -> np.ndarray:
        return self.inner.cutoff

    def p_values_of(self, distances: Array, kept: Array | None = None) -> Array:
        return self.inner.p_values_of(distances, kept)


def refits(fits: McdFits, values: Array) -> Iterator[tuple[np.ndarray, WithinPlane]]:
    """The items of a stack that need it, and their new fits, grouped by the columns kept."""
    if not fits.exact_fit.any():
        return
    flat, alike = to_host(fits.flat), collections.defaultdict(list)
    for item in np.flatnonzero(fits.exact_fit & (fits.w == fits.n) & ~flat.all(axis=1)):
        alike[flat[item].tobytes()].append(item)
    for items in map(np.array, alike.values()):
        columns, outer = np.flatnonzero(~flat[items[0]]), fits.only(items)
        own = values if len(items) == len(values) else values[fits.device.put(items)]
        valid, independent = fits.valid[fits.device.put(items)], _columns(fits, own, columns)
        inner = estimator.fit(fits.device, independent, valid, outer.n, fits.settings)
        parts = {one.name: getattr(outer, one.name) for one in fields(outer)}
        parts |= {name: getattr(inner, name) for name in _FROM_WITHIN}
        parts["scatter"] = replace(outer.rows, values=own).scatter(inner.kept)
        yield items, WithinPlane(**parts, inner=inner, columns=columns)


def _columns(fits: McdFits, values: Array, columns: np.ndarray) -> Array:
    home = CPU if isinstance(values, np.ndarray) else fits.device
    return home.xp.take(values, home.put(columns), axis=2)
