"""Made masks, and ways to find and check their regions."""

import itertools

import numpy as np

from gpuoutlier.backend import CPU
from gpuoutlier.regions import RegionFinder, rank

UTM = (10, 0, 500_000, 0, -10, 5_000_000)
SHEARED = (2, 1, -7, 0.5, 3, 11)


def noise(shape, share, seed=0):
    return np.random.default_rng(seed).random(shape) < share


def drawn(*rows):
    return np.array([[cell == "#" for cell in row] for row in rows])


def values_for(mask, bands=2):
    rng = np.random.default_rng(1)
    reference = rng.integers(0, 256, (*mask.shape, bands), np.uint8).transpose(2, 0, 1)
    compensated = rng.uniform(0, 255, reference.shape).astype(np.float32)
    return rng.uniform(3, 9, mask.shape).astype(np.float32), reference, compensated


def cuts(length, step, rng):
    """Every `step`, or at random if that is None."""
    inner = range(0, length, step) if step else np.flatnonzero(rng.random(length) < 0.25).tolist()
    return itertools.pairwise(sorted({0, *inner, length}))


def batches(mask, tile=(10**6, 10**6), *, values=None, device=CPU, **options):
    finder, rng = RegionFinder(*mask.shape, **options), np.random.default_rng(2)
    arrays = [device.put(array) for array in (mask, *(values or values_for(mask)))]
    for top, bottom in cuts(mask.shape[0], tile[0], rng):
        for left, right in cuts(mask.shape[1], tile[1], rng):
            own, *rest = (array[..., top:bottom, left:right] for array in arrays)
            yield finder.add(device, top, left, own, *(rest if own.any() else [None] * 3))


def find(*arguments, **options):
    return sorted(itertools.chain.from_iterable(batches(*arguments, **options)), key=rank)


def assert_valid(shapely, geometry):
    assert geometry.is_valid, shapely.is_valid_reason(geometry)
    for polygon in shapely.get_parts(geometry):
        assert polygon.exterior.is_ccw
        assert not any(hole.is_ccw for hole in polygon.interiors)
