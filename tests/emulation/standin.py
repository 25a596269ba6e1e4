"""Takes the place of the `cupy` module. A name that real CuPy lacks is missing here too."""

import contextlib
import ctypes
import inspect
import itertools
import threading
import warnings
from types import SimpleNamespace

import cupy as real_cupy
import numpy as np
import scipy.fft
import scipy.spatial
import scipy.special
from cupyx.scipy import fft as real_fft
from cupyx.scipy import spatial as real_spatial
from cupyx.scipy import special as real_special

from gpuoutlier.backend.translate import C_TYPES

from . import compilers
from .arrays import Settings, allocate, ndarray, on_device, to_device

sources = {}  # kernel name -> the programs launched under it
launch_streams = set()  # the `ptr` of each stream that a kernel was launched on
_MOST_STREAMS = 1024


class KernelFault(RuntimeError):
    pass


def __getattr__(name):
    return on_device(getattr(np, name), getattr(real_cupy, name))


def empty(shape, dtype=float):
    return ndarray(allocate(shape, dtype))


def asarray(array):
    return array if isinstance(array, ndarray) else to_device(np.array(array))


class _Entered(threading.local):
    def __init__(self):
        self.streams = []


_entered = _Entered()
_pointers = itertools.count(1 << 20, 16)


class _Stream:
    def __init__(self, null=False, ptds=False, non_blocking=False, priority=None):
        self.ptr = 0 if null else 2 if ptds else next(_pointers)
        self.device_id = -1 if null or ptds else 0

    @classmethod
    def from_external(cls, obj):
        if not hasattr(obj, "__cuda_stream__"):
            raise TypeError(f"{type(obj).__name__} does not implement the CUDA stream protocol")
        version, ptr = obj.__cuda_stream__()
        if version != 0 or not isinstance(ptr, int):
            raise TypeError("__cuda_stream__ must return (0, pointer)")
        stream = cls()
        stream.ptr, stream.device_id = ptr, -1
        return stream

    def __cuda_stream__(self):
        return 0, self.ptr

    def __eq__(self, other):
        return isinstance(other, _Stream) and self.ptr == other.ptr

    def __hash__(self):
        return self.ptr

    def __enter__(self):
        _entered.streams.append(self)
        return self

    def __exit__(self, *error):
        _entered.streams.pop()

    def synchronize(self):
        pass


class _ExternalStream(_Stream):
    def __init__(self, ptr, device_id=-1):
        warnings.warn("ExternalStream is deprecated", DeprecationWarning, stacklevel=2)
        self.ptr, self.device_id = ptr, device_id


_Stream.null = _Stream(null=True)


def _current_stream(device_id=-1):
    return _entered.streams[-1] if _entered.streams else _Stream.null


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    Stream=_Stream,
    ExternalStream=_ExternalStream,
    get_current_stream=_current_stream,
    alloc_pinned_memory=bytearray,
    Device=lambda index: contextlib.nullcontext(),
    memory=SimpleNamespace(OutOfMemoryError=real_cupy.cuda.memory.OutOfMemoryError),
    runtime=SimpleNamespace(
        getDevice=lambda: 0,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda index: {"name": b"Emulated GPU", "multiProcessorCount": 2},
        memGetInfo=lambda: (1 << 32, 1 << 32),
    ),
)


class _Special:
    def __getattr__(self, name):
        return on_device(getattr(scipy.special, name), getattr(real_special, name))


class _KDTree:
    def __init__(self, points):
        self._tree = on_device(scipy.spatial.KDTree)(points)

    def query(self, *arguments, **keywords):
        inspect.signature(real_spatial.KDTree.query).bind(self, *arguments, **keywords)
        return on_device(self._tree.query)(*arguments, **keywords)


def _only(names, module, real):
    return SimpleNamespace(**{n: on_device(getattr(module, n), getattr(real, n)) for n in names})


linalg = _only(["solve"], np.linalg, real_cupy.linalg)
SCIPY = {
    "fft": _only(["rfft2", "irfft2"], scipy.fft, real_fft),
    "special": _Special(),
    "spatial": SimpleNamespace(KDTree=_KDTree),
}


class RawModule:
    def __init__(self, *, code, options=()):
        compilers.ptx(code)
        self.code = code

    def get_function(self, name):
        launch = compilers.host_launcher(self.code, name)
        expected = compilers.parameter_types(self.code, name)
        sources.setdefault(name, []).append(self.code)

        def function(grid, block, arguments):
            (blocks,), (threads,) = grid, block
            assert blocks > 0
            assert threads in range(32, 257, 32)
            if (given := [_c_type(argument) for argument in arguments]) != expected:
                raise TypeError(f"{name} takes {expected}, not {given}")
            if len(launch_streams) >= _MOST_STREAMS:
                launch_streams.clear()
            launch_streams.add(_current_stream().ptr)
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
