"""A device array that wraps a NumPy one and refuses what CuPy refuses."""

import ctypes
import inspect
import mmap
import operator
import os
import sys
import threading

import cupy as real_cupy
import numpy as np

import gpuoutlier

from . import ordering

_libc = ctypes.CDLL(None)
_ENTRY_POINTS = tuple(
    os.path.join(os.path.dirname(gpuoutlier.__file__), part)
    for part in (
        "api",
        "batch",
        "cli",
        "pipelines",
        "selfcheck/trials.py",
        "sklearn.py",
        "morphology/functions.py",
    )
)


class Settings:
    # Threads run last to first, and arrays touch the guard page before them, not the one after.
    reversed = False


class Current(threading.local):
    """What CUDA keeps for each thread."""

    def __init__(self):
        self.devices, self.streams = [], []


current = Current()


def stream_pointer():
    return current.streams[-1].ptr if current.streams else 0


class _Allocation(mmap.mmap):
    """`made` says on which stream and when."""


def owner_of(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return getattr(array, "obj", array)


def require_device():
    """CuPy works on the current GPU, which need not be the job's, so the library must set it."""
    frame = None if current.devices else sys._getframe()
    while frame:
        if frame.f_code.co_filename.startswith(_ENTRY_POINTS):
            raise RuntimeError("work on the GPU outside `device.active()`")
        frame = frame.f_back


def allocate(shape, dtype):
    """Memory between two inaccessible pages, filled with bytes that read as NaN or -1."""
    require_device()
    size, page = int(np.prod(shape)) * np.dtype(dtype).itemsize, mmap.PAGESIZE
    padded = -(-size // page) * page
    allocation = _Allocation(-1, padded + 2 * page)
    allocation.made = ordering.now(stream_pointer())
    memory = np.frombuffer(allocation, np.uint8)
    for offset in (0, page + padded):
        assert _libc.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), page, 0) == 0
    start = page if Settings.reversed else page + (padded - size) // 16 * 16
    memory[start : start + size] = 0xFF
    return memory[start : start + size].view(dtype).reshape(shape)


def to_device(value, axes=None):
    """A new array is in C order, or has these `axes` from the outermost in memory."""
    if isinstance(value, tuple | list):
        return type(value)(map(to_device, value))
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if not isinstance(owner_of(value), _Allocation):
        axes = range(value.ndim) if axes is None else axes
        copy = allocate([value.shape[k] for k in axes], value.dtype.newbyteorder("="))
        copy = copy.transpose([list(axes).index(k) for k in range(value.ndim)])
        copy[...] = value
        value = copy
    return ndarray(value)


def axes_in_order(array, order):
    """The layout that CuPy gives to a copy."""
    axes = range(array.ndim)
    if order == "C" or (order != "F" and array.flags.c_contiguous):
        return axes
    if order == "F" or array.flags.f_contiguous:
        return axes[::-1]
    return sorted(axes, key=lambda k: -abs(array.strides[k])) if order == "K" else axes


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a NumPy array cannot be an operand on the GPU")
    if isinstance(value, tuple | list):
        return type(value)(map(_unwrap, value))
    return value.wrapped if isinstance(value, ndarray) else value


def _check_operands(operands):
    for operand in operands:
        if isinstance(operand, list | tuple):
            raise TypeError("CuPy's ufuncs refuse lists")
        if isinstance(operand, int) and type(operand) not in (int, bool):
            raise TypeError(f"CuPy's ufuncs refuse subclasses of int, such as {type(operand)}")


def on_device(function, real=None, elementwise=False):
    """Run a NumPy function on stand-ins, if CuPy's function of that name takes such a call."""

    def call(*arguments, **keywords):
        if inspect.isfunction(real):
            inspect.signature(real).bind(*arguments, **keywords)
        elif "where" in keywords:
            raise TypeError("CuPy has no `where` argument")
        if elementwise or isinstance(real, real_cupy.ufunc):
            _check_operands(arguments)
            require_device()
        with np.errstate(all="ignore"):
            keywords = {name: _unwrap(value) for name, value in keywords.items()}
            return to_device(function(*_unwrap(arguments), **keywords))

    return call


class ndarray:
    __module__ = "cupy"
    __array_ufunc__ = None

    def __init__(self, wrapped):
        self.wrapped = wrapped

    def __array__(self, *arguments, **keywords):
        raise TypeError("implicit conversion to a NumPy array is not allowed; use .get()")

    def __reduce__(self):
        return to_device, (self.wrapped.copy(), axes_in_order(self.wrapped, "A"))

    def get(self):
        ordering.finish(stream_pointer())
        return self.wrapped.copy()

    def astype(self, dtype, order="K", *, copy=True):
        with np.errstate(all="ignore"):
            result = self.wrapped.astype(dtype, order, copy=copy)
        return to_device(result, axes_in_order(self.wrapped, order))

    def copy(self, order="C"):
        return self.astype(self.dtype, order)

    def set(self, arr, stream=None):
        assert (arr.shape, arr.dtype) == (self.wrapped.shape, self.wrapped.dtype)
        assert arr.flags.c_contiguous
        ordering.begin_upload(arr, stream.ptr if stream else stream_pointer())
        self.wrapped[...] = arr

    def __getattr__(self, name):
        if name.startswith("_") or not hasattr(real_cupy.ndarray, name):
            raise AttributeError(name)
        value = getattr(self.wrapped, name)
        return on_device(value) if callable(value) else to_device(value)

    def __getitem__(self, key):
        key = _unwrap(key if isinstance(key, tuple) else (key,))
        return to_device(self.wrapped[key if any(k is ... for k in key) else (*key, ...)])

    def __setitem__(self, key, value):
        require_device()
        keys = _unwrap(key if isinstance(key, tuple) else (key,))
        if isinstance(value, list | tuple | range):
            raise ValueError("CuPy cannot fill an array from a list")
        value = _unwrap(value)
        if len(keys) == 1 and np.ndim(keys[0]) == 1 and np.asarray(keys[0]).dtype != bool:
            # Of repeated indices any may win, so let it be the first, where NumPy has the last.
            value = np.broadcast_to(value, (len(keys[0]), *self.wrapped.shape[1:]))[::-1]
            keys = (keys[0][::-1],)
        self.wrapped[keys] = value

    def __dlpack__(self, **keywords):
        raise BufferError("the stand-in has no CUDA memory to export")

    def __dlpack_device__(self):
        return 2, 0


for _name in "add sub mul truediv floordiv mod matmul and or xor pow".split():  # noqa: SIM905
    for _method in (f"__{_name}__", f"__r{_name}__", f"__i{_name}__"):
        setattr(ndarray, _method, on_device(getattr(np.ndarray, _method), elementwise=True))
for _name in "lt le gt ge eq ne neg abs invert".split():  # noqa: SIM905
    setattr(ndarray, f"__{_name}__", on_device(getattr(operator, _name), elementwise=True))
for _convert in (bool, int, float, len):
    setattr(ndarray, f"__{_convert.__name__}__", lambda self, f=_convert: f(self.wrapped))
