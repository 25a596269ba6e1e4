"""Devices, transfers and kernels. Only this package imports CuPy or Numba."""

from .arrays import Origin, Strided, adopt
from .choice import choose
from .device import CPU, Array, Device, to_host

__all__ = ["CPU", "Array", "Device", "Origin", "Strided", "adopt", "choose", "to_host"]
