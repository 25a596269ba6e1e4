"""`find_strays` and `compare_clouds` beside Open3D, on scans that nothing was fitted on."""

import numpy as np
import pytest

import gpuoutlier as go
from tests.oracles import f1
from tests.real_data import REAL_DATA, needs_real_data
from tests.scans import field, real_scan, two_visits, with_strays

open3d = pytest.importorskip("open3d")
UNSEEN = "room_scan1.pcd", "mosd_learn44.pcd", "semantickitti_000700_points.npy", "isprs_samp42.pcd"
SIZES = 20_000, 1_000_000


def as_cloud(points):
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def statistical(cloud, neighbours=20, cut=2):
    removed = np.ones(len(cloud.points), bool)
    removed[cloud.remove_statistical_outlier(neighbours, cut)[1]] = False
    return removed


def nearest_at_its_best(gaps, truth):
    return max(f1(gaps > cut, truth) for cut in np.quantile(gaps, np.linspace(0.7, 0.999, 60)))


@needs_real_data
def test_accuracy_of_strays():
    """Open3D gets the best of eight settings for each scan."""
    scores = []
    for name in UNSEEN:
        for kind in "near", "box", "clumps":
            points, truth = with_strays(real_scan(REAL_DATA, name), kind)
            found = (
                statistical(as_cloud(points), k, cut) for k in (8, 20) for cut in (0.5, 1, 2, 3)
            )
            scores.append(
                (f1(go.find_strays(points).outliers, truth), max(f1(one, truth) for one in found))
            )
    ours, theirs = np.mean(scores, axis=0)
    print(f"\nStrays: F1 {ours:.3f}, Open3D {theirs:.3f}")
    assert ours > theirs


@needs_real_data
def test_accuracy_of_changes():
    scores = []
    for name in UNSEEN:
        for kind in "large", "small", "slight", "sparse", "dense", "noisy", "partial":
            before, after, truth = two_visits(real_scan(REAL_DATA, name), kind)
            gaps = np.asarray(as_cloud(after).compute_point_cloud_distance(as_cloud(before)))
            scores.append(
                (
                    f1(go.compare_clouds(before, after).changed, truth),
                    nearest_at_its_best(gaps, truth),
                )
            )
    ours, theirs = np.mean(scores, axis=0)
    print(f"\nChanges: F1 {ours:.3f}, Open3D's distance at its best threshold {theirs:.3f}")
    assert ours > theirs


@pytest.mark.parametrize("who", ["ours", "Open3D"])
@pytest.mark.parametrize("count", SIZES)
def test_time_of_strays(benchmark, count, who):
    points, truth = with_strays(field(count), "near")
    cloud, benchmark.group = as_cloud(points), f"strays, {count:,}"
    calls = {"ours": lambda: go.find_strays(points).outliers, "Open3D": lambda: statistical(cloud)}
    assert f1(benchmark.pedantic(calls[who], rounds=3, warmup_rounds=1), truth) > 0.7


@pytest.mark.parametrize("who", ["ours", "Open3D"])
@pytest.mark.parametrize("order", ["shuffled", "by scan lines"])
@pytest.mark.parametrize("count", SIZES)
def test_time_of_changes(benchmark, count, order, who):
    before, after, truth = two_visits(field(2 * count), "small")
    if order != "shuffled":
        first, second = (np.lexsort((one[:, 0], one[:, 1].round())) for one in (before, after))
        before, after, truth = before[first], after[second], truth[second]
    clouds, benchmark.group = (as_cloud(after), as_cloud(before)), f"changes, {count:,}, {order}"
    calls = {
        "ours": lambda: go.compare_clouds(before, after).distance,
        "Open3D": lambda: clouds[0].compute_point_cloud_distance(clouds[1]),
    }
    found = benchmark.pedantic(calls[who], rounds=3, warmup_rounds=1)
    assert nearest_at_its_best(abs(np.nan_to_num(found)), truth) > 0.9
