"""A model's name and the limits or cameras typed with it, as the library takes them."""

import dataclasses
import math
import re
from collections.abc import Iterable
from typing import Any

from ..api.shapes import Circle, Cylinder, Essential, Line, Plane, Pose, Shape, Sphere
from ..consensus.models import MODELS
from ..errors import InputError
from ..options import one_of, spelled

_SHAPES = {kind.name: kind for kind in (Line, Circle, Plane, Sphere, Cylinder)}
_AXES = ("normal", "parallel_to", "direction", "perpendicular_to")
_CAMERAS = {"camera": ["essential", "pose"], "target_camera": ["essential"]}
CAMERA_FORM = "FX,FY,CX,CY"


def limited_models(names: list[str], **limits: str | None) -> list[str | Shape]:
    """Each limit is None, or numbers with commas between them. It goes to the models it suits."""
    for name in names:
        one_of(name, "MODEL", MODELS)
    if len(set(names)) < len(names):
        raise InputError(f"MODEL names a model twice: {','.join(names)}")
    given = {option: text for option, text in limits.items() if text is not None}
    for option in given:
        if set(names).isdisjoint(takers := _takers(option)):
            raise InputError(
                f"{spelled(option)} does not apply to {' or '.join(names)}, only to "
                f"{', '.join(takers)}"
            )
    owns = [{key: text for key, text in given.items() if name in _takers(key)} for name in names]
    if any(not own.keys().isdisjoint(_AXES) for own in owns):
        for own in owns:  # The leeway is for those that were given an axis.
            if own.keys().isdisjoint(_AXES):
                own.pop("max_angle", None)
    return [_limited(name, own, limits) for name, own in zip(names, owns, strict=True)]


def _limited(name: str, given: dict[str, str], limits: Iterable[str]) -> str | Shape:
    if name in _CAMERAS["camera"]:
        if "camera" not in given:
            raise InputError(f"the {name} fit needs --camera {CAMERA_FORM}, in pixels")
        cameras = [_camera(option, given[option]) for option in _CAMERAS if option in given]
        return (Pose if name == "pose" else Essential)(*cameras)
    if not given:
        return name
    values: dict[str, Any] = {option: _numbers(option, text) for option, text in given.items()}
    try:
        return _SHAPES[name](**values)
    except InputError as error:
        message = re.sub("|".join(limits), lambda found: spelled(found[0]), str(error))
        raise InputError(message) from None


def _camera(option: str, text: str) -> list[list[float]]:
    numbers = _numbers(option, text)
    values = numbers if isinstance(numbers, tuple) else ()
    if len(values) not in (4, 5) or min(values[:2]) <= 0 or not all(map(math.isfinite, values)):
        raise InputError(
            f"{spelled(option)} must be {CAMERA_FORM} in pixels, and then any skew, with focal "
            f"lengths above 0, not {text!r}"
        )
    fx, fy, cx, cy, skew = (*values, 0)[:5]
    return [[fx, skew, cx], [0, fy, cy], [0, 0, 1]]


def _takers(option: str) -> list[str]:
    return _CAMERAS.get(option) or [
        name
        for name, kind in _SHAPES.items()
        if option in {field.name for field in dataclasses.fields(kind)}
    ]


def _numbers(option: str, text: str) -> float | tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(
            f"{spelled(option)} takes only numbers, with a comma between two, not {text!r}"
        ) from None
    return numbers if len(numbers) > 1 else numbers[0]
