"""From the MCD's subset to calibrated outliers."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..backend import Array, Device, to_host
from . import cutoffs
from .rows import Rows, Scatter, count_rows
from .support import find_support

_FLAT = 0.01  # a direction in which the floor is this share of the variance has none of its own
_OFF_PLANE = 400.0  # squared, in units of the floor


@dataclass(frozen=True)
class Settings:
    h: int | float | None
    level: float
    cutoff: str
    seed: int

    @property
    def reweights(self) -> bool:
        return self.cutoff in ("fsrmcd", "irmcd")

    def subset_sizes(self, n: np.ndarray, p: int) -> np.ndarray:
        least = cutoffs.least_subset(n, p)
        if isinstance(self.h, float):
            return np.maximum((self.h * n + 1e-9).astype(np.int64), least)
        return least if self.h is None else np.full_like(n, self.h)

    def objection(self, n: int, p: int) -> str | None:
        """Why a table of this many complete rows cannot be fitted."""
        if n < p + 2:
            return f"{p} columns need at least {p + 2} complete rows, but there are {n}"
        h, least = int(self.subset_sizes(np.array(n), p)), cutoffs.least_subset(n, p)
        if not least <= h <= n:
            return f"h must be from {least} to {n} for {n} complete rows of {p} columns, not {h}"
        if np.isnan(self.raw_cut(n, p, h)):
            return (
                f"{n} rows are too few to calibrate the cutoff {self.cutoff!r} for {p} columns; "
                "use more rows, fewer columns or cutoff='chi2'"
            )
        return None

    def raw_cut(self, n: Any, p: int, h: Any) -> Any:
        """The raw distance beyond which a row is dropped or, with no reweighting, flagged."""
        with np.errstate(all="ignore"):
            if self.reweights:
                return cutoffs.reweighting_cut(n, p, h)
            if self.cutoff == "chi2":
                return np.full(np.shape(n), cutoffs.chi_square(p, self.level))
            return cutoffs.scaled_f(p, _tail_freedom(n, p, h), self.level)


def _tail_freedom(n: Any, p: int, h: Any) -> Any:
    with np.errstate(all="ignore"):
        return np.where(h == n, n - 1, cutoffs.hardin_rocke_freedom(n, p, h))


@dataclass(frozen=True)
class McdFits:
    """The MCD of a stack of tables. NumPy arrays are on the host, the others on the device."""

    settings: Settings
    rows: Rows
    n: np.ndarray
    valid: Array
    support: Array
    kept: Array  # the rows of the final estimate
    w: np.ndarray  # how many
    scatter: Scatter
    factor: Array  # from their covariance to the estimate
    flat: Array  # (items, columns): rows of the whitening that point off an exact fit's plane
    exact_fit: np.ndarray
    log_determinant: Array
    distances: Array

    @property
    def device(self) -> Device:
        return self.rows.device

    @property
    def location(self) -> Array:
        return self.scatter.mean / self.rows.frames[:, :, 1] + self.rows.frames[:, :, 0]

    @property
    def covariance(self) -> Array:
        lower, inverse = self.scatter.covariance, self.rows.frames[:, :, 1]
        identity = self.device.xp.eye(lower.shape[1])
        full = lower + lower.transpose(0, 2, 1) - identity * (lower + self.rows.floors[:, None])
        return full * self.factor[:, None, None] / (inverse[:, :, None] * inverse[:, None, :])

    def only(self, items: np.ndarray) -> Self:
        """What it takes to judge new rows by some of the items."""
        some = self.device.put(items)
        rows = Rows(self.device, None, self.rows.frames[some], self.rows.floors[some])
        parts = {name: getattr(self, name)[items] for name in ("n", "w", "exact_fit")}
        for name in ("factor", "flat", "log_determinant"):
            parts[name] = getattr(self, name)[some]
        scatter = Scatter._make(array[some] for array in self.scatter)
        return replace(self, rows=rows, scatter=scatter, **parts)

    def distances_of(self, values: Array) -> Array:
        rows = replace(self.rows, values=values)
        distances = rows.distances(self.scatter.mean, self.scatter.whitening)
        distances /= self.factor[:, None]
        if not self.exact_fit.any():
            return distances
        return self.device.xp.where(_off_plane(rows, self.scatter, self.flat), np.inf, distances)

    @functools.cached_property
    def outliers(self) -> Array:
        level = self.settings.level
        flagged = self._beyond(level)
        if self.settings.cutoff == "irmcd":
            flagged &= self._beyond(level ** (1 / self.n)).any(axis=1, keepdims=True)
        return flagged

    @property
    def cutoff(self) -> np.ndarray:
        return self._cuts(cutoffs.dropped_cut, self.settings.level)

    def _cuts(self, reweighted_cut: Any, level: Any) -> np.ndarray:
        p = self.flat.shape[1]
        if self.settings.reweights:
            cuts = _once_each(reweighted_cut, self.w, p, level)
        else:
            cuts = _once_each(
                self.settings.raw_cut, self.n, p, self.settings.subset_sizes(self.n, p)
            )
        return np.where(self.exact_fit, 1e300, cuts)

    def _beyond(self, level: Any) -> Array:
        inner, outer = (
            self.distances > self.device.put(self._cuts(cut, level))[:, None]
            for cut in (cutoffs.kept_cut, cutoffs.dropped_cut)
        )
        return self.device.xp.where(self.kept, inner, outer)

    @functools.cached_property
    def p_values(self) -> Array:
        return self.p_values_of(self.distances, self.kept)

    def p_values_of(self, distances: Array, kept: Array | None = None) -> Array:
        """Rows that are not `kept` had no part in the estimate."""
        # SciPy takes a second over a few million tails, and Ctrl-C would wait for it.
        tails, step = self.device.xp.empty(distances.shape), self.device.workspace // 64
        for start in range(0, distances.shape[1], step):
            some = np.s_[:, start : start + step]
            tails[some] = self._tails(distances[some], None if kept is None else kept[some])
        return tails

    def _tails(self, distances: Array, kept: Array | None) -> Array:
        xp, special, p = self.device.xp, self.device.special, self.flat.shape[1]
        w = self.device.put(self.w.astype(float))[:, None]
        if self.settings.cutoff == "chi2":
            tails = special.chdtrc(p, distances)
        elif self.settings.reweights:
            tails = cutoffs.scaled_f_tail(special, distances * w / (w + 1), p, w - 1)
            if kept is not None:
                rest = xp.maximum(1 - distances * w / (w - 1) ** 2, 0)
                tails = xp.where(kept, special.betainc((w - p - 1) / 2, p / 2, rest), tails)
        else:
            freedom = _tail_freedom(self.n, p, self.settings.subset_sizes(self.n, p))
            tails = cutoffs.scaled_f_tail(special, distances, p, self.device.put(freedom)[:, None])
        on_plane = self.device.put(self.exact_fit)[:, None] & (distances < np.inf)
        return xp.where(on_plane, 1.0, tails)


def _once_each(function: Any, counts: np.ndarray, p: int, other: Any) -> np.ndarray:
    """Quantiles are slow, and a large batch has few distinct arguments."""
    pairs, positions = np.unique(counts + 1j * other, return_inverse=True)
    return function(pairs.real, p, pairs.imag)[positions]


def _flat_directions(rows: Rows, scatter: Scatter) -> Array:
    return (scatter.whitening**2 * rows.floors[:, None]).sum(axis=2) > _FLAT


def _off_plane(rows: Rows, scatter: Scatter, flat: Array) -> Array:
    return rows.distances(scatter.mean, scatter.whitening * flat[:, :, None]) > _OFF_PLANE


def fit(device: Device, values: Array, valid: Array, n: np.ndarray, settings: Settings) -> McdFits:
    """Every item must be free of `Settings.objection`."""
    xp, p = device.xp, values.shape[2]
    h = settings.subset_sizes(n, p)
    rows, support = find_support(device, values, valid, n, h, settings.seed)
    raw = rows.scatter(support)
    flat = _flat_directions(rows, raw)
    exact = to_host(flat.any(axis=1))
    kept, factor = support, cutoffs.consistency(p, h / n)
    if settings.reweights:
        cuts = device.put(factor * _once_each(settings.raw_cut, n, p, h))
        kept = support | (rows.distances(raw.mean, raw.whitening) <= cuts[:, None])
    if exact.any():
        kept = xp.where(device.put(exact)[:, None], valid & ~_off_plane(rows, raw, flat), kept)
    w = to_host(count_rows(device, kept))
    if settings.reweights:
        factor = (
            np.where(h == n, 1, cutoffs.consistency(p, cutoffs.REWEIGHTING_LEVEL)) * w / (w - 1)
        )
    level = raw.log_determinant - 2 * xp.log(rows.frames[:, :, 1]).sum(axis=1)
    fits = McdFits(
        settings, rows, n, valid, support, kept, w, raw if kept is support else rows.scatter(kept),
        device.put(np.where(exact, 1.0, factor)), flat, exact,
        xp.where(flat.any(axis=1), -np.inf, level), distances=None,
    )  # fmt: skip
    # The result lets go of the table, which the caller may then change or free.
    return replace(fits, distances=fits.distances_of(values), rows=replace(rows, values=None))
