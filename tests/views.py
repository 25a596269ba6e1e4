"""Made scenes for the models with cameras, and plain formulas for their residuals."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from .planted import distances, homogeneous, mapped, norms

CAMERA = np.array([[800.0, 0, 320], [0, 780, 240], [0, 0, 1]])
OTHER_CAMERA = np.array([[1500.0, 0, 700], [0, 1500, 400], [0, 0, 1]])
SKEWED_CAMERA = np.array([[800.0, 60, 300], [0, 650, 260], [0, 0, 1]])


class View(NamedTuple):
    data: Any
    truth: np.ndarray
    matrix: np.ndarray


def motion(turn, shift):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift
    return matrix


def pixels_of(camera, points):
    return (points @ camera.T)[:, :2] / points[:, 2:]


def degrees_between(first, second):
    return np.degrees(Rotation.from_matrix(first[:3, :3] @ second[:3, :3].T).magnitude())


def _in_view(rng, n, flat=False):
    rays = homogeneous(rng.uniform(-0.4, 0.4, (n, 2)))
    return rays * (6 / (rays @ (0.5, -0.3, 1))[:, None] if flat else rng.uniform(4, 10, (n, 1)))


def _spoil(rng, targets, outliers, noise):
    truth = rng.permutation(len(targets)) >= len(targets) * outliers
    wrong = rng.uniform(targets.min(axis=0), targets.max(axis=0), targets.shape)
    return np.where(truth[:, None], targets + rng.normal(0, noise, targets.shape), wrong), truth


def two_views(n, outliers, noise=0.5, seed=0, cameras=(CAMERA, CAMERA), shift=None):
    """The matrix takes the first camera's coordinates to the second's."""
    rng = np.random.default_rng(seed)
    shift = rng.normal(size=3) if shift is None else np.array(shift)
    matrix, points = motion(rng.normal(0, 0.1, 3), shift / norms(shift)), _in_view(rng, n)
    target, truth = _spoil(rng, pixels_of(cameras[1], mapped(matrix, points)), outliers, noise)
    return View((pixels_of(cameras[0], points), target), truth, matrix)


def one_view(n, outliers, noise=0.5, seed=0, camera=CAMERA, flat=False):
    """The matrix takes the world's coordinates to the camera's."""
    rng = np.random.default_rng(seed)
    matrix, points = motion(rng.normal(size=3), rng.normal(0, 5, 3)), _in_view(rng, n, flat)
    pixels, truth = _spoil(rng, pixels_of(camera, points), outliers, noise)
    return View((mapped(np.linalg.inv(matrix), points), pixels), truth, matrix)


def similar(dimension, n, outliers, noise=0.5, seed=0, scale=2.5):
    """The target is about 1,000 wide, whatever the scale."""
    rng, kept = np.random.default_rng(seed), [*range(dimension), 3]
    turn = rng.normal(size=3) * (1 if dimension == 3 else (0, 0, 1))
    matrix = motion(turn, rng.uniform(-50, 50, 3))[np.ix_(kept, kept)]
    matrix[:-1, :-1] *= scale
    source = rng.uniform(-500, 500, (n, dimension)) / scale
    target, truth = _spoil(rng, mapped(matrix, source), outliers, noise)
    return View((source, target), truth, matrix)


def sampson_distances(essential, cameras, data):
    first, second = map(np.linalg.inv, cameras)
    return distances("fundamental", second.T @ essential @ first, data)


def depths(pose, cameras, data):
    """In each camera, of the nearest points of each match's two rays."""
    rays = [homogeneous(half) @ np.linalg.inv(k).T for k, half in zip(cameras, data, strict=True)]
    systems = np.stack([-rays[0] @ pose[:3, :3].T, rays[1]], axis=2)
    return np.linalg.pinv(systems) @ pose[:3, 3]


def umeyama(source, target):
    """The similarity of least squares."""
    a, b = source - source.mean(axis=0), target - target.mean(axis=0)
    left, values, right = np.linalg.svd(b.T @ a)
    signs = np.append(np.ones(len(values) - 1), np.linalg.det(left @ right))
    matrix = np.eye(len(values) + 1)
    matrix[:-1, :-1] = left * signs @ right * (values @ signs / (a * a).sum())
    matrix[:-1, -1] = target.mean(axis=0) - matrix[:-1, :-1] @ source.mean(axis=0)
    return matrix


def moving_objects(sizes, clutter, seed=0, noise=0.3):
    """Side by side. Columns: a point, and its pixels before and after. Also labels and motions."""
    rng, rows, matrices = np.random.default_rng(seed), [], []
    for k, size in enumerate(sizes):
        points = rng.uniform(-1, 1, (size, 3)) * (1, 2, 2) + (3 * k - 1.5 * len(sizes) + 1.5, 0, 8)
        shift = rng.normal(size=3) * (1, 1, 0.3)
        matrices.append(motion(rng.normal(0, 0.1, 3), shift / norms(shift)))
        after = pixels_of(CAMERA, mapped(matrices[-1], points)) + rng.normal(0, noise, (size, 2))
        rows.append(np.hstack([points, pixels_of(CAMERA, points), after]))
    rows = np.vstack(rows)
    wrong = rng.uniform(rows.min(axis=0), rows.max(axis=0), (clutter, 7))
    labels = np.repeat([*range(len(sizes)), -1], [*sizes, clutter])
    return np.vstack([rows, wrong]), labels, matrices
