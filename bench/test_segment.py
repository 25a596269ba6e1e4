"""Several models, beside loops that find one, remove it and repeat. They get a threshold."""

import cv2
import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.io.clouds import read_cloud
from tests.planted import misclassified, panels
from tests.real_data import REAL_DATA, needs_real_data

from .ransac_peers import open3d_plane, remove_and_repeat


def opencv_loop(rows, kind):
    find, threshold = (
        (cv2.findHomography, 3.0) if kind == "homography" else (cv2.findFundamentalMat, 1.5)
    )

    def inliers(some):
        mask = find(some[:, :2].copy(), some[:, 2:].copy(), cv2.RANSAC, threshold)[1]
        return np.zeros(len(some), bool) if mask is None else mask.ravel() > 0

    return remove_and_repeat(rows, inliers, 20)


@needs_real_data
@pytest.mark.parametrize("who", ["ours", "OpenCV"])
@pytest.mark.parametrize("kind", ["homography", "fundamental"])
def test_adelaide(kind, who, benchmark):
    paths = [
        path for path in sorted((REAL_DATA / "pairs" / kind).glob("*.csv")) if "_" not in path.name
    ]
    scenes = [np.loadtxt(path, delimiter=",", skiprows=1) for path in paths]
    find = opencv_loop if who == "OpenCV" else lambda rows, kind: go.segment(rows, kind).labels
    benchmark.group = f"AdelaideRMF, {kind}"
    found = benchmark.pedantic(
        lambda: [find(one[:, :4], kind) for one in scenes], rounds=3, warmup_rounds=1
    )
    errors = [
        misclassified(labels, one[:, 4].astype(int) - 1)
        for labels, one in zip(found, scenes, strict=True)
    ]
    print(f"\n{kind}, {who}: {np.mean(errors):.1%} misclassified")
    assert np.mean(errors) < (0.045 if who == "ours" else 0.5)


# An axis, and where along it each surface lies.
ROOM = {
    "ceiling": (2, 1.66),
    "floor": (2, -1.27),
    "south": (1, -1.47),
    "north": (1, 3.07),
    "west": (0, -2.52),
}


def surfaces_of_the_room(points, labels):
    found = set()
    for label in range(labels.max() + 1):
        own = points[labels == label]
        spread, middle = np.subtract(*np.percentile(own, [90, 10], axis=0)), np.median(own, axis=0)
        for name, (axis, place) in ROOM.items():
            if len(own) > 1500 and spread.argmin() == axis and abs(middle[axis] - place) < 0.12:
                found.add(name)
    return found


@needs_real_data
@pytest.mark.parametrize("who", ["ours", "Open3D"])
def test_a_room(who, benchmark):
    points = read_cloud(REAL_DATA / "clouds" / "room_scan1.pcd").points

    def find():
        if who == "ours":
            return go.segment(points, "plane").labels
        return remove_and_repeat(points, lambda some: open3d_plane(some, 0.04, 1000)(), 2500)

    benchmark.group = "a room"
    found = surfaces_of_the_room(points, benchmark.pedantic(find, rounds=5, warmup_rounds=1))
    print(f"\n{who}: {sorted(found)}")
    assert found >= (ROOM.keys() if who == "ours" else {"ceiling", "floor"})


@needs_real_data
def test_a_table_and_a_mug(benchmark):
    points = read_cloud(REAL_DATA / "clouds" / "table_scene_mug_stereo_textured.pcd").points
    fits = benchmark.pedantic(
        go.segment, (points, ["plane", "cylinder"]), rounds=3, warmup_rounds=1
    ).fits
    mug = next(fit for fit in fits if fit.model == "cylinder")
    assert fits[0].params == pytest.approx((-0.0162, 0.8377, 0.5459, -0.5287), abs=0.003)
    assert mug.params[6] == pytest.approx(0.039, abs=0.002)
    assert abs(mug.params[3:6] @ fits[0].params[:3]) > 0.99


@pytest.mark.benchmark(group="20 planes")
@pytest.mark.parametrize("n", [500_000, 1_500_000, 5_000_000, 15_000_000])
def test_twenty_planes(n, benchmark):
    points, truth = panels(20, n)
    result = benchmark.pedantic(go.segment, (points, "plane"), rounds=2)
    assert len(result.fits) == 20
    assert misclassified(result.labels, truth) < 0.01
