"""`align` for parts and hand-held photographs: turns, zooms and perspective."""

import numpy as np
import pytest
from scipy import ndimage

import gpuoutlier as go
from gpuoutlier.backend import choose, to_host
from gpuoutlier.change.camera.resample import resample

from ..cameras import kind_of, miss, motion, photograph, seen_after, shot, view, washer

pytestmark = pytest.mark.slow

MOTIONS = [
    ("shift", {"shift": (6.3, -9.6)}),
    ("rigid", {"turn": 0.25}),
    ("rigid", {"turn": -20, "shift": (15, 8)}),
    ("similarity", {"zoom": 1.01, "turn": 1}),
    ("similarity", {"zoom": 0.8, "turn": 12.5}),
    ("similarity", {"zoom": 1.2, "turn": 20}),
    ("affine", {"shear": 0.04, "turn": 3}),
    ("perspective", {"tilt": (0.1, -0.06), "turn": -7, "zoom": 1.1}),
]


def aligned(scene, truth, changed=None, **options):
    image = seen_after(scene if changed is None else changed, truth)
    return go.detect_changes(shot(scene), shot(image, 0.85, 1), align=True, **options)


@pytest.mark.parametrize(("kind", "moves"), MOTIONS, ids=str)
@pytest.mark.parametrize("shape", [(200, 260, 3), (700, 900)], ids=str)
def test_a_good_part_passes_by_the_simplest_transform(shape, kind, moves, hardware):
    truth = motion(shape, **moves)
    result = aligned(0.7 * view(shape) + 40, truth, device=hardware)
    assert miss(result.transform, truth, shape) < 0.05
    assert (kind_of(result.transform), result.verdict) == (kind, "unchanged")
    assert result.shift == pytest.approx(moves.get("shift", (0, 0))[::-1], abs=0.06)


def test_a_spot_is_found_on_the_references_grid(device):
    scene, truth = view((128, 160, 3)), motion((128, 160), 14, 0.9, (0.05, 0))
    spotted = scene.copy()
    spotted[60:70, 90:100] += 50
    result = aligned(scene, truth, spotted, device=device)
    assert miss(result.transform, truth, scene.shape) < 0.1
    assert result.mask[61:69, 91:99].all()
    assert result.mask.sum() < 150
    x, y, depth = np.tensordot(truth, [*np.indices((128, 160))[::-1], np.ones((128, 160))], 1)
    covered = (abs(x / depth - 79.5) <= 79.5) & (abs(y / depth - 63.5) <= 63.5)
    assert (result.valid != covered).sum() < 20


@pytest.mark.parametrize("turn", [1, -8, 20])
@pytest.mark.parametrize("shape", [(400, 480), (900, 1200)], ids=str)
def test_a_round_part_is_turned_by_its_marks(shape, turn, hardware):
    truth = motion(shape, turn, 1.05, shift=(13.3, -7.6))
    result = aligned(washer(shape, seed=abs(turn)), truth, device=hardware)
    assert miss(result.transform, truth, shape) < 0.5
    assert result.verdict == "unchanged"


@pytest.mark.parametrize("name", ["camera_office", "aerial_szada1", "nochange_house"])
def test_photographs_are_aligned_though_a_quarter_is_covered(name, real_data):
    scene = photograph(real_data, name)
    covered, (height, width) = scene.copy(), scene.shape[:2]
    covered[: height // 2, : width // 2] = shot(view((height // 2, width // 2, 3)))
    truth = motion(scene.shape, -11, 1.13, (0.04, 0.05), (9, -14))
    assert miss(aligned(scene, truth, covered).transform, truth, scene.shape) < 0.2


def test_a_part_turned_too_far_is_incomparable():
    with pytest.warns(go.ReliabilityWarning, match="too far"):
        result = aligned(view((200, 200)), motion((200, 200), 60))
    assert result.verdict == "incomparable"
    assert np.array_equal(result.transform, np.eye(3))


def test_each_item_of_a_batch_equals_its_single_call(hardware):
    scenes = [view((200, 200)), washer((200, 200)), view((200, 200), 1), view((200, 200), 2)]
    moves = [{"turn": 9}, {"turn": -6}, {"shift": (2.5, 3)}, {"tilt": (0.05, 0)}]
    references = np.stack([shot(scene) for scene in scenes])
    images = [
        seen_after(one, motion(one.shape, **own)) for one, own in zip(scenes, moves, strict=True)
    ]
    images = np.stack([shot(image, seed=1) for image in images])
    batch = go.detect_changes_batch(references, images, align=True, device=hardware)
    for k, pair in enumerate(zip(references, images, strict=True)):
        single = go.detect_changes(*pair, align=True, device=hardware)
        assert np.array_equal(batch.transform[k], single.transform)
        assert np.array_equal(batch.score[k], single.score, equal_nan=True)
    assert go.detect_changes(references[0], references[0]).transform is None


def _bounded_cubic(a, b, c, d, t):
    a, d = np.where(np.isnan(a), b, a), np.where(np.isnan(d), c, d)
    cubic = b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))
    return np.clip(cubic, np.minimum(b, c), np.maximum(b, c))


def test_warping_matches_an_oracle(device):
    chosen, rng, shape = choose(device).device, np.random.default_rng(0), (37, 70)
    images, valid = (
        np.float32(rng.uniform(0, 255, (2, *shape, 1))),
        rng.random((1, *shape, 1)) > 0.05,
    )
    transforms = np.stack([motion(shape, 17, 0.9, (0.1, 0.05), (0.3, 0.1))] * 2)
    with chosen.active():
        given = chosen.put(images), chosen.put(valid), transforms, np.array([False, True])
        results, present = (to_host(one)[..., 0] for one in resample(chosen, *given))
    x, y, depth = np.tensordot(transforms[0], [*np.indices(shape)[::-1], np.ones(shape)], 1)
    x, y, holed = x / depth, y / depth, np.where(valid, images, np.nan)[..., 0]

    def pixel(item, rows, columns):
        return ndimage.map_coordinates(holed[item], [rows, columns], order=0, mode="nearest")

    lines = [
        _bounded_cubic(*(pixel(0, y // 1 + j, x // 1 + k) for k in range(-1, 3)), x % 1)
        for j in range(-1, 3)
    ]
    inside = (x >= 0) & (x <= 69) & (y >= 0) & (y <= 36)
    for item, wanted in enumerate([_bounded_cubic(*lines, y % 1), pixel(1, y, x)]):
        assert np.array_equal(present[item], inside & ~np.isnan(wanted))
        assert abs(results[item] - wanted)[present[item]].max() < 1e-3
