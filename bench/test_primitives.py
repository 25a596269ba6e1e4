import cv2
import numpy as np
import pytest

import gpuoutlier as go

from . import peers, scenes

FOOTPRINTS = {
    "5 x 5": np.ones((5, 5), np.uint8),
    "51 x 51": np.ones((51, 51), np.uint8),
    "disk 15": cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15)),
}


def opencv_opening(mask, footprint):
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, footprint)


@pytest.mark.parametrize("opening", [go.morphology.opening, opencv_opening])
@pytest.mark.parametrize(
    ("side", "name"), [(4096, "5 x 5"), (4096, "51 x 51"), (4096, "disk 15"), (512, "5 x 5")]
)
def test_opening(opening, side, name, benchmark):
    mask, footprint = scenes.pair((side, side))[0] > 100, FOOTPRINTS[name]
    benchmark.group = f"opening {side} x {side} by {name}"
    opening(mask, footprint)
    assert np.array_equal(benchmark(opening, mask, footprint), opencv_opening(mask, footprint))


@pytest.mark.parametrize("fit", [go.polyfit, peers.numpy_fits])
@pytest.mark.parametrize("shape", [(10_000, 1000), (200_000, 20), (1, 5_000_000)])
def test_cubic_fits(fit, shape, benchmark):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, shape)
    y = np.cos(2 * x) + rng.normal(0, 0.05, shape)
    benchmark.group = f"cubic fits {shape}"
    fit(x, y, 3)
    np.testing.assert_allclose(benchmark(fit, x, y, 3), peers.numpy_fits(x, y, 3), atol=1e-9)
