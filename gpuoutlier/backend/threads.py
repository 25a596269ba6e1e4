"""A thread pool that survives a fork and keeps to the cores that the process may use."""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..errors import InputError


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


@functools.cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "gpuoutlier")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share(work: Callable[[], None], most: int) -> None:
    """Run `work` here and on idle threads, `most` in all. Each run takes what is left to do."""
    threads = thread_count() if most > 1 else 1
    helpers = []
    try:
        for _ in range(min(most, threads) - 1):
            helpers.append(_pool(threads - 1).submit(work))
    except RuntimeError:
        pass  # The interpreter is shutting down or out of threads: this one does it all.
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
