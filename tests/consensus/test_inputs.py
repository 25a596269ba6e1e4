"""Limits, batches, awkward input and bad input."""

import concurrent.futures
import multiprocessing
import os
import tracemalloc

import numpy as np
import pytest

import gpuoutlier as go

from ..oracles import f1
from ..planted import norms, planted

pytestmark = pytest.mark.slow

UP = (0, 0, 1)


def same(one, other):
    return (
        np.array_equal(one.params, other.params)
        and np.array_equal(one.inliers, other.inliers)
        and (one.threshold, one.trials) == (other.threshold, other.trials)
    )


def degrees_from_up(vector):
    return np.degrees(np.arccos(abs(vector[2])))


def room(n=3000):
    """A ramp, a wall and a floor, from largest to smallest."""
    rng = np.random.default_rng(0)
    points, part = rng.uniform(0, 10, (n, 3)), rng.choice(4, n, p=(0.45, 0.25, 0.2, 0.1))
    points[part == 0, 2] = points[part == 0, 0]
    points[part == 1, 1] = 2 + 0.5 * points[part == 1, 0]
    points[part == 2, 2] = 0
    return points + rng.normal(0, 0.01, (n, 3)), part


@pytest.mark.parametrize(
    ("model", "wanted"),
    [
        (go.Plane(), 0),
        (go.Plane(parallel_to=UP), 1),
        (go.Plane(normal=(0, 0, -2), max_angle=5), 2),
    ],
)
def test_limits_choose_among_planes(model, wanted, device):
    points, part = room(400)
    assert (
        f1(go.ransac(points, model, confidence=0.99, device=device).inliers, part == wanted) > 0.9
    )


def test_limits_of_no_width_hold_exactly():
    points, part = room()
    floor = go.ransac(points, go.Plane(normal=UP, max_angle=0))
    assert floor.params[:3].tolist() == [0, 0, 1]
    assert abs(floor.params[3] + points[part == 2, 2].mean()) < 3e-4
    wall = go.ransac(points, go.Plane(parallel_to=UP, max_angle=0))
    assert abs(wall.params[2]) < 1e-15
    assert f1(wall.inliers, part == 1) > 0.97
    ball = planted("sphere", 500, 0.5)
    fit = go.ransac(ball.data, go.Sphere(radius=ball.params[3]))
    assert fit.params[3] == pytest.approx(ball.params[3], rel=1e-14)
    assert norms(fit.params[:3] - ball.params[:3]) < 0.5


@pytest.mark.parametrize("n", [1000, 20_000])
@pytest.mark.parametrize("threshold", [None, 0.05])
def test_a_refit_stays_within_the_limits(n, threshold):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 10, (n, 3))
    points[:, 2] = np.tan(np.radians(6)) * points[:, 0] + rng.normal(0, 0.01, n)
    fit = go.ransac(points, go.Plane(normal=UP, max_angle=5), threshold=threshold)
    assert not fit.found or degrees_from_up(fit.params) <= 5
    assert not go.ransac(points, go.Plane(parallel_to=UP), threshold=threshold)


def test_limits_on_the_other_shapes():
    turn = np.linspace(0, 6, 300)
    ring = np.column_stack([np.cos(turn), np.sin(turn)])
    rings = np.vstack([5 * ring, 2 * ring[::2] + 1])
    assert go.ransac(rings, "circle").params == pytest.approx([0, 0, 5], abs=1e-9)
    assert go.ransac(rings, go.Circle(radius=(1, 3))).params == pytest.approx([1, 1, 2])
    cross = np.vstack([np.outer(turn, (1, 0, 0)), np.outer(turn[::2] - 3, UP) + 1])
    assert go.ransac(cross, go.Line(direction=UP)).inliers.sum() == 150
    assert go.ransac(cross[:, ::2], go.Line(perpendicular_to=(1, 0))).params[0] == pytest.approx(1)
    heights = np.random.default_rng(0).uniform(0, 4, (300, 1))
    pipes = np.vstack([np.hstack([heights + 3, ring]), np.hstack([ring, heights])[::2]])
    upright = go.ransac(pipes, go.Cylinder(direction=UP, radius=(0.5, 2)))
    assert upright.params[3:] == pytest.approx([0, 0, 1, 1], abs=1e-9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: go.Plane(normal=(0, 0, 0)), "normal must be 3 numbers"),
        (lambda: go.Plane(normal=(0, 1)), "normal must be 3 numbers"),
        (lambda: go.Plane(normal="up"), "normal must be 3 numbers"),
        (lambda: go.Plane(normal=UP, parallel_to=UP), "not both"),
        (lambda: go.Plane(max_angle=5), "max_angle needs"),
        (lambda: go.Line(direction=UP, max_angle=100), "0 to 90"),
        (lambda: go.Sphere(radius=(2, 1)), "radius must be"),
        (lambda: go.Cylinder(radius=-1), "radius must be"),
        (lambda: go.Circle(radius=np.nan), "radius must be"),
        (lambda: go.ransac(np.ones((9, 2)), go.Line(direction=UP)), "points are 2-D"),
    ],
)
def test_bad_limits(make, message):
    with pytest.raises(go.InputError, match=message):
        make()


POINTS = planted("plane", 300, 0.3).data


@pytest.mark.parametrize(
    ("data", "model", "options", "message"),
    [
        (POINTS, "plain", {}, "model must be one of"),
        (POINTS, go.Plane, {}, "model must be one of"),
        (POINTS.T, "plane", {}, r"\(\.\.\., 3\), but the shape is \(3, 300\)"),
        (POINTS, "circle", {}, r"\(\.\.\., 2\)"),
        (POINTS[:, 0], "line", {}, "points of shape"),
        (POINTS[:, :2], "homography", {}, r"\(source, target\)"),
        ((POINTS, POINTS), "homography", {}, r"each \(\.\.\., 2\)"),
        ((POINTS, POINTS[1:]), "rigid", {}, "one shape"),
        (POINTS + 0j, "plane", {}, "real numbers"),
        (None, "plane", {}, "real numbers"),
        (POINTS, "plane", {"threshold": 0}, "threshold"),
        (POINTS, "plane", {"threshold": np.nan}, "threshold"),
        (POINTS, "plane", {"confidence": 1}, "confidence"),
        (POINTS, "plane", {"max_trials": 0}, "max_trials"),
        (POINTS, "plane", {"sampler": "prosac"}, "sampler"),
        (POINTS, "plane", {"valid": np.ones(3)}, "valid must have"),
        (POINTS, "plane", {"level": 0.9}, "only to cutoff"),
        (POINTS, "plane", {"cutoff": "hardin-rocke", "threshold": 1}, "not both"),
        (POINTS, "plane", {"rng": "x"}, "rng"),
    ],
)
def test_bad_input(data, model, options, message):
    with pytest.raises(go.InputError, match=message):
        go.ransac(data, model, **options)


@pytest.mark.parametrize("n", range(5))
def test_too_few_points(n, device):
    with pytest.raises(go.InputError, match=f"at least 5 finite rows, but there are {n}"):
        go.ransac(POINTS[:n], "plane", device=device)


def test_survey_coordinates(device):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 20, (400, 3))
    points[:300, 2] = points[:300, :2] @ (0.1, 0.2) + rng.normal(0, 0.005, 300)
    near, far = (go.ransac(points + at, "plane", device=device) for at in (0, (5e5, 5.4e6, 300)))
    assert np.array_equal(near.inliers, far.inliers)
    assert np.allclose(near.params[:3], far.params[:3], atol=1e-8)


@pytest.mark.parametrize("unit", [1e-30, 1e-3, 1e6, 1e30])
@pytest.mark.parametrize("kind", ["plane", "homography"])
def test_units_do_not_matter(kind, unit):
    data = planted(kind, 500, 0.5).data
    data = data if kind == "plane" else np.hstack(data)
    fit, scaled = go.ransac(data, kind), go.ransac(data * unit, kind)
    assert np.array_equal(fit.inliers, scaled.inliers)
    assert scaled.threshold == pytest.approx(fit.threshold * unit, rel=1e-3)


@pytest.mark.parametrize("share", [0.01, 0.2, 0.4])
def test_wild_points_do_not_spoil_the_frame(share):
    problem, rng = planted("plane", 1000, 0.2), np.random.default_rng(0)
    wild = rng.normal(size=(int(1000 * share / (1 - share)), 3)) * 1e12
    inliers = go.ransac(np.vstack([problem.data, wild]), "plane").inliers
    assert f1(inliers[:1000], problem.truth) > 0.98


def test_repeated_rows_count_once(device):
    problem = planted("plane", 200, 0)
    clutter = planted("plane", 500, 1, seed=1).data
    points = np.vstack([problem.data.repeat(20, axis=0), clutter])
    fit = go.ransac(points, "plane", confidence=0.9, device=device)
    assert f1(fit.inliers, np.arange(4500) < 4000) > 0.99


def test_placeholders_at_the_origin_are_no_evidence():
    points = np.vstack([np.zeros((20_000, 3)), planted("plane", 400, 1).data])
    assert not go.ransac(points, "plane")


@pytest.mark.parametrize("threshold", [None, 0.1])
@pytest.mark.parametrize("direction", [(1, 0, 0), (0.3, 0.7, -1.1), (0, 0, 0)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_collinear_points_make_no_plane(direction, threshold, dtype):
    points = (np.outer(np.linspace(0, 9, 100), direction) + 1.7).astype(dtype)
    fit = go.ransac(points, "plane", threshold=threshold)
    assert not fit.found
    assert "collinear" in fit.reason
    assert fit.inliers.tolist() == [False] * 100
    with pytest.raises(go.InputError, match="no model"):
        fit.residuals(points)


def test_other_degenerate_data():
    flat = np.random.default_rng(0).uniform(0, 9, (200, 2))
    line = np.outer(flat[:, 0], (1, 2))
    assert not go.ransac((line, line + 3), "homography")
    assert not go.ransac((flat, 2 * flat + 3), "fundamental")
    assert not go.ransac((flat, 0 * flat), "affine")
    assert not go.ransac(line, "circle")
    assert not go.ransac(np.column_stack([flat, flat @ (0.3, 0.4)]), "sphere")


def test_missing_depth(device):
    rng = np.random.default_rng(0)
    cloud = planted("plane", 48 * 64, 0.1).data.reshape(48, 64, 3)
    gaps = rng.random((48, 64)) < 0.2
    gaps[0, 0] = True
    holed = np.where(gaps[..., None], np.nan, cloud)
    holed[0, 0] = (1, np.inf, 1)
    fit, finite = go.ransac(holed, "plane", device=device), go.ransac(cloud[~gaps], "plane")
    assert fit.inliers.shape == (48, 64)
    assert not fit.inliers[gaps].any()
    assert f1(fit.inliers[~gaps], finite.inliers) > 0.999
    assert np.array_equal(np.isnan(fit.residuals(holed)), gaps)


def test_valid_and_masked_arrays(device):
    points, part = room(300)
    fit = go.ransac(points, "plane", valid=part > 0, device=device)
    assert f1(fit.inliers, part == 1) > 0.95
    assert not fit.inliers[part == 0].any()
    masked = np.ma.array(points, mask=np.repeat(part[:, None] == 0, 3, axis=1))
    assert same(go.ransac(masked, "plane", device=device), fit)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_zero_scale(dtype, device):
    points = np.random.default_rng(0).uniform(0, 5, (100, 3)).astype(dtype)
    points[:70, 2] = 2
    fit = go.ransac(points, "plane", device=device)
    assert np.array_equal(fit.inliers, np.arange(100) < 70)
    assert fit.params == pytest.approx([0, 0, 1, -2], abs=1e-9)
    assert 0 < fit.threshold < 1e-4


def test_the_count_of_trials():
    rare = go.ransac(planted("fundamental", 2000, 0.995).data, "fundamental", max_trials=5000)
    assert (rare.trials, rare.capped) == (5000, True)
    certain = go.ransac(planted("fundamental", 100, 0).data, "fundamental")
    assert 1 <= certain.trials <= 256
    assert not certain.capped
    assert go.ransac(POINTS, "plane", max_trials=1).trials == 1
    data = planted("plane", 1000, 0.8).data
    few, many = (go.ransac(data, "plane", confidence=c).trials for c in (0.9, 0.999999))
    assert np.log(0.1) / np.log(1 - 0.21**3) < few < many


def test_views_give_the_result_of_a_copy():
    points = planted("plane", 5000, 0.3).data
    wide, frozen = np.hstack([points, points[:, :1]]), points.copy()
    frozen.flags.writeable = False
    views = [
        wide[:, :3], np.asfortranarray(points), points[::-1].copy()[::-1], points.astype(">f8"),
        points.repeat(2, axis=0)[::2], frozen, points.tolist(),
    ]  # fmt: skip
    expected = go.ransac(points, "plane")
    assert all(same(go.ransac(view, "plane"), expected) for view in views)
    whole = points.round()
    assert same(go.ransac(whole.astype(np.int16), "plane"), go.ransac(whole, "plane"))


def test_matches_as_opencv_holds_them():
    source, target = planted("homography", 200, 0.3).data
    fit = go.ransac([source[:, None], target[:, None]], "homography")
    assert fit.inliers.shape == (200, 1)
    assert np.array_equal(fit.params, go.ransac(np.hstack([source, target]), "homography").params)


def test_a_batch_equals_single_calls(device):
    problems = [planted("line", n, 0.3, seed=n).data for n in (40, 7, 100, 33)]
    problems += [problems[0][:3], "text", planted("line", 20, 1).data, np.empty((0, 2))]
    fits = go.ransac_batch(problems, "line", device=device)
    assert list(fits.errors) == [4, 5, 7]
    assert "at least 5" in fits[4].error
    assert fits.found.tolist() == [True] * 4 + [False] * 4
    assert fits.inliers.shape == (8, 100)
    assert np.isnan(fits.params[4:]).all()
    for index in range(4):
        single = go.ransac(problems[index], "line", device=device)
        assert same(fits[index], single)
        assert np.array_equal(fits.params[index], single.params)
        assert np.array_equal(np.flatnonzero(fits.inliers[index]), np.flatnonzero(single.inliers))
        assert fits.threshold[index] == single.threshold


def test_stacks_mixed_lists_and_small_workspaces(monkeypatch):
    pairs = [planted("homography", 5000, 0.1 * seed, seed=seed).data for seed in range(9)]
    singles = [go.ransac(pair, "homography") for pair in pairs]
    monkeypatch.setattr(go.backend.CPU, "workspace", 400_000)
    sources, targets = map(np.array, zip(*pairs, strict=True))
    for given in (pairs, (sources, targets), np.dstack([sources, targets])):
        fits = go.ransac_batch(given, "homography")
        assert all(map(same, fits, singles))
        assert fits.inliers.shape == (9, 5000)
    assert all(map(same, go.ransac_batch(pairs[:2], "homography"), singles))
    lines = [planted("line", 50, 0.2).data, planted("line3d", 60, 0.2).data]
    masks = [None, np.arange(60) > 9]
    for fit, data, mask in zip(
        go.ransac_batch(lines, "line", valid=masks), lines, masks, strict=True
    ):
        assert same(fit, go.ransac(data, "line", valid=mask))
    assert (
        len(go.ransac_batch([], "plane")) == len(go.ransac_batch(np.ones((0, 9, 3)), "plane")) == 0
    )
    with pytest.raises(go.InputError, match="axis for the problems"):
        go.ransac_batch(POINTS, "plane")


def two_equal_planes():
    points = np.random.default_rng(0).uniform(0, 1, (30_000, 3))
    points[:2000, 0] = points[2000:4000, 1] = 0.5
    return points


def test_threads_do_not_change_the_answer(monkeypatch):
    points, fits = two_equal_planes(), []
    for threads in ("1", "8"):
        monkeypatch.setenv("GPUOUTLIER_THREADS", threads)
        fits += [go.ransac(points, "plane"), go.ransac_batch([POINTS, points], "plane")[1]]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        fits += pool.map(lambda _: go.ransac(points, "plane"), range(4))
    assert fits[0].inliers.sum() == 2000
    assert all(same(fit, fits[0]) for fit in fits)


def _params(_):
    return go.ransac(two_equal_planes(), "plane", device="cpu").params


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork():
    expected = _params(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(np.array_equal(got, expected) for got in pool.map_async(_params, [0, 1]).get(60))


def test_memory_does_not_grow_with_trials_or_rows():
    points = planted("plane", 1_000_000, 0.9).data
    go.ransac(points[:5000], "plane", device="cpu")
    tracemalloc.start()
    fit = go.ransac(points, "plane", device="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.trials > 5000
    assert peak < points.nbytes / 4


def test_gpu_arrays_stay_there_and_a_batch_takes_few_launches(cupy, monkeypatch):
    launches, run = [], go.backend.gpu.Gpu.run
    monkeypatch.setattr(
        go.backend.gpu.Gpu, "run", lambda *call, **hints: launches.append(run(*call, **hints))
    )
    stack = np.array([planted("line", 40, 0.3, seed=seed).data for seed in range(30)])
    for given in (cupy.asarray(stack), list(map(cupy.asarray, stack[:3]))):
        launches.clear()
        fits = go.ransac_batch(given, "line")
        assert len(launches) < 15
        for array in (fits.inliers, fits.params, fits[0].inliers, fits[0].residuals(given[0])):
            assert isinstance(array, cupy.ndarray)
        assert f1(fits.inliers.get(), go.ransac_batch(stack[: len(fits)], "line").inliers) > 0.99


@go.element
def solve_parabola(sample, params):
    first = (sample[3] - sample[1]) / (sample[2] - sample[0])
    second = (sample[5] - sample[3]) / (sample[4] - sample[2])
    params[0] = (second - first) / (sample[4] - sample[0])
    params[1] = first - params[0] * (sample[0] + sample[2])
    params[2] = sample[1] - (params[0] * sample[0] + params[1]) * sample[0]


@go.element
def above_parabola(params, row, out):
    out[0] = row[1] - (params[0] * row[0] + params[1]) * row[0] - params[2]


def curvature(params, centres, scales):
    return params[:, :1] / scales


def test_a_model_from_outside_the_package(device):
    definition = {"name": "parabola", "dimension": 2, "sample_size": 3, "parameters": 3}
    definition |= {"solve": solve_parabola, "residual": above_parabola, "publish": curvature}
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 10, (200, 2))
    points[:120, 1] = 0.3 * (points[:120, 0] - 5) ** 2 + rng.normal(0, 0.02, 120)
    fit = go.ransac(points, go.Model(**definition), device=device)
    assert fit.params == pytest.approx([0.3], abs=0.002)
    with pytest.raises(go.InputError, match="marked with @element"):
        go.Model(**definition | {"solve": curvature})
