"""Takes the place of the `cupy` module. A name that real CuPy lacks is missing here too."""

import contextlib
import ctypes
import inspect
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


class KernelFault(RuntimeError):
    pass


def __getattr__(name):
    return on_device(getattr(np, name), getattr(real_cupy, name))


def empty(shape, dtype=float):
    return ndarray(allocate(shape, dtype))


def asarray(array):
    return array if isinstance(array, ndarray) else to_device(np.array(array))


class _Stream(contextlib.nullcontext):
    def __init__(self, non_blocking=False):
        super().__init__(self)

    def synchronize(self):
        pass


cuda = SimpleNamespace(
    Stream=_Stream,
    get_current_stream=_Stream,
    alloc_pinned_memory=bytearray,
    Device=lambda index: contextlib.nullcontext(),
    runtime=SimpleNamespace(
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
