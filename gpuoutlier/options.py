"""Checks on options, with messages that name the option, the value and what is allowed."""

import math
import numbers
from collections.abc import Collection
from typing import Any

from .errors import InputError


def whole_number(value: Any, name: str, lowest: int, highest: int) -> int:
    if not isinstance(value, int | numbers.Integral) or not lowest <= int(value) <= highest:
        raise InputError(f"{name} must be a whole number from {lowest} to {highest}, not {value!r}")
    return int(value)


def positive_number(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value!r}")
    return float(value)


def one_of(value: Any, name: str, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value
