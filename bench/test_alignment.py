"""`align` under turns, zooms and perspective: its accuracy, and its time beside OpenCV's ECC."""

import collections
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

import gpuoutlier as go
from tests.cameras import kind_of, miss, motion, photograph, seen_after, shot
from tests.real_data import REAL_DATA, needs_real_data

from .alignment import NEAR, moved_pairs

pytestmark = [
    needs_real_data,
    pytest.mark.filterwarnings("ignore::gpuoutlier.ReliabilityWarning"),
]


def ecc_pyramid(reference, image):
    """A homography from the identity, refined from a copy at most 160 pixels wide."""
    levels = [[cv2.cvtColor(one, cv2.COLOR_BGR2GRAY) for one in (reference, image)]]
    while levels[-1][0].shape[1] > 160:
        levels.append([cv2.pyrDown(one) for one in levels[-1]])
    found = np.eye(3, dtype=np.float32)
    stop = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 50, 1e-4
    for pair in reversed(levels):
        found *= np.float32([[1, 1, 2], [1, 1, 2], [0.5, 0.5, 1]])
        try:
            found = cv2.findTransformECC(*pair, found, cv2.MOTION_HOMOGRAPHY, stop, None, 5)[1]
        except cv2.error:
            break
    return found


def test_accuracy_on_real_images():
    rows = collections.defaultdict(list)
    for kind, against, _, reference, image, truth in moved_pairs():
        result = go.detect_changes(reference, image, align=True)
        found = result.transform, ecc_pyramid(reference, image)
        ours, peer = (miss(one, truth, image.shape) for one in found)
        flags = kind_of(result.transform) == kind, result.verdict == "unchanged"
        rows[against, kind].append((ours, peer, *flags, ours >= 4 and not result.reason))
    for (name, kind), own in sorted(rows.items()):
        ours, peer, simplest, passed, silent = np.array(own).T
        near = NEAR[name]
        print(
            f"\n{kind} against {name}, {len(own)} images: {np.sum(ours < near)} within {near} px "
            f"(ECC {np.sum(peer < near)}), median {np.median(ours):.3f} px; {simplest.sum():.0f} "
            f"of that kind, {passed.sum():.0f} unchanged, "
            f"{silent.sum():.0f} over 4 px yet comparable"
        )
        assert np.sum(ours < near) >= np.sum(peer < near)


@pytest.mark.parametrize("name", ["python", "no alignment", "command", "opencv"])
@pytest.mark.parametrize("turn", [1, 8])
@pytest.mark.parametrize("size", [(320, 240), (640, 480), (1920, 1080), (4000, 3000)], ids=str)
def test_time(size, turn, name, benchmark, tmp_path):
    """OpenCV measures and warps; we also find the changes. The command reads two JPEGs."""
    scene = cv2.resize(photograph(REAL_DATA, "nochange_house"), size)
    truth = motion(scene.shape, turn, 1 + turn / 200, (0.01, 0), (3.3, -2.1))
    pair = shot(scene), shot(seen_after(scene, truth), 0.85, 1)
    still = shot(scene, 0.85, 1)
    files = [str(tmp_path / f"{k}.jpg") for k in range(2)]
    for file, one in zip(files, pair, strict=True):
        cv2.imwrite(file, one)

    def run():
        if name == "python":
            return go.detect_changes(*pair, align=True).transform
        if name == "no alignment":
            return truth if go.detect_changes(pair[0], still).verdict == "unchanged" else np.eye(3)
        if name == "command":
            words = sys.executable, "-m", "gpuoutlier", "changes", *files, "--align", "--json"
            return json.loads(subprocess.check_output(words))["transform"]
        found = ecc_pyramid(*pair)
        cv2.warpPerspective(pair[1], found, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
        return found

    benchmark.group = f"{size[0]} x {size[1]}, RGB, turned by {turn}"
    assert (
        miss(np.array(benchmark.pedantic(run, warmup_rounds=1, rounds=5)), truth, scene.shape) < 0.5
    )
