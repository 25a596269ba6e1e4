"""An NVIDIA GPU, through CuPy."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from ..errors import DeviceError
from . import warmth
from .device import Array, Device
from .language import Fixed, Kernel, Pointer, Scope, kernel
from .language.signature import Kind, kinds_of

BLOCK_THREADS = 512  # at most
MOST_BLOCKS = 1 << 16
PIECE_BYTES = 1 << 26  # Fixed, so that the order of a sum does not depend on the free memory.
# Nanoseconds of one core. The slowest cards match a few cores, and a display's watchdog allows 2 s.
LONGEST_LAUNCH = 2e9
_OUT_OF_MEMORY = 2  # the driver's status


class Gpu(Device):
    scipy = "cupyx.scipy"
    least_segment = 1 << 11
    workspace = 1 << 30
    chunks_in_registers = 8
    gathers_freely = True

    def __init__(self, index: int) -> None:
        import cupy

        self.xp, self.index, self.name = cupy, index, f"gpu:{index}"
        properties = cupy.cuda.runtime.getDeviceProperties(index)
        self.model = properties["name"].decode()
        self.processors = properties["multiProcessorCount"]
        self.few_tasks = 4 * self.teams
        self._uploading = threading.Lock()
        self._functions: dict[tuple[Kernel, tuple[Kind, ...], int], Any] = {}

    @property
    def teams(self) -> int:
        return 2 * self.processors

    @functools.cached_property
    def instruction_rate(self) -> float:
        """At its peak, in warp instructions a second."""
        runtime = self.xp.cuda.runtime
        return (
            4e3
            * self.processors
            * runtime.deviceGetAttribute(runtime.cudaDevAttrClockRate, self.index)
        )

    @functools.cached_property
    def double_ratio(self) -> int:
        """How many times as long an instruction takes in float64."""
        runtime = self.xp.cuda.runtime
        return runtime.deviceGetAttribute(
            runtime.cudaDevAttrSingleToDoublePrecisionPerfRatio, self.index
        )

    def versions(self) -> dict[str, str]:
        driver = self.xp.cuda.runtime.driverGetVersion()
        return {
            "driver": f"CUDA {driver // 1000}.{driver % 1000 // 10}",
            "cupy": self.xp.__version__,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return open_gpu, (self.index,)

    def free_bytes(self) -> int:
        with self.active():
            pooled = self.xp.get_default_memory_pool().free_bytes()
            return self.xp.cuda.runtime.memGetInfo()[0] + pooled

    def holds(self, arrays: Iterable[Array | None], copies: float = 2) -> bool:
        size = copies * sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
        return size <= PIECE_BYTES or size <= self.free_bytes()

    def spans(self, length: int, each: int) -> list[slice]:
        step = max(1, PIECE_BYTES // each)
        return [slice(start, min(start + step, length)) for start in range(0, length, step)]

    def run(self, kernel: Kernel, count: int, *arguments: Any, cost: float, warps: int = 8) -> None:
        if count == 0:
            return
        key = (kernel, kinds_of(arguments), warps)
        if key not in self._functions:
            from .cuda.translate import cuda_source

            module = self.xp.RawModule(code=cuda_source(*key), options=("--std=c++17",))
            self._functions[key] = module.get_function(kernel.body.__name__)
            warmth.note_loaded(kernel.body.__name__)
        function = self._functions[key]
        threads = min(32 * warps, BLOCK_THREADS)
        scope = {Scope.THREAD: 1, Scope.WARP: 32, Scope.BLOCK: threads}[kernel.scope]
        # Teams share out their own work, and fewer of them would only take longer.
        step = max(self.most_tasks(cost), self.most_teams if kernel.scope is Scope.BLOCK else 1)
        leaves = tuple(_leaves(arguments))
        for start in range(0, count, step):
            stop = min(start + step, count)
            blocks = min(-(-(stop - start) * scope // threads), MOST_BLOCKS)
            self._launch(
                function, (blocks,), (threads,), (np.int64(start), np.int64(stop), *leaves)
            )

    def most_tasks(self, cost: float) -> int:
        return max(int(LONGEST_LAUNCH / max(cost, 1)), self.teams)

    def _launch(self, function: Any, *launch: Any) -> None:
        try:
            function(*launch)
        except self.xp.cuda.driver.CUDADriverError as error:
            if error.status != _OUT_OF_MEMORY:
                raise
            # The driver reserves every thread's stack, and knows nothing of CuPy's spare blocks.
            self.xp.get_default_memory_pool().free_all_blocks()
            function(*launch)

    def put(self, array: Array) -> Array:
        if not isinstance(array, np.ndarray):
            return self._from_gpu(array)
        sent = self._from_host(array)
        if array.size and self.xp.cuda.runtime.pointerGetAttributes(array.ctypes.data).type != 0:
            self.wait()  # The card reads pinned memory in place, and the caller may refill it.
        return sent

    def put_together(self, *arrays: np.ndarray) -> Sequence[Array]:
        sent = self.put(np.concatenate([array.ravel().view(np.int64) for array in arrays]))
        ends = itertools.accumulate(array.size for array in arrays)
        return [
            sent[end - array.size : end].view(array.dtype).reshape(array.shape)
            for array, end in zip(arrays, ends, strict=True)
        ]

    def _from_host(self, array: np.ndarray) -> Array:
        if array.flags.c_contiguous and array.nbytes <= PIECE_BYTES:
            return self.xp.asarray(array)
        # `asarray` would transpose on the host, and pin a copy of the whole array.
        axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        stored = np.ascontiguousarray(array.transpose(axes))
        sent = self.xp.empty(stored.shape, stored.dtype)
        sent.set(stored)
        return sent.transpose(*map(axes.index, range(array.ndim)))

    def _from_gpu(self, array: Array) -> Array:
        if (source := array.__dlpack_device__()[1]) == self.index:
            return array
        with self.xp.cuda.Device(source):  # CuPy moves only contiguous arrays, and does not wait.
            array = self.xp.asarray(array, order="C")
            self.wait()
        moved = self.xp.asarray(array)
        self.wait()
        return moved

    def staging(self, count: int, dtype: Any) -> np.ndarray:
        with self.active():
            pinned = self.xp.cuda.alloc_pinned_memory(count * np.dtype(dtype).itemsize)
        return np.frombuffer(pinned, dtype, count)

    def upload(self, array: np.ndarray) -> Array:
        with self.active(), self._uploading, self._upload_stream as stream:
            result = self.xp.empty(array.shape, array.dtype)
            result.set(array, stream)
            stream.synchronize()
        return result

    @functools.cached_property
    def _upload_stream(self) -> Any:
        """One for all threads: they share the bus anyway, and CuPy pools memory by stream."""
        return self.xp.cuda.Stream(non_blocking=True)

    def wait(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        try:
            with self.xp.cuda.Device(self.index):
                yield
        except (self.xp.cuda.memory.OutOfMemoryError, self.xp.cuda.driver.CUDADriverError) as error:
            if getattr(error, "status", _OUT_OF_MEMORY) != _OUT_OF_MEMORY:
                raise
            raise DeviceError(
                f"GPU {self.index} ran out of memory; free some, or use device='cpu'. {error}"
            ) from None


def _leaves(arguments: tuple[Any, ...]) -> Iterator[Any]:
    for argument in arguments:
        if isinstance(argument, tuple):
            yield from _leaves(argument)
        elif isinstance(argument, float):
            yield np.float64(argument)
        elif not isinstance(argument, Fixed | FunctionType | np.dtype):
            yield np.int64(argument) if isinstance(argument, int) else argument


@kernel(Scope.THREAD)
def count_up(index: int, target: Pointer) -> None:
    target[index] = index


def open_gpu(index: int | None = None) -> Gpu:
    """The GPU, once it has compiled and run a kernel; otherwise an error that says why not.

    With no index, this thread's current one.
    """
    outcome = _probe(_current() if index is None else index, os.getpid())  # A fork loses CUDA.
    if isinstance(outcome, str):
        raise DeviceError(outcome)
    return outcome


def _current() -> int:
    try:
        import cupy

        return cupy.cuda.runtime.getDevice()
    except (ImportError, RuntimeError):
        return 0  # Its probe will say what is wrong.


@functools.cache
def _probe(index: int, process: int) -> Gpu | str:
    try:
        import cupy

        if index >= (count := cupy.cuda.runtime.getDeviceCount()):
            return f"there is no GPU {index}: CUDA sees {count}"
        gpu = Gpu(index)
        with gpu.active():
            target = cupy.zeros(2, np.int64)
            gpu.run(count_up, 2, target, cost=1)
            return gpu if target.get()[1] == 1 else f"GPU {index} gave a wrong answer to a test"
    except ModuleNotFoundError:
        return 'CuPy is not installed: pip install "cupy-cuda13x[ctk]", or 12x for CUDA 12'
    except Exception as error:  # Drivers, libraries and compilers each fail in their own way.
        return f"CUDA does not work here: {error}"
