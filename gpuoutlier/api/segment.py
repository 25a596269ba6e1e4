"""Several shapes or transforms at once."""

import collections
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..backend import Array, choose, follows_the_caller, work
from ..consensus.model import Model
from ..consensus.multimodel.selection import largest_structures
from ..errors import InputError
from ..options import seed_of, whole_number
from ..typing import (
    ArrayLike,
    DeviceName,
    ModelName,
    Seed,
)
from .clouds import warn_if_rounded
from .points import Points, as_points, model_for
from .ransac_results import Fit, FitGroup, origin_of
from .shapes import Shape, resolve


class Structure(Fit):
    """A [`Fit`][gpuoutlier.Fit] of [`segment`][gpuoutlier.segment], with its `extent`."""

    def __init__(self, group: FitGroup, points: Points, labels: Array, label: int) -> None:
        super().__init__(group)
        self._points, self._labels, self._label = points, labels, label

    @property
    def inliers(self) -> NDArray[np.bool_]:
        """The rows with its label. That depends on a row's neighbours as well as its distance."""
        group = self._computed()
        with group.fits.device.active():
            return group.origin.restore((self._labels == self._label).reshape(self._points.shape))

    @functools.cached_property
    def extent(self) -> NDArray[np.float64]:
        """The two ends of a line or of a cylinder's axis, or the four corners around a plane.

        For other models, it is the least and greatest coordinates of the points or the sources.
        """
        group = self._computed()
        with (device := group.fits.device).active():
            own = device.put(self._points.first)[self._labels == self._label].astype(np.float64)
            return group.origin.restore(group.fits.model.extent(group.params[0], own))


@dataclass(frozen=True)
class Segments:
    """What [`segment`][gpuoutlier.segment] returns.

    Attributes:
        labels: In the points' shape: 0 for the largest structure, and -1 for clutter or a missing
            point.
        fits: One for each label, with its own `model`, `threshold` and `sigma`.
        device: Where it was computed: `"cpu"` or `"gpu:N"`.
    """

    labels: NDArray[np.int32]
    fits: list[Structure]
    device: str

    def __repr__(self) -> str:
        models = collections.Counter(fit.model for fit in self.fits)
        found = ", ".join(f"{count} x {model}" for model, count in models.items()) or "nothing"
        return f"Segments({found} in {math.prod(self.labels.shape)} rows)"


@follows_the_caller
def segment(
    data: ArrayLike,
    model: ModelName | Shape | Model | Sequence[ModelName | Shape | Model],
    *,
    max_structures: int | None = None,
    min_size: int = 0,
    valid: ArrayLike | None = None,
    rng: Seed = 0,
    device: DeviceName = "auto",
) -> Segments:
    """Find every shape or transform in the data, with neither a threshold nor a count.

    Args:
        data: As for [`ransac`][gpuoutlier.ransac].
        model: As for `ransac`; or a list of shapes, which compete for the points.
        max_structures: Keep only this many, the largest.
        min_size: Keep only those with at least this many rows.
        valid: Boolean, for each row: which to use.
        rng: A seed or a NumPy generator.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A label for each row, and a fit for each label. Pure noise gives no structures.

    Raises:
        InputError: If the data or an option cannot be used, or a list of models has a transform.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: If float32 coordinates lie so far from the origin that detail is lost.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> points = rng.uniform(0, 1, (600, 2))
        >>> points[:200, 0], points[200:350, 1] = rng.normal(0.3, 0.002, 200), 0.6
        >>> [abs(fit.params).round(2).tolist() for fit in go.segment(points, "line").fits]
        [[1.0, 0.0, 0.3], [0.0, 1.0, 0.6]]
    """
    least, most = whole_number(min_size, "min_size", 0), max_structures
    most = None if most is None else whole_number(most, "max_structures", 1)
    wanted = list(model) if isinstance(model, list | tuple) else [model]
    resolved = [resolve(one) for one in wanted]
    if not wanted or (len(wanted) > 1 and any(models[0].matches for models, _ in resolved)):
        raise InputError("a list of models must hold one or more shapes, and no transform")
    # Only a model that uses normals can take them.
    widest = max((models for models, _ in resolved), key=lambda models: models[0].normals)
    points, origin, seed = as_points(data, widest, valid), origin_of(data), seed_of(rng)
    warn_if_rounded(points.first)
    choices = [(model_for(points, models), limits) for models, limits in resolved]
    for own, limits in choices:
        limits.check_dimension(own.dimension)
    chosen = choose(device, [points.first], {work.SEGMENTS: len(points.first)}, copies=4).device
    with chosen.active():
        labels, found = largest_structures(chosen, points.stack(), choices, least, most, seed)
        groups = [FitGroup(one, np.arange(1), [points.shape], origin) for one in found]
        fits = [Structure(group, points, labels, label) for label, group in enumerate(groups)]
        return Segments(origin.restore(labels.reshape(points.shape).copy()), fits, chosen.name)
