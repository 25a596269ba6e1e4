"""Takes the place of the `cupy` module. A name that real CuPy lacks is missing here too."""

import ctypes
import itertools
import warnings
from types import SimpleNamespace

import cupy as real_cupy
import numpy as np
import scipy.fft
import scipy.special
from cupyx.scipy import fft as real_fft, special as real_special

from gpuoutlier.backend.cuda.translate import C_TYPES

from . import compilers, ordering
from .arrays import (
    Settings,
    allocate,
    axes_in_order,
    current,
    ndarray,
    on_device,
    owner_of,
    require_device,
    stream_pointer,
    to_device,
)

__version__ = real_cupy.__version__
sources = {}  # kernel name -> the programs launched under it
launch_streams = set()  # the `ptr` of each stream that a kernel was launched on
_MOST_STREAMS = 1024
_MOST_PARAMETER_BYTES = 4096
_UFUNC_WRAPPERS = ("where", "clip")


class KernelFault(RuntimeError):
    pass


def __getattr__(name):
    return on_device(getattr(np, name), getattr(real_cupy, name), name in _UFUNC_WRAPPERS)


def empty(shape, dtype=float):
    return ndarray(allocate(shape, dtype))


def asarray(array, *, order=None):
    """From the host, Fortran order is kept and any other layout becomes C order."""
    if isinstance(array, ndarray):
        return array.astype(array.dtype, order, copy=False) if order else array
    ordering.begin_upload(np.asarray(array), stream_pointer())
    return to_device(np.array(array), axes_in_order(np.asarray(array), order or "A"))


def ones_like(array):
    return to_device(np.ones_like(array.wrapped), axes_in_order(array.wrapped, "K"))


def argsort(array, axis=-1, kind=None):
    """Always stable, and the sorted axis is the innermost in memory."""
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    axes = sorted(range(array.ndim), key=lambda k: k == axis % array.ndim)
    return to_device(np.argsort(array.wrapped, axis, kind="stable"), axes)


def bincount(x, weights=None, minlength=None):
    """Weights are added by atomics, in another order each time."""
    order = np.random.default_rng().permutation(len(x))
    shuffled = None if weights is None else weights.wrapped[order]
    return to_device(np.bincount(x.wrapped[order], shuffled, minlength or 0))


class _Device:
    def __init__(self, device=None):
        self.id = device or 0

    def __enter__(self):
        current.devices.append(self)
        return self

    def __exit__(self, *error):
        current.devices.pop()


_pointers = itertools.count(1 << 20, 16)


class _Stream:
    def __init__(self, null=False, ptds=False, non_blocking=False, priority=None):
        self.ptr = 0 if null else 2 if ptds else next(_pointers)
        self.device_id = -1 if null or ptds else 0
        if non_blocking:
            ordering.independent.add(self.ptr)

    @classmethod
    def from_external(cls, obj):
        if not hasattr(obj, "__cuda_stream__"):
            raise TypeError(f"{type(obj).__name__} does not implement the CUDA stream protocol")
        version, ptr = obj.__cuda_stream__()
        if version != 0 or not isinstance(ptr, int):
            raise TypeError("__cuda_stream__ must return (0, pointer)")
        stream = cls()
        stream.ptr, stream.device_id = ptr, -1
        ordering.independent.add(ptr)  # as PyTorch's are
        return stream

    def __cuda_stream__(self):
        return 0, self.ptr

    def __eq__(self, other):
        return isinstance(other, _Stream) and self.ptr == other.ptr

    def __hash__(self):
        return self.ptr

    def __enter__(self):
        current.streams.append(self)
        return self

    def __exit__(self, *error):
        current.streams.pop()

    def synchronize(self):
        ordering.finish(self.ptr)

    def record(self):
        return ordering.record(self.ptr)

    def wait_event(self, event):
        ordering.wait(self.ptr, event)


class _ExternalStream(_Stream):
    def __init__(self, ptr, device_id=-1):
        warnings.warn("ExternalStream is deprecated", DeprecationWarning, stacklevel=2)
        self.ptr, self.device_id = ptr, device_id


_Stream.null = _Stream(null=True)


def _current_stream(device_id=-1):
    return current.streams[-1] if current.streams else _Stream.null


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    Stream=_Stream,
    ExternalStream=_ExternalStream,
    get_current_stream=_current_stream,
    alloc_pinned_memory=ordering.Pinned,
    Device=_Device,
    driver=SimpleNamespace(CUDADriverError=real_cupy.cuda.driver.CUDADriverError),
    memory=SimpleNamespace(OutOfMemoryError=real_cupy.cuda.memory.OutOfMemoryError),
    runtime=SimpleNamespace(
        cudaDevAttrClockRate="kilohertz",
        cudaDevAttrSingleToDoublePrecisionPerfRatio="double ratio",
        deviceGetAttribute=lambda name, index: {"kilohertz": 1_750_000, "double ratio": 2}[name],
        driverGetVersion=lambda: 13000,
        getDevice=lambda: 0,
        getDeviceCount=lambda: 1,
        pointerGetAttributes=lambda address: SimpleNamespace(type=int(ordering.is_pinned(address))),
        getDeviceProperties=lambda index: {"name": b"Emulated GPU", "multiProcessorCount": 2},
        memGetInfo=lambda: (1 << 32, 1 << 32),
    ),
)


class _Special:
    def __getattr__(self, name):
        return on_device(getattr(scipy.special, name), getattr(real_special, name))


def _only(names, module, real):
    return SimpleNamespace(**{n: on_device(getattr(module, n), getattr(real, n)) for n in names})


def _solve(a, b):
    """Batch axes do not broadcast, and each solution is in Fortran order."""
    if a.shape[:-1] != b.shape[:-1]:
        raise ValueError("a must have the shape (..., M, M) and b (..., M, K)")
    axes = [*range(b.ndim - 2), b.ndim - 1, b.ndim - 2]
    return to_device(np.linalg.solve(a.wrapped, b.wrapped), axes)


linalg = SimpleNamespace(solve=_solve)
SCIPY = {
    "fft": _only(["rfft2", "irfft2"], scipy.fft, real_fft),
    "special": _Special(),
}


class RawModule:
    def __init__(self, *, code, options=()):
        self.code = code

    def get_function(self, name):
        compilers.check_with_nvrtc(self.code, name)
        launch = compilers.host_launcher(self.code, name)
        expected = compilers.parameter_types(self.code, name)
        assert 8 * len(expected) <= _MOST_PARAMETER_BYTES
        sources.setdefault(name, []).append(self.code)

        def function(grid, block, arguments):
            (blocks,), (threads,) = grid, block
            require_device()
            assert blocks > 0
            assert threads in [32 << k for k in range(5)]
            if (given := [_c_type(argument) for argument in arguments]) != expected:
                raise TypeError(f"{name} takes {expected}, not {given}")
            if len(launch_streams) >= _MOST_STREAMS:
                launch_streams.clear()
            launch_streams.add(_current_stream().ptr)
            for argument in arguments:
                if isinstance(argument, ndarray):
                    ordering.check_ready(owner_of(argument.wrapped).made, _current_stream().ptr)
            values = [
                np.array(a.wrapped.ctypes.data if isinstance(a, ndarray) else a) for a in arguments
            ]
            addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            if problem := launch(addresses, blocks, threads, Settings.reversed):
                raise KernelFault(f"{name}: {problem.decode()}")

        return function


def _c_type(argument):
    if isinstance(argument, ndarray):
        return C_TYPES["uint8" if argument.dtype == bool else argument.dtype.name] + "*"
    if isinstance(argument, np.ndarray):
        raise TypeError("a NumPy array cannot be passed to a kernel")
    return C_TYPES[np.asarray(argument).dtype.name]
