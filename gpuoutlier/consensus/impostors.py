"""A table outvotes the mug on it. So the rows that made such a winner are set aside, in turn."""

from collections.abc import Callable

import numpy as np

from ..backend import Array, Device, as_rows, records_on_host
from . import tuning
from .limits import Limits
from .model import Model
from .refine.sweep import read_off
from .rows import Rows
from .state import FOUND, RESTS_ON_SIMPLER, WALL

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
    states: Array, fit_again: Callable[[Rows, np.ndarray], None],
) -> None:  # fmt: skip
    """Winners that rest on something simpler, hardly bend, or end on a limit of their radius."""

    def doubted(known: np.ndarray) -> np.ndarray:
        return (known["doubt"] != 0) | _only_limit_holds(model, limits, known)

    latest = records_on_host(states, model.spec.layouts.state)
    if not len(pending := doubted(latest).nonzero()[0]):
        return
    kept = latest.copy()
    for _ in range(_MOST_IMPOSTORS):
        rests = latest["doubt"][pending] == RESTS_ON_SIMPLER
        for shape, params, chosen in (
            (simpler, latest["simpler"], pending[rests]),
            (model, latest["best"]["params"], pending[~rests]),
        ):
            if len(chosen):
                bands = device.put(_bands(shape, latest, params, chosen))
                rest = ~read_off(device, shape.spec, rows, starts, bands, bool)
                rows = rows._replace(valid=rest & rows.valid if rows.masked else rest, masked=1)
        fit_again(rows, pending)
        latest = records_on_host(states, model.spec.layouts.state)
        # A true shape may be shallow or lie on its limit, so only a much closer fit replaces one.
        most = np.where(kept["doubt"] == WALL, tuning.AS_CLOSE, tuning.CLOSER) * kept["sigma"]
        is_closer = ~doubted(latest) & (latest["sigma"] < most)
        is_better = (latest["status"] == FOUND) & ((kept["status"] != FOUND) | is_closer)
        better = pending[is_better[pending]]
        kept[better] = latest[better]
        if not len(pending := pending[doubted(latest[pending])]):
            break
    states[:] = device.put(as_rows(kept))
