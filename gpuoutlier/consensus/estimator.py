"""RD-RANSAC for a stack of problems: the order in which its kernels run."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ..backend import Array, Device, as_rows, language as kl, records_on_host, to_host
from ..covariance.search import location_and_scatter, make_mcd_scratch
from .impostors import look_off_planes, look_past_impostors
from .limits import Limits
from .model import Model, ModelSpec
from .refine.leverage_points import MOST_ROWS
from .refine.refinement import Rule, refine
from .refine.sweep import read_off, refit_on_all
from .refine.threshold import PAPER_ROWS, START_ROWS, hardin_rocke_cuts
from .rows import Rows, Stack
from .search.hypotheses import reduce_reports, search
from .search.normals import SHARES, add_normals
from .search.plan import Plan
from .search.sample import draw_samples, pitch_for
from .search.samplers import SAMPLERS
from .state import FLAT, FOUND, Problems, make_scratch

CUTOFFS = ("mixture", "hardin-rocke")
_SAMPLE_ROWS = (4096, 16384)  # The second is for problems of which the first shows too little.
SHARED_FROM, _FIRST_PARTS = 1 << 16, 8  # rows; and into how many parts their first stage is cut
_ENOUGH_INLIERS = 64
_MOST_TURNS = 32  # of a team in one launch of the search, so that Ctrl-C is soon answered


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
class RansacFits:
    device: Device
    model: Model
    states: np.ndarray  # structured, on the host
    starts: np.ndarray
    inliers: Array  # of all the problems, end to end

    def params(self, as_pose: bool = False) -> np.ndarray:
        """Stacked, with NaN where there is no model."""
        model, spec, states = self.model, self.model.spec, self.states
        missing = states["status"] != FOUND
        scales = states["scale"][:, None]
        if model.own_unit:
            scales = np.column_stack([states["source_scale"], scales])
        parts = states["best"]["params"][:, : spec.free], states["centre"][:, : spec.width], scales
        publish = model.pose if as_pose and model.pose else model.publish
        if not missing.any():
            return publish(*(one.copy() for one in parts))
        published = publish(*(np.where(missing[:, None], np.nan, one) for one in parts))
        published[missing] = np.nan
        return published

    def judge(self, index: int, stack: Stack, dtype: type) -> Array:
        """The rows of one other problem by this one's model: inliers (bool) or distances."""
        device, state = self.device, self.device.put(as_rows(self.states[index : index + 1]))

        def read(part: Stack) -> Array:
            return read_off(device, self.model.spec, part.on(device), part.starts, state, dtype)

        if device.holds(stack.arrays):
            return read(stack)
        return np.concatenate([to_host(read(stack.only(rows))) for rows in stack.spans(device)])


def fit(
    device: Device, stack: Stack, model: Model, limits: Limits, settings: Settings
) -> RansacFits:
    spec, rows, count = model.spec, stack.on(device), len(stack.starts) - 1
    states = device.records(count, spec.layouts.state)

    def fit_some(rows: Rows, chosen: np.ndarray, is_retry: bool = False) -> np.ndarray:
        return _fit_some(
            device, rows, chosen, stack.starts, model, limits, settings, states, is_retry
        )

    known = fit_some(rows, np.arange(count))
    if (simpler := model.simpler) and not model.matches:
        known = look_past_impostors(
            device, rows, stack.starts, model, simpler, limits, states, known, fit_some
        )
    elif simpler and simpler.matches:
        fit_again = functools.partial(fit_some, is_retry=True)
        known = look_off_planes(
            device, rows, stack.starts, model, simpler, states, known, fit_again
        )
    inliers = read_off(device, spec, rows, stack.starts, states, bool)
    return RansacFits(device, model, known, stack.starts, inliers)


def _fit_some(
    device: Device, rows: Rows, chosen: np.ndarray, starts: np.ndarray, model: Model,
    limits: Limits, settings: Settings, states: Array, is_retry: bool,
) -> np.ndarray:  # fmt: skip
    """Returns all the states, on the host."""
    spec, sizes, seed, pending = model.spec, starts[1:] - starts[:-1], settings.seed, chosen
    plan = Plan(
        settings.threshold or 0.0, -math.log1p(-settings.confidence),
        settings.max_trials or model.max_trials, SAMPLERS.index(settings.sampler), seed, 1,
    )  # fmt: skip
    level = settings.level if settings.cutoff == "hardin-rocke" else None
    for most in _SAMPLE_ROWS:
        pitches = pitch_for(np.minimum(sizes[pending], most))
        for some in _within_workspace(device, 8 * (spec.columns + rows.scored) * pitches):
            own, pitch = pitches[some], int(pitches[some].max())
            problems = draw(
                device, rows, model, limits, seed, states, pending[some], own, most, wary=True
            )
            if is_retry:
                kl.field_of(states, spec.layouts.state, "is_retry")[problems.chosen] = 1
            # One stage settles most problems, and then the host waits only once.
            parts = _share_first_stage(device, spec, states, pending[some], sizes)
            _run_stage(device, spec, plan, problems, pitch, parts)
            run_refine(device, model, problems, pitch, plan.threshold, level)
            known = records_on_host(states, spec.layouts.state)
            if known["parts"][pending[some]].any():
                run_search(device, spec, plan, problems, pitch, pending[some], known)
                run_refine(device, model, problems, pitch, plan.threshold, level)
                known = records_on_host(states, spec.layouts.state)
        partial = chosen[known["complete"][chosen] == 0]
        if not len(partial):
            return known
        status = known["status"][partial]
        ample = known["best"]["support"][partial] >= _ENOUGH_INLIERS
        pending = partial[~(ample & ((status == FOUND) | (status >= FLAT)))]
        if not len(pending):
            break
    if len(large := partial[status == FOUND]):
        refit_on_all(device, spec, rows, starts, large, states)
        return records_on_host(states, spec.layouts.state)
    return known


def _share_first_stage(
    device: Device, spec: ModelSpec, states: Array, chosen: np.ndarray, sizes: np.ndarray
) -> int:
    """Several parts do more work in less time, which suits large problems on an idle device."""
    if not device.few_tasks or not len(large := chosen[sizes[chosen] >= SHARED_FROM]):
        return 1
    kl.field_of(states, spec.layouts.state, "parts")[device.put(large)] *= _FIRST_PARTS
    return _FIRST_PARTS


def _within_workspace(device: Device, sizes: np.ndarray) -> list[slice]:
    ends = sizes.cumsum()
    if ends[-1] <= device.workspace:
        return [slice(None)]
    cuts = [0, *(np.flatnonzero(np.diff(ends // device.workspace)) + 1), len(sizes)]
    return list(map(slice, cuts[:-1], cuts[1:]))


def draw(
    device: Device, rows: Rows, model: Model, limits: Limits, seed: int, states: Array,
    chosen: np.ndarray, pitches: np.ndarray, most: int, wary: bool = False,
) -> Problems:  # fmt: skip
    """A `wary` sample keeps one match for each point, and knows which columns are tied."""
    spec, count, pitch = model.spec, len(chosen), int(pitches.max())
    cells = pitches * (spec.columns + rows.scored)
    ends = cells.cumsum()
    chosen, places, bounds = device.put_together(chosen, ends - cells, limits.for_kernels())
    problems = Problems(states, device.scratch(int(ends[-1]), np.float64), chosen, count)
    scratches = make_scratch(device, spec, count, pitch)
    each = pitch * count / scratches.teams  # rows a team
    device.run(
        draw_samples, scratches.teams, scratches, spec, problems, rows,
        places, most, model.least_rows, int(wary),
        float(np.finfo(rows.first.dtype).eps) / 2, bounds,
        seed, states.shape[1], cost=10 * each, warps=1,
    )  # fmt: skip
    if model.normals and not rows.paired:
        wide = make_scratch(device, spec, count * SHARES, pitch)
        cost = 0.4 * pitch * pitch * count / wide.teams
        device.run(add_normals, wide.teams, wide, spec, problems, cost=cost, warps=1)
    return problems


def run_refine(
    device: Device, model: Model, problems: Problems, pitch: int, threshold: float = 0.0,
    level: float | None = None, may_be_chance: bool = True, may_be_simpler: bool = True,
) -> None:  # fmt: skip
    """With a `level`, by Hardin and Rocke's rule."""
    spec, count = model.spec, problems.length
    cuts = device.put(hardin_rocke_cuts(model.residuals, level)) if level else device.xp.empty(1)
    longest = PAPER_ROWS if level else MOST_ROWS if model.loose else START_ROWS
    mcd_scratch = make_mcd_scratch(device, count, min(pitch, longest), spec.width)
    fit = location_and_scatter(model.residuals)
    rule = Rule(
        threshold,
        int(level is not None),
        int(may_be_chance),
        int(may_be_simpler),
        cuts,
        mcd_scratch,
        fit,
    )
    scratches = make_scratch(device, spec, count, pitch)
    teams = min(scratches.teams, mcd_scratch.teams)
    device.run(
        refine, teams, scratches, spec, (model.simpler or model).spec, problems, rule,
        cost=40 * pitch * count / teams, warps=1,
    )  # fmt: skip


def run_search(
    device: Device, spec: ModelSpec, plan: Plan, problems: Problems, pitch: int,
    chosen: np.ndarray, known: np.ndarray | None = None,
) -> np.ndarray:  # fmt: skip
    """To its end, from the first stage unless states are `known`. Returns them, on the host."""
    if known is None:
        _run_stage(device, spec, plan, problems, pitch, 1)
        known = records_on_host(problems.states, spec.layouts.state)
    while len(chosen := chosen[known["parts"][chosen] > 0]):
        some = Problems(problems.states, problems.samples, device.put(chosen), len(chosen))
        _run_stage(device, spec, plan, some, pitch, int(known["parts"][chosen].max()))
        known = records_on_host(problems.states, spec.layouts.state)
    return known


def _run_stage(
    device: Device, spec: ModelSpec, plan: Plan, problems: Problems, pitch: int, parts: int
) -> None:
    step = problems.length
    each = 2e4 * spec.sample_size * spec.solutions
    if step * parts > _MOST_TURNS:
        step = max(min(_MOST_TURNS * device.most_teams, device.most_tasks(each)) // parts, 1)
    for start in range(0, problems.length, step):
        chosen = problems.chosen[start : start + step]
        some, count = Problems(problems.states, problems.samples, chosen, len(chosen)), len(chosen)
        scratches = make_scratch(device, spec, count * parts, pitch)
        reports = device.records(count * parts, spec.layouts.report)
        device.run(
            search, scratches.teams, scratches, spec, some, plan, parts, reports,
            cost=each * count * parts / scratches.teams, warps=1,
        )  # fmt: skip
        device.run(reduce_reports, count, spec, some, plan, parts, reports, cost=100.0 * parts)
