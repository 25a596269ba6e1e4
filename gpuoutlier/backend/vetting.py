"""Tries a user's element function before any kernel is built around it."""

import traceback
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from .language import LANES
from .language.interpreter import ON_LANES, Interpreter, Rebinding
from .language.markers import KernelError
from .language.tracing import SILENCED, traced
from .language.values import CheckedPointer

_PACKAGE = Path(__file__).parents[1]
_passed: set[Any] = set()


class Room(NamedTuple):
    """What an argument points to."""

    length: int
    dtype: str = "float64"
    of_lanes: bool = True


def vetted(function: Any, *calls: tuple[Room, ...]) -> FunctionType:
    """What kernels should call in its place: its trace, which both devices can compile.

    It must suit each of these calls. Otherwise a `KernelError` names the line and the cause.
    """
    try:
        trace = traced(function, len(calls[0]))
        if (trace, calls) not in _passed:
            for rooms in calls:
                _interpret(function, rooms)
                _lower(trace, rooms)
            _passed.add((trace, calls))
    except Exception as error:  # It is the user's code that runs.
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if _PACKAGE not in Path(frame.filename).parents]
        where = f"line {own[-1].lineno}: " if own else ""
        raise KernelError(f"{where}{error}") from error
    return function if Interpreter.is_on else trace


def _interpret(function: FunctionType, rooms: tuple[Room, ...]) -> None:
    random = np.random.default_rng(0).random
    pointers = (
        CheckedPointer(random(length * (LANES if of_lanes else 1)).astype(dtype), 0, of_lanes)
        for length, dtype, of_lanes in rooms
    )
    with np.errstate(all="ignore"):
        Rebinding(ON_LANES | SILENCED)(function)(*pointers)


def _lower(trace: FunctionType, rooms: tuple[Room, ...]) -> None:
    from .cpu.builder import Program
    from .cpu.lowering import specialise
    from .cpu.types import Number, PointerTo

    types = (PointerTo(Number(room.dtype, LANES * room.of_lanes)) for room in rooms)
    specialise(Program(features=""), trace, tuple(types))
