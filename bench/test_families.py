"""Kappa on each family of real pairs, beside four classical methods cut at Otsu's threshold.

Ours is fitted to these pairs. `python -m bench.adaptive.refit` gives its cross-validated figure.
"""

import numpy as np
import pytest
from scipy import ndimage

import gpuoutlier as go
from tests.real_data import REAL_DATA, needs_real_data
from tests.scenes import kappa

from .adaptive.pairs import FAMILIES, all_pairs
from .peers import mad_distances


def smoothed(values):
    return ndimage.uniform_filter(values, 5, axes=(0, 1))


def classical_masks(reference, image):
    otsu = pytest.importorskip("skimage.filters").threshold_otsu
    pair = [np.nan_to_num(one).astype(float) for one in (reference, image)]
    if reference.shape != image.shape:
        pair = [one.mean(axis=2, keepdims=True) for one in pair]

    def length(transform):
        return np.sqrt(np.square(transform(pair[1]) - transform(pair[0])).sum(axis=2))

    def standardised(one):
        return smoothed(one - one.mean(axis=(0, 1))) / np.maximum(one.std(axis=(0, 1)), 1e-9)

    magnitudes = {
        "change vectors": length(standardised),
        "IR-MAD": smoothed(np.sqrt(mad_distances(*pair))),
        "log ratio": length(lambda one: np.log(smoothed(one).clip(0) + abs(one).mean() / 100)),
        "opened difference": length(np.asarray),
    }
    masks = {name: values > otsu(values) for name, values in magnitudes.items()}
    opened = ndimage.grey_opening(masks["opened difference"], (3, 3))
    return masks | {"opened difference": ndimage.grey_closing(opened, (3, 3))}


@needs_real_data
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family(family):
    rows = []
    for pair in all_pairs(REAL_DATA):
        if pair.kind == family and not pair.seed:
            *images, truth = pair.images()
            masks = {"ours": go.detect_changes(*images).mask, **classical_masks(*images)}
            rows.append([kappa(mask, truth) for mask in masks.values()])
    means = np.mean(rows, axis=0)
    print(f"\n{family}:", *(f"{name} {mean:.3f};" for name, mean in zip(masks, means, strict=True)))
    assert means[0] > means[1:].max() - 0.03
