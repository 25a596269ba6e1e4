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


def test_only_pinned_memory_is_waited_for(emulated, monkeypatch):
    device, waits = gpu.open_gpu(), []

    def refill(frame):
        frame[:] = 1
        sent = device.put(frame)
        frame[:] = 2
        return sent.get().tolist()

    assert refill(device.staging(3, np.uint8)) == [1, 1, 1]
    monkeypatch.setattr(gpu.Gpu, "wait", lambda self: waits.append(self))
    assert (refill(np.empty(3)), waits) == ([1, 1, 1], [])
    with pytest.raises(RuntimeError, match="pinned memory changed"):
        refill(device.staging(3, np.uint8))


def test_a_long_launch_is_cut_up(cupy, monkeypatch):
    device, ranges, launch = gpu.open_gpu(), [], gpu.Gpu._launch
    monkeypatch.setattr(
        gpu.Gpu, "_launch", lambda *given: ranges.append(given[-1][:2]) or launch(*given)
    )
    target = cupy.empty(2500, np.int64)
    device.run(gpu.count_up, 2500, target, cost=gpu.LONGEST_LAUNCH / 1000)
    assert ranges == [(0, 1000), (1000, 2000), (2000, 2500)]
    assert target.get().tolist() == list(range(2500))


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
