"""Copies to and from the card, and launches on a full one."""

from types import SimpleNamespace

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend import gpu, to_host

from ..conftest import has_real_gpu

SLEEP = """
extern "C" __global__ void sleep() {
  for (long long start = clock64(); clock64() - start < 200000000;) {}
}
"""


@pytest.mark.parametrize("kind", [0, 1], ids=["pageable", "pinned"])
def test_only_pinned_memory_is_waited_for(kind, emulated, monkeypatch):
    device, waits, found = gpu.open_gpu(), [], SimpleNamespace(type=kind)
    monkeypatch.setattr(emulated.cuda.runtime, "pointerGetAttributes", lambda address: found)
    monkeypatch.setattr(gpu.Gpu, "wait", lambda self: waits.append(self))
    device.put(np.ones(3))
    assert len(waits) == kind


@pytest.mark.gpu
@pytest.mark.skipif(not has_real_gpu(), reason="needs a real GPU")
@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("count", [1000, 1 << 25])
def test_a_buffer_may_be_refilled_while_the_card_is_busy(pinned, count):
    device = gpu.open_gpu()
    frame = (device.staging if pinned else np.empty)(count, np.uint8)
    frame[:] = 1
    device.put(frame)  # An allocation would wait for the card, so fill the pools first.
    device.xp.RawKernel(SLEEP, "sleep")((1,), (1,), ())
    sent = device.put(frame)
    frame[:] = 2
    assert (to_host(sent) == 1).all()


@pytest.mark.parametrize(
    ("statuses", "raised"), [([2], None), ([2, 2], go.DeviceError), ([700], RuntimeError)]
)
def test_a_launch_with_no_room_for_its_stacks(statuses, raised, emulated, monkeypatch):
    class DriverError(RuntimeError):
        def __init__(self, status):
            self.status = status

    def launch(*_):
        if left:
            raise DriverError(left.pop())

    device, left, freed = gpu.Gpu(0), list(statuses), []
    pool = SimpleNamespace(free_all_blocks=lambda: freed.append(True))
    module = SimpleNamespace(get_function=lambda name: launch)
    monkeypatch.setattr(emulated.cuda.driver, "CUDADriverError", DriverError)
    monkeypatch.setattr(emulated, "get_default_memory_pool", lambda: pool)
    monkeypatch.setattr(emulated, "RawModule", lambda **_: module)

    def attempt():
        with device.active():
            device.run(gpu.count_up, 2, emulated.zeros(2, np.int64), cost=1)

    if raised:
        with pytest.raises(raised) as caught:
            attempt()
        assert isinstance(caught.value, go.DeviceError) == (statuses[0] == 2)
    else:
        attempt()
    assert bool(freed) == (statuses[0] == 2)
