"""A large scene is sampled in patches, and both devices draw the same ones."""

import numpy as np

from gpuoutlier.backend import choose, to_host
from gpuoutlier.change import sampling_region
from gpuoutlier.change.sample import draw_sample
from gpuoutlier.change.scene import Whole


def test_patches_on_the_gpu(cupy, monkeypatch):
    monkeypatch.setattr(sampling_region, "LEAST_PATCHED", 1 << 24)
    pixels, samples = np.random.default_rng(0).integers(0, 255, (1, 4400, 4400, 1), np.uint8), []
    for device in (choose(name).device for name in ("cpu", "gpu")):
        on_device = device.put(pixels)
        samples.append(to_host(draw_sample(device, Whole(on_device, on_device, None)).pixels))
    assert np.array_equal(*samples)
