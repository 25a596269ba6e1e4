import functools

import numpy as np
import pytest

import gpuoutlier as go
from tests.oracles import f1

from . import peers, scenes

pair = functools.lru_cache(maxsize=1)(scenes.pair)


def opencv(reference, image):
    cut = 0.11 * scenes.FULL_SCALE[reference.dtype.name]
    return peers.opencv_difference(reference, image, cut)


METHODS = {
    "adaptive": lambda reference, image: go.detect_changes(reference, image).mask,
    "rerun": lambda reference, image: go.detect_changes(reference, image, go.Rerun()).mask,
    "opencv": opencv,
    "ir-mad": peers.ir_mad,
    "scipy": peers.scipy_rerun,
}
CASES = [
    ((4096, 4096), "uint8", "adaptive", "opencv"),
    ((4096, 4096), "uint16", "adaptive", "opencv"),
    ((4096, 4096), "float32", "adaptive", "opencv"),
    ((4096, 4096, 3), "uint8", "adaptive", "opencv"),
    ((1080, 1920, 3), "uint8", "adaptive", "opencv"),
    ((240, 360, 3), "uint8", "adaptive", "opencv"),
    ((2048, 2048, 6), "uint16", "adaptive", "ir-mad"),
    ((1000, 1000, 13), "uint16", "adaptive", "ir-mad"),
    ((1024, 1024), "uint8", "rerun", "scipy"),
    ((1024, 1024), "float32", "rerun", "scipy"),
]


@pytest.mark.parametrize(
    ("shape", "dtype", "name"),
    [pytest.param(*case[:2], name, id=name) for case in CASES for name in case[2:]],
)
def test_one_pair(shape, dtype, name, benchmark):
    reference, image, truth = pair(shape, dtype)
    benchmark.group = f"{shape} {dtype}"
    METHODS[name](reference, image)
    assert f1(benchmark(METHODS[name], reference, image) > 0, truth) > 0.97


@pytest.mark.parametrize("name", ["adaptive", "opencv"])
@pytest.mark.parametrize(("count", "shape"), [(32, (1080, 1920, 3)), (500, (128, 128))])
def test_a_batch(name, count, shape, benchmark):
    reference, image, truth = pair(shape)
    references, images = (np.stack([x] * count) for x in (reference, image))
    benchmark.group = f"{count} pairs of {shape}"

    def run():
        if name == "opencv":
            return list(map(opencv, references, images))
        return go.detect_changes_batch(references, images).mask

    run()
    assert f1(benchmark(run)[-1] > 0, truth) > 0.97
