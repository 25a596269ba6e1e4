"""Options that the tests and the benchmarks share."""

import importlib.util
import os
import zlib

import pytest

from gpuoutlier import DeviceError
from gpuoutlier.backend.gpu import open_gpu


def pytest_addoption(parser):
    add = parser.getgroup("gpu").addoption
    add("--require-gpu", action="store_true", help="stop at once unless a real GPU works")
    add("--both-orders", action="store_true", help="emulate each test with threads in both orders")
    add("--no-gpu-pool", action="store_true", help="allocate each array alone, for memcheck")
    add("--gpu-table", metavar="PATH", help="where bench/gpu writes its Markdown tables")
    add("--rehearse", action="store_true", help="run bench/gpu at tiny sizes, and time nothing")


def pytest_configure(config):
    if config.option.require_gpu:
        try:
            open_gpu(0)
        except DeviceError as error:
            raise pytest.UsageError(f"--require-gpu was given, but {error}") from None
    if config.option.no_gpu_pool:
        import cupy

        cupy.cuda.set_allocator(None)  # An overrun within the pool's blocks would go unseen.
    if importlib.util.find_spec("rasterio"):  # pytest imports the class that a filter names.
        config.addinivalue_line("filterwarnings", "ignore::rasterio.errors.NotGeoreferencedWarning")
    # Child processes must find the package too, where it is not installed.
    paths = str(config.rootpath), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def _emulated_orders(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return [one for one in values if isinstance(one, str) and one.startswith("emulated")]


def _has_wanted_order(item):
    """Many tests reach each kernel, so one order of threads a test still tries it in both."""
    orders = _emulated_orders(item)
    name = item.nodeid.replace("emulated-reversed", "emulated")
    return not orders or orders[0].endswith("reversed") == zlib.crc32(name.encode()) % 2


@pytest.hookimpl(tryfirst=True)  # Before `-m` looks at the marks.
def pytest_collection_modifyitems(config, items):
    if not config.option.both_orders:
        items[:] = filter(_has_wanted_order, items)
    for item in items:
        if _emulated_orders(item) or "emulated" in item.fixturenames:
            item.add_marker("slow")


def pytest_report_header():
    try:
        return f"GPU: {open_gpu(0).model}"
    except DeviceError as error:
        return f"GPU: none, so its tests are emulated or skipped ({error})"
