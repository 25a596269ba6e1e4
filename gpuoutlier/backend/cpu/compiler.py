"""Compiles kernels for the CPU with Numba."""

import functools
import logging
import os
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target

from ..cuda.translate import TranslationError
from ..language import ELEMENTS, Kernel
from ..signature import Kind, fingerprint, needed
from . import cache
from .numba_types import Call, define, numba_type
from .primitives import claim

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_BACKEND_SOURCE = [
    Path(__file__).with_name(name).read_bytes()
    for name in ("compiler.py", "numba_types.py", "primitives.py")
]
_POLLS = 80_000  # of a few nanoseconds each
body: Any = None  # each copy of `_drive` has its own

if hasattr(os, "register_at_fork"):
    # A child forked in the middle of another thread's compilation would find the lock held.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )


def _drive(
    progress: Any, count: int, grain: int, arguments: Any, launches: Any, leads: int
) -> bool:
    """Work until nothing is left to take. Returns whether all the work is done.

    Waking a thread takes as long as a short kernel, so each then polls for a moment: the caller
    for the helpers to finish, and a helper for the next launch, which also means a free GIL.
    """
    taken, done = progress, progress + 1
    launch = claim(launches, leads)
    start = claim(taken, grain)
    while start < count:
        stop = min(start + grain, count)
        for index in range(start, stop):
            body(index, *arguments)
        claim(done, stop - start)
        start = claim(taken, grain)
    for _ in range(_POLLS):
        if claim(done, 0) == count if leads else claim(launches, 0) != launch:
            break
    return claim(done, 0) == count


def compile_kernel(kernel: Kernel, kinds: tuple[Kind, ...]) -> Callable[..., bool]:
    """Return `_drive` for this kernel. Several threads may run it at once."""
    with global_compiler_lock:
        arguments = numba.types.Tuple([numba_type(kind) for kind in kinds])
        progress, integer = numba_type("int64"), numba_type(int)
        signature = progress, integer, integer, arguments, progress, integer
        name = f"{kernel.body.__name__}_{fingerprint(kernel.body, arguments.name, _BACKEND_SOURCE)}"
        if kept := cache.load(name, signature):
            return kept.entry_point
        for function in needed(kernel.body, kinds):
            _register(function)
        driver = FunctionType(_drive.__code__, {**globals(), "body": kernel.body})
        driver.__qualname__ = name  # Kernels from several processes must not share a symbol.
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(driver)
        entry_point = dispatcher.compile(signature)
        cache.save(name, signature, dispatcher.overloads[signature])
        return entry_point


class _Unoptimised(JITCodeLibrary):
    """Holds an element function until a kernel links it in.

    Left to itself, Numba optimises and assembles a function again at every level of calls. That
    is slow, and loops optimised before their length is known are never unrolled afterwards.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@functools.cache
def _compile_element(function: FunctionType, argument_types: tuple[Any, ...]) -> Any:
    logging.getLogger("gpuoutlier.compile").info("compiling %s", function.__name__)
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.error_model, flags.forceinline = "numpy", ELEMENTS[function]
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = _Unoptimised(cpu_target.target_context.codegen(), function.__name__)
    try:
        return compiler.compile_extra(*contexts, function, argument_types, None, flags, {}, library)
    except (NumbaError, NameError) as error:
        # Numba would wrap an error of its own once more for every caller on the way here.
        raise TranslationError(f"{function.__name__} does not compile: {error}") from None


@functools.cache
def _register(function: FunctionType) -> None:
    @define(function, lambda *kinds: _compile_element(function, kinds).signature.return_type)
    def emit(call: Call) -> Any:
        compiled = _compile_element(function, call.types)
        call.context.add_linking_libs([compiled.library])
        return call.context.call_internal(
            call.builder, compiled.fndesc, compiled.signature, call.values
        )
