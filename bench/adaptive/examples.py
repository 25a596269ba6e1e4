"""What the networks learn from: each pair's features and labels, at a sample of places."""

import multiprocessing
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from tests.definition import decision
from tests.definition.cells import CELL, pooled, prepare
from tests.definition.fit import fit

from .network import Rows

_CELLS, _PIXELS = 1536, 4096


class Examples(NamedTuple):
    names: tuple  # of the features of a cell, of a pixel and of a scene
    scenes: np.ndarray
    cells: Rows
    pixels: Rows  # without the two features that come from the cells' odds
    planes: list  # the features of all of each pair's cells
    places: np.ndarray  # (pairs, 2, pixels): rows and columns


def _draw(count, labels, evidence, more=0):
    """Mostly where the decision is hard, with weights that undo the preference."""
    changed, unchanged, _ = labels
    high, highest = np.quantile(evidence[::2, ::2], (0.95, 0.99))
    chances = 1 + 0.6 * changed / (changed.mean() + 1e-9) + 10 * (evidence > high) + more
    chances = ((changed + unchanged > 0) * (chances + 50 * (evidence > highest))).ravel()
    chances = chances / chances.sum(dtype=float)
    drawn = np.searchsorted(np.cumsum(chances, dtype=float), (np.arange(count) + 0.5) / count)
    drawn = np.random.default_rng(0).permutation(drawn)
    weights = 1 / (chances[drawn] * count * len(chances))
    weighted = (np.float32(one.ravel()[drawn] * weights) for one in labels)
    return np.unravel_index(drawn, changed.shape), *weighted


def _labels(pair, truth):
    changed = np.float32(truth == 255)
    if not pair.is_real:  # A small object must count, even beside a large one.
        objects = ndimage.label(changed)[0]
        changed *= (np.maximum(np.bincount(objects.ravel()) / 250, 1) ** -0.6)[objects]
    return changed, np.float32(truth == 0), np.float32(ndimage.maximum_filter(truth, 13) == 0)


def _of_pair(pair):
    reference, image, truth = pair.images()
    scene = prepare(reference, image, np.ones(truth.shape, bool))
    model, labels = fit(scene), _labels(pair, truth)
    of_cells, own = decision.cell_features(model, scene.cells)
    of_pixels = decision.pixel_features(model, scene, own)
    margins = [(0, CELL * n - size) for n, size in zip(own.shape, truth.shape, strict=True)]
    shares = [pooled(np.pad(one, margins), CELL) for one in labels]
    at, *cell_labels = _draw(_CELLS, shares, (of_cells["curve"] + of_cells["ratio"])[1:-1, 1:-1])
    planes = decision.stacked(of_cells.values()).astype(np.float16)
    edges = ndimage.maximum_filter(truth, 7) - ndimage.minimum_filter(truth, 7) == 255
    outlines = 0.6 * edges / (edges.mean() + 1e-9)
    places, *pixel_labels = _draw(_PIXELS, labels, of_pixels["mean"], outlines)
    return Examples(
        ([*of_cells], ["odds", "best odds", *of_pixels], [*model.scene]),
        np.float32([*model.scene.values()]),
        Rows(np.float32(planes[1:-1, 1:-1][at]), *cell_labels),
        Rows(decision.stacked(one[places] for one in of_pixels.values()), *pixel_labels),
        planes,
        np.array(places),
    )


def examples_of(pairs):
    with multiprocessing.Pool() as pool:
        names, scenes, cells, pixels, planes, places = zip(
            *pool.map(_of_pair, pairs, 7), strict=True
        )
    cells, pixels = (Rows(*map(np.stack, zip(*rows, strict=True))) for rows in (cells, pixels))
    return Examples(names[0], np.stack(scenes), cells, pixels, planes, np.stack(places))
