"""Made problems for every model, and plain formulas for their residuals."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

KINDS = (
    "line", "line3d", "circle", "plane", "sphere", "cylinder", "rigid2d", "rigid3d", "affine",
    "homography", "fundamental",
)  # fmt: skip


class Planted(NamedTuple):
    name: str
    data: Any
    truth: np.ndarray
    params: np.ndarray

    def distances(self, params=None):
        return distances(self.name, self.params if params is None else params, self.data)


def best_f1(distance, truth):
    hits = np.cumsum(truth[np.argsort(distance)])
    return np.max(2 * hits / (np.arange(1, len(hits) + 1) + truth.sum()))


def homogeneous(points):
    return np.column_stack([points, np.ones(len(points))])


def mapped(matrix, points):
    result = homogeneous(points) @ matrix.T
    return result[:, :-1] / result[:, -1:]


def norms(vectors):
    return np.linalg.norm(vectors, axis=-1)


def distances(name, params, data):
    if name in ("circle", "sphere"):
        return abs(norms(data - params[:-1]) - params[-1])
    if name in ("line", "cylinder") and len(params) >= 6:
        return abs(norms(np.cross(data - params[:3], params[3:6])) - params[6:].sum())
    if name in ("line", "plane"):
        return abs(homogeneous(data) @ params)
    source, target = data
    if name == "fundamental":
        there, back = homogeneous(source) @ params.T, homogeneous(target) @ params
        error = (there * homogeneous(target)).sum(axis=1)
        return abs(error) / np.hypot(norms(there[:, :2]), norms(back[:, :2]))
    forward = norms(mapped(params, source) - target)
    if name != "homography":
        return forward
    return np.hypot(forward, norms(mapped(np.linalg.inv(params), target) - source)) / 2**0.5


def _shape(kind, rng, n):
    size = 2 if kind in ("line", "circle") else 3
    centre, axis = rng.uniform(-100, 100, size), rng.normal(size=size)
    axis /= norms(axis)
    points = rng.uniform(-500, 500, (n, size))
    along = np.outer((points - centre) @ axis, axis)
    if kind in ("line", "plane"):
        return points - along, np.append(axis, -axis @ centre)
    if kind == "line3d":
        return centre + along, np.append(centre, axis)
    radius = rng.uniform(150, 300)
    if kind == "cylinder":
        out = points - centre - along
        return centre + 0.7 * along + radius * out / norms(out)[:, None], [*centre, *axis, radius]
    return centre + radius * points / norms(points)[:, None], np.append(centre, radius)


def _transform(kind, rng, n):
    size = 3 if kind == "rigid3d" else 2
    source, matrix = rng.uniform(-500, 500, (n, size)), np.eye(size + 1)
    if kind == "fundamental":
        camera = np.diag([1000.0, 1000, 1])
        turn, shift = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix(), rng.normal(size=3)
        shift *= (1, 1, 0.3) / norms(shift)
        world = homogeneous(source / 1000) * rng.uniform(4, 10, (n, 1))
        seen = (world @ turn.T + shift) @ camera
        matrix = np.linalg.inv(camera) @ np.cross(np.eye(3), shift) @ turn @ np.linalg.inv(camera)
        return np.hstack([source, seen[:, :2] / seen[:, 2:]]), matrix
    turn = rng.normal(size=3) * (1 if size == 3 else (0, 0, 1))
    matrix[:size, :size] = Rotation.from_rotvec(turn).as_matrix()[:size, :size]
    matrix[:size, size] = rng.uniform(-50, 50, size)
    if kind in ("affine", "homography"):
        matrix[:2, :2] += rng.normal(0, 0.1, (2, 2))
    if kind == "homography":
        matrix[2, :2] = rng.normal(0, 1.5e-4, 2)
    return np.hstack([source, mapped(matrix, source)]), matrix


def planted(kind, n, outliers, noise=1.0, seed=0):
    """A model within a box 1,000 wide, with normal noise, among uniform clutter."""
    rng, is_shape = np.random.default_rng(seed), KINDS.index(kind) < KINDS.index("rigid2d")
    rows, params = (_shape if is_shape else _transform)(kind, rng, n)
    truth, moved = rng.permutation(n) >= n * outliers, 0 if is_shape else rows.shape[1] // 2
    rows[:, moved:] += rng.normal(0, noise, rows[:, moved:].shape)
    rows[~truth, moved:] = rng.uniform(-500, 500, rows[~truth, moved:].shape)
    data = rows if is_shape else (rows[:, :moved].copy(), rows[:, moved:].copy())
    return Planted(kind.removesuffix("2d").removesuffix("3d"), data, truth, np.array(params))


def misclassified(found, truth):
    """The share of rows wrong under the best matching of structures. Clutter is -1 in both."""
    overlap = np.zeros((found.max() + 2, truth.max() + 2))
    np.add.at(overlap, (found + 1, truth + 1), 1)
    matched = overlap[1:, 1:][linear_sum_assignment(overlap[1:, 1:], maximize=True)]
    return 1 - (overlap[0, 0] + matched.sum()) / len(truth)


def panels(count, n, clutter=0.1, noise=0.005, seed=0):
    """Squares of side 2, each turned at random in a cell of its own; and the points' labels."""
    rng = np.random.default_rng(seed)
    labels = np.where(rng.random(n) < clutter, -1, rng.integers(0, count, n))
    centres = 3.0 * np.array(np.unravel_index(np.arange(count), (3, 3, 3))).T
    points = rng.uniform(-1.5, centres.max(axis=0) + 1.5, (n, 3))
    for k, turn in enumerate(Rotation.random(count, rng).as_matrix()):
        own = np.flatnonzero(labels == k)
        flat = np.column_stack([rng.uniform(-1, 1, (len(own), 2)), rng.normal(0, noise, len(own))])
        points[own] = centres[k] + flat @ turn
    return points, labels
