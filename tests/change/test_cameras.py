"""`align`, and references prepared from several frames."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

import gpuoutlier as go
from gpuoutlier.backend import CPU, choose, to_host
from gpuoutlier.change.camera.background import prepare_scene
from gpuoutlier.change.camera.resample import resample
from gpuoutlier.change.camera.transforms import translations
from gpuoutlier.change.detection import Detector
from gpuoutlier.change.scene import Whole

from ..cameras import SHIFT, Garden, error, moved, photograph, shot, view
from ..oracles import f1
from ..scenes import block

pytestmark = pytest.mark.slow


def shifted_pair(scene, shift=SHIFT):
    return shot(scene), shot(moved(scene, shift), 0.8, 1)


def same(first, second):
    fields = ("mask", "valid", "score", "compensated", "threshold")
    return first.shift == second.shift and all(
        np.array_equal(getattr(first, name), getattr(second, name), equal_nan=True)
        for name in fields
    )


def test_a_shift_is_measured_and_removed(device):
    scene = view((150, 200, 3))
    reference, image = shifted_pair(scene)
    image[36:66, 67:107] = 250
    result = go.detect_changes(reference, image, align=True, device=device)
    assert error(result) < 0.05
    assert all(type(part) is float for part in result.shift)
    assert result.mask[42:69, 61:98].all()  # on the reference's grid
    assert result.mask.sum() < 34 * 44
    covered = np.zeros((150, 200), bool)
    covered[5:, :-8] = True
    assert np.array_equal(result.valid, covered)
    assert np.array_equal(np.isnan(result.score), ~covered)
    assert go.detect_changes(reference, image, device=device).shift is None


@pytest.mark.parametrize("shift", [(0.4, -0.3), (0, 7.4), (-23.5, 31.7), (12, -40), (48.2, 55.5)])
@pytest.mark.parametrize("shape", [(240, 320), (700, 900)])
def test_shifts_agree_with_a_peer(shape, shift):
    peer = pytest.importorskip("skimage.registration").phase_cross_correlation
    reference, image = shifted_pair(view(shape), shift)
    result = go.detect_changes(reference, image, align=True)
    assert error(result, shift) < 0.05
    assert error(result, -peer(reference, image, upsample_factor=50)[0]) < 0.2
    assert result.mask.mean() < 0.003


def _holes(reference, image):
    rows, columns = np.indices(reference.shape[:2])
    valid = (np.random.default_rng(2).random(rows.shape) > 0.1) & ((rows + columns // 8) % 24 > 3)
    valid[:80, :120] = False
    return reference * valid[..., None], image * valid[..., None], valid


def _not_numbers(reference, image):
    valid = _holes(reference, image)[2][..., None]
    return np.where(valid, reference, np.nan), np.where(valid, image, -3.4e38), None


def _jpeg(*images):
    cv2 = pytest.importorskip("cv2")
    coded = (cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 25])[1] for image in images)
    return *(cv2.imdecode(one, -1) for one in coded), None


def _covered(reference, image):
    image[40:180, 60:268] = shot(view((140, 208, 3), 9))
    return reference, image, None


def _object_moves(reference, image):
    reference[40:170, 60:250] = image[60:190, 40:230] = shot(2 * view((130, 190, 3), 9) - 120)
    return reference, image, None


NUISANCES = {
    "gamma and saturation": lambda u, v: (u, shot(400 * (v / 255) ** 0.6), None),
    "other bands and type": lambda u, v: (u, v[..., 1] * 1e-3 + 1e6, None),
    "inverted": lambda u, v: (u, 255 - v, None),
    "a dim scene": lambda u, v: (shot(u, 0.15), shot(v, 0.15, 1), None),
    "holes": _holes,
    "not numbers": _not_numbers,
    "jpeg": _jpeg,
    "a third covered": _covered,
    "an object that moves": _object_moves,
}


@pytest.mark.parametrize("name", NUISANCES)
def test_the_estimate_holds_on_a_photograph(name, real_data):
    pair = shifted_pair(photograph(real_data, "camera_office"))
    reference, image, valid = NUISANCES[name](*pair)
    assert error(go.detect_changes(reference, image, valid=valid, align=True)) < 0.1


@pytest.mark.parametrize("side", [29, 30, 60])
def test_one_mark_on_a_blank_wall_is_enough(side):
    scene = np.full((480, 640), 120.0)
    scene[200 : 200 + side, 300 : 300 + side] = 40
    pair = shifted_pair(ndimage.gaussian_filter(scene, 0.7))
    assert error(go.detect_changes(*pair, align=True)) < 0.1


def test_a_repeating_pattern_gives_the_least_shift():
    scene = np.tile(view((32, 32)), (16, 16))
    assert error(go.detect_changes(*shifted_pair(scene), align=True)) < 0.1


def test_aligned_images_give_the_plain_result(device):
    reference, image = shifted_pair(view(), (0, 0))
    image[20:40, 30:60] = 250
    result = go.detect_changes(reference, image, align=True, device=device)
    plain = go.detect_changes(reference, image, device=device)
    assert result.shift == (0, 0)
    assert np.array_equal(result.score, plain.score)


@pytest.mark.parametrize(
    "pair",
    [
        (shot(view()), shot(view(seed=1))),
        (shot(view(), 0), shot(view(), 0, 1)),
        (np.full((96, 128, 3), 77, np.uint8),) * 2,
        (shot(view())[:2, :3], shot(view())[1:3, :3]),
    ],
    ids=["unrelated", "noise", "constant", "tiny"],
)
def test_without_a_clear_peak_nothing_is_shifted(pair, device):
    options = {"channel_axis": 2, "device": device}
    with pytest.warns(go.ReliabilityWarning, match="no shift stands out") as caught:
        result = go.detect_changes(*pair, align=True, **options)
    assert caught[0].filename == __file__
    assert result.shift == (0, 0)
    assert np.array_equal(result.score, go.detect_changes(*pair, **options).score)


def _keys(values, shift, axis):
    """The cubic, kept between its two nearest values; NaN outside."""
    values, whole, t = np.moveaxis(values, axis, 0), int(np.floor(shift)), shift % 1
    result = np.full(values.shape, np.nan)
    for place in range(max(0, -whole), min(len(values), len(values) - whole - (t > 0))):
        a, b, c, d = (values[np.clip(place + whole + k, 0, len(values) - 1)] for k in range(-1, 3))
        a, d = np.where(np.isnan(a), b, a), np.where(np.isnan(d), c, d)
        cubic = b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))
        result[place] = np.clip(cubic, np.minimum(b, c), np.maximum(b, c)) if t else b
    return np.moveaxis(result, 0, axis)


@pytest.mark.parametrize(("dtype", "masked"), [(np.uint8, 0), (np.int16, 1), (np.float32, 1)])
def test_resampling_matches_an_oracle(dtype, masked, device):
    chosen, rng = choose(device).device, np.random.default_rng(0)
    shifts = np.array([(2.25, -3.6), (-1, 0.5), (0.7, 4), (0, 0)])
    images = rng.uniform(-100 * masked, 255, (4, 37, 270, 2)).astype(dtype)
    valid = rng.random((1, 37, 270, 1)) > 0.05 * masked
    with chosen.active():
        arrays = chosen.put(images), chosen.put(valid) if masked else None
        results, present = map(
            to_host, resample(chosen, *arrays, translations(shifts), np.zeros(4, bool))
        )
    for image, shift, result, own in zip(images, shifts, results, present, strict=True):
        wanted = _keys(_keys(np.where(valid[0], image, np.nan), shift[1], 1), shift[0], 0)
        assert np.array_equal(own, ~np.isnan(wanted[..., :1]))
        assert abs(result - wanted)[own[..., 0]].max() < (1e-3 if dtype is np.float32 else 0.501)


@pytest.mark.parametrize(("dtype", "full"), [(np.uint8, 255), (np.uint16, 4095), (np.float32, 1)])
def test_saturation_survives_resampling(dtype, full):
    image = (np.clip(view() / 140, 0, 1) * full).astype(dtype)
    result = resample(
        CPU, image[None], None, translations(np.array([[0.4, 0.6]])), np.zeros(1, bool)
    )[0][0]
    saturated = image == full
    inside = saturated[:-1, :-1] & saturated[1:, :-1] & saturated[:-1, 1:] & saturated[1:, 1:]
    assert result.dtype == dtype
    assert result.max() == full
    assert (result[:-1, :-1][inside] == full).all()


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_a_scan_of_two_levels_keeps_them(dtype):
    scene = ndimage.gaussian_filter(view((240, 320)), 2)
    reference, image = ((one > 120).astype(dtype) for one in (scene, moved(scene, SHIFT)))
    image[100:112, 100:112] = reference[104:116, 93:105] == 0
    result = go.detect_changes(reference, image, align=True)
    assert error(result) < 0.1
    assert result.mask[105:115, 94:104].mean() > 0.8
    assert result.mask.mean() < 0.005


def test_rerun_can_align():
    result = go.detect_changes(*shifted_pair(view()), go.Rerun(), align=True)
    assert error(result) < 0.05
    assert not result.mask.any()


def test_each_item_of_a_batch_has_its_own_shift(device):
    scene, shifts = view(), [SHIFT, (0, 0), (3, -9)]
    reference = shot(scene)
    images = np.stack([*(shifted_pair(scene, shift)[1] for shift in shifts), shot(view(seed=1))])
    with pytest.warns(go.ReliabilityWarning, match="in 1 of 4 pairs"):
        batch = go.detect_changes_batch(reference[None], images, align=True, device=device)
    assert batch.shift == pytest.approx(np.array([*shifts, (0, 0)]), abs=0.05)
    listed = go.detect_changes_batch([reference], list(images[:3]), align=True, device=device)
    assert np.array_equal(listed.shift, batch.shift[:3])
    assert all(map(same, listed, batch))
    assert go.detect_changes_batch([reference], images[:1], device=device).shift is None


@pytest.mark.parametrize("align", [False, True])
def test_a_reference_of_one_frame_gives_the_plain_result(align, hardware):
    reference, image = shifted_pair(view())
    valid = np.ones(image.shape[:2], bool)
    valid[:20, :30] = False
    plain = go.detect_changes(reference, image, valid=valid, align=align, device=hardware)
    frame, mask = reference.copy(), valid.copy()
    prepared = go.Reference([frame], valid=mask, align=align, device=hardware)
    frame[:], mask[:] = 0, False
    assert same(go.detect_changes(prepared, image), plain)
    assert prepared.device == plain.device == go.detect_changes(prepared, image).device
    assert same(go.detect_changes_batch(prepared, image[None])[0], plain)
    assert same(go.detect_changes_batch([prepared], [image])[0], plain)
    unaligned = go.Reference(reference[None], device=hardware)
    assert same(go.detect_changes(unaligned, image, valid=valid, align=align), plain)


def test_one_frame_serves_rerun_with_its_bands_first():
    reference, image = (np.moveaxis(one, 2, 0) for one in shifted_pair(view(), (0, 0)))
    results = (
        go.detect_changes(first, image, go.Rerun(), channel_axis=0)
        for first in (reference, go.Reference([reference], channel_axis=0))
    )
    assert same(*results)


def test_leaves_and_a_screen_raise_no_alarms(hardware):
    garden = Garden(view((120, 160, 3)))
    frames, image = [garden.frame(passer_by=True), *garden.frames(9)], garden.frame(objects=True)
    plain = go.detect_changes(frames[1], image).mask
    result = go.detect_changes(go.Reference(frames, device=hardware), image)
    assert result.mask[garden.faint].mean() > 0.95
    assert result.mask[garden.strong].mean() > 0.95
    assert result.valid.all()
    for mask in (plain, result.mask):
        mask[garden.faint] = mask[garden.strong] = False
    assert plain.mean() > 0.05
    assert result.mask.mean() < 0.002


@pytest.mark.parametrize("count", [3, 5, 20])
def test_a_few_frames_are_enough(count, real_data):
    garden = Garden(photograph(real_data, "camera_office"))
    prepared = go.Reference(garden.frames(count))
    assert go.detect_changes_batch(prepared, np.stack(garden.frames(4))).mask.mean() < 0.002
    mask = go.detect_changes(prepared, garden.frame(objects=True)).mask
    assert min(mask[garden.faint].mean(), mask[garden.strong].mean()) > 0.85


@pytest.mark.parametrize("scale", [1, np.float32(1 / 255), np.uint16(16)])
def test_exposure_does_not_inflate_the_noise(scale):
    scene, light = view(), np.linspace(0.8, 1.1, 128)[:, None]
    exposed = [0.6 * scene, scene, 1.5 * scene, 255 * abs(scene / 255) ** 1.3, light * scene]
    frames = [shot(one, seed=k) * scale for k, one in enumerate(exposed)]
    scene[40:60, 50:70] += 10
    result = go.detect_changes(go.Reference(frames), shot(scene, seed=9))
    assert result.mask[40:60, 50:70].mean() > 0.9
    assert result.mask.sum() < 420


def test_frames_are_aligned_with_the_first(hardware):
    garden = Garden(view((120, 160, 3)))
    shifts = [None, (2.5, -3.3), (-4, 1.6), (0.3, 6), (5.5, 5.5)]
    frames = [garden.frame(shift=shift) for shift in shifts]
    prepared = go.Reference(frames, align=True, device=hardware)
    result = go.detect_changes(prepared, garden.frame(objects=True, shift=SHIFT))
    assert error(result) < 0.1
    assert result.mask[garden.faint].mean() > 0.7
    assert result.mask.sum() < 900


def test_a_pixel_is_valid_if_any_frame_shows_it():
    scene = view()
    frames = np.stack([shot(scene, seed=k) for k in range(4)]).astype(np.float32)
    valid = np.ones(frames.shape[:3], bool)
    frames[:3, :30], frames[:, 90:, :, 1] = np.nan, np.inf
    frames[1, 40:60], valid[1, 40:60], valid[:, :, :5] = 0, False, False
    result = go.detect_changes(go.Reference(frames, valid=valid), shot(scene, seed=9))
    assert result.valid.sum() == result.valid[:90, 5:].sum() == 90 * 123
    assert not result.mask.any()


def test_only_restless_pixels_may_be_asked_about():
    garden = Garden(view((120, 160, 3)))
    prepared, valid = go.Reference(garden.frames(6)), np.zeros((120, 160), bool)
    valid[garden.screen] = True
    assert np.array_equal(go.detect_changes(prepared, garden.frame(), valid=valid).valid, valid)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float64])
def test_identical_frames_add_no_noise(dtype):
    frame = (view((96, 128)) > 120 if dtype is bool else view((96, 128))).astype(dtype)
    image = frame.copy()
    image[20:40, 30:50] = ~frame[20:40, 30:50] if dtype is bool else 255
    mask = go.detect_changes(go.Reference([frame] * 3), image).mask
    assert 380 < mask[20:40, 30:50].sum() == mask.sum()


def test_threads_share_a_reference_and_it_can_be_pickled():
    garden = Garden(view())
    frames, images = garden.frames(5), [garden.frame(shift=(k / 3, -k)) for k in range(8)]
    prepared = go.Reference(frames)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda one: go.detect_changes(prepared, one, align=True), images))
    copy = pickle.loads(pickle.dumps(prepared))
    assert all(map(same, results, go.detect_changes_batch(copy, np.stack(images), align=True)))


def test_a_reference_stays_on_its_gpu(cupy, monkeypatch):
    garden = Garden(view())
    frames = cupy.asarray(np.stack(garden.frames(3)))
    prepared, image = go.Reference(frames, align=True), cupy.asarray(garden.frame(shift=SHIFT))
    copied, gpu = [], type(choose("gpu").device)
    put = gpu.put
    monkeypatch.setattr(gpu, "put", lambda self, array: copied.append(array) or put(self, array))
    result = go.detect_changes(prepared, image)
    assert max(array.nbytes for array in copied if isinstance(array, np.ndarray)) < 1000
    assert isinstance(result.mask, cupy.ndarray)
    assert result.device == prepared.device == "gpu:0"
    with pytest.raises(go.InputError, match="lies on gpu:0"):
        go.detect_changes(prepared, image, device="cpu")


def test_a_scene_can_be_prepared_from_loose_frames():
    garden = Garden(view())
    frames, image = garden.frames(4), garden.frame(objects=True, shift=SHIFT)
    more = [(frame[None], None) for frame in frames[1:]]
    pair = Whole(frames[0][None], image[None], None)
    scene, transforms, notes, _ = prepare_scene(CPU, pair, more, align=True, infer_fill=True)
    scan = Detector.fit(CPU, scene, go.Adaptive()).scan(scene.piece)
    wanted = go.detect_changes(go.Reference(frames, align=True), image)
    assert np.array_equal(scan.mask[0], wanted.mask)
    assert (transforms[0].tolist(), notes) == (wanted.transform.tolist(), [])
    with pytest.raises(go.InputError, match="Rerun"):
        Detector.fit(CPU, scene, go.Rerun())


def test_labelled_arrays_are_aligned_and_lazy_ones_refused():
    xarray, lazy = pytest.importorskip("xarray"), pytest.importorskip("dask.array")
    reference, image = shifted_pair(view())
    labelled = xarray.DataArray(image, dims=("y", "x", "band"))
    for first in (reference, go.Reference([reference])):
        result = go.detect_changes(first, labelled, align=True)
        assert error(result) < 0.05
        assert result.mask.dims == ("y", "x")
        with pytest.raises(go.InputError, match="compute"):
            go.detect_changes(first, lazy.from_array(image), align=True)


def test_a_faint_object_is_found_though_most_of_the_scene_is_restless():
    scene, rng = view((200, 240, 3)), np.random.default_rng(0)
    wind = np.linspace(3, 0, 200).clip(0.8)[:, None] - 0.8
    frames = []
    for seed in range(9):
        gust = ndimage.gaussian_filter(rng.normal(0, 10, (200, 240)), 2) * wind**2
        frames.append(shot(scene + 5 * gust[..., None], seed=seed))
    frames[8][170:190, 50:70] += 15
    mask = go.detect_changes(go.Reference(frames[:8]), frames[8]).mask
    assert mask[170:190, 50:70].mean() > 0.9
    assert mask[:165].mean() < 0.003


def test_more_frames_of_a_lake_never_hurt(real_data):
    cv2, lake = pytest.importorskip("cv2"), real_data / "lake"
    empty, scores = [cv2.imread(str(path)) for path in sorted(lake.glob("empty_*.jpg"))], []
    image, truth = (
        cv2.imread(str(lake / "canoe_0945.jpg")),
        cv2.imread(str(lake / "canoe_0945.png"), 0),
    )
    for count in (1, 2, 3, 5, 10):
        mask = go.detect_changes(go.Reference(empty[:count]), image).mask
        scores.append(f1(mask & (truth != 128), truth == 255))
    assert min(scores) > max(scores[0] - 0.03, 0.8)


def test_a_boat_on_ripples_is_found_with_any_number_of_frames():
    rng, boat = np.random.default_rng(0), block((120, 160), 0.08, (60, 40))

    def lake(seed):
        ripples = 70 * ndimage.gaussian_filter(rng.normal(size=(120, 160)), (0.7, 2))
        ripples[:30] = 0
        return shot(view((120, 160, 3)) / 4 + (80, 100, 130) + ripples[..., None], seed=seed)

    frames, image = [lake(seed) for seed in range(10)], lake(10)
    image[boat] = shot(np.full((boat.sum(), 3), (160.0, 50, 60)))
    for count in (1, 3, 10):
        assert f1(go.detect_changes(go.Reference(frames[:count]), image).mask, boat) > 0.93


def test_bad_references_are_refused():
    frame = shot(view())
    several = go.Reference([frame, frame])
    for message, call in {
        "at least one": lambda: go.Reference([]),
        "a list or a stack": lambda: go.Reference(iter([frame])),
        "looks like one image": lambda: go.Reference(frame),
        "must agree": lambda: go.Reference([frame, frame[1:]]),
        "frame 1 .* float64": lambda: go.Reference([frame, frame / 2]),
        "2 valid masks for 3": lambda: go.Reference([frame] * 3, valid=[frame[..., 0]] * 2),
        "differ in size": lambda: go.detect_changes(several, frame[1:]),
        "Rerun": lambda: go.detect_changes(several, frame, go.Rerun()),
        "one frame": lambda: go.detect_changes_batch([several], [frame], go.Rerun()),
        "no pixel is valid": lambda: go.detect_changes(go.Reference([frame * np.nan] * 2), frame),
    }.items():
        with pytest.raises(go.InputError, match=message):
            call()
