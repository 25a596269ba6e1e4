import numpy as np
import pytest
from scipy.spatial import cKDTree

import gpuoutlier as go
from gpuoutlier.backend import CPU
from gpuoutlier.neighbours.patches import describe_patches
from gpuoutlier.neighbours.repeats import without_repeats

from ..oracles import f1
from ..scans import field, lidar_frame, real_scan, wires, with_strays


def test_patches_are_the_principal_axes_of_the_neighbours():
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(500, 3)) * (1, 0.4, 0.02), rng.normal(size=(70, 3))
    nearest = cKDTree(points).query(queries, 12)[1].astype(np.int32)
    patch = describe_patches(CPU, points, nearest, queries)
    for k, rows in enumerate(nearest):
        variances, axes = np.linalg.eigh(np.cov(points[rows].T, bias=True))
        radius, offset = variances.sum() ** 0.5, queries[k] - points[rows].mean(axis=0)
        assert patch.radius[k] == pytest.approx(radius)
        found = [one[k] for one in (patch.thickness, patch.width, patch.length)]
        np.testing.assert_allclose(found, variances / radius**2 + 0.04**2, atol=1e-3)
        assert abs(patch.across[k]) == pytest.approx(abs(offset @ axes[:, 0]) / radius, rel=1e-4)


def test_repeats_are_those_that_numpy_finds():
    points = np.random.default_rng(0).integers(-25, 25, (200_000, 3)) * 0.25 + (5e5, 5e6, 0)
    distinct, which = without_repeats(CPU, points)
    assert len(distinct) == len(np.unique(points, axis=0))
    assert np.array_equal(distinct[which], points)


@pytest.mark.parametrize("kind", ["near", "box", "clumps"])
@pytest.mark.parametrize(
    "scan", [field(seed=5), lidar_frame(5, beams=32)[0]], ids=["field", "lidar"]
)
def test_strays_are_found_at_any_density(scan, kind):
    points, truth = with_strays(scan, kind, 5)
    outliers, score = go.find_strays(points)
    assert f1(outliers, truth) > (0.8 if kind == "clumps" else 0.9)
    assert outliers[~truth].mean() < 0.0005
    assert np.array_equal(outliers, score > 1)


def test_far_rings_wires_edges_and_sparse_parts_stay():
    ground = field(seed=3)
    thinned = ground[(ground[:, 0] < 70) | (np.arange(len(ground)) % 30 == 0)]
    assert not go.find_strays(lidar_frame(3)[0]).outliers.any()
    assert go.find_strays(np.vstack([ground, wires(3)])).outliers[len(ground) :].mean() < 0.02
    assert go.find_strays(thinned).outliers[thinned[:, 0] > 70].mean() < 0.02


def test_gaps_repeats_units_and_offsets_change_nothing(device):
    points = np.vstack([field(297), [(8, 8, 20), (3, 9, -15), (1e7, 0, 0)]])
    expected = go.find_strays(points, device="cpu")
    assert np.flatnonzero(expected.outliers).tolist() == [297, 298, 299]
    given = np.stack([points, points, points]) * 3.28 + (5e5, 5e6, 0)
    given[1, :50], valid = np.nan, np.arange(900).reshape(3, 300) < 800
    outliers, score = go.find_strays(given, valid=valid, device=device)
    missing = np.isnan(given[..., 0]) | ~valid
    assert np.array_equal(outliers, expected.outliers & ~missing)
    np.testing.assert_allclose(score, np.where(missing, np.nan, expected.score), rtol=1e-3)


@pytest.mark.parametrize("sides", [(1, 1, 1), (1, 1, 0), (1, 0, 0)])
@pytest.mark.parametrize("count", [5, 17, 2000])
def test_an_even_cloud_of_any_dimension_has_hardly_any(sides, count):
    outliers, score = go.find_strays(np.random.default_rng(0).random((count, 3)) * sides)
    assert np.isfinite(score).all()
    assert outliers.mean() <= 0.002


@pytest.mark.parametrize(
    ("points", "message"),
    [(np.ones((9, 2)), "shape"), (np.eye(3), "5 finite"), (np.ones((9, 3)), "5 distinct")],
)
def test_bad_input(points, message):
    with pytest.raises(go.InputError, match=message):
        go.find_strays(points)


@pytest.mark.parametrize("call", [go.find_strays, go.find_ground, lambda x: go.ransac(x, "plane")])
def test_survey_coordinates_in_float32_get_a_warning(call, recwarn):
    call(np.float32(field(500) + 100))
    assert not recwarn
    with pytest.warns(go.ReliabilityWarning, match="steps of 0.5"):
        call(np.float32(field(500) + np.array([5e5, 5.4e6, 300])))


def test_a_real_scan(real_data):
    points, truth = with_strays(real_scan(real_data, "lidar_sphere_41.xyz"), "near")
    assert f1(go.find_strays(points).outliers, truth) > 0.88
