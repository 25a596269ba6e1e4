"""`found` and the threshold on data that look like a model and are not, or hide a better one."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpuoutlier as go

from ..planted import norms, planted

CAMERA = np.array([[600.0, 0, 400], [0, 600, 400], [0, 0, 1]])
SEEDS = range(5)


def two_views(rng, world, shift=(-1, 0.1, 0.1), noise=0.5):
    moved = world @ Rotation.from_rotvec((0.02, 0.1, 0)).as_matrix().T + shift
    seen = [(points / points[:, 2:]) @ CAMERA[:2].T for points in (world, moved)]
    return tuple(pixels + rng.normal(0, noise, pixels.shape) for pixels in seen)


def with_clutter(rng, pair, count):
    return tuple(np.vstack([half, rng.uniform(100, 700, (count, 2))]) for half in pair)


def wall(rng, count, slope=0.3):
    x, y = rng.uniform(-3, 3, (2, count))
    return np.column_stack([x, y, 8 + slope * x])


def clumps(rng, count):
    """Keypoints: a few dense patches, and each corner seen several times."""
    corners = rng.uniform(100, 700, (4, 2))[rng.integers(0, 4, 60)] + rng.normal(0, 12, (60, 2))
    return corners[rng.integers(0, 60, count)] + rng.normal(0, 0.4, (count, 2))


@pytest.mark.parametrize("model", ["fundamental", "homography", "affine", "similarity"])
def test_clumped_keypoints_paired_at_random_hold_no_model(model):
    rng = np.random.default_rng(0)
    problems = [(clumps(rng, 150), clumps(rng, 150)) for _ in range(20)]
    assert go.ransac_batch(problems, model, max_trials=10_000).found.sum() <= 1


@pytest.mark.parametrize("model", ["fundamental", "affine"])
def test_a_point_that_many_matches_share_does_not_beat_the_true_model(model, hardware):
    problem = planted(model, 300, 0.75, noise=0.5)
    source, target = problem.data
    target[np.flatnonzero(~problem.truth)[:150]] = 40, -70
    fit = go.ransac((source, target), model, device=hardware)
    assert fit.inliers[problem.truth].mean() > 0.9


@pytest.mark.parametrize("model", ["affine", "homography"])
@pytest.mark.parametrize("units", [(1e-3, 1), (1, 1e-3)])
def test_the_two_sides_may_have_different_units(model, units):
    problem = planted(model, 300, 0.5)
    pair = [half * unit for half, unit in zip(problem.data, units, strict=True)]
    assert go.ransac(pair, model).inliers[problem.truth].mean() > 0.95


@pytest.mark.parametrize("clutter", [0, 100])
@pytest.mark.parametrize("kind", ["plane", "homography", "affine", "rigid3d"])
def test_a_noisy_line_determines_nothing_larger(kind, clutter):
    size = 3 if kind in ("plane", "rigid3d") else 2
    for rng in map(np.random.default_rng, SEEDS):
        line = np.outer(rng.uniform(-1, 1, 100), rng.normal(size=size))
        rows = line if kind == "plane" else np.hstack([line, line + 0.3])
        rows = np.vstack([rows, rng.uniform(-1, 1, (clutter, rows.shape[1]))])
        fit = go.ransac(rows + rng.normal(0, 0.002, rows.shape), kind.removesuffix("3d"))
        assert not fit.found
        assert "one line explains them" in fit.reason


def test_a_clump_is_no_line_and_does_not_hide_one(device):
    rng = np.random.default_rng(0)
    clutter = np.vstack([rng.normal(0.3, 0.003, (150, 2)), rng.uniform(0, 1, (100, 2))])
    line = np.column_stack([rng.uniform(0, 1, 50), rng.normal(0.8, 0.003, 50)])
    fits = go.ransac_batch([clutter, np.vstack([clutter, line])], "line", device=device)
    assert "one point explains them" in fits[0].reason
    assert fits[1].params == pytest.approx([0, 1, -0.8], abs=0.01)


@pytest.mark.parametrize("clutter", [0, 200])
def test_one_wall_gives_no_fundamental_matrix_but_two_do(clutter):
    for rng in map(np.random.default_rng, SEEDS):
        one = with_clutter(rng, two_views(rng, wall(rng, 200)), clutter)
        assert "one homography explains them" in go.ransac(one, "fundamental").reason
        assert go.ransac(one, go.Essential(CAMERA)).found
        box = wall(rng, 200)
        box[:, 2] = 8 + 0.5 * abs(box[:, 0] - 1)
        fit = go.ransac(with_clutter(rng, two_views(rng, box), clutter), "fundamental")
        assert fit.inliers[:200].mean() > 0.95


def test_a_wall_with_nothing_off_it_is_refused_on_each_device(device):
    rng = np.random.default_rng(0)
    fit = go.ransac(two_views(rng, wall(rng, 60)), "fundamental", device=device)
    assert "one homography explains them" in fit.reason


def test_a_dominant_plane_in_a_batch_equals_the_single_call(device):
    rng = np.random.default_rng(0)
    worlds = [
        np.vstack([rng.uniform((-2, -2, 4), (2, 2, 6), (n, 3)), wall(rng, 120)]) for n in (60, 12)
    ]
    pairs = [two_views(rng, world) for world in worlds]
    fits = go.ransac_batch(pairs, "fundamental", device=device)
    assert fits[1].inliers.mean() > 0.97
    assert np.array_equal(fits[1].params, go.ransac(pairs[1], "fundamental", device=device).params)


def test_a_camera_that_only_turns_gives_no_essential_matrix():
    for rng in map(np.random.default_rng, SEEDS):
        pair = two_views(rng, rng.uniform((-3, -3, 5), (3, 3, 12), (200, 3)), shift=0)
        assert "turn" in go.ransac(with_clutter(rng, pair, 50), go.Essential(CAMERA)).reason


@pytest.mark.parametrize("threshold", [None, 1.5])
def test_a_few_points_off_a_dominant_plane_fix_the_matrix(threshold):
    errors = []
    for rng in map(np.random.default_rng, range(20)):
        near = rng.uniform((-2, -2, 4), (2, 2, 6.5), (120, 3))
        pair = with_clutter(rng, two_views(rng, np.vstack([near[:20], wall(rng, 400)])), 100)
        if fit := go.ransac(pair, "fundamental", threshold=threshold):
            errors.append(np.median(fit.residuals(two_views(rng, near[20:], noise=0))))
    assert len(errors) == 20
    assert max(errors) < 2


@pytest.mark.parametrize("rows", [100, 3000])
@pytest.mark.parametrize("levels", [np.arange(12.0), np.array([1.0, 2, 3, 5, 7, 10])])
def test_tied_values_make_no_perfect_line(levels, rows):
    for rng in map(np.random.default_rng, SEEDS):
        x = rng.choice(levels, rows)
        fit = go.ransac(np.column_stack([x, 2 * x + rng.normal(0, 0.5, rows)]), "line")
        assert -fit.params[0] / fit.params[1] == pytest.approx(2, abs=0.1)


def test_a_column_of_pixels_is_still_a_line(device):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 100, (400, 2)).astype(float)
    pixels[:80, 0], pixels[:80, 1] = 30, range(80)
    fit = go.ransac(pixels, "line", device=device)
    assert fit.params == pytest.approx([1, 0, -30], abs=0.2)


@pytest.mark.parametrize(("model", "size"), [("line", 2), ("plane", 3)])
def test_the_edge_of_a_cloud_is_no_shape(model, size):
    clouds = np.random.default_rng(0).standard_exponential((20, 2000, size))
    assert go.ransac_batch(clouds, model).found.mean() <= 0.2


@pytest.mark.parametrize("law", ["standard_exponential", "lognormal"])
def test_the_corner_of_a_skewed_cloud_is_no_line_in_space(law):
    clouds = getattr(np.random.default_rng(0), law)(size=(20, 3000, 3))
    assert go.ransac_batch(clouds, "line").found.mean() <= 0.15


def test_thick_lines_of_few_rows_are_found():
    rng = np.random.default_rng(0)
    lines = rng.uniform(-50, 50, (100, 20, 1)) * (0.6, 0.8) + rng.normal(0, 4, (100, 20, 2))
    assert go.ransac_batch(lines, "line").found.mean() >= 0.95
    assert go.ransac_batch(rng.uniform(0, 1, (100, 20, 2)), "line").found.mean() <= 0.03


@pytest.mark.parametrize(("least", "most"), [(5, 10), (3, 8), (6, 20)])
def test_near_misses_do_not_drag_the_threshold_out(least, most, hardware):
    for rng in map(np.random.default_rng, SEEDS):
        source = rng.uniform(0, 800, (400, 2))
        target = source + 9 + rng.normal(0, 0.6, source.shape)
        steps = rng.normal(size=(60, 2))
        target[:60] += steps / norms(steps)[:, None] * rng.uniform(least, most, (60, 1))
        fit = go.ransac(with_clutter(rng, (source, target), 100), "affine", device=hardware)
        assert 1.5 < fit.threshold < 3.5


def ball(rng, radius, centre, count):
    directions = rng.normal(size=(count, 3))
    return centre + radius * directions / norms(directions)[:, None]


@pytest.mark.parametrize("model", ["sphere", go.Sphere(radius=(0.1, 15))])
def test_a_curved_wall_does_not_beat_a_ball(model):
    rng = np.random.default_rng(0)
    angle = rng.uniform(-0.2, 0.2, 3000)
    curved = np.column_stack([20 * np.cos(angle) - 16, 20 * np.sin(angle), rng.random(3000)])
    points = np.vstack([curved, ball(rng, 0.3, (1, 0, 0), 600)])
    assert go.ransac(points + rng.normal(0, 0.005, points.shape), model).params[3] == pytest.approx(
        0.3, abs=0.005
    )


def test_a_shape_that_only_its_limit_holds_is_a_last_resort():
    rng = np.random.default_rng(0)
    points = np.vstack([ball(rng, 0.54, 0, 3000), ball(rng, 0.2, (2, 0, 0), 300)])
    points += rng.normal(0, 0.004, points.shape)
    points = points[(points[:, 2] > 0.2) | (points[:, 0] > 1)]
    limited = go.Sphere(radius=(0.1, 0.5))
    assert go.ransac(points, limited).params[3] == pytest.approx(0.2, abs=0.005)
    assert go.ransac(points[points[:, 0] < 1], limited).params[3] == pytest.approx(0.5)


def test_the_ball_of_a_real_lidar_frame_needs_no_limits(real_data):
    for path in real_data.glob("clouds/lidar_sphere_*.xyz"):
        fit = go.ransac(np.loadtxt(path)[:, :3], "sphere")
        assert fit.params[3] == pytest.approx(0.284, abs=0.015)
