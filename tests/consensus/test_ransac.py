"""Every model is found, on both devices, and the threshold suits the data."""

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.covariance import cutoffs

from ..oracles import f1
from ..planted import KINDS, best_f1, norms, planted


@pytest.mark.parametrize("kind", KINDS)
def test_a_planted_model_is_found(kind, device):
    problem = planted(kind, 300, 0.2)
    fit = go.ransac(problem.data, problem.name, confidence=0.9, max_trials=256, device=device)
    assert f1(fit.inliers, problem.truth) > 0.98
    residuals = fit.residuals(problem.data)
    assert np.allclose(residuals, problem.distances(fit.params), rtol=1e-7, atol=1e-7)
    assert np.array_equal(fit.inliers, residuals <= fit.threshold)
    assert 0.6 < fit.sigma < 1.3
    assert fit.sigma < fit.threshold < 15


@pytest.mark.parametrize("kind", KINDS)
def test_the_threshold_is_nearly_the_best_possible(kind):
    problems = [planted(kind, 1000, 0.7, noise=3, seed=seed) for seed in range(10)]
    fits = go.ransac_batch([problem.data for problem in problems], problems[0].name)
    losses = [
        best_f1(problem.distances(), problem.truth) - f1(fit.inliers, problem.truth)
        for problem, fit in zip(problems, fits, strict=True)
    ]
    assert max(losses) < 0.03


@pytest.mark.parametrize("kind", KINDS)
def test_exact_data_give_the_exact_model(kind):
    problem = planted(kind, 600, 0.3, noise=0)
    fit = go.ransac(problem.data, problem.name)
    assert np.array_equal(fit.inliers, problem.truth)
    assert problem.distances(fit.params)[problem.truth].max() < 1e-8


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("threshold", [None, 3.0])
def test_noise_holds_no_model(kind, threshold):
    problems = [planted(kind, n, 1, seed=n) for n in (12, 30, 100, 200, 500)]
    fits = go.ransac_batch(
        [one.data for one in problems], problems[0].name, threshold=threshold, max_trials=20_000
    )
    assert not fits.found.any()
    assert not fits.inliers.any()
    assert fits[-1].params is None
    assert "chance" in fits[-1].reason


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [400, 9000])
def test_with_a_threshold_the_fit_is_least_squares_on_its_inliers(kind, n):
    from scipy.optimize import least_squares

    problem = planted(kind, n, 0.5)
    fit = go.ransac(problem.data, problem.name, threshold=6)
    assert fit.threshold == 6
    assert f1(fit.inliers, problem.truth) > 0.97

    def distances(free):
        params = free.reshape(fit.params.shape).copy()
        if kind in ("line", "plane"):
            params /= norms(params[:-1])
        elif kind in ("line3d", "cylinder"):
            params[3:6] /= norms(params[3:6])
        elif problem.name in ("rigid", "affine"):
            params[-1] = fit.params[-1]
        if problem.name == "rigid":
            left, _, right = np.linalg.svd(params[:-1, :-1])
            params[:-1, :-1] = left @ right
        elif kind == "fundamental":
            left, values, right = np.linalg.svd(params)
            params = left * (values * (1, 1, 0)) @ right
        return problem.distances(params)[fit.inliers]

    best = least_squares(distances, fit.params.ravel(), x_scale="jac", max_nfev=20)
    # Each step of a loose model takes in a little more distant clutter.
    most = 1.01 if (kind, n) == ("fundamental", 9000) else 1.002
    assert np.sum(distances(fit.params) ** 2) / 2 < most * best.cost


def test_the_forms_of_the_parameters():
    params = {kind: go.ransac(*planted(kind, 300, 0.2)[1::-1]).params for kind in KINDS}
    assert np.allclose(norms(params["plane"][:3]), 1)
    assert np.allclose(norms(params["cylinder"][3:6]), 1)
    assert np.allclose(params["rigid3d"][:3, :3] @ params["rigid3d"][:3, :3].T, np.eye(3))
    assert np.isclose(np.linalg.det(params["rigid3d"]), 1)
    assert params["affine"][2].tolist() == [0, 0, 1]
    assert params["homography"][2, 2] == 1
    assert np.linalg.matrix_rank(params["fundamental"], tol=1e-13) == 2


@pytest.mark.parametrize("sampler", ["uniform", "napsac", "inapsac"])
def test_samplers(sampler, device):
    problem = planted("line", 200, 0.5)
    fit = go.ransac(problem.data, "line", sampler=sampler, device=device)
    assert f1(fit.inliers, problem.truth) > 0.97


@pytest.mark.parametrize("sampler", ["napsac", "inapsac", "auto"])
def test_local_samples_find_a_small_shape_that_uniform_ones_miss(sampler):
    rng = np.random.default_rng(0)
    points, ball = rng.uniform(-10, 10, (4000, 3)), rng.normal(size=(120, 3))
    points[:120] = ball / norms(ball)[:, None] + rng.normal(0, 0.005, (120, 3))
    assert not go.ransac(points, "sphere", sampler="uniform", max_trials=50_000)
    fit = go.ransac(points, "sphere", sampler=sampler, max_trials=50_000)
    assert np.allclose(fit.params, (0, 0, 0, 1), atol=0.01)


@pytest.mark.parametrize(("kind", "level"), [("line", 0.95), ("line", 0.999), ("affine", 0.95)])
def test_the_papers_cutoff_keeps_its_level(kind, level):
    problems = [planted(kind, 1000, 0.05, seed=seed) for seed in range(20)]
    fits = go.ransac_batch([one.data for one in problems], kind, cutoff="hardin-rocke", level=level)
    kept = fits.inliers[np.array([one.truth for one in problems])].mean()
    assert 0.3 * (1 - level) < 1 - kept < 1.6 * (1 - level)


def test_the_papers_cutoff_agrees_with_mcd(device):
    points = planted("line", 400, 0).data
    fit = go.ransac(points, "line", cutoff="hardin-rocke", level=0.95, device=device)
    signed = points @ fit.params[:2] + fit.params[2]
    assert f1(fit.inliers, ~go.mcd(signed, cutoff="hardin-rocke", level=0.95).outliers) > 0.99


def test_the_consistency_factors_in_the_kernel():
    from gpuoutlier.consensus.refine.threshold import consistency_of_half

    for p in (1, 2, 3):
        assert consistency_of_half(p) == pytest.approx(cutoffs.consistency(p, 0.5), rel=1e-3)


def test_heavy_tails_are_kept_when_clutter_is_sparse():
    rng, problem = np.random.default_rng(1), planted("homography", 600, 0.5, noise=0)
    source, target = problem.data
    target = target + 0.5 * rng.normal(size=(600, 2)) / np.sqrt(rng.chisquare(2, (600, 1)) / 2)
    assert f1(go.ransac((source, target), "homography").inliers, problem.truth) > 0.99


@pytest.mark.parametrize("height", [3, 30])
def test_the_floor_of_a_flat_scene_is_found_not_the_scene(height, device):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 1, (1000, 3)) * (1000, 1000, height)
    points[:350, 2] = rng.normal(0, height / 200, 350)
    fit = go.ransac(points, "plane", device=device)
    assert f1(fit.inliers, np.arange(1000) < 350) > 0.95


def test_the_larger_of_two_structures_wins_though_the_other_is_sharper():
    rng = np.random.default_rng(0)
    points = rng.uniform(-50, 50, (3000, 3))
    points[:1500, 2], points[1500:2100, 0] = rng.normal(0, 0.2, 1500), rng.normal(0, 0.01, 600)
    assert abs(go.ransac(points, "plane").params[2]) > 0.999


def test_rounded_coordinates_are_not_taken_for_exact_layers():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 2, (3000, 3))
    points[:2500, 2] = rng.normal(1, 0.006, 2500)
    fit = go.ransac(points.round(2), "plane")
    assert fit.inliers[:2500].all()
    assert fit.threshold < 0.05


def test_a_small_object_does_not_bend_a_fundamental_matrix_towards_clutter():
    extra = []
    for seed in range(10):
        problem = planted("fundamental", 3000, 0, noise=0.5, seed=seed)
        rows = np.hstack(problem.data)
        rows = rows[np.argsort(norms(rows[:, :2]))[:80]]
        clutter = np.random.default_rng(seed).uniform(-500, 500, (120, 4))
        inliers = go.ransac(np.vstack([rows, clutter]), "fundamental").inliers
        assert inliers[:80].mean() > 0.93
        extra.append(inliers[80:].sum())
    assert np.mean(extra) < 2


def test_a_tiny_structure_in_many_rows_gets_a_larger_sample():
    problem = planted("line", 16_000, 0.994, noise=0.005)
    assert f1(go.ransac(problem.data, "line").inliers, problem.truth) > 0.95


def test_a_cylinder_takes_the_callers_normals(device):
    problem = planted("cylinder", 64, 0.4, noise=0.1)
    step = problem.data - problem.params[:3]
    normals = step - np.outer(step @ problem.params[3:6], problem.params[3:6])
    fit = go.ransac((problem.data, -3 * normals), "cylinder", max_trials=64, device=device)
    assert abs(fit.params[6] - problem.params[6]) < 0.2


def test_many_rows_and_a_search_in_parts(device):
    problem = planted("line", 4500, 0.3)
    fit = go.ransac(problem.data, "line", threshold=3, device=device)
    inliers = problem.data[fit.inliers]
    normal = np.linalg.svd(inliers - inliers.mean(axis=0), full_matrices=False)[2][-1]
    assert norms(abs(normal) - abs(fit.params[:2])) < 1e-5
    hard = planted("line", 100, 0.95, noise=0)
    fit = go.ransac(hard.data, "line", threshold=1e-3, device=device)
    assert np.array_equal(fit.inliers, hard.truth)
    assert fit.trials > 2048
    assert not fit.capped


def test_seeds_and_row_orders_agree():
    problem = planted("homography", 800, 0.7)
    first, order = go.ransac(problem.data, "homography").inliers, np.arange(800)[::-1]
    for seed in (1, 2, np.random.default_rng(3)):
        assert f1(go.ransac(problem.data, "homography", rng=seed).inliers, first) > 0.99
    assert f1(go.ransac(np.hstack(problem.data)[order], "homography").inliers[order], first) > 0.99


def test_beside_opencv():
    cv2 = pytest.importorskip("cv2")
    problem = planted("homography", 500, 0.5)
    theirs = cv2.findHomography(*problem.data, cv2.USAC_MAGSAC, 4.0)[0]
    ours = go.ransac(problem.data, "homography").params
    errors = [np.mean(problem.distances(one)[problem.truth] ** 2) for one in (ours, theirs)]
    assert errors[0] <= 1.001 * errors[1]
    assert np.allclose(ours, theirs, rtol=0.02, atol=0.02)


@pytest.mark.parametrize(("kind", "least"), [("homography", 0.98), ("fundamental", 0.97)])
def test_real_matches(kind, least, real_data):
    name = {"homography": "bonython", "fundamental": "book"}[kind]
    rows = np.loadtxt(real_data / "pairs" / kind / f"{name}.csv", delimiter=",", skiprows=1)
    assert f1(go.ransac(rows[:, :4], kind).inliers, rows[:, 4] > 0) > least


def test_the_ground_of_a_street(real_data):
    points = np.load(real_data / "clouds" / "semantickitti_000700_points.npy")
    classes = np.load(real_data / "clouds" / "semantickitti_000700_labels.npy").ravel()
    for seed in range(5):
        assert f1(go.ransac(points, "plane", rng=seed).inliers, np.isin(classes, (9, 11, 17))) > 0.9


@pytest.mark.parametrize("model", ["cylinder", go.Cylinder(radius=(0.05, 0.4))])
def test_a_pipe_on_a_floor_is_found_not_a_strip_of_the_floor(model):
    rng = np.random.default_rng(0)
    points, turn = rng.uniform(-1, 1, (8000, 3)) * (1, 1, 0), rng.uniform(0, np.pi, 500)
    points[:500] = np.column_stack(
        [0.1 * np.cos(turn), 0.1 * np.sin(turn), rng.uniform(0, 0.4, 500)]
    )
    fit = go.ransac(points + rng.normal(0, 0.002, points.shape), model)
    assert fit.params[5:] == pytest.approx([1, 0.1], abs=0.002)


def bent(n, radius, clutter=0.0, seed=0):
    """A sheet 2 wide with noise of 0.004, bent about the y axis."""
    rng = np.random.default_rng(seed)
    points, own = rng.uniform(-1, 1, (n, 3)), slice(int(clutter * n), None)
    points[own, 2] = np.sqrt(radius**2 - points[own, 0] ** 2) - radius
    return points + rng.normal(0, 0.004, points.shape)


@pytest.mark.parametrize("model", ["cylinder", "sphere", "circle", go.Sphere(radius=(0.1, 0.5))])
@pytest.mark.parametrize("n", [2000, 20_000])
def test_a_table_that_is_barely_warped_is_nothing_round(model, n):
    points = bent(n, 100, clutter=0.1)
    points = points[:, ::2] if model == "circle" else points
    fit = go.ransac(points, model)
    assert (fit.found, fit.inliers.any()) == (False, False)
    assert "flat" in fit.reason or not isinstance(model, str)  # No small ball holds much of it.
    if model == "cylinder":
        assert go.segment(points, model).fits == []


def test_a_circle_beside_a_line_and_a_shallow_arc_alone_and_in_a_batch(device):
    flat, arc, turn = bent(150, 1e4)[:, ::2], bent(150, 10)[:, ::2], np.linspace(0, 6, 40)
    ring = 0.3 * np.column_stack([np.cos(turn), np.sin(turn)]) + (0, 0.5)
    problems = [flat, np.vstack([flat, ring]), arc, np.vstack([flat, ring])]
    valid = [None, np.arange(190) > 0, None, np.arange(190) < 150]
    fits = go.ransac_batch(problems, "circle", valid=valid, device=device)
    assert (fits.found.tolist(), fits.errors) == ([False, True, True, False], {})
    assert fits.params[1:3, 2] == pytest.approx([0.3, 10], rel=0.1)
    single = go.ransac(problems[1], "circle", valid=valid[1], device=device)
    assert np.array_equal(single.params, fits[1].params)
