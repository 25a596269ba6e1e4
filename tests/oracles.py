"""Slow, obvious versions of the algorithms. Nothing here comes from gpuoutlier."""

import itertools

import numpy as np
from scipy import stats


def _neighbours(mask, footprint, sign):
    """For each element of the footprint, the mask moved by it: 1 set, -1 clear, 0 outside."""
    pad = max(footprint.shape)
    padded = np.pad(np.where(mask, 1, -1) * ~np.ma.getmaskarray(mask), pad)
    for offset in np.argwhere(footprint) - np.array(footprint.shape) // 2:
        top, left = pad + sign * offset
        yield padded[top : top + mask.shape[0], left : left + mask.shape[1]]


def _like(mask, result):
    hidden = np.ma.getmaskarray(mask)
    return np.ma.array(result & ~hidden, mask=hidden)


def erosion(mask, footprint):
    return _like(mask, np.all([moved >= 0 for moved in _neighbours(mask, footprint, 1)], axis=0))


def dilation(mask, footprint):
    return _like(mask, np.any([moved > 0 for moved in _neighbours(mask, footprint, -1)], axis=0))


def opening(mask, footprint):
    return dilation(erosion(mask, footprint), footprint)


def closing(mask, footprint):
    return erosion(dilation(mask, footprint), footprint)


def majority(mask, footprint):
    lead = sum(_neighbours(mask, footprint, 1))
    return _like(mask, np.where(lead == 0, np.asarray(mask), lead > 0))


def rerun(reference, image, degree=2, trim=2.5, shrinkage=None):
    """Scores and the variance at each step, for any bands. `shrinkage` may be "empirical"."""
    u, v = (x.reshape(x.shape[0] * x.shape[1], -1).astype(float) for x in (reference, image))
    v = (v - v.mean(axis=0)) / v.std(axis=0)
    design = np.hstack([v[:, :1] ** 0, *(v**power for power in range(1, degree + 1))])
    bands = u.shape[1]
    point = stats.chi2.isf(2 * stats.norm.sf(trim), bands)
    if shrinkage is None:
        shrinkage = stats.chi2.cdf(point, bands + 2) / stats.chi2.cdf(point, bands)
    kept, history = np.ones(len(u), bool), []
    while len(history) < 2 or abs(history[-2] - history[-1]) > 1e-6 * history[-1]:
        residuals = u - design @ np.linalg.lstsq(design[kept], u[kept])[0]
        covariance = residuals[kept].T @ residuals[kept] / kept.sum()
        distances = np.sum(residuals @ np.linalg.inv(covariance) * residuals, axis=1)
        if shrinkage == "empirical":
            shrinkage = distances[distances <= point].mean() / bands
        kept = distances <= point / shrinkage
        history.append(np.linalg.det(covariance) ** (1 / bands))
    return np.sqrt(distances * shrinkage).reshape(reference.shape[:2]), np.array(history)


def least_determinant(x, h):
    """By trying every subset."""
    subsets = np.array(list(itertools.combinations(range(len(x)), h)))
    centred = x[subsets] - x[subsets].mean(axis=1, keepdims=True)
    levels = np.linalg.slogdet(centred.mT @ centred / h)[1]
    return levels.min(), subsets[levels.argmin()]


def mahalanobis(x, location, covariance):
    return np.sum((x - location) @ np.linalg.inv(covariance) * (x - location), axis=1)


def pca_normals(points, count):
    order = np.argsort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)[:, :count]
    return np.array([np.linalg.eigh(np.cov(points[near].T))[1][:, 0] for near in order])


def f1(found, truth):
    return 2 * np.sum(found & truth) / max(found.sum() + truth.sum(), 1)
