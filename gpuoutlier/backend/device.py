"""What algorithms see of a device: an array module, transfers and a way to run kernels."""

import abc
import contextlib
import importlib
import platform
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .cpu import memory
from .cpu.launch import launch
from .cpu.threads import thread_count
from .language import Kernel

type Array = Any  # of NumPy or CuPy


class Device(abc.ABC):
    name: str
    model: str
    xp: Any
    scipy: str
    least_segment: int  # values of a long sum that are worth a scope of their own
    workspace: int  # bytes of scratch arrays that one step should keep to
    chunks_in_registers = 1  # how many `Lanes` of each of a few values they can hold
    gathers_freely = False  # whether a strided load costs no more than a plain one
    few_tasks = 0  # so many leave most of the device idle, and are worth cutting up

    @property
    @abc.abstractmethod
    def teams(self) -> int:
        """How many teams work at once."""

    @property
    def most_teams(self) -> int:
        """How many to give scratch to, so that uneven tasks still keep all of those busy."""
        return 32 * self.teams

    def most_tasks(self, cost: float) -> int:
        """How many tasks of so many ns on a core to give one launch."""
        return 1 << 62

    @abc.abstractmethod
    def run(self, kernel: Kernel, count: int, *arguments: Any, cost: float, warps: int = 8) -> None:
        """Call the kernel for each index below `count`. One takes about `cost` ns on a core.

        A block has `warps` warps, a power of two.
        """

    @abc.abstractmethod
    def put(self, array: Array) -> Array:
        """The array on this device, copied only if it lies elsewhere."""

    def put_together(self, *arrays: np.ndarray) -> Sequence[Array]:
        """`put` small arrays of 8-byte numbers, in one transfer."""
        return arrays

    def constant(self, array: np.ndarray) -> Array:
        """`put`, for an array that is cached, and so may next be read on any stream."""
        sent = self.put(array)
        self.wait()
        return sent

    @abc.abstractmethod
    def active(self) -> contextlib.AbstractContextManager[Any]:
        """A context in which `xp` and `run` use this device."""

    @property
    def special(self) -> Any:
        """`scipy.special`, or CuPy's."""
        return importlib.import_module(f"{self.scipy}.special")

    def holds(self, arrays: Iterable[Array | None], copies: float = 2) -> bool:
        """Whether there is room for so many copies of those arrays that are not yet here."""
        return True

    def spans(self, length: int, each: int) -> list[slice]:
        """Pieces of `length` items of `each` bytes, for arrays that the device does not hold."""
        return [slice(0, length)]

    def pieces(self, arrays: Sequence[Array], axis: int) -> Iterator[tuple[slice, list[Array]]]:
        """The arrays on this device: whole if it holds them, or else cut alike along one axis.

        The axis counts from the end. None stays None.
        """
        length, given = arrays[0].shape[axis], [array for array in arrays if array is not None]
        if self.holds(given):
            yield slice(0, length), [None if one is None else self.put(one) for one in arrays]
            return
        for span in self.spans(length, sum(array.nbytes for array in given) // length):
            cut = (..., span, *[slice(None)] * (-1 - axis))
            yield span, [None if one is None else self.put(one[cut]) for one in arrays]

    def scratch(self, count: int, dtype: Any) -> Array:
        """A flat array, not initialised."""
        return self.xp.empty(count, dtype)

    def records(self, count: int, layout: np.dtype) -> Array:
        """A row for each record, not initialised."""
        return self.xp.empty((count, layout.itemsize // layout.alignment), f"f{layout.alignment}")

    def staging(self, count: int, dtype: Any) -> np.ndarray:
        """A flat array on the host, of the kind that `upload` sends fastest."""
        return memory.scratch(count, dtype)

    def upload(self, array: np.ndarray) -> Array:
        """`put` a contiguous array from any thread, without holding up the kernels of another."""
        return array

    def wait(self) -> None:  # noqa: B027
        """Until the kernels launched so far are done, and their uploaded arrays may be let go."""


class Cpu(Device):
    name = "cpu"
    model = platform.machine()
    xp = np
    scipy = "scipy"
    least_segment = 1 << 16
    workspace = 24 << 20

    @property
    def teams(self) -> int:
        return thread_count()

    def run(self, kernel: Kernel, count: int, *arguments: Any, cost: float, warps: int = 8) -> None:
        launch(kernel, count, arguments, cost)

    def __reduce__(self) -> str:
        return "CPU"

    def put(self, array: Array) -> Array:
        return to_host(array)

    def active(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def scratch(self, count: int, dtype: Any) -> Array:
        return memory.scratch(count, dtype)


CPU = Cpu()


def to_host(array: Array) -> np.ndarray:
    """A NumPy array. For an array on a GPU, this waits for the device."""
    return array if isinstance(array, np.ndarray) else array.get()


def records_on_host(rows: Array, layout: np.dtype) -> np.ndarray:
    """The structured array of `Device.records`."""
    return to_host(rows).view(layout)[:, 0]


def as_rows(records: np.ndarray) -> np.ndarray:
    """The reverse: what a device takes in place of a structured array."""
    return records[:, None].view(f"f{records.dtype.alignment}")
