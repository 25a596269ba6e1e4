"""The commands, start-up included, beside the shortest scripts that use a peer."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from gpuoutlier.io.clouds import read_cloud
from tests.planted import planted
from tests.scans import field, two_visits, with_strays

from .. import scenes
from ..scan_peers import as_cloud
from .images import LARGE, TINY, USUAL, named
from .job import OURS, SEED, jobs
from .tables import table

DIFFERENCE = """
import cv2, sys
for a, b, out in zip(*[iter(sys.argv[1:])] * 3):
    change = cv2.cvtColor(cv2.absdiff(cv2.imread(a), cv2.imread(b)), cv2.COLOR_BGR2GRAY)
    cv2.imwrite(out, mask := cv2.compare(change, 28, cv2.CMP_GT))
print(cv2.mean(mask)[0] / 255)
"""
PLANE = """
import open3d, sys
cloud = open3d.io.read_point_cloud(sys.argv[1])
inliers = cloud.segment_plane(4.0, 3, 1000, 0.999)[1]
open3d.io.write_point_cloud(sys.argv[2], cloud.select_by_index(inliers))
print(len(inliers) / len(cloud.points))
"""
CLEAN = """
import open3d
cloud = open3d.io.read_point_cloud("in.ply")
kept = cloud.remove_statistical_outlier(20, 2)[0]
open3d.io.write_point_cloud("out.ply", kept)
print(1 - len(kept.points) / len(cloud.points))
"""
DISTANCES = """
import numpy, open3d
before, after = map(open3d.io.read_point_cloud, ("a.ply", "b.ply"))
gaps = numpy.asarray(after.compute_point_cloud_distance(before))
changed = gaps > 5 * numpy.median(gaps)
open3d.io.write_point_cloud("out.ply", after.select_by_index(numpy.flatnonzero(changed)))
print(changed.mean())
"""
OUTLIERS = """
import pandas, sklearn.ensemble
rows = pandas.read_csv("in.csv")
rows["outlier"] = sklearn.ensemble.IsolationForest(random_state=0).fit_predict(rows) < 0
rows.to_csv("out.csv")
print(rows["outlier"].mean())
"""


def run(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout


def command(*arguments):
    return json.loads(run("-m", "gpuoutlier", *arguments, "--overwrite", "--json"))


def near(share, tolerance):
    return lambda found, who: abs(found - share) < tolerance


def changes(size, suffix):
    names = [f"{name}.{suffix}" for name in "ab"]
    for name, pixels in zip(names, scenes.pair((*size, 3), seed=SEED), strict=False):
        cv2.imwrite(name, pixels)
    return {
        OURS: lambda: command("changes", *names, "-o", "m.png")["changed_share"],
        "OpenCV*": lambda: float(run("-c", DIFFERENCE, *names, "m.png")),
    }, near(0.05, 0.01)


def batch(count):
    names = [[f"{side}/{k}.jpg" for side in "ab"] for k in range(count)]
    for side, pixels in enumerate(scenes.pair((*USUAL, 3), seed=SEED)[:2]):
        Path("ab"[side]).mkdir(exist_ok=True)
        for pair in names:
            cv2.imwrite(pair[side], pixels)

    def ours():
        shutil.rmtree("out", ignore_errors=True)
        report = Path(command("batch", "changes", "a", "b", "-o", "out")["report"])
        return json.loads(report.read_text().splitlines()[-1])["summary"]["changed_share"]

    triples = [name for pair in names for name in (*pair, "m.png")]
    return {OURS: ours, "OpenCV*": lambda: float(run("-c", DIFFERENCE, *triples))}, near(0.05, 0.01)


def series(size):
    names, pair = [f"date{k}.png" for k in range(6)], scenes.photograph("coffee", size, SEED)
    for k, name in enumerate(names):
        cv2.imwrite(name, pair[k >= 3])
    triples = [name for k in (0, 1, 3, 4, 2) for name in (*names[k : k + 2], "m.png")]
    return {
        OURS: lambda: command("series", *names, "-o", "m.tif")["changed_pixels"] / np.prod(size),
        "OpenCV*": lambda: float(run("-c", DIFFERENCE, *triples)),
    }, near(0.05, 0.01)


def save(name, points):
    pytest.importorskip("open3d").io.write_point_cloud(name, as_cloud(points))
    assert len(read_cloud(Path(name)).points) == len(points)


def clean(n):
    save("in.ply", with_strays(field(n, SEED), "near")[0])
    return {
        OURS: lambda: command("clean", "in.ply", "-o", "out.ply")["stray_count"] / n,
        "Open3D": lambda: float(run("-c", CLEAN)),
    }, near(0.015, 0.01)


def scan_changes(n):
    for name, points in zip("ab", two_visits(field(2 * n, SEED), "small"), strict=False):
        save(f"{name}.ply", points)
    return {
        OURS: lambda: command("changes", "a.ply", "b.ply", "-o", "out.ply")["appeared_count"] / n,
        "Open3D*": lambda: float(run("-c", DISTANCES)),
    }, near(0.015, 0.01)


def fit(n, suffix):
    source, target = f"in.{suffix}", f"out.{suffix}"
    save(source, planted("plane", n, 0.6, seed=SEED).data)
    return {
        OURS: lambda: command("fit", "plane", source, "--inliers", target)["inlier_count"] / n,
        "Open3D": lambda: float(run("-c", PLANE, source, target)),
    }, near(0.4, 0.03)


def outliers(n):
    np.savetxt("in.csv", table((n, 5)), "%.5f", ",", header="a,b,c,d,e", comments="")
    return {
        OURS: lambda: command("outliers", "in.csv", "-o", "out.csv")["outlier_count"] / n,
        "scikit-learn": lambda: float(run("-c", OUTLIERS)),
    }, near(0.15, 0.1)


JOBS = [
    *jobs("`gpuoutlier changes`", ["OpenCV*"], changes, {
        f"{named(size)} {suffix.upper()}": [size, suffix]
        for size, suffix in ((TINY, "png"), (USUAL, "png"), (USUAL, "jpg"), (LARGE, "jpg"))
    }),
    *jobs("`gpuoutlier batch`", ["OpenCV*"], batch, {f"100 pairs of {named(USUAL)} JPG": [100]}),
    *jobs("`gpuoutlier series`", ["OpenCV*"], series, {
        f"6 of {named(size)} PNG": [size] for size in ((300, 400), USUAL)
    }),
    *jobs("`gpuoutlier clean`", ["Open3D"], clean, {
        f"{n:,} points, PLY": [n] for n in (20_000, 1_000_000)
    }),
    *jobs("`gpuoutlier changes`, scans", ["Open3D*"], scan_changes, {
        f"{n:,} points, PLY": [n] for n in (20_000, 1_000_000)
    }),
    *jobs("`gpuoutlier fit`", ["Open3D"], fit, {
        f"{n:,} points, {suffix.upper()}": [n, suffix]
        for n, suffix in (
            (1000, "ply"), (500_000, "ply"), (5_000_000, "ply"), (500_000, "pcd"), (500_000, "xyz")
        )
    }),
    *jobs("`gpuoutlier outliers`", ["scikit-learn"], outliers, {
        f"{n:,} x 5": [n] for n in (100, 10_000, 100_000)
    }),
]  # fmt: skip
