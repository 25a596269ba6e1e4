"""A device array that wraps a NumPy one and refuses what CuPy refuses."""

import ctypes
import inspect
import mmap
import operator

import cupy as real_cupy
import numpy as np

_libc = ctypes.CDLL(None)


class Settings:
    # Threads run last to first, and arrays touch the guard page before them, not the one after.
    reversed = False


def allocate(shape, dtype):
    """Memory between two inaccessible pages, filled with bytes that read as NaN or -1."""
    size, page = int(np.prod(shape)) * np.dtype(dtype).itemsize, mmap.PAGESIZE
    padded = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, padded + 2 * page), np.uint8)
    for offset in (0, page + padded):
        assert _libc.mprotect(ctypes.c_void_p(memory.ctypes.data + offset), page, 0) == 0
    start = page if Settings.reversed else page + (padded - size) // 16 * 16
    memory[start : start + size] = 0xFF
    return memory[start : start + size].view(dtype).reshape(shape)


def to_device(value):
    if isinstance(value, tuple | list):
        return type(value)(map(to_device, value))
    if not isinstance(value, np.ndarray | np.generic):
        return value
    base = value
    while isinstance(base, np.ndarray):
        base = base.base
    if not isinstance(getattr(base, "obj", base), mmap.mmap):
        copy = allocate(value.shape, value.dtype.newbyteorder("="))
        copy[...] = value
        value = copy
    return ndarray(value)


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a NumPy array cannot be an operand on the GPU")
    if isinstance(value, tuple | list):
        return type(value)(map(_unwrap, value))
    return value.wrapped if isinstance(value, ndarray) else value


def on_device(function, real=None):
    """Run a NumPy function on stand-ins, if CuPy's function of that name takes such a call."""

    def call(*arguments, **keywords):
        if inspect.isfunction(real):
            inspect.signature(real).bind(*arguments, **keywords)
        elif "where" in keywords:
            raise TypeError("CuPy has no `where` argument")
        if isinstance(real, real_cupy.ufunc) and any(isinstance(a, list) for a in arguments):
            raise TypeError("CuPy's ufuncs refuse lists")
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

    def get(self):
        return self.wrapped.copy()

    def set(self, arr, stream=None):
        assert (arr.shape, arr.dtype) == (self.wrapped.shape, self.wrapped.dtype)
        assert arr.flags.c_contiguous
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
        self.wrapped[_unwrap(key)] = _unwrap(value)

    def __dlpack__(self, **keywords):
        raise BufferError("the stand-in has no CUDA memory to export")

    def __dlpack_device__(self):
        return 2, 0


for _name in "add sub mul truediv floordiv matmul and or xor pow".split():  # noqa: SIM905
    for _method in (f"__{_name}__", f"__r{_name}__", f"__i{_name}__"):
        setattr(ndarray, _method, on_device(getattr(np.ndarray, _method)))
for _name in "lt le gt ge eq ne neg abs invert".split():  # noqa: SIM905
    setattr(ndarray, f"__{_name}__", on_device(getattr(operator, _name)))
for _convert in (bool, int, float, len):
    setattr(ndarray, f"__{_convert.__name__}__", lambda self, f=_convert: f(self.wrapped))
