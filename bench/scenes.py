"""Large pairs that are quick to make."""

import cv2
import numpy as np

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
