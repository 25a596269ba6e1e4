"""What a new user passes: other libraries' objects, and the usual slips."""

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.api.foreign import pixels_of

from ..planted import planted
from ..scenes import pair
from .jobs import table

X, (BEFORE, AFTER, TRUTH) = table(0), pair((72, 101, 3))


def test_data_frames_with_mixed_and_nullable_columns():
    frame = pytest.importorskip("pandas").DataFrame(X, columns=["a", "b", "c"])
    holed = frame.convert_dtypes().mask(frame > 10)
    assert np.array_equal(go.mcd(holed).outliers, go.mcd(np.where(X > 10, np.nan, X)).outliers)
    assert go.ransac(holed, "plane").inliers.shape == (300,)
    assert go.mcd(frame.assign(c=np.arange(300) % 2 == 0)).valid.all()
    with pytest.raises(go.InputError, match=r"columns \['name'\]"):
        go.mcd(frame.assign(name="text"))
    with pytest.raises(go.InputError, match="one DataFrame"):
        go.mcd_batch(frame)


def test_pillow_images_are_compared_by_their_visible_colours():
    pillow = pytest.importorskip("PIL.Image")
    before, after = pillow.fromarray(BEFORE), pillow.fromarray(AFTER)
    paletted = before.quantize(256)
    expected = go.detect_changes(np.asarray(paletted.convert("RGB")), AFTER)
    assert np.array_equal(go.detect_changes(paletted, after).score, expected.score)
    clear = before.convert("RGBA")
    clear.paste((0, 0, 0, 0), (0, 60, 101, 72))
    assert pixels_of(clear).mask.all(axis=(1, 2)).tolist() == [False] * 60 + [True] * 12


def test_points_and_normals_in_a_list():
    problem = planted("cylinder", 300, 0.2)
    normals = go.estimate_normals(problem.data).normals
    listed, paired = (
        go.ransac(kind([problem.data, normals]), "cylinder") for kind in (list, tuple)
    )
    assert np.array_equal(listed.inliers, paired.inliers)


def test_nan_in_valid_is_false():
    assert np.array_equal(go.mcd(X, valid=np.where(X[:, 0] < 5, 1, np.nan)).valid, X[:, 0] < 5)
    result = go.detect_changes(BEFORE, AFTER, valid=np.where(TRUTH, np.nan, 1))
    assert np.array_equal(result.valid, ~TRUTH)


def test_valid_points_give_the_normals_of_those_alone(device):
    valid = X[:, 0] < 1
    normals = go.estimate_normals(X, valid=valid, device=device).normals
    assert np.array_equal(normals[valid], go.estimate_normals(X[valid], device=device).normals)
    assert np.isnan(normals[~valid]).all()


def test_results_say_where_they_were_computed():
    results = go.mcd(X, device="cpu"), go.ransac(X, "plane", device="cpu")
    assert [(one.device, one.error) for one in results] == [("cpu", None)] * 2
    assert go.segment(X, "plane", device="cpu").device == "cpu"
    assert go.find_ground(X, device="cpu").device == "cpu"
    assert go.mcd_batch(["text"])[0].device is go.ransac_batch(["text"], "line")[0].device is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: go.ransac("plane", X), r"not an array of shape \(300, 3\)$"),
        (lambda: go.ransac(X, ["plane", "sphere"]), "segment"),
        (lambda: go.ransac(X.T, "plane"), "each point in a row"),
        (lambda: go.ransac(X[:, [0, 1, 2, 0]], "plane"), "only the columns"),
        (lambda: go.ransac((X, X), "plane"), "not a pair"),
        (lambda: go.ransac((1, 2), "cylinder"), "points of shape"),
        (lambda: go.segment(X, ["plane", "circle"]), r"\(300, 3\)"),
        (lambda: go.mcd(X, valid=[1, 2]), "one for each row"),
        (lambda: go.detect_changes(BEFORE, AFTER, go.Rerun), "the class Rerun"),
        (lambda: go.detect_changes(BEFORE, AFTER, align="no"), "True or False"),
        (lambda: go.detect_changes(AFTER, go.Reference([BEFORE])), "goes first"),
        (lambda: go.detect_changes_batch(BEFORE, AFTER), "looks like one image"),
        (lambda: go.detect_changes_batch([BEFORE], [AFTER], channel_axis=7), "channel_axis"),
        (lambda: go.Reference(BEFORE.transpose(2, 0, 1), channel_axis=0), "one image"),
        (lambda: go.Reference([BEFORE], align="no"), "True or False"),
        (lambda: go.Rerun(monotone="no"), "True or False"),
    ],
)
def test_a_slip_is_named(call, message):
    with pytest.raises(go.InputError, match=message):
        call()
