import numpy as np
import pytest

import gpuoutlier as go

from ..oracles import f1
from ..scans import VISITS, field, lidar_frame, real_scan, two_visits


@pytest.mark.parametrize("kind", VISITS)
def test_moved_pieces_are_found(kind):
    before, after, truth = two_visits(field(30_000, 7), kind, 7)
    assert f1(go.compare_clouds(before, after).changed, truth) > 0.93


@pytest.mark.parametrize("lift", [0.4, -0.4, 6])
def test_the_distance_is_signed_and_along_the_normal(lift):
    before, after = field(seed=1, noise=0.02), field(seed=2, noise=0.02)
    piece = (abs(after[:, :2] - 60) < 10).all(axis=1)
    after[piece, 2] += lift
    changed, distance = go.compare_clouds(before, after)
    assert f1(changed, piece) > 0.97
    assert np.median(distance[piece]) == pytest.approx(lift, rel=0.03)
    assert np.std(distance[~piece]) < 0.03
    from_below = go.compare_clouds(before, after, viewpoint=(60, 60, -1000)).distance
    assert np.array_equal(from_below, -distance, equal_nan=True)


def test_a_wall_has_one_sign():
    before, after = (field(5000, seed, 0.05) * (1, 1, 0.3) for seed in (1, 2))
    distance = go.compare_clouds(before[:, ::-1], after[:, ::-1] + (1, 0, 0)).distance
    assert np.nanmin(distance) > 0.5


@pytest.mark.parametrize(("thinning", "noise"), [(1, 0.03), (10, 0.03), (1, 0.3), (10, 0.3)])
def test_another_density_or_noise_is_no_change(thinning, noise):
    first, second = field(seed=1), field(seed=2, noise=noise)[::thinning]
    assert go.compare_clouds(first, second).changed.mean() < 0.01
    assert go.compare_clouds(second, first).changed.mean() < 0.01


def test_two_frames_of_a_lidar_are_alike():
    assert go.compare_clouds(lidar_frame(1)[0], lidar_frame(2)[0]).changed.mean() < 0.001


def test_ground_that_the_reference_does_not_cover_is_not_judged():
    before, after = field(seed=1), field(seed=2)
    has_hole = np.hypot(*(before[:, :2] - 30).T) < 8
    changed, distance = go.compare_clouds(before[(before[:, 0] < 70) & ~has_hole], after)
    assert changed.mean() < 0.003
    assert np.isnan(distance[after[:, 0] > 90]).mean() > 0.95
    assert np.isfinite(distance[after[:, 0] < 15]).all()


def test_what_faces_the_edge_of_the_reference_is_not_judged_but_a_new_box_is(device):
    rng = np.random.default_rng(0)

    def yard():
        """A low fence just within the reference, and a house just outside."""
        points = rng.uniform(0, (12, 6, 2), (6000, 3))
        points[:3500, 2], points[3500:4500, 0] = 0, 7.9
        points[4500:, 0], points[4500:, 2] = 9, 2 * points[4500:, 2]
        return points + rng.normal(0, 0.003, points.shape)

    before, after = yard(), yard()
    box = (abs(after[:, :2] - 3) < 0.8).all(axis=1)
    after[box, 2] += 0.5
    changed, _ = go.compare_clouds(before[before[:, 0] < 8], after, device=device)
    assert changed[box].mean() > 0.9
    assert changed[after[:, 0] > 8].mean() < 0.05


def test_gaps_repeats_units_and_offsets_change_nothing(device):
    before, after = field(300, 1), field(300, 2)
    piece = (abs(after[:, :2] - 8) < 3).all(axis=1)
    after[piece, 2] += 4
    expected = go.compare_clouds(before, after, device="cpu")
    assert np.array_equal(expected.changed, piece)
    before, after = (np.stack([one, one]) * 3.28 + (5e5, 5e6, 0) for one in (before, after))
    before[1, :9] = after[1, :9] = np.nan
    changed, distance = go.compare_clouds(before, after, device=device)
    assert np.array_equal(changed, piece & ~np.isnan(after[..., 0]))
    np.testing.assert_allclose(distance, 3.28 * expected.distance + 0 * after[..., 0], atol=1e-5)


def test_a_scan_equals_itself_and_one_point_is_enough():
    scan = lidar_frame()[0]
    assert not go.compare_clouds(scan, scan).changed.any()
    changed, distance = go.compare_clouds(field(noise=0) * (1, 1, 0), [(50, 50, 3)])
    assert (changed.tolist(), distance.round(6).tolist()) == ([True], [3])


def test_bad_input():
    with pytest.raises(go.InputError, match="reference must have at least 5"):
        go.compare_clouds(np.eye(3), field(50))
    with pytest.raises(go.InputError, match="points must have the shape"):
        go.compare_clouds(field(50), np.ones((9, 2)))


def test_a_real_scan(real_data):
    before, after, truth = two_visits(real_scan(real_data, "lidar_sphere_41.xyz"), "large")
    assert f1(go.compare_clouds(before, after).changed, truth) > 0.85
