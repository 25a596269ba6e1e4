"""The parts of CuPy that only the benchmarks use. Import this before the stand-in replaces CuPy."""

import sys
from types import SimpleNamespace

import numpy as np
import scipy.ndimage
from cupyx.scipy import ndimage as real_ndimage

from . import standin
from .arrays import on_device

_FILTERS = ("binary_opening", "correlate", "grey_opening")


def _default_rng(seed):
    """CuPy's generator has fewer methods than NumPy's, but it has these."""
    generator, names = np.random.default_rng(seed), ("random", "standard_normal")
    return SimpleNamespace(**{name: on_device(getattr(generator, name)) for name in names})


def _nothing():
    pass


def extend(monkeypatch):
    filters = {n: on_device(getattr(scipy.ndimage, n), getattr(real_ndimage, n)) for n in _FILTERS}
    monkeypatch.setitem(sys.modules, "cupyx.scipy.ndimage", SimpleNamespace(**filters))
    monkeypatch.setattr(standin.cuda.runtime, "deviceSynchronize", _nothing, raising=False)
    pool = SimpleNamespace(
        **{"free_all_blocks": _nothing} | vars(standin.get_default_memory_pool())
    )
    for name, value in {
        "random": SimpleNamespace(default_rng=_default_rng),
        "get_default_memory_pool": lambda: pool,
        "get_default_pinned_memory_pool": lambda: pool,
    }.items():
        monkeypatch.setitem(vars(standin), name, value)
