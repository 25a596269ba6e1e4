import numpy as np
import pytest

import gpuoutlier as go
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


def f1(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def isprs(folder, number):
    """The points, and which of them are ground."""
    points, ground = (
        read_cloud(folder / "clouds" / f"isprs_samp{number}{part}.pcd").points
        for part in ("", "_ground")
    )
    return points, np.isin(points.view("V12").ravel(), ground.view("V12").ravel())


@pytest.mark.parametrize("cell", [None, 8])
def test_hills_and_terraces_are_ground_and_nothing_else_is(cell):
    points, height = landscape()
    found = go.find_ground(points, cell=cell)
    assert found.ground[height == 0].mean() > 0.98
    assert found.ground[height != 0].mean() < 0.01
    assert np.quantile(abs(found.height - height), 0.9) < 0.5
    assert found.cell == pytest.approx(cell or 4, rel=0.1)


@pytest.mark.parametrize("slope", [0, 0.5, 1])
def test_an_exact_slope_is_ground_to_its_upper_edge(slope):
    x, y = np.mgrid[:80.0, :80.0]
    assert go.find_ground(np.dstack([x, y, slope * x])).ground.mean() > 0.99


def test_units_offsets_and_a_stray_point_do_not_matter():
    points, height = landscape(side=100)
    moved = np.vstack([points * 3.28 + (5e5, 5e6, 300), [(1e12, -1e12, 0)]])
    found = go.find_ground(moved)
    assert f1(found.ground[:-1], height == 0) > 0.99
    assert len(found.nodes) < len(points) / 10


def test_missing_points_on_each_device(device):
    points, height = (array[:400] for array in landscape(side=21))
    points[3, 0], valid = np.nan, np.arange(400) != 7
    shaped = {"points": points.reshape(20, 20, 3), "valid": valid.reshape(20, 20)}
    found = go.find_ground(**shaped, device=device)
    assert found.ground.shape == found.height.shape == (20, 20)
    assert np.flatnonzero(np.isnan(found.height)).tolist() == [3, 7]
    assert np.array_equal(found.ground.ravel(), (height == 0) & np.isfinite(found.height).ravel())
    np.testing.assert_allclose(
        found.height, go.find_ground(**shaped, device="cpu").height, atol=0.05
    )


@pytest.mark.parametrize("sides", [(1, 1, 1), (1, 0, 0), (1, 0, 1), (1, 1, 1000)])
@pytest.mark.parametrize("count", [10, 500])
def test_clouds_that_are_no_terrain_still_get_heights(sides, count):
    points = np.random.default_rng(0).random((count, 3)) * sides
    assert np.isfinite(go.find_ground(points).height).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda points: points, {"cell": 0.01}, "too small"),
        (lambda points: points, {"cell": 1e4}, "too large"),
        (lambda points: points, {"cell": -1}, "cell must be"),
        (lambda points: points[:4], {}, "at least 10"),
        (lambda points: points[:, :2], {}, "shape"),
        (lambda points: points * (0, 0, 1), {}, "no extent"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(go.InputError, match=message):
        go.find_ground(change(landscape(side=30)[0]), **options)


def test_a_real_survey(shared_data):
    pytest.importorskip("lzf")
    points, truth = isprs(shared_data, 21)
    assert f1(go.find_ground(points).ground, truth) > 0.97


@pytest.mark.parametrize("harder", ["tilted", "pitted"])
def test_a_hillside_or_a_cluster_of_blunders_does_not_cost_the_ground(harder):
    points, height = landscape()
    x, y, z = points.T
    if harder == "tilted":
        z += 0.3 * y
    else:
        pit = np.hypot(x - 100, y - 100) < 4
        z[pit], height[pit] = -25, -25
    assert f1(go.find_ground(points).ground, height == 0) > 0.98


def test_a_roof_hundreds_of_points_wide_is_not_ground():
    points, height = landscape(300_000)
    assert not go.find_ground(points).ground[height == 8].any()
