"""Exact fits, as with ties or a redundant column. The rows on the plane are judged within it."""

import collections
import functools
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..backend import CPU, Array, Device, to_host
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
        return self.inner.outliers | (self.distances == np.inf)

    @property
    def cutoff(self) -> np.ndarray:
        return self.inner.cutoff

    def p_values_of(self, distances: Array, kept: Array | None = None) -> Array:
        return self.inner.p_values_of(distances, None if kept is None else self.inner.kept)


def refits(fits: McdFits, values: Array) -> Iterator[tuple[np.ndarray, WithinPlane]]:
    """The items of a stack that need it, and their new fits, grouped by the columns kept."""
    if not fits.exact_fit.any():
        return
    flat, alike = to_host(fits.flat), collections.defaultdict(list)
    for item in np.flatnonzero(fits.exact_fit & ~flat.all(axis=1)):
        is_whole = bool(fits.w[item] == fits.n[item])
        if not _settings(fits, is_whole).objection(fits.w[item], int((~flat[item]).sum())):
            alike[flat[item].tobytes(), is_whole].append(item)
    for (_, is_whole), members in alike.items():
        items, columns = np.array(members), np.flatnonzero(~flat[members[0]])
        independent, on_plane = (
            _columns(fits, _of(fits, values, items), columns),
            _of(fits, fits.kept, items),
        )
        if not is_whole:  # The search knows a row that is left out by its NaN.
            home = _home(fits, independent)
            independent = home.xp.where(home.put(on_plane)[:, :, None], independent, np.nan)
        inner = estimator.fit(
            fits.device, independent, on_plane, fits.w[items], _settings(fits, is_whole)
        )
        for some, one in [(np.arange(len(items)), inner), *refits(inner, independent)]:
            yield items[some], _within(fits, values, items[some], one, columns, is_whole)


def _settings(fits: McdFits, is_whole: bool) -> estimator.Settings:
    """A count of rows does not carry over to a part of the table."""
    keeps_h = is_whole or isinstance(fits.settings.h, float)
    return fits.settings if keeps_h else replace(fits.settings, h=None)


def _of(fits: McdFits, array: Array, items: np.ndarray) -> Array:
    return array if len(items) == len(array) else array[fits.device.put(items)]


def _within(
    fits: McdFits,
    values: Array,
    items: np.ndarray,
    inner: McdFits,
    columns: np.ndarray,
    is_whole: bool,
) -> WithinPlane:
    outer = fits.only(items)
    parts = {one.name: getattr(outer, one.name) for one in fields(outer)}
    parts |= {name: getattr(inner, name) for name in _FROM_WITHIN}
    parts["scatter"] = replace(outer.rows, values=_of(fits, values, items)).scatter(inner.kept)
    if not is_whole:
        parts |= {name: _of(fits, getattr(fits, name), items) for name in ("valid", "support")}
        whole = _of(fits, fits.distances, items)
        parts["distances"] = fits.device.xp.where(whole < np.inf, inner.distances, whole)
    return WithinPlane(**parts, inner=inner, columns=columns)


def _home(fits: McdFits, values: Array) -> Device:
    return CPU if isinstance(values, np.ndarray) else fits.device


def _columns(fits: McdFits, values: Array, columns: np.ndarray) -> Array:
    home = _home(fits, values)
    return home.xp.take(values, home.put(columns), axis=2)
