"""Marks functions as part of the language."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

type Pointer = Any
type Lanes = Any
type Record = Any

LANES = 32
# Of floats or float lanes. LLVM, CUDA and NumPy know them by the same names.
MATHS: frozenset[Any] = frozenset(
    {math.sqrt, math.log, math.exp, math.sin, math.cos, math.tan}
    | {math.asin, math.acos, math.atan, math.atan2, math.pow}
)
BUILTINS: frozenset[Any] = frozenset({min, max, abs, int, float})


class KernelError(Exception):
    """An element function leaves the subset that both devices support."""


class Fixed(int):
    """An integer argument or constant that the kernel is compiled for, so that its loops unroll."""


class Scope(enum.Enum):
    """Who works on one index on the GPU. On the CPU it is always one thread."""

    THREAD = "thread"  # scalars only
    WARP = "warp"  # may use Lanes
    BLOCK = "block"  # a team of warps; may also use `spread` and the `block_` primitives


class Inlining(enum.Enum):
    ALWAYS = "always"
    MAYBE = "maybe"
    NEVER = "never"


@dataclass(frozen=True, eq=False)
class Kernel:
    """An element function that `Device.run` calls as `body(index, *arguments)`."""

    body: FunctionType
    scope: Scope
    compact: bool


ELEMENTS: dict[Callable[..., Any], Inlining] = {}
PRIMITIVES: set[Callable[..., Any]] = set()
CUDA_FILES: dict[Callable[..., Any], str] = {}
KERNELS: list[Kernel] = []


def element[Function: Callable[..., object]](function: Function) -> Function:
    """Mark a function to be compiled for both devices, such as a [`Model`][gpuoutlier.Model]'s.

    Each value that it reads stands for 32 rows or hypotheses at once, so choose with
    [`where`][gpuoutlier.where], not `if`, and let no loop depend on the values. On them use
    arithmetic, `abs`, `min`, `max`, and from `math`: `sqrt`, `exp`, `log`, `pow`, `sin`, `cos`,
    `tan`, `asin`, `acos`, `atan` and `atan2`. Numbers from outside the function are compiled in.

    Args:
        function: It indexes its arguments, and writes its results into them.

    Returns:
        The same function. Kernels that call it inline it.

    Raises:
        InputError: When a `Model` is made of a function that breaks these rules.

    Examples:
        >>> import gpuoutlier as go
        >>> @go.element
        ... def residual(params, row, out):
        ...     out[0] = row[1] - params[0] * row[0]
        >>> out = [0.0]
        >>> residual([2.0], [1.0, 2.5], out)
        >>> out
        [0.5]
    """
    ELEMENTS[function] = Inlining.ALWAYS
    return function


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark an element function too long to repay inlining."""
    ELEMENTS[function] = Inlining.MAYBE
    return function


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a routine with many callers. NVRTC would inline each call, and take a minute over it."""
    ELEMENTS[function] = Inlining.NEVER
    return function


def tuned_for_cuda[Function: Callable[..., Any]](file_name: str) -> Callable[[Function], Function]:
    """Mark an element function that has a CUDA twin of the same name in a file beside it."""

    def mark(function: Function) -> Function:
        CUDA_FILES[function] = file_name
        return element(function)

    return mark


def kernel(scope: Scope, compact: bool = False) -> Callable[[Any], Kernel]:
    """Make an element function launchable.

    In a `compact` one, NVRTC unrolls no `range` of unknown length. That halves its time where
    most such loops are short.
    """

    def make(body: Any) -> Kernel:
        KERNELS.append(Kernel(element(body), scope, compact))
        return KERNELS[-1]

    return make


def primitive[Function: Callable[..., Any]](function: Function) -> Function:
    PRIMITIVES.add(function)
    return function
