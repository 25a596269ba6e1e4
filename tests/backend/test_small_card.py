"""Input too large for the card goes in pieces, and gives the result of the whole."""

import contextlib

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend import choose, gpu, work
from gpuoutlier.change import rerun
from gpuoutlier.consensus import pieces

from ..oracles import f1
from ..planted import planted
from ..scenes import pair

FIELDS = ("mask", "valid", "score", "compensated", "sigma", "threshold", "coefficients")


@pytest.fixture
def small_card(cupy, monkeypatch):
    """A context in which the card has this many bytes free, and no upload may be larger."""
    put = gpu.Gpu.put

    @contextlib.contextmanager
    def limited(free):
        def checked(self, array):
            assert not isinstance(array, np.ndarray) or array.nbytes <= free
            return put(self, array)

        with monkeypatch.context() as patch:
            patch.setattr(gpu, "PIECE_BYTES", free // 4)
            patch.setattr(gpu.Gpu, "free_bytes", lambda self: free)
            patch.setattr(gpu.Gpu, "put", checked)
            yield

    return limited


def same_fields(result, whole):
    return all(
        np.array_equal(getattr(result, f), getattr(whole, f), equal_nan=True) for f in FIELDS
    )


@pytest.mark.parametrize("method", [go.Adaptive(), go.Rerun()], ids=["adaptive", "rerun"])
def test_one_pair(method, small_card, monkeypatch):
    monkeypatch.setattr(rerun, "STRIP_VALUES", 16_000)
    reference, image, _ = pair((240, 33), dtype=np.float32)  # taller than a strip and its halos
    image = np.ma.masked_array(image, np.indices(image.shape).sum(axis=0) < 30)
    whole = go.detect_changes(reference, image, method, device="gpu")
    expected = [(one.area, one.mean_score) for one in whole.regions()]
    with small_card(reference.nbytes - 1):
        result = go.detect_changes(reference, image, method, device="gpu")
        assert same_fields(result, whole)
        found = [(one.area, one.mean_score) for one in result.regions()]
    assert result.device == "gpu:0"
    assert np.allclose(found, expected)


def test_a_batch_of_pairs(small_card):
    reference, image, _ = pair((30, 41))
    images = np.stack([np.roll(image, k % 2, 0) for k in range(3)] * 6)[:17]
    whole = go.detect_changes_batch(reference[None], images, device="gpu")
    with small_card(images.nbytes - 1):
        assert same_fields(go.detect_changes_batch(reference[None], images, device="gpu"), whole)


@pytest.mark.parametrize("shape", [(90, 70), (3, 50, 40), (40, 9, 11)])
def test_morphology(shape, small_card):
    rng = np.random.default_rng(0)
    mask = np.ma.masked_array(rng.random(shape) < 0.8, rng.random(shape) < 0.1)
    for operation in (go.morphology.opening, go.morphology.closing, go.morphology.majority):
        with small_card(3000):
            result = operation(mask, (4, 3), device="gpu")
        assert np.array_equal(result, operation(mask, (4, 3), device="cpu"))


@pytest.mark.parametrize("shape", [(9000,), (2, 4000), (300, 30)])
def test_polyfit(shape, small_card):
    x, y, weights = np.random.default_rng(0).random((3, *shape))
    with small_card(20_000):
        result = go.polyfit(x, y, 2, weights=weights, device="gpu")
    assert np.allclose(result, go.polyfit(x, y, 2, weights=weights, device="cpu"), atol=1e-9)


def test_a_table(small_card):
    table = np.random.default_rng(0).normal(size=(6000, 3))
    table[:300] += 8
    table[5000, 1] = np.nan
    whole = go.mcd(table, device="gpu")
    with small_card(60_000):
        result = go.mcd(table, device="gpu")
        assert np.allclose(result.distances_to(table), whole.distances, equal_nan=True)
    assert np.array_equal(result.outliers, whole.outliers)
    assert np.allclose(result.covariance, whole.covariance)


def test_points_and_a_batch_of_them(small_card, monkeypatch):
    monkeypatch.setattr(pieces, "_LEAST_THINNED", 1000)
    problems = [planted("plane", size, 0.4).data for size in (200, 300, 9000, 250, 700, 150)]
    whole = go.ransac_batch(problems, "plane", device="gpu")
    with small_card(100_000):
        batch = go.ransac_batch(problems, "plane", device="gpu")
        large = go.ransac(problems[2], "plane", device="gpu")
        assert np.array_equal(large.inliers, large.residuals(problems[2]) <= large.threshold)
        assert np.array_equal(batch.inliers[2], large.inliers)
    assert f1(large.inliers, whole[2].inliers) > 0.99
    assert np.array_equal(np.delete(batch.params, 2, 0), np.delete(whole.params, 2, 0))
    assert np.array_equal(np.delete(batch.inliers, 2, 0), np.delete(whole.inliers, 2, 0))


def test_auto_takes_a_large_job_only_if_it_can_go_in_pieces(cupy):
    huge = [np.broadcast_to(0, 1 << 40)]
    assert choose("auto", huge, {work.PIXELS: 1e18}).device.name == "gpu:0"
    assert "does not fit" in choose("auto", huge, {work.PIXELS: 1e18}, copies=1).reason


def test_running_out_of_memory_is_explained(cupy):
    with pytest.raises(go.DeviceError, match="ran out of memory"), gpu.open_gpu().active():
        raise cupy.cuda.memory.OutOfMemoryError(1, 1)
