"""A thread pool that survives a fork and keeps to the cores that the process may use."""

import contextlib
import ctypes
import functools
import math
import os
import queue
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from .frames import COUNT, GRAIN, TAKEN, TURN

_Launches = ctypes.c_int64 * 1
_UNWATCHED = _Launches()  # A launch on one thread leaves the helpers polling.
ALL_DONE, PAUSED = 1, 2  # Otherwise, helpers are still at work.
# In nanoseconds.
_WORTH_A_THREAD, _WORTH_A_CLAIM, _BETWEEN_SIGNALS = 60_000, 20_000, 50_000_000


class _Allowance(threading.local):
    most = 1 << 16


_allowance = _Allowance()


@contextlib.contextmanager
def at_most(threads: int) -> Iterator[None]:
    """For this thread's kernels, while other work has the rest of the cores."""
    before, _allowance.most = _allowance.most, threads
    try:
        yield
    finally:
        _allowance.most = before


def thread_count() -> int:
    """`GPUOUTLIER_THREADS` if set; otherwise what affinity and the container's quota allow."""
    if setting := os.environ.get("GPUOUTLIER_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"GPUOUTLIER_THREADS must be a whole number from 1, not {setting!r}")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _quota())


@functools.cache
def _quota(root: Path = Path("/sys/fs/cgroup")) -> int:
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if all((root / name).is_file() for name in names):
            quota, period = " ".join((root / name).read_text() for name in names).split()
            if quota.isdecimal():
                return math.ceil(int(quota) / int(period))
    return 1 << 16


class _Pool:
    """Unlike an executor, it lets the caller go on without waiting for a helper to wake."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        self.size = 0
        self.launches = _Launches()

    def grow(self, size: int) -> None:
        # Python refuses new threads at shutdown; the caller then does all the work.
        with contextlib.suppress(RuntimeError):
            while self.size < size:
                threading.Thread(target=self._serve, name="gpuoutlier", daemon=True).start()
                self.size += 1

    def _serve(self) -> None:
        while True:
            entry, frame, arguments, busy = self.jobs.get()
            with busy:
                entry(frame, self.launches, 0)
            del arguments  # They hold the caller's arrays.


_pool = functools.cache(_Pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share(entry: Callable[..., int], frame: Any, arguments: Any, count: int, cost: float) -> None:
    """Run a kernel here and on idle threads. Each takes what is left to do."""
    frame[COUNT] = count
    if count * cost < _WORTH_A_CLAIM:
        frame[GRAIN] = frame[TURN] = count
        entry(frame, _UNWATCHED, 1)
        return
    frame[GRAIN], frame[TURN] = int(_WORTH_A_CLAIM / cost) or 1, int(_BETWEEN_SIGNALS / cost)
    launches, helpers = _UNWATCHED, []
    try:
        if count > 1 and (most := int(count * cost / _WORTH_A_THREAD)) > 1:
            pool, wanted = _pool(), min(count, most, thread_count(), _allowance.most) - 1
            pool.grow(wanted)
            helpers = [threading.Lock() for _ in range(min(wanted, pool.size))]
            launches = pool.launches if helpers else launches
            for busy in helpers:
                pool.jobs.put((entry, frame, arguments, busy))
        while (outcome := entry(frame, launches, 1)) == PAUSED:
            pass  # Python handles Ctrl-C here.
    except BaseException:
        frame[TAKEN] = count  # The helpers take no more.
        raise
    if outcome != ALL_DONE:
        for busy in helpers:
            with busy:
                pass
