"""What a user would run instead."""

import cv2
import numpy as np
from scipy import linalg, ndimage, special

from tests import oracles

SQUARE = np.ones((5, 5), np.uint8)


def opencv_difference(reference, image, cut):
    """No regression: this is right only when the exposure has not changed."""
    difference = cv2.absdiff(reference, image)
    if difference.ndim == 3:
        difference = cv2.cvtColor(difference, cv2.COLOR_RGB2GRAY)
    mask = cv2.compare(difference, cut, cv2.CMP_GT)
    for operation in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
        mask = cv2.morphologyEx(mask, operation, SQUARE)
    return mask


def scipy_rerun(reference, image):
    flagged = oracles.rerun(reference, image)[0] > 3.3
    return ndimage.binary_closing(ndimage.binary_opening(flagged, SQUARE), SQUARE)


def mad_distances(reference, image):
    """Nielsen's IR-MAD, by up to 30 rounds on up to 60,000 pixels. They are squared."""
    bands = reference.shape[2]
    pixels = np.concatenate([reference, image], axis=2).reshape(-1, 2 * bands)
    sample = np.random.default_rng(0).choice(pixels, min(len(pixels), 60_000), False).astype(float)
    trust, last = np.ones(len(sample)), 0
    for _ in range(30):
        mean, covariance = trust @ sample / trust.sum(), np.cov(sample.T, aweights=trust)
        covariance += 1e-9 * np.trace(covariance) * np.eye(2 * bands)  # Bands may be equal.
        first, second = (
            linalg.inv(linalg.cholesky(covariance[part, part]))
            for part in (slice(bands), slice(bands, None))
        )
        left, correlations, right = linalg.svd(first.T @ covariance[:bands, bands:] @ second)
        variates = np.vstack([first @ left, -second @ right.T]) / np.sqrt(
            2 + 1e-9 - 2 * correlations
        )
        trust = special.chdtrc(bands, np.square((sample - mean) @ variates).sum(axis=1)) + 1e-12
        if np.allclose(correlations, last, atol=1e-3):
            break
        last = correlations
    return np.square((pixels - mean) @ variates).sum(axis=1).reshape(reference.shape[:2])


def ir_mad(reference, image):
    """With a chi-square cut and a majority."""
    cut = 10 * special.chdtri(reference.shape[2], 0.01)
    return cv2.medianBlur((mad_distances(reference, image) > cut).view(np.uint8), 3)


def numpy_fits(x, y, degree):
    design = np.polynomial.polynomial.polyvander(x, degree)
    return np.linalg.solve(design.mT @ design, design.mT @ y[..., None])[..., 0]
