"""The kernels of `Adaptive` compute what its definition in NumPy says."""

import dataclasses

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend import CPU, to_host
from gpuoutlier.backend.device import Cpu
from gpuoutlier.backend.gpu import Gpu
from gpuoutlier.change.adaptive import tuning
from gpuoutlier.change.sample import draw_sample
from gpuoutlier.change.scene import Whole

from ..cameras import Garden, view
from ..definition import decision
from ..scenes import block, pair, photograph, read_raster, texture

SHAPE = (90, 141)


def sampled_blocks(reference, image, valid):
    sample = draw_sample(CPU, Whole(reference[None], image[None], valid[None, ..., None]))
    rows, columns = sample.corners.reshape(2, -1)[:, sample.attempts < valid.size] // 8
    return rows * -(-valid.shape[1] // 8) + columns


def check(reference, image, device, valid=None):
    reference, image = np.atleast_3d(reference, image)
    valid = np.ones(image.shape[:2], bool) if valid is None else valid
    score, mask = decision.detect(reference, image, valid, sampled_blocks(reference, image, valid))
    method = go.Adaptive(cleanup="none")
    result = go.detect_changes(reference, image, method, valid=valid, channel_axis=2, device=device)
    assert np.array_equal(result.valid, valid)
    assert np.quantile((abs(result.score - score) / (score + 1))[valid], 0.99) < 0.01
    assert 0 < mask.mean() < 0.6
    assert np.sum(result.mask != mask) <= 2 + 0.005 * mask.sum()


def _uneven_light():
    reference, image, _ = pair((*SHAPE, 3))
    return reference, photograph(image * np.linspace(0.6, 1.1, SHAPE[1])[:, None], 5)


def _clipped():
    scene = 330 * texture((*SHAPE, 3), grain=20) - 40
    return photograph(scene, 1), photograph(
        1.4 * scene - 70 * block((*SHAPE, 3), 0.1)[..., None], 2
    )


def _speckle():
    rng, ground = np.random.default_rng(0), np.exp(3 * texture(SHAPE, grain=30))
    powers = ground, np.where(block(SHAPE, 0.15, (20, 30)), 0.15, 1) * ground
    return [np.float32(one * rng.gamma(2, 0.5, SHAPE)) for one in powers]


def _scan():
    drawing = texture(SHAPE, grain=14) > 0.5
    return np.uint8(255 * drawing), np.uint8(
        255 * np.roll(drawing ^ block(SHAPE, 0.01, (40, 50)), 1)
    )


def _two_sensors():
    reference, image, _ = pair((*SHAPE, 3))
    return np.uint8(255 - reference.mean(axis=2)), image


@pytest.mark.parametrize("make", [_uneven_light, _clipped, _speckle, _scan, _two_sensors])
def test_each_kind_of_pair(make, device):
    check(*make(), device)


def test_bands_in_groups(device):
    check(*pair((40, 50, 37), 0.1)[:2], device)


def test_gaps_and_a_ring_that_wraps(device, monkeypatch):
    monkeypatch.setattr(Cpu if device == "cpu" else Gpu, "workspace", 1)
    shape = (301, 70)
    valid = (texture(shape, 3, grain=30) > 0.3) & (np.random.default_rng(0).random(shape) > 0.1)
    check(*pair(shape, 0.3)[:2], device, valid)


@pytest.mark.parametrize(
    "name",
    ["camera_campus_sun", "hetero_sardinia", "pcb_00041000", "sar_ottawa", "sentinel2_rennes"],
)
def test_real_pairs(name, real_data):
    pytest.importorskip("rasterio")
    paths = (
        next((real_data / "change" / name).glob(f"{stem}.*")) for stem in ("reference", "image")
    )
    check(*(np.moveaxis(read_raster(path).pixels, 0, 2).copy() for path in paths), "cpu")


def test_several_frames(device):
    garden = Garden(view((96, 128, 3)))
    prepared = go.Reference(garden.frames(4), device=device)
    known, image = prepared._background, garden.frame(objects=True)
    pixel_variance = known.pixel_variance._replace(caution=3.0)
    prepared._background = dataclasses.replace(known, pixel_variance=pixel_variance)
    score, mask = decision.detect(
        to_host(known.pixels)[0], image, pixel_variance=to_host(pixel_variance.factors), caution=3.0
    )
    result = go.detect_changes(prepared, image, go.Adaptive(cleanup="none"))
    np.testing.assert_allclose(result.score, score, rtol=0.02, atol=0.02)
    assert np.sum(result.mask != mask) <= 2 < mask.sum()


def test_the_decision_has_only_a_few_hundred_numbers():
    assert np.size(tuning.CELL_NETWORK) + np.size(tuning.PIXEL_NETWORK) < 500
