"""What RANSAC returns."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backend import Device, Origin, follows_the_caller
from ..consensus import state as at
from ..consensus.estimator import RansacFits
from ..errors import InputError
from ..typing import (
    ArrayLike,
)
from .points import as_points
from .results import Batch, Result, ResultGroup, count_true, stacked_field

_REASONS = {
    at.DEGENERATE: "no sample of the rows determines one {name} within the limits: they may be "
    "repeated, collinear or coplanar",
    at.NO_EVIDENCE: "no {name} fits more of the rows than chance would allow",
    at.UNDETERMINED: "the rows that fit do not determine one {name}: they are collinear, coplanar "
    "or otherwise degenerate",
    at.SIMPLER: "the rows that fit do not determine one {name}: they are collinear, coplanar or "
    "the like, so that within their noise one {simpler} explains them as well",
    at.FLAT: "the rows that fit a {name} best are flat, collinear or coplanar within their noise, "
    "and the others hold none",
}
_UNFITTED = {"found": False, "threshold": np.nan, "sigma": np.nan, "trials": 0, "capped": False}


@dataclass(frozen=True)
class FitGroup(ResultGroup):
    """Problems of a batch that were fitted together."""

    fits: RansacFits
    positions: np.ndarray
    shapes: list[tuple[int, ...]]  # of the masks
    origin: Origin

    @property
    def device(self) -> Device:
        return self.fits.device

    @functools.cached_property
    def params(self) -> np.ndarray:
        return self.fits.params()

    @functools.cached_property
    def pose(self) -> np.ndarray:
        if not (model := self.fits.model).pose:
            raise InputError(f"the {model.name} fit has no pose; only Essential and Pose give one")
        return self.fits.params(as_pose=True)

    @functools.cached_property
    def inliers(self) -> Any:
        return self.origin.restore(self.fits.inliers)

    @functools.cached_property
    def fields(self) -> dict[str, np.ndarray]:
        states = self.fits.states
        found = states["status"] == at.FOUND
        return {
            "found": found,
            "threshold": np.where(found, states["threshold"], np.nan),
            "sigma": np.where(found, states["sigma"], np.nan),
            "trials": states["trials"].copy(),
            "capped": states["capped"] != 0,
        }

    def reason(self, index: int) -> str | None:
        state, model = self.fits.states[index], self.fits.model
        if state["status"] == at.TOO_FEW:
            return model.shortage(int(state["finite"]))
        text = _REASONS.get(int(state["status"]))
        return text and text.format(name=model.name, simpler=(model.simpler or model).name)

    @functools.cached_property
    def errors(self) -> dict[int, str]:
        short = np.flatnonzero(self.fits.states["status"] == at.TOO_FEW)
        return {index: str(self.reason(index)) for index in short.tolist()}


class Fit(Result[FitGroup]):
    """What [`ransac`][gpuoutlier.ransac] returns: one model, or none.

    It is true if a model was found. Arrays are of the caller's kind.
    """

    def _read(self, name: str, convert: Callable[[Any], Any] | None = None) -> Any:
        return self._group.fields[name][self._index].item() if self._group else _UNFITTED[name]

    @functools.cached_property
    def found(self) -> bool:
        """False if chance could explain the best model, or its inliers do not determine it."""
        return self._read("found")

    @functools.cached_property
    def threshold(self) -> float:
        """The distance within which a row is an inlier; NaN if there is no model."""
        return self._read("threshold")

    @functools.cached_property
    def sigma(self) -> float:
        """The inliers' standard deviation in each direction of a residual; NaN likewise."""
        return self._read("sigma")

    @functools.cached_property
    def trials(self) -> int:
        """How many minimal samples were drawn."""
        return self._read("trials")

    @functools.cached_property
    def capped(self) -> bool:
        """Whether `max_trials` came before the `confidence`, so that a better model may exist."""
        return self._read("capped")

    @property
    def model(self) -> str:
        """Its name, such as `"plane"`."""
        return self._computed().fits.model.name

    @property
    def reason(self) -> str | None:
        """Why there is no model; None if there is one."""
        return self.error or self._computed().reason(self._index)

    @property
    def params(self) -> NDArray[np.float64] | None:
        """The model; None if there is none.

        - A plane is (a, b, c, d) with a x + b y + c z + d = 0, and a 2-D line is (a, b, c).
        - A 3-D line is a point and a direction. A cylinder is those of its axis, then the radius.
        - A circle or a sphere is its centre, and then the radius.
        - A transform is a 3 x 3 or 4 x 4 matrix from source to target. A homography ends in 1.
        - A fundamental matrix has rank 2 and norm 1, with `target @ F @ source == 0`.

        A normal or a direction has length 1, and its largest component is positive.
        """
        if not self.found:
            return None
        return self._computed().origin.restore(self._computed().params[self._index])

    @property
    def pose(self) -> NDArray[np.float64] | None:
        """The 4 x 4 matrix of [`Essential`][gpuoutlier.Essential] or [`Pose`][gpuoutlier.Pose].

        It is None if there is no model. Reading it for other models raises `InputError`.
        """
        if self._group is None:
            return None
        poses = self._group.pose
        return self._group.origin.restore(poses[self._index]) if self.found else None

    @property
    def inliers(self) -> NDArray[np.bool_]:
        """In the points' shape and order; all false if there is no model.

        These are the rows within `threshold`. With `"hardin-rocke"` they are those in the MCD's
        ellipsoid, and `threshold` is the radius of a ball of the same volume.
        """
        group = self._computed()
        start, stop = group.fits.starts[self._index : self._index + 2].tolist()
        return group.inliers[start:stop].reshape(group.shapes[self._index])

    @follows_the_caller
    def residuals(self, data: ArrayLike) -> NDArray[np.float64]:
        """Measure how far any points or matches lie from the model.

        For a transform the distance is in the target; for a homography, the root mean square of
        both transfer errors; and for a fundamental or essential matrix, Sampson's.

        Args:
            data: As for [`ransac`][gpuoutlier.ransac].

        Returns:
            A distance for each row, or NaN for a missing one.

        Raises:
            InputError: If there is no model, or the data do not suit it.

        Examples:
            >>> import numpy as np
            >>> import gpuoutlier as go
            >>> floor = np.random.default_rng(0).random((100, 3)) * (1, 1, 0)
            >>> go.ransac(floor, "plane").residuals([[0.5, 0.5, -2.0]]).round(3).tolist()
            [2.0]
        """
        if not self.found:
            raise InputError(f"there is no model to measure from: {self.reason}")
        fits = self._computed().fits
        points = as_points(data, [fits.model])
        with fits.device.active():
            distances = fits.judge(self._index, points.stack(), float).reshape(points.shape)
        return origin_of(data).restore(distances)

    def __bool__(self) -> bool:
        return self.found

    def __repr__(self) -> str:
        if not self.found:
            return f"Fit(found=False, reason={self.reason!r})"
        counts = f"{count_true(self.inliers)} inliers of {math.prod(self.inliers.shape)}"
        return f"Fit({self.model}, {counts}, threshold={self.threshold:.3g})"


def origin_of(data: Any) -> Origin:
    while isinstance(data, tuple | list) and data:
        data = data[0]
    return Origin.of(data)


class FitBatch(Batch[Fit, FitGroup]):
    """A sequence of [`Fit`][gpuoutlier.Fit] that also has their fields stacked.

    Attributes:
        found: (problems,).
        params: The models along a first axis, with NaN where there is none.
        pose: (problems, 4, 4), for `Essential` and `Pose`, with NaN likewise.
        inliers: In the shape of a stack. For a list, a row for each item, padded with false.
        threshold: (problems,).
        sigma: (problems,).
        trials: (problems,).
        capped: (problems,).
    """

    _ITEM = Fit

    def __init__(
        self, count: int, groups: list[FitGroup], refused: dict[int, str], origin: Origin
    ) -> None:
        super().__init__(count, groups, refused)
        self._origin = origin

    def _stack(self, name: str) -> Any:
        whole = np.full(len(self), _UNFITTED[name])
        for group in self.groups:
            whole[group.positions] = group.fields[name]
        return self._origin.restore(whole)

    found: NDArray[np.bool_] = stacked_field("found")
    threshold: NDArray[np.float64] = stacked_field("threshold")
    sigma: NDArray[np.float64] = stacked_field("sigma")
    trials: NDArray[np.int64] = stacked_field("trials")
    capped: NDArray[np.bool_] = stacked_field("capped")

    @functools.cached_property
    def params(self) -> NDArray[np.float64]:
        return self._stack_matrices("params")

    @functools.cached_property
    def pose(self) -> NDArray[np.float64]:
        return self._stack_matrices("pose")

    def _stack_matrices(self, name: str) -> Any:
        if len(shapes := {getattr(group, name).shape[1:] for group in self.groups}) != 1:
            raise InputError(f"{name} cannot be stacked: no item was fitted, or dimensions differ")
        whole = np.full((len(self), *shapes.pop()), np.nan)
        for group in self.groups:
            whole[group.positions] = getattr(group, name)
        return self._origin.restore(whole)

    @functools.cached_property
    def inliers(self) -> NDArray[np.bool_]:
        if not self.groups:
            return self._origin.restore(np.zeros((len(self), 0), bool))
        first = self.groups[0]
        if len(first.positions) == len(self) and len(set(first.shapes)) == 1:
            return first.inliers.reshape(len(self), *first.shapes[0])
        device, sizes = first.fits.device, [np.diff(group.fits.starts) for group in self.groups]
        places = np.arange(max(map(np.max, sizes)))
        with device.active():
            whole = device.xp.zeros((len(self), len(places)), bool)
            for group, lengths in zip(self.groups, sizes, strict=True):
                filled = np.zeros(whole.shape, bool)
                filled[group.positions] = places < lengths[:, None]
                whole[device.put(filled)] = device.put(group.fits.inliers)
            return self._origin.restore(whole)
