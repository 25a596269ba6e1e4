"""Terrains whose ground is known."""

import numpy as np

from gpuoutlier.io.clouds import read_cloud


def landscape(count=40_000, side=200):
    """A steep hill, a terrace, a roof, a bridge, trees and blunders; and the true heights."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 200, (2, count))
    surface = 30 * np.exp(-((x - 140) ** 2 + (y - 60) ** 2) / 1500)
    surface += np.clip((x - 110) / 5, 0, 4) * (y > 140)  # with a ramp at one end
    height = 8.0 * (abs(x - 50) < 30) * (abs(y - 150) < 30)
    height += 6 * (abs(x - 50) < 35) * (abs(y - 40) < 5)
    height += (rng.random(count) < 0.2) * rng.uniform(1.5, 15, count)
    height[rng.random(count) < 0.002] = -25
    points = np.c_[x, y, surface + height + rng.normal(0, 0.05, count)]
    kept = (x < side) & (y < side)
    return points[kept], height[kept]


def isprs(folder, number):
    """The points, and which of them are ground."""
    points, ground = (
        read_cloud(folder / "clouds" / f"isprs_samp{number}{part}.pcd").points
        for part in ("", "_ground")
    )
    return points, np.isin(points.view("V12").ravel(), ground.view("V12").ravel())


def woods(ground_share, noise=0.05, undergrowth=2.0, side=120, seed=0):
    """A hillside on which only some rays reach the ground; and the true heights."""
    rng, count = np.random.default_rng(seed), side * side
    x, y = rng.uniform(0, side, (2, count))
    plants = np.where(
        rng.random(count) < 0.5,
        0.3 + rng.exponential(undergrowth, count),
        rng.uniform(2, 20, count),
    )
    height = plants * (rng.random(count) >= ground_share)
    surface = 6 * np.sin(x / 20) * np.cos(y / 25) + 0.2 * y
    return np.c_[x, y, surface + height + rng.normal(0, noise, count)], height
