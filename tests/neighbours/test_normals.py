import numpy as np
import pytest

import gpuoutlier as go

from .. import oracles
from ..scans import field, lidar_frame
from ..scenes import degrees_between, noisy_box


@pytest.mark.parametrize("count", [8, 50])
def test_pca_equals_the_oracle(count, device):
    points = noisy_box(300)[0]
    found = go.estimate_normals(points, neighbours=count, method="pca", device=device).normals
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1)
    assert np.percentile(degrees_between(found, oracles.pca_normals(points, count)), 99) < 0.01


def test_edges_stay_sharp_and_strays_are_flagged(device):
    points, truth, from_edge = noisy_box(4000, noise=0.1)
    plain = go.estimate_normals(points, method="pca", device="cpu").normals
    normals, outliers = go.estimate_normals(points, device=device)
    errors, plain_errors = degrees_between(normals, truth), degrees_between(plain, truth)
    assert errors[from_edge < 2].mean() < 0.4 * plain_errors[from_edge < 2].mean()
    assert errors[from_edge > 5].mean() < plain_errors[from_edge > 5].mean()
    far_off = abs(abs(points - 0.5).max(axis=1) - 0.5) > 2 * (6 / 4000) ** 0.5
    assert outliers[far_off].mean() > 0.6  # Some lie on the continuation of another face.
    assert outliers[:4000].mean() < 0.005


def test_a_smooth_surface_and_a_viewpoint():
    rng = np.random.default_rng(0)
    sphere = rng.normal(size=(20_000, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    normals = go.estimate_normals(
        sphere + rng.normal(0, 0.002, sphere.shape), viewpoint=(0, 0, 0)
    ).normals
    assert degrees_between(normals, sphere).mean() < 1.5
    assert np.all(np.sum(normals * sphere, axis=1) < 0)


def test_survey_coordinates_and_gaps_in_an_organised_cloud(device):
    points = noisy_box(320, strays=0)[0].reshape(16, 20, 3)
    points[3, 4:9], points[7, 7, 1] = np.nan, np.inf
    valid = np.isfinite(points).all(axis=2)
    expected = go.estimate_normals(points[valid], device=device)
    normals, outliers = go.estimate_normals(points + np.array([5e5, 5.4e6, 300]), device=device)
    assert np.isnan(normals[~valid]).all()
    assert not outliers[~valid].any()
    assert degrees_between(normals[valid], expected.normals).max() < 0.01


def test_degenerate_neighbourhoods_give_unit_normals(device):
    line, grid = np.arange(40.0)[:, None] * [1, 2, 3], np.indices((8, 8, 1)).reshape(3, -1).T
    for points in (np.ones((40, 3)), line, line[:5], grid):
        normals, outliers = go.estimate_normals(points, device=device)
        np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1)
        assert not outliers.any()
    np.testing.assert_allclose(normals, [[0, 0, 1]] * 64, atol=1e-6)


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (np.ones((9, 2)), {}, "shape"),
        (np.ones((4, 3)), {}, "at least 5"),
        (np.ones((9, 3)), {"neighbours": 2}, "neighbours"),
        (np.ones((9, 3)), {"method": "svd"}, "method"),
        (np.ones((9, 3)), {"viewpoint": (0, 0)}, "viewpoint"),
    ],
)
def test_bad_input(points, options, message):
    with pytest.raises(go.InputError, match=message):
        go.estimate_normals(points, **options)


@pytest.mark.parametrize(("noise", "beams"), [(0.002, 16), (0.015, 16), (0.04, 16), (0.015, 32)])
def test_a_scan_line_does_not_pass_for_the_clean_half(noise, beams):
    points, truth = lidar_frame(1, noise, beams)
    robust, plain = (
        degrees_between(go.estimate_normals(points, method=method).normals, truth)
        for method in ("mcd", "pca")
    )
    assert np.median(robust) < 3
    assert robust.mean() < 1.2 * plain.mean()


def test_repeats_count_once():
    points = field(2000, noise=0.1)
    rows = np.r_[:2000, np.random.default_rng(0).integers(2000, size=8000)]
    once, repeated = go.estimate_normals(points), go.estimate_normals(points[rows])
    assert np.array_equal(repeated.normals, once.normals[rows])
    assert np.array_equal(repeated.outliers, once.outliers[rows])
