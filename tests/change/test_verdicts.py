"""Verdicts, and the signed difference."""

import numpy as np
import pytest
from scipy import ndimage

import gpuoutlier as go

from ..cameras import shot, view
from ..scenes import block, read_raster

SHAPE = (160, 200, 3)
SPOILT = {
    "covered": (lambda scene: shot(0 * scene + 12), "the image shows none"),
    "black": (lambda scene: np.zeros(SHAPE, np.uint8), "the image shows none"),
    "saturated": (lambda scene: np.full(SHAPE, 255, np.uint8), "the image shows none"),
    "cloud": (lambda scene: shot(ndimage.gaussian_filter(view(SHAPE, 3), 12) + 90), "detail"),
    "another part": (lambda scene: shot(view(SHAPE, 1)), "no detail in common"),
    "upside down": (lambda scene: shot(scene[::-1, ::-1]), "no detail in common"),
}


@pytest.mark.parametrize("method", [go.Adaptive(), go.Rerun()], ids=repr)
@pytest.mark.parametrize("name", SPOILT)
def test_a_spoilt_image_can_never_pass(name, method, hardware):
    scene, (spoil, reason), valid = view(SHAPE), SPOILT[name], ~block(SHAPE[:2], 0.1, (20, 30))
    result = go.detect_changes(
        shot(scene, seed=5), spoil(scene), method, valid=valid, device=hardware
    )
    assert result.verdict == "incomparable"
    assert reason in result.reason
    assert reason in repr(result)
    assert np.array_equal(result.mask, valid)


def test_each_pair_of_a_batch_has_its_own_verdict(device):
    scene = view()
    marked, reference = scene.copy(), shot(scene)
    marked[40:48, 60:68] = 250
    images = np.stack([shot(one, 0.7, 1) for one in (scene, view(seed=1), marked, scene)])
    valid = np.arange(4)[:, None, None] < np.full(scene.shape[:2], 3)
    batch = go.detect_changes_batch(reference[None], images, valid=valid, device=device)
    assert batch.verdict.tolist() == ["unchanged", "incomparable", "changed", "incomparable"]
    assert batch.mask.mean(axis=(1, 2)) == pytest.approx([0, 1, 0.005, 0], abs=0.002)
    assert (batch[0].reason, batch[3].reason) == (None, "no pixel is valid in both images")


def test_a_refused_pair_is_incomparable():
    (item,) = go.detect_changes_batch([view()], [view()[1:]])
    assert (item.verdict, item.reason) == ("incomparable", item.error)


def test_a_blank_reference_is_named():
    assert "the reference shows none" in go.detect_changes(shot(view(), 0), shot(view())).reason


def test_a_constant_image_shows_nothing_but_a_constant_reference_may_be_a_design():
    noise, level = np.random.default_rng(0).normal(100, 2, (100, 100)), np.full((100, 100), 100.0)
    assert go.detect_changes(noise, level).verdict == "incomparable"
    assert go.detect_changes(level, noise).verdict == "unchanged"
    assert go.detect_changes(level, level).verdict == "unchanged"


@pytest.mark.parametrize(
    ("side", "share"),
    [(12, 0), (12, 0.3), (64, 0), (64, 0.02), (128, 0.02), (300, 0), (300, 0.02), (300, 0.3)],
)
def test_a_plain_surface_is_comparable_with_or_without_an_object(side, share):
    plain = np.random.default_rng(side).normal(100, 2, (2, side, side))
    plain[1, : round(side * share**0.5), : round(side * share**0.5)] += 40
    for pair in plain, plain[::-1]:
        assert go.detect_changes(*pair).reason is None


def test_another_sensor_is_comparable():
    scene = view(SHAPE)
    folded = abs(scene[..., 0] - 120) + 5  # Neither rising nor falling with the reference.
    speckled = scene[..., 1] ** 2 * np.random.default_rng(0).gamma(4, 1 / 4, SHAPE[:2])
    for image in (
        255 - scene[..., 2],
        speckled,
        folded * (scene[..., 0] > 100) + 3 * (scene[..., 0] <= 100),
    ):
        assert go.detect_changes(np.float32(scene[..., 0]), np.float32(image)).reason is None


def test_real_pairs_from_two_sensors_or_seasons_are_comparable(real_data):
    for pattern in "hetero*", "aerial_szada*", "aerial_beijing*", "sar*", "nochange*":
        for folder in real_data.glob(f"c*/{pattern}"):
            files = (next(folder.glob(f"{stem}.*")) for stem in ("reference", "image"))
            pair = (read_raster(file).pixels for file in files)
            assert go.detect_changes(*pair, channel_axis=0).reason is None, folder.name


def test_chunks_of_an_incomparable_pair_are_all_flagged():
    lazy = pytest.importorskip("dask.array")
    result = go.detect_changes(lazy.from_array(shot(view()), (50, 50, 3)), shot(view(seed=1)))
    assert result.verdict == "incomparable"
    assert result.mask.compute().all()


def landslide():
    """Heights in metres: 3 are lost in one place and 2 gained below, and the datum differs."""
    rng, land = np.random.default_rng(0), 500 + view((200, 240)).astype(np.float32)
    moved = 2.0 * block(land.shape, 0.03, (120, 100)) - 3.0 * block(land.shape, 0.02, (60, 100))
    before, after = (one + rng.normal(0, 0.1, land.shape) for one in (land, land + moved + 1.5))
    return np.float32(before), np.float32(after), moved


@pytest.mark.parametrize("method", [go.Adaptive(), go.Rerun()], ids=repr)
def test_the_difference_gives_a_landslides_volume(method, hardware):
    before, after, moved = landslide()
    result = go.detect_changes(before, after / 0.3048, method, device=hardware)  # in feet
    for part in moved < 0, moved > 0:
        assert result.difference[part].sum() == pytest.approx(moved[part].sum(), rel=0.01)
    assert abs(result.difference[moved == 0].mean()) < 0.01


def test_the_difference_has_the_references_bands_and_gaps():
    reference, valid = np.moveaxis(shot(view()), 2, 0).copy(), ~block((96, 128), 0.1, (5, 5))
    image = reference[::-1] // 2
    result = go.detect_changes(reference, image, valid=valid, channel_axis=0)
    assert np.array_equal(result.difference, result.compensated - reference, equal_nan=True)
    assert np.array_equal(np.isnan(result.difference), np.broadcast_to(~valid, reference.shape))
    lazy = pytest.importorskip("dask.array").from_array(reference, (3, 40, 50))
    chunked = go.detect_changes(lazy, image, valid=valid, channel_axis=0)
    assert np.array_equal(chunked.difference.compute(), result.difference, equal_nan=True)


def test_an_image_that_is_not_registered_is_refused_until_it_is_aligned(device):
    scene = view((200, 240, 3))
    shifts = (0, 0), (1, -2), (0, 7), (0, -7), (8, 0), (-6, 2)
    images = np.stack([shot(np.roll(scene, shift, (0, 1)), 0.8, 1) for shift in shifts])
    batch = go.detect_changes_batch(shot(scene)[None], images, device=device)
    assert ["shifted" in (one.reason or "") for one in batch] == [False] * 2 + [True] * 4
    assert go.detect_changes(shot(scene), images[-1], align=True).verdict == "unchanged"


@pytest.mark.parametrize("motion", [1.1, 0.9, np.exp(0.1j), np.exp(-0.1j)])
def test_so_is_one_that_is_turned_or_zoomed_about_its_middle(motion, hardware):
    scene, middle = view((240, 320)), np.array([120, 160])
    matrix = np.array([[np.real(motion), -np.imag(motion)], [np.imag(motion), np.real(motion)]])
    moved = ndimage.affine_transform(scene, matrix, middle - matrix @ middle, mode="reflect")
    result = go.detect_changes(shot(scene), shot(moved, 0.8, 1), device=hardware)
    assert result.verdict == "incomparable"


def test_inverted_contrast_or_another_level_on_a_ramp_is_no_shift():
    scene = view((200, 240, 3))
    assert go.detect_changes(shot(scene), shot(255 - scene, 1, 1)).verdict == "unchanged"
    teeth = np.broadcast_to(60 + 3.0 * (np.arange(240) % 40)[:, None], scene.shape)
    raised = teeth + 15 * (np.arange(200) < 80)[:, None, None]
    assert go.detect_changes(shot(teeth), shot(raised, 1, 1)).reason is None
