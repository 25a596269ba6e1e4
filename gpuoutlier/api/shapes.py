"""Models with limits, such as the floor or a ball of a known size, and models with cameras."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from ..backend import to_host
from ..consensus.cameras import camera_numbers
from ..consensus.limits import Limits
from ..consensus.model import Model
from ..consensus.models import MODELS
from ..errors import InputError
from ..options import shown
from ..typing import (
    ArrayLike,
)
from .foreign import numbers_of


@dataclass(frozen=True, kw_only=True)
class Shape:
    """A built-in model with limits or cameras."""

    name: ClassVar[str]
    limits: Limits = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "limits", self._limits())

    def _limits(self) -> Limits:
        return Limits()


@dataclass(frozen=True, kw_only=True)
class Plane(Shape):
    """A plane with a limit on its tilt, as a `model` for [`ransac`][gpuoutlier.ransac].

    Args:
        normal: The plane faces along this vector: (0, 0, 1) for a floor, with z up.
        parallel_to: Or it runs parallel to this one: (0, 0, 1) for any wall.
        max_angle: The tolerance of that, from 0 to 90 degrees: 10 by default.

    Raises:
        InputError: If both vectors are given, `max_angle` has neither, or a value is out of range.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> room = np.random.default_rng(0).random((900, 3))
        >>> room[:600, 0], room[600:, 2] = 0, 0  # a large wall and a small floor
        >>> abs(go.ransac(room, go.Plane(normal=(0, 0, 1))).params).round(2).tolist()
        [0.0, 0.0, 1.0, 0.0]
    """

    name = "plane"
    normal: ArrayLike | None = None
    parallel_to: ArrayLike | None = None
    max_angle: float | None = None

    def _limits(self) -> Limits:
        return Limits().with_axis(
            ("normal", self.normal), ("parallel_to", self.parallel_to), self.max_angle, (3,)
        )


@dataclass(frozen=True, kw_only=True)
class _Directed(Shape):
    dimensions: ClassVar[tuple[int, ...]]
    direction: ArrayLike | None = None
    perpendicular_to: ArrayLike | None = None
    max_angle: float | None = None

    def _limits(self) -> Limits:
        axes = ("direction", self.direction), ("perpendicular_to", self.perpendicular_to)
        return super()._limits().with_axis(*axes, self.max_angle, self.dimensions)


@dataclass(frozen=True, kw_only=True)
class _Round(Shape):
    radius: float | tuple[float, float] | None = None

    def _limits(self) -> Limits:
        return super()._limits().with_radius(self.radius)


class Line(_Directed):
    """A 2-D or 3-D line with a limit on its direction.

    Args:
        direction: The line runs along this vector.
        perpendicular_to: Or it is perpendicular to this one: (0, 0, 1) for a level cable.
        max_angle: The tolerance of that, from 0 to 90 degrees: 10 by default.

    Raises:
        InputError: If both vectors are given, `max_angle` has neither, or a value is out of range.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> points = np.random.default_rng(0).random((300, 2))
        >>> points[:200, 0], points[200:, 1] = 0.2, 0.5
        >>> abs(go.ransac(points, go.Line(direction=(1, 0))).params).round(2).tolist()
        [0.0, 1.0, 0.5]
    """

    name, dimensions = "line", (2, 3)


class Circle(_Round):
    """A circle with a limit on its radius.

    Args:
        radius: A length, or the (least, most) that it may be.

    Raises:
        InputError: If the radius is neither.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> points = np.random.default_rng(0).normal(size=(300, 2))
        >>> points[:150] *= 2 / np.linalg.norm(points[:150], axis=1, keepdims=True)
        >>> abs(go.ransac(points, go.Circle(radius=(1, 3))).params).round(2).tolist()
        [0.0, 0.0, 2.0]
    """

    name = "circle"


class Sphere(_Round):
    """A sphere with a limit on its radius.

    Args:
        radius: A length, or the (least, most) that it may be.

    Raises:
        InputError: If the radius is neither.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> points = np.random.default_rng(0).normal(size=(300, 3))
        >>> points[:150] *= 2 / np.linalg.norm(points[:150], axis=1, keepdims=True)
        >>> abs(go.ransac(points, go.Sphere(radius=(1, 3))).params).round(2).tolist()
        [0.0, 0.0, 0.0, 2.0]
    """

    name = "sphere"


@dataclass(frozen=True, kw_only=True)
class Cylinder(_Directed, _Round):
    """A cylinder with limits on its radius and its axis.

    Args:
        radius: A length, or the (least, most) that it may be.
        direction: Of the axis, as for [`Line`][gpuoutlier.Line].
        perpendicular_to: As for `Line`.
        max_angle: As for `Line`.

    Raises:
        InputError: As for `Line` and `Circle`.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> angle, z = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 1000))
        >>> pipe = np.column_stack([np.cos(angle), np.sin(angle), z])
        >>> fit = go.ransac(pipe, go.Cylinder(direction=(0, 0, 1), radius=(0.5, 2)))
        >>> round(float(fit.params[-1]), 2)
        1.0
    """

    name, dimensions = "cylinder", (3,)


def _camera(matrix: Any, name: str) -> tuple[float, ...]:
    return camera_numbers(to_host(numbers_of(matrix, name)).astype(float), name)


@dataclass(frozen=True)
class Essential(Shape):
    """The motion between two known cameras, from matched pixels free of lens distortion.

    The fit's `params` is the essential matrix. Its `pose` takes the source camera's coordinates to
    the target's, with a translation of length 1.

    Args:
        K1: The source's camera matrix, `[[fx, skew, cx], [0, fy, cy], [0, 0, 1]]`.
        K2: The target's, if it differs.

    Raises:
        InputError: If a matrix does not have that form, with focal lengths above 0.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> K = np.array([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
        >>> points = np.random.default_rng(0).uniform((-2, -2, 5), (2, 2, 9), (100, 3))
        >>> first, second = (x @ K[:2].T / x[:, 2:] for x in (points, points + (1, 0, 0)))
        >>> fit = go.ransac((first, second), go.Essential(K))
        >>> np.allclose(fit.pose[:3, 3], (1, 0, 0), atol=0.01)
        True
    """

    name = "essential"
    K1: ArrayLike
    K2: ArrayLike | None = None

    def _limits(self) -> Limits:
        source = _camera(self.K1, "K1")
        return Limits(cameras=source + (source if self.K2 is None else _camera(self.K2, "K2")))


@dataclass(frozen=True)
class Pose(Shape):
    """Where a known camera stands, from `(points, pixels)`: 3-D points and where it sees them.

    The fit's `params` and `pose` take the world's coordinates to the camera's. Distances are in
    pixels, which must be free of lens distortion.

    Args:
        K: The camera matrix, as for [`Essential`][gpuoutlier.Essential].

    Raises:
        InputError: If it is not a camera matrix.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> K = np.array([[800, 0, 320], [0, 800, 240], [0, 0, 1]])
        >>> points = np.random.default_rng(0).uniform((-2, -2, 5), (2, 2, 9), (100, 3))
        >>> pixels = points @ K[:2].T / points[:, 2:]
        >>> fit = go.ransac((points - (1, 2, 3), pixels), go.Pose(K))
        >>> fit.pose[:3, 3].round(2).tolist()
        [1.0, 2.0, 3.0]
    """

    name = "pose"
    K: ArrayLike

    def _limits(self) -> Limits:
        return Limits(cameras=_camera(self.K, "K"))


_WITH_CAMERAS = {"essential": "Essential(K1, K2)", "pose": "Pose(K)"}


def resolve(model: Any) -> tuple[list[Model], Limits]:
    """The definitions that the caller may mean, one for each dimension, and the limits."""
    if isinstance(model, Model):
        if model.curved and not (model.simpler or model.matches):
            model = replace(model, simpler=MODELS["line" if model.dimension == 2 else "plane"][0])
        return [model.current()], Limits()
    if isinstance(model, Shape):
        return MODELS[model.name], model.limits
    if isinstance(model, str) and model in _WITH_CAMERAS:
        raise InputError(f"the {model} fit needs a camera matrix: pass {_WITH_CAMERAS[model]}")
    if isinstance(model, str) and model in MODELS:
        return MODELS[model], Limits()
    if isinstance(model, list | tuple) and model and isinstance(model[0], str | Shape):
        raise InputError("model must be one model here; `segment` takes a list of shapes")
    names = ", ".join(repr(name) for name in MODELS if name not in _WITH_CAMERAS)
    raise InputError(
        f"model must be one of {names}, or an object such as Plane(normal=(0, 0, 1)) or "
        f"Essential(K1, K2), not {shown(model)}"
    )
