"""Every model beside its peers. They are handed the threshold; we find it, unless "given"."""

import re
import subprocess
import sys

import numpy as np
import pytest

import gpuoutlier as go
from tests.oracles import f1
from tests.planted import planted
from tests.real_data import REAL_DATA, needs_real_data

from .ransac_peers import OUTLIERS, PEERS, THRESHOLD, open3d_plane, prepared


def entrants(kinds):
    return [(kind, who) for kind in kinds for who in ("ours", "given", *PEERS[kind][1])]


@pytest.mark.parametrize("n", [200, 2000, 100_000])
@pytest.mark.parametrize(("kind", "who"), entrants(PEERS))
def test_one_model(kind, who, n, benchmark):
    problem = planted(kind, n, OUTLIERS, seed=11)
    call, benchmark.group = prepared(who, kind, problem), f"{kind}, {n}"
    rounds = 1 if who == "pyRANSAC-3D" and n > 2000 else 3 if n > 2000 else 20
    score = f1(benchmark.pedantic(call, rounds=rounds, warmup_rounds=rounds > 1), problem.truth)
    benchmark.extra_info["f1"] = score
    assert score > (0.97 if who in ("ours", "given") else 0.01)


@pytest.mark.parametrize(("kind", "who"), entrants(["plane", "affine", "homography"]))
def test_a_batch(kind, who, benchmark):
    problems = [planted(kind, 300, OUTLIERS, seed=seed) for seed in range(500)]
    calls, data = [prepared(who, kind, one) for one in problems], [one.data for one in problems]

    def run():
        if who in ("ours", "given"):
            return go.ransac_batch(
                data, kind, threshold=THRESHOLD if who == "given" else None
            ).inliers
        return np.array([call() for call in calls])

    benchmark.group = f"{kind}, 500 of 300"
    masks = benchmark.pedantic(run, rounds=2, warmup_rounds=1)
    benchmark.extra_info["f1"] = score = f1(masks, np.array([one.truth for one in problems]))
    assert score > (0.98 if who in ("ours", "given") else 0.5)


@needs_real_data
@pytest.mark.parametrize("who", ["ours", "Open3D"])
def test_the_ground_of_a_lidar_frame(who, benchmark):
    points = np.load(REAL_DATA / "clouds" / "semantickitti_000700_points.npy")
    classes = np.load(REAL_DATA / "clouds" / "semantickitti_000700_labels.npy").ravel()
    call = (
        (lambda: go.ransac(points, "plane").inliers)
        if who == "ours"
        else open3d_plane(points, 0.3, 0)
    )
    benchmark.group = "the ground of a lidar frame"
    mask = benchmark.pedantic(call, rounds=20, warmup_rounds=1)
    benchmark.extra_info["f1"] = score = f1(mask, np.isin(classes, (9, 10, 11, 12, 17)))
    assert score > (0.85 if who == "ours" else 0.6)


HUGE = """
import time, numpy as np, gpuoutlier as go
rng = np.random.default_rng(0)
points = rng.random((50_000_000, 3), np.float32)
points[::5, 2] *= 0.001
go.ransac(points[:10_000], "plane")
before, start = open("/proc/self/status").read(), time.perf_counter()
inliers = go.ransac(points, "plane").inliers
print(time.perf_counter() - start, inliers[::5].mean(), inliers.mean())
print(before, "AFTER", open("/proc/self/status").read())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_plane_in_50_million_points():
    output = subprocess.check_output([sys.executable, "-c", HUGE], text=True)
    seconds, found, share = map(float, output.split()[:3])
    before, peak = re.search(r"VmRSS:\s*(\d+).*AFTER.*VmHWM:\s*(\d+)", output, re.DOTALL).groups()
    extra = 1024 * (int(peak) - int(before)) / 600e6
    print(f"\n50 million float32 points: {seconds:.2f} s, {extra:.3f} times the input beyond it")
    assert found > 0.999
    assert share < 0.202
    assert extra <= 0.5
