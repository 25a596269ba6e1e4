"""Runs each kind of work at two sizes on both devices, and fits a time to a call and to a unit."""

import contextlib
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ..backend import CPU, Array, Device, forecast, to_host, work
from ..backend.choice import recording
from ..backend.cpu.threads import thread_count
from ..backend.forecast import Timing, Timings
from ..backend.gpu import Gpu
from ..backend.work import Job, Work
from . import problems
from .problems import Problem

_MOST_DIFFERING = 0.01  # of an answer's values: devices round differently, and searches then part
_ROUNDS, _ENOUGH_SECONDS = 5, 0.15
_NEVER = 1e9  # seconds
_COPIED_BYTES = 1 << 27


class Trial(NamedTuple):
    work: Work
    make: Callable[..., Problem]
    sizes: tuple[tuple[Any, ...], ...]  # the arguments of a small problem and of a large one


# A job may hold other kinds of work than its own. Those come before it.
TRIALS = (
    Trial(work.PIXELS, problems.changes, (((256, 256),), ((6000, 6000),))),
    Trial(work.PAIRS, problems.changes, (((2, 256, 256),), ((128, 256, 256),))),
    Trial(work.RERUN, problems.rerun, (((256, 256),), ((4000, 4000),))),
    Trial(work.ALIGNMENT, problems.aligned, (((256, 256),), ((3000, 3000),))),
    Trial(work.MORPHOLOGY, problems.opening, ((256, 5), (8000, 5))),
    Trial(work.POLYFIT, problems.polynomial, ((1000,), (8_000_000,))),
    Trial(work.ROWS, problems.plane, ((2000, 0.6), (10_000_000, 0.6))),
    Trial(work.PROBLEMS, problems.homographies, ((1,), (2000,))),
    Trial(work.SEGMENTS, problems.segments, ((20_000,), (3_000_000,))),
    Trial(work.TERRAIN, problems.terrain, ((5000,), (300_000,))),
    Trial(work.NORMALS, problems.normals, ((1000,), (200_000,))),
    Trial(work.STRAYS, problems.strays, ((1000,), (400_000,))),
    Trial(work.TABLE_ROWS, problems.tables, (((5000, 5),), ((2_000_000, 5),))),
    Trial(work.SHORT_TABLES, problems.tables, (((20, 30, 3),), ((10_000, 30, 3),))),
    Trial(work.TABLES, problems.tables, (((1, 600, 5),), ((100, 600, 5),))),
    Trial(work.WIDE_TABLES, problems.tables, (((1000, 30),), ((1500, 120),))),
)


class Outcome(NamedTuple):
    """Of one size. Times are in seconds, with the input already on each device."""

    job: str
    shape: tuple[int, ...]
    cpu: float | None
    gpu: float | None
    fault: str | None


def _timed(call: Callable[[], Any], device: Device) -> tuple[float, Any]:
    """The best time after the first, which may compile."""
    answer, times = call(), list[float]()
    while len(times) < _ROUNDS and sum(times) < _ENOUGH_SECONDS:
        device.wait()
        start = time.perf_counter()
        answer = call()
        device.wait()
        times.append(time.perf_counter() - start)
    return min(times), answer


def _fault(problem: Problem, on_cpu: np.ndarray, on_gpu: Array) -> str | None:
    ours = to_host(on_gpu)
    alike = (
        np.isclose(ours, on_cpu, atol=0.01, equal_nan=True)
        if ours.dtype.kind == "f"
        else ours == on_cpu
    )
    if (differing := 1 - alike.mean()) > _MOST_DIFFERING:
        return f"{differing:.1%} of the answers differ"
    for device, answer in ("GPU", ours), ("CPU", on_cpu):
        if not problem.is_right(answer):
            return f"the {device} misses what was planted"
    return None


def _compile(trial: Trial, gpu: Gpu) -> None:
    with gpu.active(), contextlib.suppress(Exception):  # The trial itself will report it.
        problem = trial.make(np, *trial.sizes[0])
        for device in "cpu", gpu.name:
            problem.solve(*problem.inputs, device=device)


def _attempt(trial: Trial, size: tuple[Any, ...], gpu: Gpu) -> tuple[Outcome, Job]:
    problem = trial.make(np, *size)  # on the host, so that a faulty card cannot spoil the input
    name, shape = trial.work.name, problem.inputs[0].shape
    with recording() as jobs:
        here, expected = _timed(lambda: problem.solve(*problem.inputs, device="cpu"), CPU)
    try:
        with gpu.active():
            inputs = list(map(gpu.put, problem.inputs))
            there, found = _timed(lambda: problem.solve(*inputs, device=gpu.name), gpu)
            return Outcome(name, shape, here, there, _fault(problem, expected, found)), jobs[0]
    except Exception as error:  # Whatever goes wrong is what the user wants to hear of.
        return Outcome(name, shape, here, None, f"{type(error).__name__}: {error}"), jobs[0]


def _fitted(own: Work, jobs: list[Job], times: list[float], known: dict[str, Timing]) -> Timing:
    small, large = (
        seconds
        - sum(
            known[other.name].unit * job[other]
            for other in job
            if other is not own and other.name in known
        )
        for job, seconds in zip(jobs, times, strict=True)
    )
    unit = max(large - small, 0.0) / (jobs[1][own] - jobs[0][own])
    return Timing(max(small - unit * jobs[0][own], 0.0), unit)


def run_trials(gpu: Gpu) -> Iterator[Outcome]:
    """At the end it keeps the timings for `"auto"`, which then avoids any work that failed."""
    timings = Timings({}, {}, thread_count())
    with warnings.catch_warnings(action="ignore"):
        with ThreadPoolExecutor(thread_count()) as pool:
            list(pool.map(lambda trial: _compile(trial, gpu), TRIALS))
        with gpu.active():
            values = np.ones(_COPIED_BYTES, np.uint8)
            timings.gpu[forecast.COPY] = Timing(
                0.0, _timed(lambda: gpu.put(values), gpu)[0] / values.nbytes
            )
        for trial in TRIALS:
            outcomes, jobs = map(
                list, zip(*(_attempt(trial, size, gpu) for size in trial.sizes), strict=True)
            )
            yield from outcomes
            name = trial.work.name
            timings.cpu[name] = _fitted(
                trial.work, jobs, [one.cpu for one in outcomes], timings.cpu
            )
            if any(one.fault for one in outcomes):
                timings.gpu[name] = Timing(_NEVER, _NEVER)
            else:
                timings.gpu[name] = _fitted(
                    trial.work, jobs, [one.gpu for one in outcomes], timings.gpu
                )
    forecast.keep(gpu, timings)
