"""Strays and changes in scans."""

import numpy as np

import gpuoutlier as go
from tests.oracles import f1
from tests.scans import field, two_visits, with_strays

from ..scan_peers import as_cloud, nearest_at_its_best, statistical
from .job import OURS, SEED, jobs

SIZES = 20_000, 1_000_000


def strays(count):
    points, truth = with_strays(field(count, SEED), "near")
    cloud = as_cloud(points)
    calls = {OURS: lambda: go.find_strays(points).outliers, "Open3D": lambda: statistical(cloud)}
    return calls, lambda found, who: f1(found, truth) > 0.7


def changes(count, order):
    before, after, truth = two_visits(field(2 * count, SEED), "small")
    if order != "shuffled":
        first, second = (np.lexsort((one[:, 0], one[:, 1].round())) for one in (before, after))
        before, after, truth = before[first], after[second], truth[second]
    clouds = as_cloud(after), as_cloud(before)
    calls = {
        OURS: lambda: go.compare_clouds(before, after).distance,
        "Open3D*": lambda: clouds[0].compute_point_cloud_distance(clouds[1]),
    }
    return calls, lambda found, who: nearest_at_its_best(abs(np.nan_to_num(found)), truth) > 0.9


JOBS = [
    *jobs("`find_strays`", ["Open3D"], strays, {f"{n:,} points": [n] for n in SIZES}),
    *jobs("`compare_clouds`", ["Open3D*"], changes, {
        f"{n:,} points, {order}": [n, order]
        for n in SIZES for order in ("shuffled", "by scan lines")
    }),
]  # fmt: skip
