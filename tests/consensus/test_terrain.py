import numpy as np
import pytest

import gpuoutlier as go

from ..oracles import f1
from ..terrain import isprs, landscape, woods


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


def test_a_real_survey(real_data):
    pytest.importorskip("lzf")
    points, truth = isprs(real_data, 21)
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


@pytest.mark.parametrize("share", [0.1, 0.2, 0.5])
def test_undergrowth_is_not_ground(share):
    points, height = woods(share, seed=1)
    found = go.find_ground(points)
    assert np.mean(height[found.ground] > 1) < 0.03
    assert found.ground[height == 0].mean() > 0.9


@pytest.mark.parametrize("noise", [0.3, 1, 2])
def test_noisy_bare_ground_is_not_taken_for_undergrowth(noise):
    assert go.find_ground(woods(1, noise, seed=1)[0]).ground.mean() > 0.95


@pytest.mark.parametrize(("width", "height"), [(70, 5), (110, 4)])
def test_a_wide_low_hall_is_no_ground_but_a_platform_with_a_ramp_is(width, height):
    rng = np.random.default_rng(1)
    x, y = rng.uniform(-75, 75, (2, 30_000))
    on_top, land = np.maximum(abs(x), abs(y)) < width / 2, rng.normal(np.sin(x / 60), 0.03)
    assert np.array_equal(go.find_ground(np.c_[x, y, land + height * on_top]).ground, ~on_top)
    ramp = (abs(y) < 4) * np.clip(1 - (x - width / 2) / 18, 0, 1) * (x > 0)
    rise = height * np.maximum(on_top, ramp)
    assert go.find_ground(np.c_[x, y, land + rise]).ground[on_top].mean() > 0.9
