"""The subset of Python in which kernels are written once, for both devices.

Values in an element function are of four kinds:

* scalars, always `int` (64 bits), `float` (64 bits) or `bool`;
* a `Pointer` to a contiguous array: `p[i]`, `p[i] = x` and `p + offset`, with no bounds check;
* `Lanes`, 32 values side by side: SIMD registers on the CPU, one value a thread of a warp on the
  GPU. A scalar beside them takes their type; two `Lanes` must already have the same type;
* element functions, passed to a kernel that is then compiled for them;
* named tuples of these.

The functions marked `@primitive` have no Python body: `primitives.py` builds them for the CPU
and `primitives.cu` for the GPU. CONTRIBUTING.md has a worked example.
"""

import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeAlias, TypeVar

Pointer: TypeAlias = Any
Lanes: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

LANES = 32


class Fixed(int):
    """An integer argument or constant that the kernel is compiled for, so that its loops unroll."""


class Scope(enum.Enum):
    """Who works on one index on the GPU. On the CPU it is always one thread."""

    THREAD = "thread"  # scalars only
    WARP = "warp"  # may use Lanes
    BLOCK = "team"  # a block of warps; may also use `spread` and the `team_` primitives


@dataclass(frozen=True, eq=False)
class Kernel:
    """An element function that `Device.run` calls as `body(index, *arguments)`."""

    body: FunctionType
    scope: Scope


ELEMENTS: dict[Callable[..., Any], bool] = {}  # function -> whether to inline it
PRIMITIVES: set[Callable[..., Any]] = set()
CUDA_FILES: dict[Callable[..., Any], str] = {}
NEVER_INLINED: set[Callable[..., Any]] = set()
KERNELS: list[Kernel] = []


def element(function: Function) -> Function:
    """Mark a function that kernels may call. It is inlined."""
    ELEMENTS[function] = True
    return function


def routine(function: Function) -> Function:
    """Mark an element function too long to repay inlining."""
    ELEMENTS[function] = False
    return function


def subroutine(function: Function) -> Function:
    """Mark a routine with many callers. NVRTC would inline each call, and take a minute over it."""
    NEVER_INLINED.add(function)
    return routine(function)


def tuned_for_cuda(file_name: str) -> Callable[[Function], Function]:
    """Mark an element function that has a CUDA twin of the same name in a file beside it."""

    def mark(function: Function) -> Function:
        CUDA_FILES[function] = file_name
        return element(function)

    return mark


def kernel(scope: Scope) -> Callable[[Any], Kernel]:
    """Make an element function launchable."""

    def make(body: Any) -> Kernel:
        KERNELS.append(Kernel(element(body), scope))
        return KERNELS[-1]

    return make


def primitive(function: Function) -> Function:
    PRIMITIVES.add(function)
    return function


@primitive
def lanes(value: float, dtype: Any) -> Lanes:
    """`value` in every lane. A `dtype` is a NumPy scalar type, or a pointer to that type."""


@primitive
def lane_index() -> Lanes:
    """0 to 31, as int32."""


@primitive
def cast(values: Lanes, dtype: Any) -> Lanes:
    """Convert as C does."""


@primitive
def float_bits(values: Lanes) -> Lanes:
    """The bits of float32 lanes as int32: for values of 0 and above, in the same order."""


@primitive
def from_bits(bits: Lanes) -> Lanes:
    """The float32 lanes that have these int32 bits."""


@primitive
def add_pairs(first: Lanes, second: Lanes) -> Lanes:
    """The sums of neighbouring float lanes: 16 from `first`, and then 16 from `second`."""


@primitive
def where(condition: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    """Choose lane by lane. One of the two may be a scalar."""


@primitive
def ballot(condition: Lanes) -> int:
    """Bit i is lane i."""


@primitive
def unballot(bits: int) -> Lanes:
    """Lane i is bit i."""


@primitive
def lane_sum(values: Lanes) -> Any:
    """The sum across lanes, in a fixed order."""


@primitive
def add_products(sums: Lanes, first: Lanes, second: Lanes) -> Lanes:
    """`sums + first * second`, for sums that start at zero and end in a `lane_sum` or `block_sum`.

    The CPU folds the lanes as it goes, so that many running sums stay in registers.
    """


@primitive
def lane_max(values: Lanes) -> Any:
    """The largest lane."""


@primitive
def load(source: Pointer, step: int, start: int, length: int) -> Lanes:
    """Lane i is `source[step * (start + i)]`, with `start + i` clamped to `range(length)`.

    A `Fixed` step becomes vector loads on the CPU.
    """


@primitive
def gather(source: Pointer, places: Lanes) -> Lanes:
    """Lane i is `source[places[i]]`."""


@primitive
def prefetch(source: Pointer) -> None:
    """Start fetching what will soon be read. The GPU hides that wait by itself."""


@primitive
def store(target: Pointer, start: int, length: int, values: Lanes) -> None:
    """Write lane i to `target[start + i]`, unless that index is `length` or more."""


@primitive
def append(target: Pointer, count: int, values: Lanes, condition: Lanes) -> int:
    """Write the lanes where the condition holds from `target[count]` on. Returns the new count."""


@primitive
def lookup(table: Pointer, slots: Lanes) -> Lanes:
    """`table[slot]` as float32, from a table of 16 values. The slots are int32, below 16."""


@primitive
def tally(counts: Pointer, slots: Lanes, condition: Lanes) -> None:
    """Add one to `counts[slot]` (int32) where the condition holds. Safe within one scope."""


@primitive
def local(count: Fixed, dtype: Any) -> Pointer:
    """Room for `count` Lanes, not initialised, until the calling function returns."""


@primitive
def as_lanes(source: Pointer) -> Pointer:
    """See an array as a row of Lanes: item k is elements 32 k to 32 k + 31."""


@primitive
def leader() -> bool:
    """True in just one thread of the scope: the one that should write scalars."""


@primitive
def spread(count: int) -> Iterator[int]:
    """`range(count)`, dealt out among the warps of a team, always in the same way."""


@primitive
def block_sync() -> None:
    """Wait for the team; what it wrote before is then visible to all of it."""


@primitive
def block_sum(values: Lanes) -> Any:
    """The sum across the lanes of all the team's warps, in a fixed order."""


@primitive
def block_max(values: Lanes) -> Any:
    """The largest lane of all the team's warps."""
