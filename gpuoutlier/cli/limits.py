"""A model's name and the limits typed with it, as the library takes them."""

import dataclasses
import re
from typing import Any

from ..api.shapes import Circle, Cylinder, Line, Plane, Shape, Sphere
from ..consensus.models import MODELS
from ..errors import InputError
from ..options import one_of

_SHAPES = {kind.name: kind for kind in (Line, Circle, Plane, Sphere, Cylinder)}


def limited_model(name: str, **limits: str | None) -> str | Shape:
    """Each limit is None, or numbers with commas between them."""
    one_of(name, "MODEL", MODELS)
    given = {option: text for option, text in limits.items() if text is not None}
    if not given:
        return name
    for option in given:
        if name not in (takers := _takers(option)):
            raise InputError(
                f"{_flag(option)} does not apply to {name}, only to {', '.join(takers)}"
            )
    values: dict[str, Any] = {option: _numbers(option, text) for option, text in given.items()}
    try:
        return _SHAPES[name](**values)
    except InputError as error:
        message = re.sub("|".join(limits), lambda found: _flag(found[0]), str(error))
        raise InputError(message) from None


def _takers(option: str) -> list[str]:
    return [
        name
        for name, kind in _SHAPES.items()
        if option in {field.name for field in dataclasses.fields(kind)}
    ]


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _numbers(option: str, text: str) -> float | tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(
            f"{_flag(option)} takes only numbers, with a comma between two, not {text!r}"
        ) from None
    return numbers if len(numbers) > 1 else numbers[0]
