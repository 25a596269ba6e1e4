"""Checks on options, with messages that name the option, the value and what is allowed."""

import contextlib
import contextvars
import functools
import math
import numbers
import re
import reprlib
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from .errors import InputError

_UNLIMITED = 1 << 62
_FLAGS = {"columns": "column", "pair_list": "list"}  # those that differ from their keywords
AS_FLAGS = contextvars.ContextVar("AS_FLAGS", default=False)


def spelled(keyword: str, value: Any = None) -> str:
    """An option as the reader of a message would type it: `overwrite=True`, or `--overwrite`.

    A message calls this as it is written, so no finished text, with its file names, is rewritten.
    A value of `...` stands for any.
    """
    if not AS_FLAGS.get():
        return keyword if value is None else f"{keyword}={'...' if value is ... else repr(value)}"
    name = "--" + _FLAGS.get(keyword, keyword).replace("_", "-")
    return name if value is None or value is True or value is ... else f"{name} {value}"


@contextlib.contextmanager
def spelling(*, as_flags: bool) -> Iterator[None]:
    """For the messages that this thread writes."""
    token = AS_FLAGS.set(as_flags)
    try:
        yield
    finally:
        AS_FLAGS.reset(token)


def shown(value: Any) -> str:
    """For a message. An array in the wrong place would fill the screen."""
    if getattr(value, "ndim", 0):
        return f"an array of shape {tuple(value.shape)}"
    if isinstance(value, type):
        return f"the class {value.__name__} itself"
    return repr(value) if isinstance(value, str) else reprlib.repr(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer | None):
        raise InputError(f"{name} must be True or False, not {shown(value)}")
    return bool(value)


def whole_number(value: Any, name: str, lowest: int, highest: int = _UNLIMITED) -> int:
    if not isinstance(value, int | numbers.Integral) or not lowest <= int(value) <= highest:
        allowed = f"from {lowest}" if highest == _UNLIMITED else f"from {lowest} to {highest}"
        raise InputError(f"{name} must be a whole number {allowed}, not {shown(value)}")
    return int(value)


def positive_number(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {shown(value)}")
    return float(value)


def non_negative_number(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number from 0, not {shown(value)}")
    return float(value)


def byte_count(value: Any, name: str) -> int:
    """From a number, or from text such as "512MB" or "1.5 GiB"."""
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", str(value).lower())
    if match:
        unit = (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
        if (count := int(float(match[1]) * unit)) >= 1_000_000:
            return count
    raise InputError(f"{name} must be a size of at least 1MB, such as '2GB', not {value!r}")


def probability(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0.5 <= float(value) < 1:
        raise InputError(f"{name} must be at least 0.5 and below 1, such as 0.99, not {value!r}")
    return float(value)


def seed_of(rng: Any) -> int:
    """A key below 2**31 for the counter-based generator."""
    try:
        return _remembered_key(rng) if isinstance(rng, int) else _key(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be a seed or a NumPy generator, not {rng!r}") from None


def _key(rng: Any) -> int:
    return int(np.random.default_rng(rng).integers(1 << 31))


_remembered_key = functools.lru_cache(_key)  # Making a generator takes as long as a small fit.


def one_of(value: Any, name: str, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value
