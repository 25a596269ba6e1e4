"""Decides where a job runs."""

import collections
import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import DeviceError, InputError
from . import forecast, warmth
from .arrays import gpu_index
from .device import CPU, Array, Device
from .gpu import open_gpu
from .work import Job, Work

_MARGIN = 1.25  # by which the device that lacks the input must be expected to win
_TRIFLE = 1e-3  # seconds, in which no card could take the input and answer
_PLAIN = frozenset({np.ndarray})


class Choice(NamedTuple):
    device: Device
    reason: str


_TOO_SMALL = Choice(CPU, "the CPU should be quicker")
_COLD = Choice(CPU, "the job would not repay starting the GPU and compiling for it")
# Seconds that a warm GPU would have saved so far. A loop of calls thus pays for the start once
# it has lost as much, and never takes more than twice as long as it might.
_foregone: collections.defaultdict[frozenset[Work], float] = collections.defaultdict(float)
_recorders: list[list[Job]] = []


def choose(
    request: str, arrays: Sequence[Array] = (), job: Job | None = None, *, copies: float = 0,
    unread: int = 0, repeats: int = 1,
) -> Choice:  # fmt: skip
    """The device for a job on these arrays; with no job, `"auto"` is wherever they lie.

    A job that cannot go in pieces needs room for `copies` of them. It also reads so many `unread`
    bytes from files, and will be done `repeats` times.
    """
    source = "device"
    if job and _recorders:
        _recorders[-1].append(job)
    if request == "auto" and (setting := os.environ.get("GPUOUTLIER_DEVICE")):
        request, source = setting, "GPUOUTLIER_DEVICE"
    if isinstance(request, str) and request == "auto":  # Small calls notice all the rest.
        if _PLAIN.issuperset(map(type, arrays)) and not (job and _core_seconds(job) > _TRIFLE):
            return _TOO_SMALL
    elif isinstance(request, str) and request == "cpu":
        return Choice(CPU, f"{source} is 'cpu'")
    match = re.fullmatch(r"auto|cpu|gpu(?::(\d+))?", request) if isinstance(request, str) else None
    if not match:
        raise InputError(f"{source} must be 'auto', 'cpu', 'gpu' or 'gpu:N', not {request!r}")
    home = next((index for index in map(gpu_index, arrays) if index is not None), None)
    if request != "auto":
        try:
            gpu = open_gpu(int(match[1]) if match[1] else home)
        except DeviceError as error:
            raise DeviceError(f"{source} is {request!r}, but {error}") from None
        return Choice(gpu, f"{source} is {request!r}")
    if not job:
        return _TOO_SMALL if home is None else Choice(open_gpu(home), "the input is on that GPU")
    return _quicker(job, arrays, home, copies, unread, repeats)


def _core_seconds(job: Job) -> float:
    seconds = 0.0
    for work, units in job.items():
        seconds += 1e-9 * work.core * units
    return seconds


def _quicker(
    job: Job, arrays: Sequence[Array], home: int | None, copies: float, unread: int, repeats: int
) -> Choice:
    size = unread + sum(array.nbytes for array in arrays)
    on_card = sum(array.nbytes for array in arrays if gpu_index(array) is not None)
    kinds = frozenset(job)

    def is_cold(gain: float) -> bool:
        if _foregone[kinds] + repeats * gain >= warmth.seconds_to_warm(job):
            return False
        _foregone[kinds] += repeats * gain
        return True

    if home is None and not warmth.has_started():  # Would even the best card be worth starting?
        best = [*job][-1].gpu_call + forecast.copying(job, size, None)
        if (gain := forecast.on_cpu(job, size, None) - best) <= 0:
            return _TOO_SMALL
        if is_cold(gain):
            return _COLD
    try:
        gpu = open_gpu(home)
    except DeviceError as error:
        return Choice(CPU, str(error))
    measured = forecast.recall(gpu)
    here = forecast.on_cpu(job, size, measured) + forecast.copying(job, on_card, measured)
    there = forecast.on_gpu(job, gpu, measured) + forecast.copying(job, size - on_card, measured)
    if there * _MARGIN > here if home is None else there > here * _MARGIN:
        return _TOO_SMALL
    if not gpu.holds(arrays, copies):
        return Choice(CPU, "the input does not fit in the GPU's free memory")
    # Whoever keeps input on the card has started it, and as a rule brings more.
    if home is None and is_cold(here - there):
        return _COLD
    return Choice(gpu, "the GPU should be quicker")


@contextlib.contextmanager
def recording() -> Iterator[list[Job]]:
    """Lists the jobs that are put to `choose`."""
    _recorders.append([])
    try:
        yield _recorders[-1]
    finally:
        _recorders.pop()
