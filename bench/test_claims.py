"""The claims of Kim's paper on real pairs, for docs/methods.md. Run with -s to see the figures."""

import numpy as np
import pytest

import gpuoutlier as go
from gpuoutlier.io.rasters import read_raster
from tests.conftest import SHARED_DATA
from tests.scenes import f1


@pytest.mark.parametrize("folder", sorted(SHARED_DATA.glob("change/*/")), ids=lambda f: f.name)
def test_claims(folder):
    images = [read_raster(next(folder.glob(f"{stem}.*"))).pixels for stem in ("reference", "image")]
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
