"""A thread pool that survives a fork and keeps to the cores that the process may use."""

import contextlib
import functools
import math
import os
import queue
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ...errors import InputError

# Takes the count of launches and whether it is the caller; returns whether all is done.
Work = Callable[[np.ndarray, int], bool]
_UNWATCHED = np.zeros(1, np.int64)  # A launch on one thread leaves the helpers polling.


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
        self.jobs: queue.SimpleQueue[tuple[Work, threading.Lock]] = queue.SimpleQueue()
        self.size = 0
        self.launches = np.zeros(1, np.int64)

    def grow(self, size: int) -> None:
        # Python refuses new threads at shutdown; the caller then does all the work.
        with contextlib.suppress(RuntimeError):
            while self.size < size:
                threading.Thread(target=self._serve, name="gpuoutlier", daemon=True).start()
                self.size += 1

    def _serve(self) -> None:
        while True:
            work, busy = self.jobs.get()
            with busy:
                work(self.launches, 0)
            del work  # It holds the caller's arrays.


_pool = functools.cache(_Pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share(work: Work, most: int) -> None:
    """Run `work` here and on idle threads, `most` in all. Each run takes what is left to do."""
    pool, helpers = _pool(), []
    if most > 1:
        wanted = min(most, thread_count(), _allowance.most) - 1
        pool.grow(wanted)
        helpers = [threading.Lock() for _ in range(min(wanted, pool.size))]
        for busy in helpers:
            pool.jobs.put((work, busy))
    if not work(pool.launches if helpers else _UNWATCHED, 1):
        for busy in helpers:
            with busy:
                pass
