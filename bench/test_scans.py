"""`find_strays` and `compare_clouds` beside Open3D, on scans that nothing was fitted on."""

import numpy as np

import gpuoutlier as go
from tests.oracles import f1
from tests.real_data import REAL_DATA, needs_real_data
from tests.scans import real_scan, two_visits, with_strays

from .scan_peers import as_cloud, nearest_at_its_best, statistical

UNSEEN = "room_scan1.pcd", "mosd_learn44.pcd", "semantickitti_000700_points.npy", "isprs_samp42.pcd"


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


@needs_real_data
def test_false_changes_past_the_edge_of_the_reference():
    shares = []
    for name in UNSEEN:
        points = np.random.default_rng(0).permutation(real_scan(REAL_DATA, name))
        before, after = points[::2], points[1::2]
        for way in *before.T[:2], *-before.T[:2]:
            covered = before[way < np.quantile(way, 0.6)]
            shares.append(go.compare_clouds(covered, after).changed.mean())
    print(f"\nPartial overlap: {np.mean(shares):.1%} marked, and {max(shares):.1%} at worst")
    assert np.mean(shares) < 0.02
