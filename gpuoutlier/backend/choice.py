"""Decides where a job runs."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import DeviceError, InputError
from .arrays import gpu_index
from .cpu.threads import thread_count
from .device import CPU, Array, Device
from .gpu import open_gpu

# Estimates, not yet measured on hardware. They err towards staying on the CPU.
_COPY_NANOSECONDS_PER_BYTE = 0.2
_LEAST_GAIN_NANOSECONDS = 50e6
_PLAIN = frozenset({np.ndarray})


class Choice(NamedTuple):
    device: Device
    reason: str


_TOO_SMALL = Choice(CPU, "the job would not repay the copy to a GPU")


def choose(request: str, arrays: Sequence[Array], cost: float, copies: float = 0) -> Choice:
    """The device for a job on these arrays that would take one core about `cost` ns.

    A job that cannot go in pieces needs room for `copies` of them.
    """
    source = "device"
    if request == "auto" and (setting := os.environ.get("GPUOUTLIER_DEVICE")):
        request, source = setting, "GPUOUTLIER_DEVICE"
    if isinstance(request, str) and request == "auto" and cost < _LEAST_GAIN_NANOSECONDS:
        if _PLAIN.issuperset(map(type, arrays)):  # Small calls notice the rest.
            return _TOO_SMALL
    elif isinstance(request, str) and request == "cpu":
        return Choice(CPU, f"{source} is 'cpu'")
    match = re.fullmatch(r"auto|cpu|gpu(?::(\d+))?", request) if isinstance(request, str) else None
    if not match:
        raise InputError(f"{source} must be 'auto', 'cpu', 'gpu' or 'gpu:N', not {request!r}")
    resident = [index for index in map(gpu_index, arrays) if index is not None]
    if request != "auto":
        try:
            gpu = open_gpu(int(match[1]) if match[1] else next(iter(resident), None))
        except DeviceError as error:
            raise DeviceError(f"{source} is {request!r}, but {error}") from None
        return Choice(gpu, f"{source} is {request!r}")
    if resident:
        return Choice(open_gpu(resident[0]), "the input is on that GPU")
    size = sum(array.nbytes for array in arrays)
    if cost / thread_count() - size * _COPY_NANOSECONDS_PER_BYTE < _LEAST_GAIN_NANOSECONDS:
        return _TOO_SMALL
    try:
        gpu = open_gpu()
    except DeviceError as error:
        return Choice(CPU, str(error))
    if not gpu.holds(arrays, copies):
        return Choice(CPU, "the input does not fit in the GPU's free memory")
    return Choice(gpu, "a GPU works, and takes the jobs that repay the copy")
