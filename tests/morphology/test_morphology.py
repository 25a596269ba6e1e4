import numpy as np
import pytest
from scipy import ndimage

import gpuoutlier as go
from gpuoutlier.backend import choose
from gpuoutlier.morphology import functions, strips

from .. import oracles
from ..scenes import texture, views

OPERATIONS = ["erosion", "dilation", "opening", "closing", "majority"]
L_SHAPE = np.array([[1, 0, 0], [1, 0, 0], [1, 1, 1]], bool)


def random_case(rng):
    shape = rng.integers(1, 40), rng.choice([1, 7, 31, 32, 33, 63, 64, 65, 128, 150])
    mask = rng.random(shape) < rng.choice([0.02, 0.5, 0.98])
    footprint = rng.random((rng.integers(1, 12), rng.choice([1, 2, 5, 20, 70]))) < rng.choice(
        [0.3, 0.9, 1]
    )
    footprint[rng.integers(len(footprint)), 0] = True
    return mask, footprint


@pytest.mark.parametrize("name", OPERATIONS)
def test_equals_the_oracle(name, device, monkeypatch):
    rng = np.random.default_rng(OPERATIONS.index(name))
    for case in range(60):
        if case == 30:  # From here on, as if the masks were large.
            monkeypatch.setattr(strips, "program_for", lambda *arguments: None)
        mask, footprint = random_case(rng)
        found = getattr(go.morphology, name)(mask, footprint, device=device)
        assert found.dtype == bool
        assert np.array_equal(found, getattr(oracles, name)(mask, footprint).data)


@pytest.mark.parametrize("name", OPERATIONS[:4])
def test_strips_leave_no_seam(name, device, monkeypatch):
    monkeypatch.setattr(strips, "MOST_WORDS", 0)
    monkeypatch.setattr(strips, "_STRIP_WORDS", 40)
    monkeypatch.setattr(strips, "_LEAST_HALOS", 2)
    monkeypatch.setattr(strips, "program_for", strips.program_for.__wrapped__)
    monkeypatch.setattr(type(choose(device).device), "teams", 1)
    monkeypatch.setattr(functions, "pack", None)  # so that no other way is taken
    rng = np.random.default_rng(3)
    for footprint in (L_SHAPE, np.ones((4, 1)), np.ones((5, 5)), np.ones((1, 3))):
        for shape in ((1, 77, 70), (3, 41, 30), (2, 17, 64)):
            masks = rng.random(shape) < (0.93 if name in ("erosion", "opening") else 0.07)
            expected = [getattr(oracles, name)(mask, footprint).data for mask in masks]
            found = getattr(go.morphology, name)(masks, footprint, device=device)
            assert np.array_equal(found, expected)


@pytest.mark.parametrize("name", OPERATIONS)
def test_masked_pixels_take_no_part(name, device):
    rng = np.random.default_rng(1)
    mask = np.ma.array(texture((40, 70)) > 0.5, mask=rng.random((40, 70)) < 0.3)
    found = getattr(go.morphology, name)(mask, 3, device=device)
    assert np.array_equal(found, getattr(oracles, name)(mask, np.ones((3, 3))).data)


def test_equals_scipy_with_a_large_rectangle_and_rows_of_several_spans(device):
    mask = np.random.default_rng(2).random((90, 4200)) < 0.0003
    expected = ndimage.binary_dilation(
        ndimage.binary_dilation(mask, np.ones((70, 1))), np.ones((1, 131))
    )
    assert np.array_equal(go.morphology.dilation(mask, (70, 131), device=device), expected)


def test_equals_opencv(device):
    cv2 = pytest.importorskip("cv2")
    mask, disk = (
        texture((150, 200), grain=20) > 0.5,
        cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15)),
    )
    for ours, theirs in (
        (go.morphology.opening, cv2.MORPH_OPEN),
        (go.morphology.closing, cv2.MORPH_CLOSE),
    ):
        expected = cv2.morphologyEx(mask.view(np.uint8), theirs, disk)
        assert np.array_equal(ours(mask, disk, device=device), expected)


@pytest.mark.parametrize("footprint", [2, (4, 1), L_SHAPE], ids=["2x2", "4x1", "L"])
def test_even_and_lopsided_footprints_do_not_shift(footprint, device):
    mask = texture((40, 50), grain=3) > 0.5
    opened = go.morphology.opening(mask, footprint, device=device)
    closed = go.morphology.closing(mask, footprint, device=device)
    assert np.all(opened <= mask)
    assert np.all(mask <= closed)
    assert np.array_equal(go.morphology.opening(opened, footprint, device=device), opened)
    assert np.array_equal(go.morphology.closing(closed, footprint, device=device), closed)


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_border_eats_nothing(name, device):
    assert getattr(go.morphology, name)(np.ones((9, 9), bool), 5, device=device).all()


@pytest.mark.parametrize("name", OPERATIONS)
def test_leading_axes_are_a_batch(name, device):
    masks, apply = (
        np.random.default_rng(3).random((2, 3, 9, 64)) < 0.7,
        getattr(go.morphology, name),
    )
    expected = [[apply(mask, L_SHAPE, device=device) for mask in row] for row in masks]
    assert np.array_equal(apply(masks, L_SHAPE, device=device), expected)
    assert apply(masks[:0], 3, device=device).shape == (0, 3, 9, 64)


def test_any_layout_and_dtype(device):
    values = (texture((30, 50)) > 0.5) * np.uint16(256)
    expected = go.morphology.opening(values > 0, 3, device=device)
    others = [values.astype(float), (values // 2).astype(np.uint8), values.tolist()]
    for view in [*dict(views(values)).values(), *dict(views(values > 0)).values(), *others]:
        assert np.array_equal(go.morphology.opening(view, 3, device=device), expected)
    rows = np.broadcast_to(values[0] > 0, (5, 50))
    expected = oracles.opening(rows, np.ones((3, 3))).data
    assert np.array_equal(go.morphology.opening(rows, 3, device=device), expected)


@pytest.mark.slow
def test_more_than_two_billion_pixels():
    mask = np.zeros((46_400, 46_400), bool)
    mask[-60:, -200:] = texture((60, 200), grain=12) > 0.5
    opened = go.morphology.opening(mask, 5, device="cpu")
    expected = go.morphology.opening(mask[-70:, -210:], 5, device="cpu")
    assert np.array_equal(opened[-70:, -210:], expected)
    assert np.count_nonzero(opened) == expected.sum() > 0


@pytest.mark.parametrize(
    ("mask", "footprint", "message"),
    [
        (np.ones(5), 3, "two axes"),
        (np.ones((5, 5)), 0, "sides"),
        (np.ones((5, 5)), 10**9, "sides"),
        (np.ones((5, 5)), 2.5, "footprint must be"),
        (np.ones((5, 5)), "disk", "footprint must be"),
        (np.ones((5, 5)), np.zeros((3, 3)), "no true element"),
    ],
)
def test_bad_input(mask, footprint, message):
    with pytest.raises(go.InputError, match=message):
        go.morphology.erosion(mask, footprint)
