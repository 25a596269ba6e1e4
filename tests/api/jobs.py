"""Each function that takes rows, with a way to make data for it."""

import numpy as np

import gpuoutlier as go

from ..planted import panels, planted


def table(seed, n=300):
    x = np.random.default_rng(seed).normal(size=(n, 3))
    x[: n // 5] += 9
    return x


def hillside(seed, n=2500):
    rng, side = np.random.default_rng(seed), n**0.5
    points = rng.uniform(0, side, (n, 3))
    roof = (abs(points[:, :2] - side / 2) < side / 8).all(axis=1)
    points[:, 2] = np.sin(points[:, 0] / 15) + 6 * roof + rng.normal(0, 0.02, n)
    return points


JOBS = {
    "ransac": (
        lambda seed, n: planted("plane", n, 0.4, seed=seed).data,
        lambda rows, **options: go.ransac(rows, "plane", **options).inliers,
    ),
    "segment": (
        lambda seed, n: panels(2, n, seed=seed)[0],
        lambda rows, **options: go.segment(rows, "plane", **options).labels,
    ),
    "find_ground": (hillside, lambda rows, **options: go.find_ground(rows, **options).ground),
    "mcd": (table, lambda rows, **options: go.mcd(rows, **options).outliers),
    "estimate_normals": (
        lambda seed, n: panels(2, n, seed=seed)[0],
        lambda rows, **options: go.estimate_normals(rows, **options).outliers,
    ),
}
