"""A table outvotes the mug on it. So the rows that made such a winner are set aside."""

from collections.abc import Callable

import numpy as np

from ..backend import Array, Device, as_rows, records_on_host
from . import tuning
from .limits import Limits
from .model import Model
from .refine.sweep import read_off, refit_on_all
from .rows import Rows
from .search.sample import GOLDEN
from .state import FOUND, RESTS_ON_SIMPLER, WALL

type FitAgain = Callable[[Rows, np.ndarray], np.ndarray]  # It returns the states, on the host.

_MOST_IMPOSTORS = 8  # A room has six.


def _only_limit_holds(model: Model, limits: Limits, states: np.ndarray) -> np.ndarray:
    if not limits.has_radii:
        return np.zeros(len(states), bool)
    radii = states["best"]["params"][:, model.parameters - 1] * states["scale"]
    return (states["status"] == FOUND) & limits.is_at_an_end(radii)


def _bands(model: Model, states: np.ndarray, params: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """States that hold these models, at twice the threshold, lest their tails pass for more."""
    bands = np.zeros(len(states), model.spec.layouts.state)
    for name in ("centre", "scale", "source_scale"):
        bands[name] = states[name]
    bands["status"][chosen], bands["threshold"] = FOUND, 2 * states["threshold"]
    bands["best"]["params"] = params[:, : model.spec.size]
    bands["gate"]["whitening"][:, : model.residuals**2] = np.eye(model.residuals).ravel()
    return as_rows(bands)


def look_past_impostors(
    device: Device, rows: Rows, starts: np.ndarray, model: Model, simpler: Model, limits: Limits,
    states: Array, latest: np.ndarray, fit_again: FitAgain,
) -> np.ndarray:  # fmt: skip
    """Winners that rest on something simpler, hardly bend, or end on a limit of their radius."""

    def doubted(known: np.ndarray) -> np.ndarray:
        return (known["doubt"] != 0) | _only_limit_holds(model, limits, known)

    if not len(pending := doubted(latest).nonzero()[0]):
        return latest
    kept = latest.copy()
    for _ in range(_MOST_IMPOSTORS):
        rests = latest["doubt"][pending] == RESTS_ON_SIMPLER
        for shape, params, chosen in (
            (simpler, latest["simpler"], pending[rests]),
            (model, latest["best"]["params"], pending[~rests]),
        ):
            if len(chosen):
                bands = device.put(_bands(shape, latest, params, chosen))
                rows = rows.only(~read_off(device, shape.spec, rows, starts, bands, bool))
        latest = fit_again(rows, pending)
        # A true shape may be shallow or lie on its limit, so only a much closer fit replaces one.
        most = np.where(kept["doubt"] == WALL, tuning.AS_CLOSE, tuning.CLOSER) * kept["sigma"]
        is_closer = ~doubted(latest) & (latest["sigma"] < most)
        # Around the hole that they leave, the rest of a clump passes for a thick shape.
        is_sharp = model.curved | (latest["sigma"] < tuning.BESIDE_A_HOLE * latest["scale"])
        is_better = (latest["status"] == FOUND) & is_sharp & ((kept["status"] != FOUND) | is_closer)
        better = pending[is_better[pending]]
        kept[better] = latest[better]
        if not len(pending := pending[doubted(latest[pending])]):
            break
    states[:] = device.put(as_rows(kept))
    return kept


def look_off_planes(
    device: Device, rows: Rows, starts: np.ndarray, model: Model, simpler: Model, states: Array,
    first: np.ndarray, fit_again: FitAgain,
) -> np.ndarray:  # fmt: skip
    """Luck with a large plane's noise outweighs the few matches off it, which fix the model."""
    if not len(pending := first["doubt"].nonzero()[0]):
        return first
    xp, first = device.xp, first.copy()
    bands = device.put(_bands(simpler, first, first["simpler"], pending))
    on_plane = read_off(device, simpler.spec, rows, starts, bands, bool)
    places, firsts = xp.arange(int(starts[-1])), device.put(starts)
    owners = xp.searchsorted(firsts, places, side="right") - 1
    counts = xp.bincount(owners, on_plane.astype(np.float64), minlength=len(first))
    spread = (places - firsts[owners]) * GOLDEN % 1
    rest = ~on_plane | (spread * counts[owners] < tuning.PLANE_ROWS)
    is_found = fit_again(rows.only(rest), pending)["status"][pending] == FOUND
    if len(failed := pending[~is_found]):
        states[device.put(failed)] = device.put(as_rows(first[failed]))
    if is_found.any():
        refit_on_all(device, model.spec, rows, starts, pending[is_found], states)
    return records_on_host(states, model.spec.layouts.state)
