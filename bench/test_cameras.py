"""False alarms under a shift and before restless scenes, and what `align` costs."""

import functools

import cv2
import numpy as np
import pytest

import gpuoutlier as go
from tests.cameras import Garden, error, moved, photograph, shot
from tests.real_data import REAL_DATA, needs_real_data

pytestmark = needs_real_data

PHOTOGRAPHS = ["nochange_house", "nochange_memorial", "camera_campus_sun", "camera_office"]
SHIFTS = [
    (0, 7.4),
    (7.4, 0),
    (-5.23, 5.23),
    (-7.4, -7.4),
    (0.4, -0.3),
    (-23.5, 31.7),
    (44.25, 12.8),
]


def warped(scene, shift, interpolation):
    matrix = np.float32([[1, 0, shift[1]], [0, 1, shift[0]]])
    options = {"flags": interpolation, "borderMode": cv2.BORDER_REFLECT}
    return cv2.warpAffine(scene.astype(np.float32), matrix, scene.shape[1::-1], **options)


MOVERS = [
    moved,
    functools.partial(warped, interpolation=cv2.INTER_LINEAR),
    functools.partial(warped, interpolation=cv2.INTER_CUBIC),
]


def false_alarms(result):
    return 100 * result.mask.sum() / result.valid.sum()


@pytest.mark.parametrize("shift", SHIFTS, ids=str)
@pytest.mark.parametrize("name", [*PHOTOGRAPHS, "aerial_szada1"])
def test_an_unchanged_photograph_that_is_shifted(name, shift):
    """The worst of three ways to shift it, each as it is and with new noise and exposure."""
    scene, rows = photograph(REAL_DATA, name), []
    for mover in MOVERS:
        for gain, noise in ((1.0, 0.0), (0.85, 2.0)):
            pair = shot(scene, noise=noise), shot(mover(scene, shift), gain, 1, noise)
            result, plain = go.detect_changes(*pair, align=True), go.detect_changes(*pair)
            rows.append((false_alarms(result), false_alarms(plain), error(result, shift)))
    aligned, unaligned, miss = np.max(rows, axis=0)
    print(
        f"\n{name}, {shift}: {aligned:.3f}% false alarms ({unaligned:.1f}% without align), "
        f"shift off by {miss:.2f}"
    )
    assert miss < 0.1
    assert aligned < 1.1


@pytest.mark.parametrize("count", [1, 3, 5, 10, 30])
def test_foliage_and_a_screen(count):
    """From five frames on, something passes through one of them where the faint object will be."""
    tree, rows = photograph(REAL_DATA, "camera_waving_trees")[:90, 30:150], []
    for name in PHOTOGRAPHS:
        scene = photograph(REAL_DATA, name)
        leaves = cv2.resize(tree, (scene.shape[1] // 3, scene.shape[0] // 2))
        for seed in range(3):
            garden = Garden(scene, leaves, seed)
            prepared = go.Reference([garden.frame(passer_by=count >= 5), *garden.frames(count - 1)])
            for _ in range(3):
                empty = go.detect_changes(prepared, garden.frame()).mask
                busy = go.detect_changes(prepared, garden.frame(objects=True)).mask
                parts = [empty[garden.tree], empty[garden.screen], empty]
                rows.append([m.mean() for m in (*parts, busy[garden.faint], busy[garden.strong])])
    leaves, screen, overall, faint, strong = 100 * np.mean(rows, axis=0)
    print(
        f"\n{count} frames: alarms on {leaves:.2f}% of the foliage, {screen:.2f}% of the screen, "
        f"{overall:.2f}% of the scene; found {faint:.0f}% of a faint object, and {strong:.0f}% of "
        "a strong one before the foliage"
    )
    assert faint > 90
    assert strong > 60
    if count > 1:
        assert leaves < 1
        # A screen is one draw a frame, and three draws may all be alike.
        assert screen < (15 if count == 3 else 1)


@pytest.mark.parametrize("name", ["registered", "align", "prepared", "ten frames", "opencv"])
@pytest.mark.parametrize("size", [(360, 240), (1920, 1080), (3840, 2160)], ids=str)
def test_the_time_of_one_frame(size, name, benchmark):
    """OpenCV only measures the shift; the others also remove it and find the changes."""
    scene, shift = cv2.resize(photograph(REAL_DATA, "camera_campus_sun"), size), (-4.25, 7.5)
    reference = shot(scene)
    image = shot(scene if name == "registered" else MOVERS[2](scene, shift), 0.85, 1)
    if name in ("prepared", "ten frames"):
        frames = [shot(scene, seed=2 + k) for k in range(1 if name == "prepared" else 10)]
        reference = go.Reference(frames, align=True)

    def run():
        if name != "opencv":
            return go.detect_changes(reference, image, align=name == "align").shift
        greys = (np.float32(cv2.cvtColor(one, cv2.COLOR_BGR2GRAY)) for one in (reference, image))
        return cv2.phaseCorrelate(*greys)[0][::-1]

    benchmark.group = f"{size[0]} x {size[1]}, RGB"
    run()
    found = benchmark(run)
    if name != "registered":
        assert found == pytest.approx(shift, abs=1 if name == "opencv" else 0.1)
