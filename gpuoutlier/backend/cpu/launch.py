"""Finds the compiled variant of a kernel that suits its arguments, and runs it."""

import functools
from collections.abc import Callable
from typing import Any

from ..language.interpreter import Interpreter, interpret
from ..language.markers import Kernel
from ..language.signature import Kind, kinds_of
from .frames import Frame, pattern_of
from .threads import share

_MOST_RECENT = 6
# What fills a frame, the pattern of a variant's arguments, and its entry point.
_Variant = tuple[Callable[..., bool], Any, Callable[..., int]]
_recent: dict[Kernel, list[_Variant]] = {}


def launch(kernel: Kernel, count: int, arguments: tuple[Any, ...], cost: float) -> None:
    if Interpreter.is_on:
        return interpret(kernel, count, arguments)
    frame, recent = Frame(), _recent.get(kernel, [])
    for fill, pattern, entry in recent:
        if fill(arguments, pattern, frame):
            return share(entry, frame, arguments, count, cost)
    fill, entry = _compiled(kernel, kinds_of(arguments))
    fill(arguments, pattern := pattern_of(arguments), frame)
    _recent[kernel] = [(fill, pattern, entry), *recent[: _MOST_RECENT - 1]]
    return share(entry, frame, arguments, count, cost)


@functools.cache
def _compiled(
    kernel: Kernel, kinds: tuple[Kind, ...]
) -> tuple[Callable[..., bool], Callable[..., int]]:
    from .compiler import compile_fill, compile_kernel  # LLVM is slow to import.

    return compile_fill(), compile_kernel(kernel, kinds)
