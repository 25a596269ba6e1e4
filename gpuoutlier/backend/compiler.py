"""Compiles kernels for the CPU with Numba, and keeps them on disk."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload

from .language import ELEMENTS, Kernel
from .numba_types import numba_type
from .primitives import claim
from .signature import Kind, fingerprint, reachable

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_BACKEND_SOURCE = [
    Path(__file__).with_name(name).read_bytes() for name in ("numba_types.py", "primitives.py")
]
_registered: set[FunctionType] = set()
body: Any = None  # each copy of `_drive` has its own

if hasattr(os, "register_at_fork"):
    # A child forked in the middle of another thread's compilation would find the lock held.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )


def _drive(cursor: Any, count: int, grain: int, arguments: Any) -> None:
    start = claim(cursor, grain)
    while start < count:
        for index in range(start, min(start + grain, count)):
            body(index, *arguments)
        start = claim(cursor, grain)


def compile_kernel(kernel: Kernel, kinds: tuple[Kind, ...]) -> Callable[..., None]:
    """Return `drive(cursor, count, grain, arguments)`, which several threads may run at once."""
    with global_compiler_lock:
        for function in reachable(kernel.body):
            _register(function)
        driver = FunctionType(_drive.__code__, {**globals(), "body": kernel.body})
        # Numba names its cache files after the function, and cannot see edits to callees.
        digest = fingerprint(kernel.body, kinds, _BACKEND_SOURCE)
        driver.__qualname__ = f"{kernel.body.__name__}_{digest}"
        dispatcher = numba.njit(nogil=True, cache=True, **_OPTIONS)(driver)
        leading = map(numba_type, ("int64", int, int))
        return dispatcher.compile((*leading, numba.types.Tuple(list(map(numba_type, kinds)))))


def _register(function: FunctionType) -> None:
    if function in _registered:
        return

    def implementation(*arguments: Any) -> FunctionType:
        logging.getLogger("gpuoutlier.compile").info("compiling %s", function.__name__)
        return function

    options = {**_OPTIONS, "forceinline": ELEMENTS[function], "no_cpython_wrapper": True}
    overload(function, jit_options=options, strict=False)(implementation)
    _registered.add(function)
