"""From the models to a mask: one small network judges the cells, and another their pixels."""

import numpy as np
from scipy import ndimage

from gpuoutlier.change.adaptive import tuning

from . import residuals as r
from .cells import CELL, grey, pooled, prepare
from .fit import fit

COARSE = 8  # cells


def _log(energy):
    return np.log2(1 + energy, dtype=np.float32)


def enlarged(plane, factor):
    """Bilinear, between the centres of the coarse squares. `plane` has a margin of one."""
    for _ in range(2):
        places = (np.arange(factor * (len(plane) - 2), dtype=np.float32) + 0.5) / factor + 0.5
        before, part = places.astype(int), (places % 1)[:, None]
        plane = (plane[before] * (1 - part) + plane[before + 1] * part).T
    return plane


def cell_features(model, cells):
    """Planes with a margin of one cell, and each cell's own evidence, without."""
    calm, (excuse, _) = cells.share / cells.pixel_variance, r.excuses(model, cells)
    forward, backward = (one * r.precision(model, cells) * calm for one in r.energies(model, cells))
    ratios = (
        r.excused(r.log_ratios(model, cells), excuse) * np.sqrt(calm / model.ratio_unit)[..., None]
    )
    var_u, var_v, cov = r.details(model, cells)
    rough = np.maximum(var_u + var_v - 2 * cov, 0) / (model.detail_unit * cells.pixel_variance)

    def near_sum(plane):
        for axis in range(2):
            plane = ndimage.correlate1d(plane, [0.25, 0.5, 0.25], axis, mode="constant")
        return plane

    def far_sum(plane):
        coarse = pooled(
            np.pad(plane, [(2 * COARSE, 2 * COARSE + -n % COARSE) for n in plane.shape]), COARSE
        )
        rows, columns = (slice(COARSE - 1, COARSE + n + 1) for n in plane.shape)
        return enlarged(coarse, COARSE)[rows, columns]

    weights = (
        np.maximum(near_sum(np.pad(cells.share, 1)), 1e-6),
        np.maximum(far_sum(cells.share), 1e-6),
    )

    def near(plane):
        return near_sum(np.pad(np.float32(plane * cells.share), 1)) / weights[0]

    def far(plane):
        return far_sum(np.float32(plane * cells.share)) / weights[1]

    sign = -1 if model.gain.sum() < 0 else 1
    u, v = cells.grey_u / model.mean_gain**0.5, cells.grey_v * sign * model.mean_gain**0.5
    near_u, near_v, quarter = near(u), near(v), model.detail_unit / 4
    var_u = np.maximum(near(var_u + u * u) - near_u**2, 0)
    var_v = np.maximum(near(var_v + v * v) - near_v**2, 0)
    cov = near(cov + u * v) - near_u * near_v
    ratio, curve = _log(near(grey(ratios)) ** 2), _log(near(backward))
    log_ratio, log_backward = _log(grey(ratios**2)), _log(backward)
    both = (_log(forward) + log_backward) / 2
    features = {
        "ratio": ratio,
        "curve": curve,
        "own": np.where(np.pad(cells.share, 1) > 0, np.pad(both, 1), near(log_backward)),
        "backward": near(log_backward),
        "detail": near(_log(rough)),
        "correlation": np.clip(cov / np.sqrt((var_u + quarter) * (var_v + quarter)), -1, 1),
        "texture": _log(np.minimum(var_u, var_v) / model.line_unit),
        "far ratios": far(log_ratio),
        "far backward": far(log_backward),
        "ratio over cut": ratio - model.ratio_cut,
        "curve over cut": curve - model.curve_cut,
        "one-band ratio": (ratio - model.ratio_cut) * model.scene["one band"],
        "one-band curve": (curve - model.curve_cut) * model.scene["one band"],
    }
    return features, _log((forward + backward) / (2 * model.pixel_unit))


def _each_pixel(plane):
    return plane.repeat(CELL, axis=0).repeat(CELL, axis=1)


def squared_scores(model, scene):
    pixel_variance = 1 + (scene.cells.pixel_variance - 1) / max(model.pixel_unit, 1)
    scale = r.precision(model, scene.cells) / (pixel_variance * model.pixel_unit)
    return sum(r.energies(model, scene.pixels)) / 2 * _each_pixel(scale)


def _around(plane, combine):
    """Over 3 x 3, losing a margin of one."""
    plane = combine(combine(plane[:-2], plane[1:-1]), plane[2:])
    return combine(combine(plane[:, :-2], plane[:, 1:-1]), plane[:, 2:])


def pixel_features(model, scene, own):
    """Those that do not depend on the cells' odds. Evidence is kept in eighths, as bytes."""
    height, width = scene.shape
    logs = np.where(scene.pixels.share > 0, _log(squared_scores(model, scene)), _each_pixel(own))
    logs = np.pad(np.floor(np.minimum(8 * logs + 0.5, 255))[:height, :width] / 8, 2, "edge")
    least = _around(logs, np.minimum)
    return {
        "pixel": logs[2:-2, 2:-2],
        "mean": _around(logs[1:-1, 1:-1], np.add) / 9,
        "opened": _around(least, np.maximum),
        "peak": _each_pixel(_around(np.pad(own, 1), np.maximum))[:height, :width],
    }


def regional_features(odds, shape):
    """From the cells' log-odds, which have a margin of one. The last only settles the sure."""
    odds = np.clip(odds, -tuning.MOST_ODDS, tuning.MOST_ODDS)
    planes = (
        enlarged(odds, CELL),
        *(_each_pixel(_around(odds, f)) for f in (np.maximum, np.minimum)),
    )
    return [plane[: shape[0], : shape[1]] for plane in planes]


def log_odds(network, features, scene):
    """Each row of a network is a hidden unit: its weights, its bias, and its weight in the sum."""
    network, count = np.array(network, np.float32), features.shape[-1]
    bias = scene @ network[:-1, count:-2].T + network[:-1, -2]
    hidden = np.maximum(features @ network[:-1, :count].T + bias[..., None, :], 0)
    return hidden @ network[:-1, -1] + network[-1, -2]


def stacked(planes):
    return np.stack(list(planes), axis=-1, dtype=np.float32)


def detect(reference, image, valid=None, blocks=None, pixel_variance=None, caution=0):
    """The scores, and the mask before its clean-up. Images are (height, width, bands).

    `pixel_variance` and `caution` are what several frames have taught.
    """
    valid = np.ones(image.shape[:2], bool) if valid is None else valid
    scene = prepare(reference, image, valid, blocks)
    if pixel_variance is not None:
        scene.cells.pixel_variance[: pixel_variance.shape[0], : pixel_variance.shape[1]] = (
            pixel_variance
        )
    model = fit(scene)
    known, (features, own) = np.float32([*model.scene.values()]), cell_features(model, scene.cells)
    odds = log_odds(tuning.CELL_NETWORK, stacked(features.values()), known)
    odds -= caution * np.interp(features["far backward"], (tuning.LONE, tuning.BACKED), (1, 0))
    between, most, least = regional_features(odds, scene.shape)
    features = stacked([between, most, *pixel_features(model, scene, own).values()])
    judged = log_odds(tuning.PIXEL_NETWORK, features, known) > 0
    mask = valid & ((least > tuning.SURE) | (most > tuning.POSSIBLE) & judged)
    score = np.sqrt(squared_scores(model, scene))[: valid.shape[0], : valid.shape[1]]
    return np.where(valid, score, np.nan), mask
