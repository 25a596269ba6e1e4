"""Large pairs that are quick to make."""

import cv2
import numpy as np
import pytest

from tests.scenes import block

FULL_SCALE = {"uint8": 255, "uint16": 4095, "float32": 1}


def pair(shape, dtype="uint8", seed=0):
    """A mild change of exposure, which a plain difference survives, and one changed block."""
    rng = np.random.default_rng(seed)
    coarse = rng.random((60, 60, *shape[2:]), np.float32)
    base = np.dstack([cv2.resize(c, shape[1::-1]) for c in np.atleast_3d(coarse).T]).reshape(shape)
    truth = block(shape, 0.05, (shape[0] // 3, shape[1] // 4))
    before = 0.1 + 0.6 * base
    after = 0.12 + 0.5 * base + 0.08 * base**2
    after[truth] += 0.22
    noisy = (x + 0.007 * rng.standard_normal(shape, np.float32) for x in (before, after))
    return *((FULL_SCALE[dtype] * x).astype(dtype) for x in noisy), truth


def photograph(name, size, seed=0):
    """As `pair`, from one of scikit-image's photographs, on which nothing was tuned."""
    scene = getattr(pytest.importorskip("skimage.data"), name)()
    more = [(0, max(wanted - side, 0)) for wanted, side in zip(size, scene.shape, strict=False)]
    before = np.float32(np.pad(scene, [*more, (0, 0)], "symmetric")[: size[0], : size[1]])
    rng, truth = np.random.default_rng(seed), block(size, 0.05, (size[0] // 3, size[1] // 4))
    after = 0.95 * before + 5
    after[truth] = (after[truth] + 128) % 256
    noisy = (x + 2 * rng.standard_normal(x.shape, np.float32) for x in (before, after))
    return *(x.clip(0, 255).astype(np.uint8) for x in noisy), truth
