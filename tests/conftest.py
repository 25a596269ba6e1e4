"""`device` runs a test on the CPU and on the GPU: a real one if there is one, else emulated."""

import functools
import importlib.util
import math
import os
import shutil
import sys
from pathlib import Path

import pytest

from gpuoutlier import DeviceError
from gpuoutlier.backend import choice, gpu as gpu_backend, warmth

from .real_data import NO_REAL_DATA, REAL_DATA


@functools.cache
def has_real_gpu():
    try:
        return bool(gpu_backend.open_gpu(0))
    except DeviceError:
        return False


_REAL = pytest.param("gpu", marks=pytest.mark.gpu)
GPUS = [_REAL] if has_real_gpu() else ["emulated", "emulated-reversed"]
_emulated_probe = functools.cache(gpu_backend._probe.__wrapped__)


def emulate(monkeypatch, reverse):
    if not (sys.platform == "linux" and shutil.which("g++") and importlib.util.find_spec("cupy")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("emulation needs g++ and CuPy")
    from .emulation import arrays, standin

    monkeypatch.setitem(sys.modules, "cupy", standin)
    for name, module in standin.SCIPY.items():
        monkeypatch.setitem(sys.modules, f"cupyx.scipy.{name}", module)
    monkeypatch.setattr(arrays.Settings, "reversed", reverse)
    # An emulated kernel must not pass for one that is ready on a card.
    monkeypatch.setattr(warmth, "_loaded", set())
    monkeypatch.setattr(warmth, "_mark", lambda kernel: Path(os.devnull, kernel))
    monkeypatch.setattr(gpu_backend, "_probe", _emulated_probe)
    # Two warps and few blocks, so that small inputs cross every boundary.
    monkeypatch.setattr(gpu_backend, "BLOCK_THREADS", 64)
    monkeypatch.setattr(gpu_backend, "MOST_BLOCKS", 5)
    return standin


def _activate(name, monkeypatch):
    if name.startswith("emulated"):
        emulate(monkeypatch, name.endswith("reversed"))
    return "cpu" if name == "cpu" else "gpu"


@pytest.fixture(params=["cpu", *GPUS])
def device(request, monkeypatch):
    return _activate(request.param, monkeypatch)


@pytest.fixture(params=["cpu", *[_REAL] * has_real_gpu()])
def hardware(request):
    """A `device` that is never emulated, for tests of accuracy that run no kernel of their own."""
    return request.param


@pytest.fixture(params=GPUS)
def cupy(request, monkeypatch):
    """The module, real or not, for tests of the GPU alone. However small, its arrays stay there."""
    quicker = choice._quicker

    def at_home(job, arrays, home, *more):
        return quicker(job, arrays, home, *more) if home is None else choice.choose("auto", arrays)

    monkeypatch.setattr(choice, "_quicker", at_home)
    _activate(request.param, monkeypatch)
    return sys.modules["cupy"]


@pytest.fixture
def emulated(monkeypatch):
    """The stand-in, even where there is a real GPU."""
    return emulate(monkeypatch, False)


@pytest.fixture(autouse=True, scope="session")
def _every_variant(pytestconfig):
    if pytestconfig.option.both_orders:
        pytest.importorskip("tests.emulation.compilers").VARIANTS_CHECKED = math.inf


@pytest.fixture(autouse=True)
def _default_settings(monkeypatch):
    monkeypatch.delenv("GPUOUTLIER_DEVICE", raising=False)


@pytest.fixture
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip(NO_REAL_DATA)
    return REAL_DATA


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder; returns its status, output and errors."""
    main = pytest.importorskip("gpuoutlier.cli").main
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return call
