"""RD-RANSAC for a stack of problems: the order in which its kernels run."""

import math
from dataclasses import dataclass

import numpy as np

from ..backend import Array, Device, to_host
from ..covariance.search import location_and_scatter, make_bench
from . import state as at
from .flatness import mark_flat
from .limits import Limits
from .model import Form, Model
from .normals import SHARES, add_normals
from .rows import Rows, Stack
from .sample import draw_samples, pitch_for
from .samplers import SAMPLERS
from .search import Plan, explore, report_size, review
from .settle import Rule, settle
from .state import Problems, make_desks
from .strays import MOST_ROWS
from .sweep import read_off, refit_on_all
from .threshold import PAPER_ROWS, START_ROWS, hardin_rocke_cuts

CUTOFFS = ("mixture", "hardin-rocke")
_SAMPLE_ROWS = (4096, 16384)  # The second is for problems of which the first shows too little.
_ENOUGH_INLIERS = 64
_MOST_FLATS = 8  # A room has six.


@dataclass(frozen=True)
class Settings:
    threshold: float | None = None
    confidence: float = 0.999
    max_trials: int | None = None
    sampler: str = "auto"
    cutoff: str = "mixture"
    level: float = 0.999
    seed: int = 0


@dataclass(frozen=True)
class Fits:
    device: Device
    model: Model
    states: np.ndarray  # on the host
    starts: np.ndarray
    inliers: Array  # of all the problems, end to end

    def params(self) -> np.ndarray:
        """Stacked, with NaN where there is no model."""
        first, form = at.BEST + at.PARAMS, self.model.form
        states = np.where(self.states[:, at.STATUS, None] == at.FOUND, self.states, np.nan)
        params, centres = states[:, first:][:, : form.free], states[:, at.CENTRE :][:, : form.width]
        published = self.model.publish(params, centres, states[:, at.SCALE, None])
        published[np.isnan(states[:, 0])] = np.nan
        return published

    def judge(self, index: int, stack: Stack, dtype: type) -> Array:
        """The rows of one other problem by this one's model: inliers (bool) or distances."""
        device, state = self.device, self.device.put(self.states[index])

        def read(part: Stack) -> Array:
            return read_off(device, self.model.form, part.on(device), part.starts, state, dtype)

        if device.holds(stack.arrays):
            return read(stack)
        return np.concatenate([to_host(read(stack.only(rows))) for rows in stack.spans(device)])


def fit(device: Device, stack: Stack, model: Model, limits: Limits, settings: Settings) -> Fits:
    form, rows, count = model.form, stack.on(device), len(stack.starts) - 1
    states = device.xp.empty((count, at.state_size(form.size)))
    task = stack.starts, model, limits, settings, states
    _fit_some(device, rows, np.arange(count), *task)
    if model.curved:
        _look_past_flats(device, rows, *task)
    inliers = read_off(device, form, rows, stack.starts, states, bool)
    return Fits(device, model, to_host(states), stack.starts, inliers)


def _fit_some(
    device: Device, rows: Rows, chosen: np.ndarray, starts: np.ndarray, model: Model,
    limits: Limits, settings: Settings, states: Array,
) -> None:  # fmt: skip
    form, sizes, seed, pending = model.form, starts[1:] - starts[:-1], settings.seed, chosen
    plan = Plan(
        settings.threshold or 0.0, -math.log1p(-settings.confidence),
        settings.max_trials or model.max_trials, SAMPLERS.index(settings.sampler), seed, 1,
    )  # fmt: skip
    level = settings.level if settings.cutoff == "hardin-rocke" else None
    for most in _SAMPLE_ROWS:
        pitches = pitch_for(np.minimum(sizes[pending], most))
        for some in _within_workspace(device, 8 * form.columns * pitches):
            own, pitch = pitches[some], int(pitches[some].max())
            problems = draw(device, rows, model, limits, seed, states, pending[some], own, most)
            run_search(device, form, plan, problems, pitch)
            run_settle(device, model, problems, pitch, plan.threshold, level)
            if model.curved:
                mark_flat(device, form, problems, pitch)
        known = to_host(states)
        partial = chosen[known[:, at.COMPLETE][chosen] == 0]
        if not len(partial):
            return
        status = known[partial, at.STATUS]
        ample = known[partial, at.BEST + at.SUPPORT] >= _ENOUGH_INLIERS
        pending = partial[~(ample & ((status == at.FOUND) | (status == at.FLAT)))]
        if not len(pending):
            break
    if len(large := partial[status == at.FOUND]):
        refit_on_all(device, form, rows, starts, large, states)


def _look_past_flats(
    device: Device, rows: Rows, starts: np.ndarray, model: Model, limits: Limits,
    settings: Settings, states: Array,
) -> None:  # fmt: skip
    """A table outvotes the mug on it, so set aside the rows of each flat winner and try again."""
    first = to_host(states)
    pending = flat = (first[:, at.STATUS] == at.FLAT).nonzero()[0]
    if not len(flat):
        return
    first = first.copy()
    for _ in range(_MOST_FLATS):
        bands = to_host(states).copy()
        bands[:, at.STATUS], bands[pending, at.STATUS] = at.NO_EVIDENCE, at.FOUND
        bands[:, at.THRESHOLD] *= 2  # or the tails of its noise would pass for two more
        rest = ~read_off(device, model.form, rows, starts, device.put(bands), bool)
        rows = rows._replace(valid=rest & rows.valid if rows.masked else rest, masked=1)
        _fit_some(device, rows, pending, starts, model, limits, settings, states)
        status = to_host(states)[:, at.STATUS]
        if not len(pending := pending[status[pending] == at.FLAT]):
            break
    if len(failed := flat[status[flat] != at.FOUND]):
        states[device.put(failed)] = device.put(first[failed])


def _within_workspace(device: Device, sizes: np.ndarray) -> list[slice]:
    ends = sizes.cumsum()
    if ends[-1] <= device.workspace:
        return [slice(None)]
    cuts = [0, *(np.flatnonzero(np.diff(ends // device.workspace)) + 1), len(sizes)]
    return list(map(slice, cuts[:-1], cuts[1:]))


def draw(
    device: Device, rows: Rows, model: Model, limits: Limits, seed: int, states: Array,
    chosen: np.ndarray, pitches: np.ndarray, most: int,
) -> Problems:  # fmt: skip
    form, count, pitch = model.form, len(chosen), int(pitches.max())
    ends = (pitches * form.columns).cumsum()
    problems = Problems(
        states, device.scratch(int(ends[-1]), np.float64), device.put(chosen), count
    )
    desks = make_desks(device, form, count, pitch)
    each = pitch * count / desks.teams  # rows a team
    device.run(
        draw_samples, desks.teams, desks, form, problems, rows,
        device.put(ends - pitches * form.columns), most, model.least_rows,
        float(np.finfo(rows.first.dtype).eps) / 2, device.put(np.array(limits + Limits())),
        seed, cost=10 * each, warps=1,
    )  # fmt: skip
    if model.normals and not rows.paired:
        wide = make_desks(device, form, count * SHARES, pitch)
        cost = 0.4 * pitch * pitch * count / wide.teams
        device.run(add_normals, wide.teams, wide, form, problems, cost=cost, warps=1)
    return problems


def run_settle(
    device: Device, model: Model, problems: Problems, pitch: int, threshold: float = 0.0,
    level: float | None = None,
) -> None:  # fmt: skip
    """With a `level`, by Hardin and Rocke's rule."""
    form, count = model.form, problems.length
    cuts = hardin_rocke_cuts(model.residuals, level) if level else np.empty(1)
    longest = PAPER_ROWS if level else MOST_ROWS if model.loose else START_ROWS
    bench = make_bench(device, count, min(pitch, longest), form.width)
    fit = location_and_scatter(model.residuals)
    rule = Rule(threshold, int(level is not None), device.put(cuts), bench, fit)
    desks = make_desks(device, form, count, pitch)
    teams = min(desks.teams, bench.teams)
    device.run(settle, teams, desks, form, problems, rule, cost=40 * pitch * count / teams, warps=1)


def run_search(device: Device, form: Form, plan: Plan, problems: Problems, pitch: int) -> None:
    parts = 1
    while True:
        count = problems.length
        desks = make_desks(device, form, count * parts, pitch)
        reports = device.scratch(count * parts * report_size(form.size), np.float64)
        wanted = device.xp.empty(count, np.int64)
        cost = 6e4 * count * parts / desks.teams
        device.run(
            explore, desks.teams, desks, form, problems, plan, parts, reports, cost=cost, warps=1
        )
        device.run(review, count, form, problems, plan, parts, reports, wanted, cost=100.0 * parts)
        wanted = to_host(wanted)  # the host's one wait in a stage
        if not (parts := int(wanted.max())):
            return
        chosen = problems.chosen[device.put(wanted.nonzero()[0])]
        problems = Problems(problems.states, problems.samples, chosen, len(chosen))
