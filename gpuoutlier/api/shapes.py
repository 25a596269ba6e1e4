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
from .foreign import numbers_of


@dataclass(frozen=True, kw_only=True)
class Shape:
    name: ClassVar[str]
    limits: Limits = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "limits", self._limits())

    def _limits(self) -> Limits:
        return Limits()


@dataclass(frozen=True, kw_only=True)
class Plane(Shape):
    """A plane that faces along `normal`, or runs `parallel_to` a vector, within `max_angle`.

    The angle is in degrees, and 10 unless given. With z up, the floor has `normal=(0, 0, 1)`, and
    any wall is `parallel_to=(0, 0, 1)`.
    """

    name = "plane"
    normal: Any = None
    parallel_to: Any = None
    max_angle: float | None = None

    def _limits(self) -> Limits:
        return Limits().with_axis(
            ("normal", self.normal), ("parallel_to", self.parallel_to), self.max_angle, (3,)
        )


@dataclass(frozen=True, kw_only=True)
class _Directed(Shape):
    dimensions: ClassVar[tuple[int, ...]]
    direction: Any = None
    perpendicular_to: Any = None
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
    """A line along `direction`, or `perpendicular_to` a vector, within `max_angle` degrees (10)."""

    name, dimensions = "line", (2, 3)


class Circle(_Round):
    """A circle whose `radius` is given, or lies within (least, most)."""

    name = "circle"


class Sphere(_Round):
    """A sphere whose `radius` is given, or lies within (least, most)."""

    name = "sphere"


@dataclass(frozen=True, kw_only=True)
class Cylinder(_Directed, _Round):
    """A cylinder with the limits of a `Line` on its axis, and those of a `Circle` on its radius."""

    name, dimensions = "cylinder", (3,)


def _camera(matrix: Any, name: str) -> tuple[float, ...]:
    return camera_numbers(to_host(numbers_of(matrix, name)).astype(float), name)


@dataclass(frozen=True)
class Essential(Shape):
    """The motion between two views, from matched pixels and each view's 3 x 3 camera matrix.

    `K2` is the target's, and the same as `K1` unless given. The fit's `params` is the essential
    matrix, and its `pose` takes the source camera's coordinates to the target's.
    """

    name = "essential"
    K1: Any
    K2: Any = None

    def _limits(self) -> Limits:
        source = _camera(self.K1, "K1")
        return Limits(cameras=source + (source if self.K2 is None else _camera(self.K2, "K2")))


@dataclass(frozen=True)
class Pose(Shape):
    """Where a camera with the 3 x 3 matrix `K` stands, from (world points, their pixels).

    The fit's `params` and `pose` take the world's coordinates to the camera's.
    """

    name = "pose"
    K: Any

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
