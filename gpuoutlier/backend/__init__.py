"""Devices, transfers and kernels. Only this package imports CuPy or LLVM."""

from . import work
from .arrays import Origin, Strided, adopt, adopt_missing
from .callers import follows_the_caller
from .choice import choose
from .device import CPU, Array, Device, as_rows, records_on_host, to_host

__all__ = [
    "CPU",
    "Array",
    "Device",
    "Origin",
    "Strided",
    "adopt",
    "adopt_missing",
    "as_rows",
    "choose",
    "follows_the_caller",
    "records_on_host",
    "to_host",
    "work",
]
