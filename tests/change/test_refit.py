"""The script that fits the decision of `Adaptive`, at a small size."""

import runpy

import numpy as np
import pytest

pytest.importorskip("cv2")

from bench.adaptive import refit
from bench.adaptive.network import kappas
from bench.adaptive.pairs import SYNTHETIC, Pair, all_pairs

pytestmark = pytest.mark.slow


def test_it_learns_and_writes_what_the_library_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(refit, "CELLS", refit.CELLS._replace(steps=150))
    monkeypatch.setattr(refit, "PIXELS", refit.PIXELS._replace(steps=150))
    study = refit.Study(
        [Pair(kind, seed % 2, None, seed) for kind in SYNTHETIC for seed in range(6)]
    )
    *networks, flagged = study.fit(fold=1)
    left_out = study.changed & (study.folds == 1)
    assert kappas(flagged, study.examples.pixels)[0][left_out].mean() > 0.5

    copy = tmp_path / "tuning.py"
    copy.write_text(refit.TUNING.read_text())
    monkeypatch.setattr(refit, "TUNING", copy)
    refit.write(study.examples.names, *networks)
    written = runpy.run_path(str(copy))
    for name, network in zip(("CELL_NETWORK", "PIXEL_NETWORK"), networks, strict=True):
        np.testing.assert_allclose(written[name], network, rtol=1e-3)
        assert network.shape[1:] == np.shape(getattr(refit.tuning, name))[1:]


def test_no_picture_is_in_two_folds(real_data):
    pytest.importorskip("rasterio")
    folds = {}
    for pair in all_pairs(real_data):
        if pair.folder:
            assert folds.setdefault(pair.folder, pair.fold) == pair.fold
    assert len(set(folds.values())) == 5
