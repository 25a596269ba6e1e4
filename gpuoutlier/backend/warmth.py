"""What it would cost to start CUDA, and to compile a kernel that CuPy may have cached."""

import contextlib
import os
from pathlib import Path

from ..version import __version__
from .work import Job

_STARTING_SECONDS = 1.0  # to import CuPy and make a context
_LOADING_SECONDS = 0.2  # to translate a job's kernels, and find them in the cache
_loaded: set[str] = set()


def _mark(kernel: str) -> Path:
    """It lies among CuPy's compiled kernels, so that it is deleted with them."""
    folder = os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")
    return Path(folder, f"gpuoutlier-{__version__}-{kernel}")


def note_loaded(kernel: str) -> None:
    _loaded.add(kernel)
    with contextlib.suppress(OSError):
        _mark(kernel).touch()


def has_started() -> bool:
    return bool(_loaded)


def seconds_to_warm(job: Job) -> float:
    seconds = 0.0 if has_started() else _STARTING_SECONDS
    for work in job:
        if work.kernel not in _loaded:
            seconds += _LOADING_SECONDS if os.path.exists(_mark(work.kernel)) else work.compiling
    return seconds
