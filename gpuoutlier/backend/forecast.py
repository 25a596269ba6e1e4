"""How long a job would take on each device: as measured here, or else as estimated."""

import functools
import hashlib
import json
from typing import NamedTuple

from ..version import __version__
from .cpu import cache
from .cpu.threads import thread_count
from .gpu import Gpu
from .work import Job, Work

COPY = "copy"  # Its unit is a byte of ordinary host memory.
_EFFICIENCY = 0.5  # of a card's peak rate of instructions
_SECONDS_A_BYTE = 1e-10
_MEMORY_SECONDS_A_BYTE = 1e-11  # of the host, which more cores do not lower


class Timing(NamedTuple):
    """In seconds."""

    call: float
    unit: float


class Timings(NamedTuple):
    """By the names of the kinds of work."""

    cpu: dict[str, Timing]
    gpu: dict[str, Timing]
    threads: int


def on_cpu(job: Job, size: int, measured: Timings | None) -> float:
    """For `size` bytes of input."""

    def timing(work: Work) -> Timing:
        threads = 1 if work.is_serial else thread_count()
        if measured and (known := measured.cpu.get(work.name)):
            return Timing(
                known.call, known.unit * (1 if work.is_serial else measured.threads / threads)
            )
        return Timing(work.cpu_call, 1e-9 * work.core / threads)

    return max(total({work: timing(work) for work in job}, job), size * _MEMORY_SECONDS_A_BYTE)


def on_gpu(job: Job, gpu: Gpu, measured: Timings | None) -> float:
    def timing(work: Work) -> Timing:
        if measured and (known := measured.gpu.get(work.name)):
            return known
        rate = _EFFICIENCY * gpu.instruction_rate / (gpu.processors if work.is_serial else 1)
        return Timing(work.gpu_call, max(work.instructions, work.doubles * gpu.double_ratio) / rate)

    return total({work: timing(work) for work in job}, job)


def copying(job: Job, size: int, measured: Timings | None) -> float:
    """The input one way, and the result the other."""
    each = measured.gpu[COPY].unit if measured else _SECONDS_A_BYTE
    return each * size * (1 + max(work.returned for work in job))


def total(timings: dict[Work, Timing], job: Job) -> float:
    units = sum(timings[work].unit * count for work, count in job.items())
    return units + timings[[*job][-1]].call


def _name(gpu: Gpu) -> str:
    # Not the host's name, which changes with each container.
    from llvmlite.binding import get_host_cpu_name

    machine = repr((__version__, get_host_cpu_name(), gpu.model))
    return f"timings-{hashlib.sha256(machine.encode()).hexdigest()[:24]}"


def keep(gpu: Gpu, timings: Timings) -> None:
    cache.save(_name(gpu), json.dumps(timings).encode())
    recall.cache_clear()


@functools.cache
def recall(gpu: Gpu) -> Timings | None:
    if (kept := cache.load(_name(gpu))) is None:
        return None
    *devices, threads = json.loads(kept)
    on_host, on_card = ({name: Timing(*pair) for name, pair in one.items()} for one in devices)
    return Timings(on_host, on_card, threads)
