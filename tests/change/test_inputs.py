"""What both methods promise about dtypes, layouts, missing data and batches."""

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.backend.cpu import memory
from gpuoutlier.backend.device import Cpu
from gpuoutlier.backend.gpu import Gpu

from ..oracles import f1
from ..scenes import block, pair, texture, views

pytestmark = pytest.mark.slow


@pytest.fixture(params=[go.Adaptive(), go.Rerun()], ids=["adaptive", "rerun"])
def method(request):
    return request.param


@pytest.fixture
def detect(method, device):
    return lambda *images, **options: go.detect_changes(*images, method, device=device, **options)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16, np.int32, np.float32])
def test_every_dtype_gives_the_result_of_floats(dtype, detect):
    reference, image, truth = pair(share=0.04, dtype=np.float64)
    expected, result = (
        detect(reference, image),
        detect(reference.astype(dtype), image.astype(dtype)),
    )
    assert f1(result.mask, truth) > 0.97
    assert np.array_equal(result.mask, expected.mask)
    np.testing.assert_allclose(result.coefficients, expected.coefficients, rtol=1e-3)


def test_boolean_images(detect):
    reference, truth = texture((72, 101), grain=12) > 0.5, block((72, 101), 0.02, (30, 40))
    assert f1(detect(reference, reference ^ truth).mask, truth) > 0.97


def test_images_that_differ_in_bands_and_dtype(detect):
    _, image, truth = pair((72, 101, 3), share=0.04)
    reference = pair((72, 101, 3))[0].astype(np.float32) @ np.float32([0.3, 0.6, 0.1])
    result = detect(reference, image)
    assert f1(result.mask, truth) > 0.95
    assert (result.coefficients.shape, result.compensated.shape) == ((7,), (72, 101))
    assert detect(image, reference).coefficients.shape == (3, 3)


def test_forty_bands(method):
    reference, image, truth = pair((100, 120, 40), share=0.01)
    assert f1(go.detect_changes(reference, image, method).mask, truth) > 0.9


def test_views_give_the_result_of_a_copy(detect):
    reference, image, _ = pair(dtype=np.uint16)
    expected = detect(reference, image)
    for (name, first), (_, second) in zip(views(reference), views(image), strict=True):
        first.flags.writeable = second.flags.writeable = False
        result = detect(first, second)
        assert np.array_equal(result.mask, expected.mask), name
        np.testing.assert_allclose(result.score, expected.score, atol=1e-4, err_msg=name)
    stripes = np.broadcast_to(reference[0], reference.shape)
    assert np.array_equal(detect(stripes, image).mask, detect(stripes.copy(), image).mask)


def test_bands_first(detect):
    reference, image, _ = pair((72, 101, 3))
    planes = [np.ascontiguousarray(np.moveaxis(x, 2, 0)) for x in (reference, image)]
    with pytest.raises(go.InputError, match="channel_axis"):
        detect(*planes)
    result = detect(*planes, channel_axis=0)
    assert np.array_equal(result.mask, detect(reference, image).mask)
    assert result.compensated.shape == (3, 72, 101)


def test_zero_scale(detect):
    reference = pair()[0]
    two_levels, flat = (
        np.where(reference > 100, 200, 10).astype(np.uint8),
        np.full_like(reference, 7),
    )
    for first, second in [
        (reference,) * 2,
        (two_levels, two_levels // 2),
        (flat, flat),
        (0 * flat, flat),
    ]:
        result = detect(first, second)
        assert not result.mask.any()
        assert np.isfinite(result.coefficients).all()
        assert np.isfinite(result.score).all()
    assert detect(two_levels, two_levels // 2).coefficients[2] == pytest.approx(0, abs=1e-9)
    truth = block(reference.shape, 0.02, (30, 40))
    for scene in (reference, flat):
        assert f1(detect(scene + np.uint8(4) * truth, scene).mask, truth) > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 3), (5, 33)])
def test_tiny_images(shape, detect):
    reference = np.random.default_rng(0).integers(0, 255, shape, np.uint8)
    result = detect(reference, reference)
    assert result.mask.shape == shape
    assert result.valid.all()
    assert not result.mask.any()


def test_a_collar_of_nodata_takes_no_part_however_it_is_marked(detect):
    reference, image, truth = pair((110, 130, 3), share=0.01, dtype=np.float32)
    gaps = np.zeros((2, 110, 130, 3), bool)
    gaps[0, 70:, :, 0] = gaps[0, :, 95:, 1] = gaps[1, :, 82:, 2] = gaps[1, 66:] = True
    valid = ~gaps.any(axis=(0, 3))
    assert valid.mean() < 0.4

    def filled(value):
        return [
            np.where(gap, np.float32(value), x)
            for gap, x in zip(gaps, (reference, image), strict=True)
        ]

    results = [detect(*filled(value)) for value in (np.nan, np.inf, -3.4e38)]
    results.append(detect(*filled(0), valid=valid))
    results.append(detect(*filled(0), valid=valid * np.arange(1, 131, dtype=np.uint8)))
    results.append(detect(*map(np.ma.MaskedArray, filled(-9999), gaps)))
    for result in results:
        assert np.array_equal(result.valid, valid)
        assert np.array_equal(result.mask, results[0].mask)
        assert np.array_equal(result.score, results[0].score, equal_nan=True)
        assert np.array_equal(np.isnan(result.compensated[..., 0]), ~valid)
    assert np.array_equal(np.isnan(results[0].score), ~valid)
    assert f1(results[0].mask, truth) > 0.95
    crop = detect(reference[:66, :82], image[:66, :82])
    np.testing.assert_allclose(results[0].sigma, crop.sigma, rtol=0.05)


def test_a_small_valid_window_in_a_large_image(detect):
    reference, image, truth = pair((50, 60), share=0.04)
    large = [np.pad(x, ((300, 50), (200, 140))) for x in (reference, image, truth, truth | True)]
    assert f1(detect(*large[:2], valid=large[3]).mask, large[2]) > 0.97


def test_what_memory_held_before_does_not_change_a_bit(method, monkeypatch):
    reference, image, _ = pair((72, 101, 3))
    image = (image * np.linspace(0.7, 1, 101)[:, None]).astype(np.uint8)
    results = []
    for byte in (0x00, 0x7F, 0xFE, 0xFF):

        def filled(count, dtype, byte=byte):
            return np.full(count * np.dtype(dtype).itemsize, byte, np.uint8).view(dtype)

        monkeypatch.setattr(memory, "scratch", filled)
        result = go.detect_changes(reference, image, method, device="cpu")
        results.append((result.mask, result.score, result.coefficients))
    for other in results[1:]:
        assert all(map(np.array_equal, results[0], other))


def test_threads_do_not_change_a_bit(method, monkeypatch):
    reference, image, _ = pair((700, 800))
    results = []
    for threads in ("1", "8"):
        monkeypatch.setenv("GPUOUTLIER_THREADS", threads)
        result = go.detect_changes(reference, image, method, device="cpu")
        results.append((result.mask, result.score, result.coefficients))
    assert all(map(np.array_equal, *results))


@pytest.mark.parametrize("workspace", [1, 1 << 30], ids=["one at a time", "together"])
def test_a_stack_equals_single_calls_and_a_bad_item_spoils_nothing(
    workspace, method, device, detect, monkeypatch
):
    kind = Cpu if device == "cpu" else Gpu
    monkeypatch.setattr(kind, "workspace", workspace)
    pairs = [pair(seed=seed, dtype=np.float32) for seed in range(3)]
    references, images, _ = map(np.stack, zip(*pairs, strict=True))
    images[1] = np.nan
    batch = go.detect_changes_batch(references, images, method, device=device)
    assert list(batch.errors) == [1]
    assert "no pixel is valid" in batch[1].error
    assert not batch.mask[1].any()
    for index in (0, 2):
        single = detect(references[index], images[index])
        for name in ("mask", "valid", "score", "coefficients", "threshold", "sigma", "compensated"):
            assert np.array_equal(getattr(batch[index], name), getattr(single, name)), name
            assert np.array_equal(getattr(batch, name)[index], getattr(single, name)), name
        assert np.array_equal(batch[index].history, single.history)


def test_one_reference_for_many_images(method, device, detect):
    reference, image, _ = pair()
    images, valid = np.stack([image, reference, image[::-1]]), texture(image.shape) > 0.3
    for references in (reference[None], [reference]):
        batch = go.detect_changes_batch(references, images, method, valid=valid, device=device)
        expected = [detect(reference, other, valid=valid).mask for other in images]
        assert np.array_equal(batch.mask, expected)
        assert np.array_equal([item.mask for item in batch], expected)


def test_lists_may_mix_sizes_and_hold_bad_items(method, device, detect):
    small, large = pair((40, 50)), pair()
    references, images = [small[0], large[0], small[0]], [small[1], large[1], large[1]]
    batch = go.detect_changes_batch(references, images, method, device=device)
    assert (len(batch), len(batch[:2]), list(batch.errors)) == (3, 2, [2])
    assert np.array_equal(batch[-2].mask, detect(*large[:2]).mask)
    with pytest.raises(go.InputError, match="differ in size"):
        _ = batch[2].mask
    with pytest.raises(go.InputError, match="cannot be stacked"):
        _ = batch.mask
    assert len(go.detect_changes_batch([], [], method, device=device)) == 0


IMAGE = np.ones((8, 9), np.uint8)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((IMAGE, IMAGE.T), {}, "8 x 9 .* 9 x 8"),
        ((IMAGE[0], IMAGE[0]), {}, "height, width"),
        ((IMAGE[:0], IMAGE[:0]), {}, "height, width"),
        ((IMAGE, IMAGE * 1j), {}, "real numbers"),
        ((None, IMAGE), {}, "not NoneType"),
        (("a.png", IMAGE), {}, "not str"),
        ((IMAGE, IMAGE, "rerun"), {}, "method"),
        ((IMAGE, IMAGE), {"valid": IMAGE.T}, "valid must"),
        ((IMAGE, IMAGE), {"valid": 0 * IMAGE}, "no pixel is valid"),
        ((IMAGE, IMAGE, go.Rerun()), {"valid": 0 * IMAGE}, "no pixel is valid"),
        ((IMAGE, IMAGE), {"channel_axis": 3}, "channel_axis"),
        ((np.ones((2, 2, 600)),) * 2, {}, "limit is 512"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(go.InputError, match=message):
        go.detect_changes(*arguments, **options)


def test_bad_batches():
    with pytest.raises(go.InputError, match="2 references for 3 images"):
        go.detect_changes_batch([IMAGE] * 2, [IMAGE] * 3)
    with pytest.raises(go.InputError, match="2 valid masks"):
        go.detect_changes_batch([IMAGE], [IMAGE] * 3, valid=[IMAGE] * 2)
    with pytest.raises(go.InputError, match="stack"):
        go.detect_changes_batch(IMAGE, IMAGE)
