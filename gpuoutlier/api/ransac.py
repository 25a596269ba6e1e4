"""Which points belong to a shape, and which matches to a transform."""

import collections
from typing import Any

import numpy as np

from ..backend import Origin, choose, follows_the_caller, work
from ..consensus import pieces
from ..consensus.estimator import CUTOFFS, Settings
from ..consensus.limits import Limits
from ..consensus.model import Model
from ..consensus.rows import Stack
from ..consensus.search.samplers import SAMPLERS
from ..consensus.state import TOO_FEW
from ..errors import InputError
from ..options import one_of, positive_number, probability, seed_of, whole_number
from ..typing import (
    ArrayLike,
    ArrayPerItem,
    DeviceName,
    ModelName,
    RansacCutoff,
    Sampler,
    Seed,
)
from .clouds import warn_if_rounded
from .masks import listed
from .points import Points, as_points, is_pair, joined
from .ransac_results import Fit, FitBatch, FitGroup, origin_of
from .shapes import Shape, resolve

# Problems that can be fitted together: their model, rows, positions and masks' shapes.
_Job = tuple[Model, Stack, np.ndarray, list[tuple[int, ...]]]


@follows_the_caller
def ransac(
    data: ArrayLike,
    model: ModelName | Shape | Model,
    *,
    scores: ArrayLike | None = None,
    threshold: float | None = None,
    confidence: float = 0.999,
    sampler: Sampler = "auto",
    valid: ArrayLike | None = None,
    max_trials: int | None = None,
    cutoff: RansacCutoff = "mixture",
    level: float | None = None,
    rng: Seed = 0,
    device: DeviceName = "auto",
) -> Fit:
    """Fit a shape to points, or a transform to matches, though most of them may be outliers.

    It follows RD-RANSAC (Ravi, 2017) in finding the threshold from the residuals.

    Args:
        data: Points of shape (..., 2) or (..., 3); or matches, as `(source, target)` or side by
            side in one array. A cylinder may take `(points, normals)`. Rows that are NaN, infinite
            or masked are left out, and survey coordinates need no centring.
        model: For points, `"line"`, `"circle"` (2-D), or `"plane"`, `"sphere"` or `"cylinder"`
            (3-D). For matches, `"rigid"`, `"similarity"`, or `"affine"`, `"homography"` or
            `"fundamental"` (2-D). Or a shape with limits, such as [`Plane`][gpuoutlier.Plane];
            [`Essential`][gpuoutlier.Essential] or [`Pose`][gpuoutlier.Pose]; or your own
            [`Model`][gpuoutlier.Model].
        scores: For each row, higher where it is likelier to be an inlier. Only their order counts,
            and NaN is the lowest. Half of the samples then come from the best rows.
        threshold: The greatest distance of an inlier, in the data's units. By default it is found.
        confidence: The search stops when it would have met a better model with this probability,
            from 0.5 to below 1.
        sampler: `"uniform"` draws from all the rows, `"napsac"` from around any one row, and
            `"inapsac"` from around an inlier of the best model. `"auto"` is mostly uniform.
        valid: Boolean, for each row: which to use.
        max_trials: The most minimal samples to draw. The default is 100,000, or a million for 3-D
            rigid motions and similarities.
        cutoff: How the threshold is found: `"mixture"`, or the paper's `"hardin-rocke"`, which
            cannot go with a `threshold`.
        level: For `"hardin-rocke"` only, the share of normal inliers to keep: 0.999 by default.
        rng: A seed or a NumPy generator.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        The fit. Finding no model is not an error: the fit is then false, and has a `reason`.

    Raises:
        InputError: If the data or an option cannot be used, or there are fewer than 5 finite rows
            (6 for a cylinder or an essential matrix, and 8 for a fundamental matrix).
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: If float32 coordinates lie so far from the origin that detail is lost.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> points = rng.uniform(0, 10, (1000, 3))
        >>> points[:300, 2] = rng.normal(2, 0.001, 300)
        >>> fit = go.ransac(points, "plane")
        >>> abs(fit.params).round(2).tolist(), bool(fit.inliers[:300].mean() > 0.99)
        ([0.0, 0.0, 1.0, 2.0], True)
    """
    settings = _settings(threshold, confidence, max_trials, sampler, cutoff, level, rng)
    models, limits = resolve(model)
    points = as_points(data, models, valid, scores)
    warn_if_rounded(points.first)
    job = points.model, points.stack(), np.arange(1), [points.shape]
    (group,) = _fit_all([job], limits, settings, origin_of(data), device)
    if group.fits.states["status"][0] == TOO_FEW:
        raise InputError(group.reason(0))
    return Fit(group)


@follows_the_caller
def ransac_batch(
    problems: ArrayLike,
    model: ModelName | Shape | Model,
    *,
    scores: ArrayPerItem | None = None,
    threshold: float | None = None,
    confidence: float = 0.999,
    sampler: Sampler = "auto",
    valid: ArrayPerItem | None = None,
    max_trials: int | None = None,
    cutoff: RansacCutoff = "mixture",
    level: float | None = None,
    rng: Seed = 0,
    device: DeviceName = "auto",
) -> FitBatch:
    """Run [`ransac`][gpuoutlier.ransac] on many problems.

    Args:
        problems: A list of problems of any sizes, or a stack with the problems on its first axis.
            A stack of matches is `(sources, targets)`.
        model: As for `ransac`. All the problems share it, and its cameras.
        scores: A list or a stack, as the problems are.
        threshold: As for `ransac`.
        confidence: As for `ransac`.
        sampler: As for `ransac`.
        valid: A list or a stack, as the problems are.
        max_trials: As for `ransac`.
        cutoff: As for `ransac`.
        level: As for `ransac`.
        rng: A seed or a NumPy generator.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A fit for each problem, equal to that of the single call.

    Raises:
        InputError: If an option or the stack cannot be used. A bad problem only gets an `error`.
        DeviceError: If the device cannot be used.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> sources = rng.uniform(0, 500, (3, 200, 2))
        >>> targets = sources + (20, 5) + rng.normal(0, 0.1, sources.shape)
        >>> targets[:, :80] = rng.uniform(0, 500, (3, 80, 2))
        >>> go.ransac_batch((sources, targets), "affine").params[:, :2, 2].round().tolist()
        [[20.0, 5.0], [20.0, 5.0], [20.0, 5.0]]
    """
    settings = _settings(threshold, confidence, max_trials, sampler, cutoff, level, rng)
    (models, limits), origin = resolve(model), origin_of(problems)
    errors: dict[int, str] = {}
    if isinstance(problems, list | tuple) and not is_pair(problems, models[0], 3):
        count, jobs = len(problems), _jobs_of_list(problems, models, valid, scores, errors)
    else:
        points = as_points(problems, models, valid, scores)
        if len(points.shape) < 2:
            raise InputError("problems must be a list, or a stack with an axis for the problems")
        count = points.shape[0]
        job = points.model, points.stack(count), np.arange(count), [points.shape[1:]] * count
        jobs = [job] if count else []
    return FitBatch(count, _fit_all(jobs, limits, settings, origin, device), errors, origin)


def _settings(
    threshold: Any, confidence: Any, max_trials: Any, sampler: Any, cutoff: Any, level: Any,
    rng: Any,
) -> Settings:  # fmt: skip
    by_paper = one_of(cutoff, "cutoff", CUTOFFS) == "hardin-rocke"
    if by_paper and threshold is not None:
        raise InputError("give a threshold or cutoff='hardin-rocke', not both")
    if level is not None and not by_paper:
        raise InputError("level applies only to cutoff='hardin-rocke'")
    return Settings(
        None if threshold is None else positive_number(threshold, "threshold"),
        probability(confidence, "confidence"),
        None if max_trials is None else whole_number(max_trials, "max_trials", 1, 1 << 40),
        one_of(sampler, "sampler", SAMPLERS),
        cutoff,
        0.999 if level is None else probability(level, "level"),
        seed_of(rng),
    )


def _jobs_of_list(
    problems: Any, models: list[Model], valid: Any, scores: Any, errors: dict[int, str]
) -> list[_Job]:
    masks = listed(valid, len(problems), "problems")
    scores = listed(scores, len(problems), "problems", "scores", "array")
    similar: dict[Any, dict[int, Points]] = collections.defaultdict(dict)
    for position, problem in enumerate(problems):
        try:
            points = as_points(problem, models, masks[position], scores[position])
        except InputError as error:
            errors[position] = str(error)
            continue
        first, absent = points.first, tuple(one is None for one in points[3:])
        similar[first.shape[1], first.dtype, type(first), absent][position] = points
    jobs = []
    for group in similar.values():
        members = list(group.values())
        shapes = [points.shape for points in members]
        jobs.append((members[0].model, joined(members), np.array(list(group)), shapes))
    return jobs


def _fit_all(
    jobs: list[_Job], limits: Limits, settings: Settings, origin: Origin, request: str
) -> list[FitGroup]:
    for job in jobs:
        limits.check_dimension(job[0].dimension)
    stacks = [job[1] for job in jobs]
    arrays = [half for one in stacks for half in (one.first, one.second) if half is not None]
    problems = sum((len(one.starts) - 1) * model.sample_size / 4 for model, one, *_ in jobs)
    load = {work.ROWS: sum(len(one.first) for one in stacks), work.PROBLEMS: problems}
    device = choose(request, arrays, load).device
    with device.active():
        return [
            FitGroup(pieces.fit(device, stack, model, limits, settings), positions, shapes, origin)
            for model, stack, positions, shapes in jobs
        ]
