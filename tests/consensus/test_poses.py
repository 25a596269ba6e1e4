"""Essential matrices, camera poses and similarities."""

import numpy as np
import pytest

import gpuoutlier as go

from ..oracles import f1
from ..planted import mapped, misclassified, norms
from ..views import (
    CAMERA,
    OTHER_CAMERA,
    SKEWED_CAMERA,
    degrees_between,
    depths,
    moving_objects,
    one_view,
    pixels_of,
    sampson_distances,
    similar,
    two_views,
    umeyama,
)

SURVEY = np.array([512_000.0, 5_403_000.0, 200.0])
MAKERS = {
    "essential": (two_views, go.Essential(CAMERA)),
    "pose": (one_view, go.Pose(CAMERA)),
    "similarity2d": (lambda *given, **more: similar(2, *given, **more), "similarity"),
    "similarity3d": (lambda *given, **more: similar(3, *given, **more), "similarity"),
}
each_model = pytest.mark.parametrize(("make", "model"), MAKERS.values(), ids=MAKERS)


def matrix_of(fit):
    return fit.pose if fit.model == "essential" else fit.params


@each_model
def test_on_each_device(make, model, device):
    view = make(80, 0.2, noise=0.1)
    fit = go.ransac(view.data, model, max_trials=64, device=device)
    assert f1(fit.inliers, view.truth) > 0.95
    assert np.allclose(matrix_of(fit), view.matrix, atol=0.1)


@each_model
@pytest.mark.parametrize("seed", range(5))
def test_exact_matches_give_the_exact_matrix(make, model, seed, hardware):
    view = make(100, 0.3, noise=0, seed=seed)
    fit = go.ransac(view.data, model, device=hardware)
    assert np.array_equal(fit.inliers, view.truth)
    assert np.allclose(matrix_of(fit), view.matrix, atol=1e-5)


@each_model
def test_unrelated_rows_give_no_model(make, model, hardware):
    fit = go.ransac(make(200, 1).data, model, max_trials=5000, device=hardware)
    assert not fit.found
    assert fit.params is None
    assert model == "similarity" or fit.pose is None


@each_model
def test_an_item_of_a_batch_is_the_single_call(make, model, hardware):
    views = [make(150, outliers, seed=k) for k, outliers in enumerate((0.3, 1, 0.5))]
    options = {"max_trials": 2000, "device": hardware}
    problems = [view.data for view in views]
    stack = go.ransac_batch(tuple(map(np.stack, zip(*problems, strict=True))), model, **options)
    uneven = [*problems, np.hstack(problems[0])[:90], np.hstack(problems[0])[:3]]
    listed = go.ransac_batch(uneven, model, **options)
    assert listed.found.tolist() == [True, False, True, True, False]
    assert list(listed.errors) == [4]
    for batch in (stack, listed):
        assert np.isnan(batch.params[1]).all()
        for k, problem in enumerate(uneven[: min(len(batch), 4)]):
            single = go.ransac(problem, model, **options)
            assert np.array_equal(batch[k].inliers, single.inliers)
            assert np.array_equal(batch[k].params, single.params)
            if model != "similarity" and single:
                assert np.array_equal(batch.pose[k], single.pose)


@pytest.mark.parametrize(
    "cameras", [(CAMERA, CAMERA), (CAMERA, OTHER_CAMERA), (SKEWED_CAMERA, OTHER_CAMERA)]
)
@pytest.mark.parametrize("shift", [(1, 0, 0), (-1, 0.3, 0), (0, 0, 1), (0.1, 0, -1)])
def test_the_relative_pose_is_in_front_of_both_cameras(cameras, shift, hardware):
    view = two_views(400, 0.4, cameras=cameras, shift=shift)
    fit = go.ransac(view.data, go.Essential(*cameras), device=hardware)
    turn, step = fit.pose[:3, :3], fit.pose[:3, 3]
    assert f1(fit.inliers, view.truth) > 0.95
    assert degrees_between(fit.pose, view.matrix) < 0.3
    assert step @ view.matrix[:3, 3] > 0.999
    assert np.allclose(turn @ turn.T, np.eye(3))
    assert np.isclose(np.linalg.det(turn), 1)
    assert np.isclose(norms(step), 1)
    assert fit.pose[3].tolist() == [0, 0, 0, 1]
    assert np.allclose(fit.params, np.cross(np.eye(3), step) @ turn)
    in_front = (depths(fit.pose, cameras, view.data) > 0).all(axis=1)
    assert in_front[fit.inliers].mean() > 0.98
    near = in_front & fit.inliers
    plain = sampson_distances(fit.params, cameras, view.data)
    assert np.allclose(fit.residuals(view.data)[near], plain[near], atol=1e-6)


def test_a_match_behind_the_cameras_is_an_outlier(hardware):
    view = two_views(200, 0, noise=0.1, shift=(1, 0, 0))
    behind = np.random.default_rng(0).uniform((-2, -2, -9), (2, 2, -5), (20, 3))
    extra = np.hstack([pixels_of(CAMERA, behind), pixels_of(CAMERA, mapped(view.matrix, behind))])
    rows = np.vstack([np.hstack(view.data), extra])
    fit = go.ransac(rows, go.Essential(CAMERA), device=hardware)
    assert fit.inliers[:200].mean() > 0.95
    assert not fit.inliers[200:].any()


@pytest.mark.parametrize("camera", [CAMERA, OTHER_CAMERA, SKEWED_CAMERA])
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("origin", [0, SURVEY])
def test_the_pose_of_one_camera(camera, flat, origin, hardware):
    view = one_view(300, 0.5, camera=camera, flat=flat)
    points, pixels = view.data[0] + origin, view.data[1]
    fit = go.ransac((points, pixels), go.Pose(camera), device=hardware)
    assert f1(fit.inliers, view.truth) > 0.97
    assert np.array_equal(fit.pose, fit.params)
    assert degrees_between(fit.pose, view.matrix) < 0.2
    assert norms(np.linalg.inv(fit.pose)[:3, 3] - origin - np.linalg.inv(view.matrix)[:3, 3]) < 0.03
    plain = norms(pixels_of(camera, mapped(fit.pose, points)) - pixels)
    assert np.allclose(fit.residuals((points, pixels)), plain, atol=1e-4)
    assert fit.sigma == pytest.approx(0.5, rel=0.2)
    assert 1 < fit.threshold < 4


def test_a_point_behind_the_camera_is_an_outlier(hardware):
    (points, pixels), _, matrix = one_view(100, 0)
    points[:10] = 2 * np.linalg.inv(matrix)[:3, 3] - points[:10]  # They keep their pixels.
    fit = go.ransac((points, pixels), go.Pose(CAMERA), device=hardware)
    assert fit.inliers[10:].mean() > 0.95
    assert not fit.inliers[:10].any()


@each_model
def test_a_threshold_is_in_the_targets_units(make, model, hardware):
    view = make(300, 0.3)
    fit = go.ransac(view.data, model, threshold=0.7, device=hardware)
    assert np.array_equal(fit.inliers, fit.residuals(view.data) <= 0.7)
    assert 0.3 < fit.inliers[view.truth].mean() < 0.98


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_a_similarity_is_that_of_least_squares(dimension, scale, hardware):
    view = similar(dimension, 400, 0.6, scale=scale)
    source, target = view.data[0], view.data[1] + SURVEY[:dimension]
    fit = go.ransac((source, target), "similarity", device=hardware)
    best, linear = umeyama(source[view.truth], target[view.truth]), fit.params[:-1, :-1] / scale
    assert f1(fit.inliers, view.truth) > 0.98
    assert norms(mapped(fit.params, source) - mapped(best, source)).max() < 0.15
    assert np.allclose(linear @ linear.T, np.eye(dimension) * (linear[0] @ linear[0]))
    assert np.allclose(fit.residuals((source, target)), norms(mapped(fit.params, source) - target))


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_mirror_is_no_similarity(dimension, hardware):
    source, target = similar(dimension, 100, 0).data
    source[:, 0] *= -1
    fit = go.ransac((source, target), "similarity", max_trials=5000, device=hardware)
    assert not fit or np.linalg.det(fit.params) > 0


def test_against_opencv(hardware):
    cv2 = pytest.importorskip("cv2")
    data = two_views(400, 0.3).data
    matrix, kept = cv2.findEssentialMat(*data, CAMERA, cv2.USAC_MAGSAC, 0.999, 1.0)
    _, turn, step, _ = cv2.recoverPose(matrix, *data, CAMERA, mask=kept)
    fit = go.ransac(data, go.Essential(CAMERA), device=hardware)
    assert degrees_between(fit.pose, turn) < 0.5
    assert fit.pose[:3, 3] @ step.ravel() > 0.998
    assert abs((fit.params * matrix).sum()) > 0.998 * 2**0.5 * norms(matrix.ravel())

    data = one_view(300, 0.3).data
    _, turn, step, _ = cv2.solvePnPRansac(*data, CAMERA, None, reprojectionError=2)
    fit = go.ransac(data, go.Pose(CAMERA), device=hardware)
    assert np.allclose(fit.pose[:3], np.hstack([cv2.Rodrigues(turn)[0], step]), atol=0.01)

    data = similar(2, 300, 0.3).data
    fit = go.ransac(data, "similarity", device=hardware)
    assert np.allclose(fit.params[:2], cv2.estimateAffinePartial2D(*data)[0], atol=0.05)


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        (np.eye(4), "3 x 3"),
        ([800, 800, 320, 240], "3 x 3"),
        (CAMERA.T, "transposed"),
        (2 * CAMERA, "must have the form"),
        (CAMERA * [[-1], [1], [1]], "focal lengths"),
        (CAMERA * [[np.nan], [1], [1]], "finite"),
        ("800,800,320,240", "numbers"),
    ],
)
def test_a_bad_camera(camera, message):
    for name, make in (("K", go.Pose), ("K2", lambda bad: go.Essential(CAMERA, bad))):
        with pytest.raises(go.InputError, match=message) as caught:
            make(camera)
        assert name in str(caught.value)


@pytest.mark.parametrize("function", [go.ransac, go.segment])
def test_the_usual_slips(function):
    points, pixels = one_view(50, 0).data
    for data, model, message in (
        ((pixels, pixels), "essential", r"pass Essential\(K1, K2\)"),
        ((points, pixels), "pose", r"pass Pose\(K\)"),
        ((pixels, points), go.Pose(CAMERA), r"takes \(points, pixels\)"),
        ((points, points), go.Essential(CAMERA), r"each \(\.\.\., 2\)"),
        ((pixels[:5], pixels[:5]), go.Essential(CAMERA), "at least 6"),
    ):
        with pytest.raises(go.InputError, match=message):
            function(data, model)


def test_only_cameras_have_a_pose():
    with pytest.raises(go.InputError, match="no pose"):
        _ = go.ransac(similar(2, 50, 0).data, "similarity").pose


@pytest.mark.parametrize("name", ["essential", "pose"])
@pytest.mark.parametrize("sizes", [(200, 140, 80), (5000, 3000)])
@pytest.mark.parametrize("seed", range(3))
def test_each_moving_object_gets_its_pose(name, sizes, seed, hardware):
    rows, truth, matrices = moving_objects(sizes, sizes[-1], seed)
    data = rows[:, 3:] if name == "essential" else (rows[:, :3] + SURVEY, rows[:, 5:])
    result = go.segment(data, MAKERS[name][1], device=hardware)
    assert len(result.fits) == len(sizes)
    assert np.mean(result.labels != truth) < 0.03
    for fit, matrix in zip(result.fits, matrices, strict=True):
        assert degrees_between(fit.pose, matrix) < 2


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("n", [200, 4000])
def test_several_similarities(dimension, n, hardware):
    views = [similar(dimension, n // k, 0.2, seed=k, scale=k / 1000) for k in (1, 2)]
    truth = np.concatenate([np.where(view.truth, k, -1) for k, view in enumerate(views)])
    rows = np.vstack([np.hstack(view.data) for view in views])
    result = go.segment(rows, "similarity", device=hardware)
    assert len(result.fits) == 2
    assert misclassified(result.labels, truth) < 0.03


@each_model
def test_unrelated_rows_have_no_structures(make, model, hardware):
    assert go.segment(make(300, 1).data, model, device=hardware).fits == []
