"""Agreement with the labels of real pairs. Run with -s to see the figures."""

import numpy as np
import pytest

import gpuoutlier as go
from tests.oracles import f1
from tests.real_data import REAL_DATA, needs_real_data
from tests.scenes import kappa, read_raster

pytestmark = needs_real_data
FOLDERS = pytest.mark.parametrize(
    "folder", sorted(REAL_DATA.glob("change/*/")), ids=lambda folder: folder.name
)


def read(folder, stem):
    return read_raster(next(folder.glob(f"{stem}.*"))).pixels


@FOLDERS
def test_real_pairs(folder):
    reference, image, truth = (read(folder, stem) for stem in ("reference", "image", "truth"))
    masks = [
        go.detect_changes(reference, image, method, channel_axis=0).mask
        for method in (go.Adaptive(), go.Rerun())
    ]
    if (truth == 255).any():
        adaptive, rerun = (kappa(mask, truth[0]) for mask in masks)
        print(f"\n{folder.name:22} kappa: Adaptive {adaptive:.2f}, Rerun {rerun:.2f}")
        assert adaptive > 0.25
    else:
        adaptive, rerun = (mask[truth[0] == 0].mean() for mask in masks)
        print(f"\n{folder.name:22} false alarms: Adaptive {adaptive:.1%}, Rerun {rerun:.1%}")
        assert adaptive < 0.02


@FOLDERS
def test_the_papers_claims(folder):
    images = [read(folder, stem) for stem in ("reference", "image")]
    grey = [bands[min(1, len(bands) - 1)] for bands in images]
    history = go.detect_changes(*grey, go.Rerun()).history
    collapsed = go.detect_changes(*grey, go.Rerun(trim=1.2, compensation="none")).history
    masks = [go.detect_changes(*grey, go.Rerun(2, d, 1.5, "empirical")).mask for d in (2.5, 4)]
    print(
        f"\n{folder.name:22} largest rise {np.diff(history).max() / history[-1]:8.1e}"
        f"  left after collapse {collapsed[-1] / collapsed[0]:7.1e}"
        f"  F1 between trims {f1(*masks):.2f}"
    )
    assert history[-1] < history[0]
