"""What the default method must find, and must not."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import gpuoutlier as go

from . import oracles
from .scenes import block, f1, kappa, pair, photograph, read_raster, texture

SHAPE = (120, 160)


def blocks_scene(bands=(3,)):
    """Flat patches with sharp edges, like a room."""
    patches = np.random.default_rng(0).uniform(30, 220, (12, 16, *bands))
    return ndimage.gaussian_filter(patches.repeat(10, 0).repeat(10, 1), 0.7, axes=(0, 1))


def detect(before, after, device, *method):
    return go.detect_changes(photograph(before, 1), photograph(after, 2), *method, device=device)


@pytest.mark.parametrize("bands", [(), (3,)])
@pytest.mark.parametrize("share", [0.01, 0.2, 0.45])
def test_holds_until_nearly_half_has_changed(share, bands, device):
    reference, image, truth = pair((*SHAPE, *bands), share, seed=4)
    assert f1(go.detect_changes(reference, image, device=device).mask, truth) > 0.97


def test_pure_noise_raises_no_alarm_and_is_measured(device):
    scene = blocks_scene()
    result = detect(scene, 0.5 * scene + 20, device)
    assert not result.mask.any()
    assert result.converged
    np.testing.assert_allclose(result.sigma, 1.53 * 5**0.5, rtol=0.1)
    assert np.abs(result.compensated - scene).mean() < 2.8
    assert np.sqrt(np.mean(result.score**2)) == pytest.approx(1, abs=0.1)


NUISANCES = {
    "half-pixel shift": lambda x: 0.9 * ndimage.shift(x, (0.3, 0.5, 0), order=1, mode="nearest"),
    "uneven light": lambda x: x * np.linspace(0.65, 1, x.shape[1])[:, None],
    "gamma": lambda x: 255 * (x / 255) ** 0.6,
    "clipping": lambda x: 1.5 * x,
}


@pytest.mark.parametrize("name", NUISANCES)
def test_a_nuisance_neither_alarms_nor_hides(name, device):
    scene, truth = blocks_scene(), block(SHAPE, 0.03, (43, 55))
    after = NUISANCES[name](scene)
    assert detect(scene, after, device).mask.mean() < 0.003
    after[truth] = (250, 10, 240)
    assert f1(detect(scene, after, device).mask, truth) > 0.95


def test_a_large_object_does_not_hide_a_faint_one(device):
    scene, faint = blocks_scene(), block(SHAPE, 0.005, (100, 130))
    after = scene - 12 * faint[..., None]
    alone = detect(scene, after, device)
    after[block(SHAPE, 0.25)] = (255, 0, 255)
    beside = detect(scene, after, device)
    assert beside.mask[faint].mean() > 0.9
    assert beside.threshold == pytest.approx(alone.threshold, rel=0.1)


def test_noise_that_grows_with_brightness(device):
    scene, rng = 20 + 200 * texture(SHAPE, grain=20), np.random.default_rng(0)
    before, after = (scene * rng.normal(1, 0.03, SHAPE) for _ in range(2))
    assert go.detect_changes(before, after, device=device).mask.mean() < 0.001


def test_noise_that_comes_with_texture_as_in_compression(device):
    rng, rough = np.random.default_rng(0), np.arange(SHAPE[0])[:, None] >= 90
    scene = 60 + 120 * texture(SHAPE, grain=30) + rough * rng.uniform(-50, 50, SHAPE)
    before, after = (scene + rng.normal(0, np.where(rough, 4, 1), SHAPE) for _ in range(2))
    truth = block(SHAPE, 0.01, (20, 20))
    assert f1(go.detect_changes(before, after + 15 * truth, device=device).mask, truth) > 0.9


@pytest.mark.parametrize("noise", [0.25, 0.4, 0.7])
def test_rounded_noise_on_a_flat_scene(noise, device):
    before, after = (photograph(np.full(SHAPE, 100), seed, noise) for seed in (1, 2))
    assert go.detect_changes(before, after, device=device).mask.mean() < 0.01


def test_a_busy_map_of_classes(device):
    before, truth = (5 * texture(SHAPE, grain=4)).astype(np.uint8), block(SHAPE, 0.03, (40, 50))
    assert f1(go.detect_changes(before, before + truth, device=device).mask, truth) > 0.95


def as_jpeg(image, quality):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("quality", [60, 90])
def test_a_drawing_against_its_jpeg(quality, device):
    rng, drawing = np.random.default_rng(0), np.full((240, 320, 3), 240, np.uint8)
    for row, column in rng.integers(0, (220, 290), (20, 2)):
        drawing[row : row + 20, column : column + 30] = rng.integers(0, 200, 3)
    truth = block(drawing.shape[:2], 0.01, (100, 150))
    after = as_jpeg(np.where(truth[..., None], drawing ^ 128, drawing), quality)
    mask = go.detect_changes(drawing, after, device=device).mask
    assert mask[truth].mean() > 0.9
    assert mask[~truth].mean() < 0.01


def test_faint_marks_all_over_a_drawing_are_not_taken_for_ringing(device):
    before, truth = blocks_scene().round().repeat(4, 0).repeat(4, 1), np.zeros((480, 640), bool)
    truth[np.ix_(np.arange(480) % 120 < 16, np.arange(640) % 160 < 16)] = True
    assert (
        f1(go.detect_changes(before, before + 6 * truth[..., None], device=device).mask, truth)
        > 0.95
    )


@pytest.mark.parametrize("gamma", [0.45, 2.2])
def test_a_copy_with_another_gamma_and_no_noise(gamma, device):
    before = np.dstack(
        [10 + 240 * texture(SHAPE, seed, grain=12) ** 2 for seed in range(3)]
    ).round()
    truth = block(SHAPE, 0.02, (60, 80))
    after = (255 * (before / 255) ** gamma).round() + 25 * truth[..., None]
    found = go.detect_changes(before, after, device=device)
    assert found.mask[truth].mean() > 0.95
    assert found.mask[~truth].mean() < 0.007
    given = go.detect_changes(before, after, go.Adaptive(threshold=9), device=device)
    assert np.array_equal(given.score, found.score)


def test_a_mostly_flat_scene(device):
    scene = np.where(block(SHAPE, 0.15, (60, 80)), blocks_scene(()), 100.0)
    truth = block(SHAPE, 0.01, (10, 10))
    assert f1(detect(scene, 0.8 * scene + 30 * truth, device).mask, truth) > 0.97


def test_an_object_in_either_image(device):
    reference, image, truth = pair()
    for first, second in ((reference, image), (image, reference)):
        assert f1(go.detect_changes(first, second, device=device).mask, truth) > 0.97


def test_copied_and_constant_bands_add_no_evidence(device):
    reference, image, truth = pair()
    grey = go.detect_changes(reference, image, device=device)
    padded = (np.dstack([x, x, np.full_like(x, 255)]) for x in (reference, image))
    result = go.detect_changes(*padded, device=device)
    assert f1(result.mask, truth) > 0.97
    assert result.threshold == pytest.approx(grey.threshold, rel=0.1)


@pytest.mark.parametrize("footprint", [3, np.array([[1, 1, 0], [0, 0, 1], [1, 0, 1]])])
@pytest.mark.parametrize("cleanup", ["none", "majority", "open-close"])
def test_the_mask_is_the_cleaned_threshold_of_the_score(cleanup, footprint, device):
    scene = blocks_scene()
    after = NUISANCES["half-pixel shift"](NUISANCES["clipping"](scene))
    method = go.Adaptive(threshold=1.1, cleanup=cleanup, footprint=footprint)
    result = detect(scene, after, device, method)
    expected, shape = result.score > 1.1, np.ones((3, 3)) * (footprint != 0)
    if cleanup == "majority":
        expected = oracles.majority(expected, shape).data
    if cleanup == "open-close":
        expected = oracles.closing(oracles.opening(expected, shape), shape).data
    assert result.threshold == 1.1
    assert expected.any()
    assert np.sum(result.mask != expected) <= 1  # A score may round onto the threshold.


def test_the_screen_for_independent_bands_loses_no_pixel(device):
    scene = blocks_scene()
    result = detect(scene, scene, device, go.Adaptive(threshold=1.1, cleanup="none"))
    assert result.mask.mean() > 0.1
    assert np.sum(result.mask != (result.score > 1.1)) <= 1


def test_units_do_not_matter(device):
    reference, image, _ = pair(dtype=np.float64)
    plain = go.detect_changes(reference, image, device=device)
    result = go.detect_changes(1e-9 * reference, 1e9 + 1e3 * image, device=device)
    assert f1(result.mask, plain.mask) > 0.995
    assert result.sigma == pytest.approx(1e-9 * plain.sigma, rel=0.02)


@pytest.mark.parametrize("fill", [0, -9999])
def test_an_undeclared_collar_does_not_spoil_the_fit(fill, device):
    reference, image, truth = (x.copy() for x in pair(share=0.03, dtype=np.float32))
    reference[:, 40:] = image[:, 40:] = fill
    assert f1(go.detect_changes(reference, image, device=device).mask, truth) > 0.97


def test_hot_pixels(device):
    reference, image, truth = (x.copy() for x in pair(dtype=np.float32))
    reference[50::7, 60::11], image[52::7, 62::11] = 1e30, -1e12
    assert f1(go.detect_changes(reference, image, device=device).mask, truth) > 0.97


@pytest.mark.parametrize("options", [{"threshold": 0}, {"cleanup": "blur"}, {"footprint": 0}])
def test_impossible_options(options):
    with pytest.raises(go.InputError, match=next(iter(options))):
        go.Adaptive(**options)


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("landsat_taizhou", 0.88),
        ("camera_office", 0.9),
        ("pcb_00041000", 0.85),
        ("sar_ottawa", 0.75),
    ],
)
def test_real_pairs_on_both_devices(name, least, shared_data, cupy):
    pytest.importorskip("rasterio")
    reference, image, truth = (
        read_raster(next((shared_data / "change" / name).glob(f"{stem}.*"))).pixels
        for stem in ("reference", "image", "truth")
    )
    on_cpu, on_gpu = (
        go.detect_changes(reference, image, channel_axis=0, device=device).mask
        for device in ("cpu", "gpu")
    )
    assert kappa(on_cpu, truth[0]) > least
    assert f1(on_gpu, on_cpu) > 0.99
