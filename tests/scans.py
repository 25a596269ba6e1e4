"""Scans with known strays, changes and fittings."""

import numpy as np
from scipy.spatial import cKDTree

from gpuoutlier.io.clouds import read_cloud


def real_scan(folder, name, most=None):
    """Its distinct points, or so many of them about its middle."""
    if name.endswith(".npz"):
        points = np.load(folder / "terrain" / name)["points"].astype(float)
    else:
        points = read_cloud(folder / "clouds" / name, width=3).points.astype(float)
    points = np.unique(points[np.isfinite(points).all(axis=1)], axis=0)
    apart = np.hypot(*(points - np.median(points, axis=0))[:, :2].T)
    return points[np.sort(np.argsort(apart)[:most])]


def field(count=20_000, seed=0, noise=0.03):
    """Rolling ground with a point in each unit of area."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, count**0.5, (2, count))
    return np.c_[x, y, 2 * np.sin(x / 20) * np.cos(y / 30) + rng.normal(0, noise, count)]


def wires(seed=0):
    """Four, over a `field`. Their points are twice as far apart as the ground's."""
    rng, x = np.random.default_rng(seed), np.arange(0, 140, 2.0)
    spans = [np.c_[x, 0 * x + y, 14 + ((x - 70) / 40) ** 2] for y in (20, 30, 70, 110)]
    return np.vstack(spans) + rng.normal(0, (0.4, 0.05, 0.05), (4 * len(x), 3))


def lidar_frame(seed=0, noise=0.015, beams=16):
    """A spinning scanner 1.7 above the floor of a yard; and the normal at each point."""
    up, around = np.meshgrid(
        np.radians(np.linspace(-15, 15, beams)), np.radians(np.arange(0, 360, 0.2))
    )
    rays = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)
    rays = rays.reshape(-1, 3)
    reaches = np.where(rays > 0, (10, 25, 1e9), (40, 8, 1.7)) / np.maximum(abs(rays), 1e-12)
    ranges = reaches.min(axis=1) + np.random.default_rng(seed).normal(0, noise, len(rays))
    return rays * ranges[:, None], np.eye(3)[reaches.argmin(axis=1)]


def with_strays(points, kind, seed=0):
    """`near` the surfaces, all over the `box`, or in `clumps` of four. Returns the truth too."""
    rng, tree = np.random.default_rng(seed), cKDTree(points)
    count = len(points) // {"near": 50, "box": 100, "clumps": 200}[kind]

    def spacing(rows):
        return tree.query(points[rows], 7)[0][:, 1:].mean(axis=1)

    if kind == "box":
        low, high = np.quantile(points, [0.01, 0.99], axis=0)
        margin = 0.1 * (high - low).max()
        added = rng.uniform(low - margin, high + margin, (3 * count, 3))
    else:
        rows = rng.integers(len(points), size=3 * count)
        lengths = spacing(rows) * np.exp(rng.uniform(1, 3.5, len(rows)))
        added = points[rows] + rng.normal(size=(len(rows), 3)) * lengths[:, None] / 3**0.5
    gap, nearest = tree.query(added)
    clear = np.flatnonzero(gap > 4 * spacing(nearest))[:count]
    added = added[clear]
    if kind == "clumps":
        added = np.vstack(added + rng.normal(0, 0.05, (4, *added.shape)) * gap[clear, None])
    return np.vstack([points, added]), np.arange(len(points) + len(added)) >= len(points)


# The reference's share of the points; a piece's share of the later ones; its move, in its radii.
VISITS = {
    "large": (0.5, 0.03, 0.4), "small": (0.5, 0.005, 0.8), "slight": (0.5, 0.03, 0.06),
    "sparse": (0.1, 0.035, 0.4), "dense": (0.9, 0.04, 0.4), "noisy": (0.5, 0.03, 0.4),
    "partial": (0.5, 0.02, 0.4),
}  # fmt: skip


def two_visits(points, kind, seed=0):
    """The scan is dealt into two, and some pieces of the second move. Returns the truth too."""
    rng, (share, piece, move) = np.random.default_rng(seed), VISITS[kind]
    before, same = np.split(rng.permutation(points), [int(share * len(points))])
    tree, centres = cKDTree(same), same
    if kind == "noisy":
        same = same + rng.normal(0, 0.3, same.shape) * tree.query(same, 5)[0][:, 4:]
    if kind == "partial":
        before = before[before[:, 0] < np.quantile(before[:, 0], 0.7)]
        centres = same[same[:, 0] < np.quantile(same[:, 0], 0.4)]
    after, truth = same.copy(), np.zeros(len(same), bool)
    for centre in rng.choice(centres, 4):
        reach, rows = tree.query(centre, int(piece * len(same)))
        normal = np.linalg.eigh(np.cov(same[rows].T))[1][:, 0]
        after[rows], truth[rows] = same[rows] + move * reach[-1] * normal, True
    return before, after, truth


def plant_room(density=2000, seed=0, clutter=0.0, radii=(0.12, 0.06, 0.03), balls=3):
    """A room of 9 x 7 x 3 with 3 mm of noise, pipes under its ceiling, and balls of radius 0.07.

    Only the sides that face its middle are seen. The labels count the walls first.
    """
    rng, size, parts = np.random.default_rng(seed), np.array([9, 7, 3.0]), []
    for axis, side in np.ndindex(3, 2):
        parts.append(rng.uniform(0, size, (int(density * size.prod() / size[axis]), 3)))
        parts[-1][:, axis] = side * size[axis]
    for k, radius in enumerate(radii):
        turn, y = rng.uniform(0, (np.pi, 7), (int(density * 7 * np.pi * radius), 2)).T
        parts.append(np.c_[1 + 0.5 * k + radius * np.cos(turn), y, 2.7 - radius * np.sin(turn)])
    for centre in rng.uniform((1, 1, 0.5), (8, 6, 2), (balls, 3)):
        rays = rng.normal(size=(500, 3))
        rays = rays[rays @ (size / 2 - centre) > 0]
        parts.append(centre + 0.07 * rays / np.linalg.norm(rays, axis=1, keepdims=True))
    labels = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    dust = rng.uniform(0, size, (int(clutter * len(labels)), 3))
    points = np.vstack([*parts, dust])
    return points + rng.normal(0, 0.003, points.shape), np.r_[labels, np.full(len(dust), -1)]


def stem(seed=0, taper=0.01, count=20_000, branches=12, ground=0):
    """A trunk 6 high, of radius 0.2 at its foot, with bark and thin branches. True on the trunk."""
    rng = np.random.default_rng(seed)
    turn, z = rng.uniform(0, (2 * np.pi, 6), (count, 2)).T
    radius = 0.2 - taper * z + rng.normal(0, 0.004, count)
    parts = [np.c_[radius * np.cos(turn), radius * np.sin(turn), z]]
    for heading, height in rng.uniform((0, 2), (2 * np.pi, 6), (branches, 2)):
        out = rng.uniform(0.2, 1.5, count // 40)
        limb = np.c_[out * np.cos(heading), out * np.sin(heading), height + 0.4 * out]
        parts.append(limb + rng.normal(0, 0.015, limb.shape))
    parts.append(np.c_[rng.uniform(-3, 3, (ground, 2)), rng.normal(0, 0.02, ground)])
    points = np.vstack(parts)
    return points, np.arange(len(points)) < count
