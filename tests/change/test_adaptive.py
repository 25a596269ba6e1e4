"""What the default method must find, and must not."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import gpuoutlier as go

from .. import oracles
from ..oracles import f1
from ..scenes import block, kappa, pair, photograph, read_raster, texture

SHAPE = (120, 160)


def blocks_scene(bands=(3,)):
    """Flat patches with sharp edges, like a room."""
    patches = np.random.default_rng(0).uniform(30, 220, (12, 16, *bands))
    return ndimage.gaussian_filter(patches.repeat(10, 0).repeat(10, 1), 0.7, axes=(0, 1))


def detect(before, after, device, *method):
    return go.detect_changes(photograph(before, 1), photograph(after, 2), *method, device=device)


@pytest.mark.parametrize("bands", [(), (3,)])
@pytest.mark.parametrize("share", [0.01, 0.2, 0.45])
def test_holds_until_nearly_half_has_changed(share, bands, hardware):
    reference, image, truth = pair((*SHAPE, *bands), share, seed=4)
    assert f1(go.detect_changes(reference, image, device=hardware).mask, truth) > 0.97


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
def test_a_nuisance_neither_alarms_nor_hides(name, hardware):
    scene, truth = blocks_scene(), block(SHAPE, 0.03, (43, 55))
    after = NUISANCES[name](scene)
    assert detect(scene, after, hardware).mask.mean() < 0.003
    after[truth] = (250, 10, 240)
    assert f1(detect(scene, after, hardware).mask, truth) > 0.92


def test_a_large_object_does_not_hide_a_faint_one(hardware):
    scene, faint = blocks_scene(), block(SHAPE, 0.005, (100, 130))
    after = scene - 12 * faint[..., None]
    alone = detect(scene, after, hardware)
    after[block(SHAPE, 0.25)] = (255, 0, 255)
    beside = detect(scene, after, hardware)
    assert beside.mask[faint].mean() > 0.9
    assert beside.threshold == pytest.approx(alone.threshold, rel=0.1)


def test_a_speckled_change_is_found_as_a_region():
    scene, truth = blocks_scene(()), block(SHAPE, 0.1, (30, 40))
    specks = truth & (np.random.default_rng(0).random(SHAPE) < 0.6)
    assert f1(detect(scene, scene - 25 * specks, "cpu").mask, truth) > 0.8


def test_noise_that_grows_with_brightness(hardware):
    scene, rng = 20 + 200 * texture(SHAPE, grain=20), np.random.default_rng(0)
    before, after = (scene * rng.normal(1, 0.03, SHAPE) for _ in range(2))
    assert go.detect_changes(before, after, device=hardware).mask.mean() < 0.001


def test_noise_that_comes_with_texture_as_in_compression(hardware):
    rng, rough = np.random.default_rng(0), np.arange(SHAPE[0])[:, None] >= 90
    scene = 60 + 120 * texture(SHAPE, grain=30) + rough * rng.uniform(-50, 50, SHAPE)
    before, after = (scene + rng.normal(0, np.where(rough, 4, 1), SHAPE) for _ in range(2))
    truth = block(SHAPE, 0.01, (20, 20))
    assert f1(go.detect_changes(before, after + 15 * truth, device=hardware).mask, truth) > 0.9


@pytest.mark.parametrize("noise", [0.25, 0.4, 0.7])
def test_rounded_noise_on_a_flat_scene(noise, hardware):
    before, after = (photograph(np.full(SHAPE, 100), seed, noise) for seed in (1, 2))
    assert go.detect_changes(before, after, device=hardware).mask.mean() < 0.01


def test_a_busy_map_of_classes(hardware):
    before, truth = (5 * texture(SHAPE, grain=4)).astype(np.uint8), block(SHAPE, 0.03, (40, 50))
    assert f1(go.detect_changes(before, before + truth, device=hardware).mask, truth) > 0.95


def as_jpeg(image, quality):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("quality", [60, 90])
def test_a_drawing_against_its_jpeg(quality, hardware):
    rng, drawing = np.random.default_rng(0), np.full((240, 320, 3), 240, np.uint8)
    for row, column in rng.integers(0, (220, 290), (20, 2)):
        drawing[row : row + 20, column : column + 30] = rng.integers(0, 200, 3)
    truth = block(drawing.shape[:2], 0.01, (100, 150))
    after = as_jpeg(np.where(truth[..., None], drawing ^ 128, drawing), quality)
    mask = go.detect_changes(drawing, after, device=hardware).mask
    assert mask[truth].mean() > 0.85
    assert mask[~truth].mean() < 0.01


def test_faint_marks_all_over_a_drawing_are_not_taken_for_ringing(hardware):
    before, truth = blocks_scene().round().repeat(4, 0).repeat(4, 1), np.zeros((480, 640), bool)
    truth[np.ix_(np.arange(480) % 120 < 16, np.arange(640) % 160 < 16)] = True
    assert (
        f1(go.detect_changes(before, before + 6 * truth[..., None], device=hardware).mask, truth)
        > 0.95
    )


@pytest.mark.parametrize("gamma", [0.45, 2.2])
def test_a_copy_with_another_gamma_and_no_noise(gamma, hardware):
    before = np.dstack(
        [10 + 240 * texture(SHAPE, seed, grain=12) ** 2 for seed in range(3)]
    ).round()
    truth = block(SHAPE, 0.02, (60, 80))
    after = (255 * (before / 255) ** gamma).round() + 25 * truth[..., None]
    found = go.detect_changes(before, after, device=hardware)
    assert found.mask[truth].mean() > 0.95
    assert found.mask[~truth].mean() < 0.007
    given = go.detect_changes(before, after, go.Adaptive(threshold=9), device=hardware)
    assert np.array_equal(given.score, found.score)


def test_a_mostly_flat_scene(hardware):
    scene = np.where(block(SHAPE, 0.15, (60, 80)), blocks_scene(()), 100.0)
    truth = block(SHAPE, 0.01, (10, 10))
    assert f1(detect(scene, 0.8 * scene + 30 * truth, hardware).mask, truth) > 0.95


def test_an_object_in_either_image(hardware):
    reference, image, truth = pair()
    for first, second in ((reference, image), (image, reference)):
        assert f1(go.detect_changes(first, second, device=hardware).mask, truth) > 0.97


def test_copied_and_constant_bands_add_no_evidence(hardware):
    reference, image, truth = pair()
    grey = go.detect_changes(reference, image, device=hardware)
    padded = (np.dstack([x, x, np.full_like(x, 255)]) for x in (reference, image))
    result = go.detect_changes(*padded, device=hardware)
    assert f1(result.mask, truth) > 0.97
    assert np.median(result.score[truth]) == pytest.approx(np.median(grey.score[truth]), rel=0.3)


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


@pytest.mark.parametrize("share", [0.02, 0.2])
@pytest.mark.parametrize("side", [-1, 1], ids=["lowest", "highest"])
def test_the_curve_does_not_bend_to_ground_that_sinks(side, share, hardware):
    rng, land = np.random.default_rng(1), 900 * texture((200, 200), grain=60)
    truth = side * land > np.quantile(side * land, 1 - share)
    before, after = (np.float32(x + rng.normal(0, 0.3, x.shape)) for x in (land, land - 4 * truth))
    assert f1(go.detect_changes(before, after, device=hardware).mask, truth) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_a_patch_on_a_plain_surface(seed):
    truth = block(SHAPE, 0.05 + 0.06 * seed, (10, 20))
    before, after = (
        photograph(90.0 - drop, seed + k) for k, drop in enumerate((0 * truth, 9 * truth))
    )
    for first, second in ((before, after), (after, before)):
        assert f1(go.detect_changes(first, second).mask, truth) > 0.95


@pytest.mark.parametrize("looks", [1, 5])
@pytest.mark.parametrize(
    "scale", [np.sqrt, np.abs, np.log10], ids=["amplitude", "power", "decibels"]
)
def test_radar_in_any_units(scale, looks):
    rng, shape = np.random.default_rng(looks), (240, 280)
    ground, truth = np.exp(2 * texture(shape, grain=50)), block(shape, 0.15, (40, 70))
    before, same, after = (
        np.float32(scale(power * rng.gamma(looks, 1 / looks, shape)))
        for power in (ground, ground, np.where(truth, 0.2, 1) * ground)
    )
    assert f1(go.detect_changes(before, after).mask, truth) > 0.88
    assert go.detect_changes(before, same).mask.mean() < 0.002


def test_decibels_that_are_positive_in_only_one_image():
    rng, truth = np.random.default_rng(0), block((240, 280), 0.15, (40, 70))
    ground = 4 * np.exp(2 * texture(truth.shape, grain=50))
    powers = ground, np.where(truth, 0.1, 1) * ground
    before, after = (10 * np.log10(x * rng.gamma(4, 0.25, truth.shape)) for x in powers)
    assert np.quantile(after, 0.02) < -1 < 1 < np.quantile(before, 0.02)
    assert f1(go.detect_changes(before, after).mask, truth) > 0.95


def test_a_scan_whose_outlines_are_a_pixel_off(hardware):
    drawing, spot = texture(SHAPE, grain=25) > 0.5, block(SHAPE, 0.005, (50, 70))
    board = ndimage.shift(drawing, (1, 1), order=0, mode="nearest") ^ spot
    mask = go.detect_changes(drawing, board, device=hardware).mask
    assert mask[spot].mean() > 0.6
    assert mask[~ndimage.binary_dilation(spot, iterations=3)].mean() < 0.002


def test_a_flood_through_another_sensor(hardware):
    rng, classes = np.random.default_rng(0), (4 * texture(SHAPE, grain=20)).astype(int).clip(0, 3)
    truth = block(SHAPE, 0.12, (30, 50))
    optical = np.array([[60, 90, 40], [140, 130, 90], [90, 160, 70], [200, 190, 180]])[classes]
    radar = np.where(truth, 15, np.array([150, 90, 120, 170])[classes]) * rng.gamma(9, 1 / 9, SHAPE)
    found = go.detect_changes(photograph(optical, 1, 5), photograph(radar, 2), device=hardware)
    assert f1(found.mask, truth) > 0.9


@pytest.mark.parametrize(("bands", "image_bands"), [(200, 200), (512, 512), (40, 3), (2, 40)])
@pytest.mark.slow
def test_many_bands(bands, image_bands):
    shape, rng = (64, 72), np.random.default_rng(0)
    layers, truth = texture((*shape, 3)), block(shape, 0.05, (20, 30))
    mixes = (rng.dirichlet([1, 1, 1], count).T for count in (bands, image_bands))
    before, after = (200 * layers @ mix for mix in mixes)
    after = 0.7 * before if bands == image_bands else after
    after = after + 30 * truth[..., None] * np.resize([1, 1, 1, 1, 1, 0], image_bands)
    result = go.detect_changes(photograph(before, 1), photograph(after, 2), channel_axis=2)
    assert f1(result.mask, truth) > 0.9
    assert result.coefficients.shape == (bands, 1 + 2 * image_bands)
    left = (result.compensated - photograph(before, 1))[~truth].std(axis=0)
    np.testing.assert_allclose(result.sigma, left, rtol=0.25)  # from only 288 probes
    assert np.mean(result.sigma / left) == pytest.approx(1, abs=0.15)
    x, y = photograph(after, 2)[~truth].astype(float), photograph(before, 1)[~truth]
    x = np.column_stack([np.ones(len(x)), x[:, :: 1 + image_bands // 40]])
    assert np.median(left) < 1.3 * np.median((y - x @ np.linalg.lstsq(x, y)[0]).std(axis=0))


def test_wild_columns_and_fill_give_no_nan(hardware):
    rng = np.random.default_rng(0)
    reference = np.float32(rng.normal(100, 30, (16, 32)))
    reference[:, 5] *= 1e6
    reference[rng.random(reference.shape) < 0.1] = -9999
    image = np.tile(np.float32(rng.normal(0, 1e-3, 32)), (16, 1))
    result = go.detect_changes(reference, image, device=hardware)
    assert np.isfinite(result.score[result.valid]).all()


def test_units_do_not_matter(hardware):
    reference, image, _ = pair(dtype=np.float64)
    plain = go.detect_changes(reference, image, device=hardware)
    result = go.detect_changes(1e-9 * reference, 1e9 + 1e3 * image, device=hardware)
    assert f1(result.mask, plain.mask) > 0.995
    assert result.sigma == pytest.approx(1e-9 * plain.sigma, rel=0.02)


def test_hot_pixels(hardware):
    reference, image, truth = (x.copy() for x in pair(dtype=np.float32))
    reference[50::7, 60::11], image[52::7, 62::11] = 1e30, -1e12
    assert f1(go.detect_changes(reference, image, device=hardware).mask, truth) > 0.97


@pytest.mark.parametrize("options", [{"threshold": 0}, {"cleanup": "blur"}, {"footprint": 0}])
def test_impossible_options(options):
    with pytest.raises(go.InputError, match=next(iter(options))):
        go.Adaptive(**options)


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("camera_office", 0.9),
        ("sar_ottawa", 0.75),
    ],
)
def test_real_pairs_on_both_devices(name, least, real_data, cupy):
    pytest.importorskip("rasterio")
    reference, image, truth = (
        read_raster(next((real_data / "change" / name).glob(f"{stem}.*"))).pixels
        for stem in ("reference", "image", "truth")
    )
    on_cpu, on_gpu = (
        go.detect_changes(reference, image, channel_axis=0, device=device).mask
        for device in ("cpu", "gpu")
    )
    assert kappa(on_cpu, truth[0]) > least
    assert f1(on_gpu, on_cpu) > 0.99
