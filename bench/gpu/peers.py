"""What a user with a GPU would run instead."""

import importlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gpuoutlier.backend.cpu.threads import thread_count
from gpuoutlier.selfcheck.problems import FULL_SCALE, strips

SAMPLE_PIXELS = 8192


def _ndimage():
    return importlib.import_module("cupyx.scipy.ndimage")  # Late, since it may be the stand-in.


def _trimmed_fit(xp, x, y):
    """A quadratic's coefficients, and weights that turn squared residuals into a mean score."""
    terms = xp.concatenate([xp.ones((len(x), 1)), x, x * x], axis=1)
    kept = xp.ones((len(x), 1))
    for _ in range(5):
        coefficients = xp.linalg.solve((kept * terms).T @ terms, (kept * terms).T @ y)
        squares = (y - terms @ coefficients) ** 2
        weights = kept.sum() / (kept * squares).sum(axis=0) / y.shape[1]
        kept = (squares @ weights < 2.5**2)[:, None].astype(np.float64)
    return coefficients.astype(np.float32), weights.astype(np.float32)


def _squared_score(x, y, coefficients, weights):
    bands = x.shape[1]
    residuals = y - coefficients[0]
    residuals -= x @ coefficients[1 : 1 + bands]
    residuals -= (x * x) @ coefficients[1 + bands :]
    residuals *= residuals
    return residuals @ weights


def cupy_changes(xp, reference, image):
    """`Adaptive`'s main steps: trimmed quadratics both ways on a sample, a score, a majority.

    It leaves out the robust start and the models of light and noise, which favours it.
    """
    height, width, bands = reference.shape
    scale = np.float32(1 / FULL_SCALE[reference.dtype.name])
    places = (xp.random.default_rng(0).random(SAMPLE_PIXELS) * (height * width - 1)).astype(int)
    u, v = (scale * array.reshape(-1, bands)[places] for array in (reference, image))
    forward, backward = _trimmed_fit(xp, v, u), _trimmed_fit(xp, u, v)
    flagged = xp.empty((height, width), bool)
    for rows in strips(height, width):
        u, v = (scale * array[rows].reshape(-1, bands) for array in (reference, image))
        score = _squared_score(v, u, *forward) + _squared_score(u, v, *backward)
        flagged[rows] = score.reshape(-1, width) > 2 * 3.3**2
    return _ndimage().correlate(flagged.view(np.uint8), xp.ones((3, 3), np.float32)) > 4


def binary_opening(xp, mask, size):
    return _ndimage().binary_opening(mask, xp.ones((size, size), bool))


def grey_opening(xp, mask, size):
    """It takes a square one axis at a time, which `binary_opening` does not."""
    return _ndimage().grey_opening(mask.view(np.uint8), size=(size, size)).view(bool)


def usac_fast(cv2, sources, targets):
    def inliers(source, target):
        _, mask = cv2.findHomography(source, target, cv2.USAC_FAST, 3.0, confidence=0.999)
        return np.zeros(len(source), bool) if mask is None else mask.ravel() > 0

    with ThreadPoolExecutor(thread_count()) as pool:  # OpenCV releases the interpreter's lock.
        return np.array(list(pool.map(inliers, sources, targets)))
