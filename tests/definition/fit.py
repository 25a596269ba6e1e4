"""The models, from a sample of cells: a line, a ratio, two curves, the light and the noise."""

import copy
from types import SimpleNamespace

import numpy as np

from gpuoutlier.change.adaptive import tuning

from . import residuals as r
from .cells import grey, quantile, taken

ROUNDS, LIGHT_ROUNDS = 4, 6


def fit(scene):
    cells, model = taken(scene.cells, scene.sample), SimpleNamespace(u=scene.u, v=scene.v)
    model.gain = np.ones(cells.u.shape[1], np.float32)
    clipped = np.hstack([part for excuse in r.excuses(model, cells) for part in excuse]).max(axis=1)
    cells.calm = cells.share / cells.pixel_variance
    cells.trust = cells.calm * ((1 - clipped) ** 2 + tuning.CLIPPED_WEIGHT)
    misfit = _fit_line(model, cells)
    model.log_offset = 0
    model.log_offset = _centred(r.log_ratios(model, cells), cells)[0]

    model.usual = np.float32(cells.trust @ r.covariates(model, cells) / cells.trust.sum())
    model.powers, model.light = np.zeros(3, np.float32), np.zeros(10, np.float32)
    misfit = misfit / model.line_unit
    _reweight(model, cells, misfit, tuning.FIRST_TRIM)
    for step in range(ROUNDS):
        if step:
            _reweight(model, cells, misfit, tuning.TRIM)
        misfit = _fit_curves(model, cells)
    lit = copy.copy(model)
    if _fit_light(lit, cells) > tuning.LIGHT_HINT:
        for step in range(LIGHT_ROUNDS):
            if step:
                _reweight(lit, cells, misfit, tuning.LIGHT_TRIM)
                _fit_light(lit, cells)
            misfit = _fit_curves(lit, cells)
        model = lit if lit.volume < tuning.LIGHT_GAIN * model.volume else model
    _describe_scene(model, cells, taken(scene.pixels, scene.probes))
    return model


def _median(values, cells):
    return quantile(values, cells.trust, 0.5)


def _by_block(values):
    return values.reshape(4, -1, *values.shape[1:])


def _centred(residuals, cells):
    """The offsets of the better half, by concentration steps, and each cell's mean square."""
    offset = np.array([_median(band, cells) for band in residuals.T])
    for _ in range(2):
        misfit = grey((residuals - offset) ** 2) * cells.calm
        kept = cells.trust * (misfit <= _median(misfit, cells))
        offset = np.float32(kept.astype(float) @ residuals / kept.sum(dtype=float))
    return offset, grey((residuals - offset) ** 2) * cells.calm


def _gain_of_detail(cells):
    """From the edges that both images show, which no smooth change and no object disturbs."""
    u, v = (_by_block(one) for one in (cells.u, r.partner(cells.v, cells.u)))
    u, v, whole = u - u.mean(axis=0), v - v.mean(axis=0), _by_block(cells.share).min(axis=0) > 0
    uu, vv, uv = ((a * b).sum(axis=0) for a, b in ((u, u), (v, v), (u, v)))
    uu, vv = uu + 1e-9, vv + 1e-9
    size = np.sqrt(uu * vv)
    weights = whole[:, None] * (uv / size) ** 8 * size / (size + 0.05)
    gain = np.exp2((weights * np.log2(uu / vv)).sum(axis=0) / (2 * weights.sum(axis=0) + 1e-9))
    return -gain if (weights * np.sign(uv)).sum() < -0.5 * weights.sum() else gain


def _fit_line(model, cells):
    """The simplest gain that fits: none at all, that of the spreads, or that of the detail."""
    paired = len(model.u.spread) == len(model.v.spread)
    gains = model.v.spread / model.u.spread if paired else model.gain, model.gain
    lines = []
    for gain in (*gains, _gain_of_detail(cells)):
        model.gain = np.float32(np.sign(gain) * np.clip(abs(gain), 1e-3, 1e3))
        model.offset, model.mean_gain = 0, np.sqrt(grey(model.gain**2))
        offset, misfit = _centred(r.off_the_line(model, cells), cells)
        floor = (
            model.u.floor.mean() / model.mean_gain + model.v.floor.mean() * model.mean_gain
        ) / 16
        unit = _median(misfit, cells) + floor
        lines.append(
            (model.gain, model.mean_gain, offset * model.mean_gain**0.5, floor, unit, misfit)
        )
    least = min(line[4] for line in lines)
    losses = [np.average(np.log2(1 + line[5] / least), weights=cells.trust) for line in lines]
    best = lines[np.argmin(losses + tuning.SIMPLER * np.arange(3))]
    model.gain, model.mean_gain, model.offset, model.floor, model.line_unit, misfit = best
    return misfit


def _reweight(model, cells, misfit, trim):
    """One step for the noise's powers, then the weights. `misfit` is about 1 in a usual cell."""
    covariates = r.covariates(model, cells) - model.usual
    logs = np.log2(misfit + 0.1)
    logs = np.clip(logs - _median(logs, cells), -tuning.NOISE_CLIP, tuning.NOISE_CLIP)
    x = np.column_stack([covariates, np.ones_like(logs)])
    weighted = x.T * (cells.trust / (1 + np.minimum(misfit / tuning.NOISE_TRIM, 1e4) ** 2))
    gram = weighted @ x + tuning.NOISE_RIDGE * cells.trust.sum() * np.diag([1, 1, 1, 0])
    most = tuning.MOST_TEXTURE_POWER, tuning.MOST_LEVEL_POWER, tuning.MOST_RARITY_POWER
    powers = np.float32(np.clip(model.powers + np.linalg.solve(gram, weighted @ logs)[:3], 0, most))
    misfit, model.powers = misfit * np.exp2(covariates @ (model.powers - powers)), powers
    model.weights = cells.trust / (1 + np.minimum(misfit / trim, 1e4) ** 2) ** 2


def _fit_curves(model, cells):
    """Weighted least squares in both directions, drawn towards the line."""
    precision = r.precision(model, cells) * cells.calm
    weights = (model.weights * np.sqrt(precision)).astype(float)
    sides = (cells.u, cells.uu), r.relit(model, cells)
    ridge = tuning.RIDGE * model.line_unit * weights.sum()
    floors = model.floor * model.mean_gain, model.floor / model.mean_gain
    model.curves, model.whitenings, model.units, model.volume, misfit = [], [], [], 1, 0
    for way, floor in enumerate(floors):
        x, y = r.terms(*sides[1 - way]).astype(float), sides[way][0]
        pull = np.diag(ridge * (np.arange(x.shape[1]) > 0))
        line = np.zeros((x.shape[1], y.shape[1]))
        if cells.u.shape == cells.v.shape:
            line[1 : 1 + y.shape[1]] = np.diag(model.gain ** (1 - 2 * way))
        curve = np.linalg.solve((x.T * weights) @ x + pull, (x.T * weights) @ y + pull @ line)
        left = (y - x @ curve) * np.sqrt(precision)[:, None]
        covariance = (left.T * model.weights) @ left / model.weights.sum()
        variance = np.trace(covariance) / len(covariance)
        covariance += (floor + tuning.SHRINKAGE * variance) * np.eye(len(covariance))
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        energy = grey((left @ whitening) ** 2)
        unit = _median(energy, cells) + floor * (whitening**2).sum() / len(whitening)
        model.curves.append(np.float32(curve))
        model.whitenings.append(np.float32(whitening / unit**0.5))
        model.units.append(unit * (variance + floor))
        model.volume *= (unit * np.linalg.det(covariance) ** (1 / len(covariance))) ** 0.5
        misfit = misfit + np.float32(energy / unit / 2)
    return misfit


def _fit_light(model, cells):
    """One step for a gain and an offset that vary over the scene. Returns the share explained."""
    left = -grey(r.off_the_curves(model, cells)[1])
    level = grey(r.relit(model, cells)[0]) + left
    gained = cells.place * (level + r.light_lift(model).mean())[:, None]
    # The last three columns stand for the curve, which will move with the light.
    x = np.column_stack([gained, cells.place, np.ones_like(level), level, level**2]).astype(float)
    weights = model.weights * r.precision(model, cells) * cells.calm
    gram, moments = (x.T * weights) @ x, (x.T * weights) @ left
    step = np.linalg.solve(gram + np.diag(1e-4 * np.diag(gram) + 1e-9), moments)
    model.light = np.float32(model.light + step[:10])
    return step @ moments / (weights @ left**2 + weights.sum() * model.floor / model.mean_gain)


def _otsu(energy, weights):
    """The binary logarithm of one plus a soft Otsu's threshold, found among the amplitudes."""
    top = np.sqrt(quantile(energy, weights, 0.98))
    values, cuts = np.minimum(np.sqrt(energy), top), top * (np.arange(32) + 0.5) / 32
    below = (values <= cuts[:, None]) * (weights / weights.sum())
    share, mean = below.sum(axis=1), np.average(values, weights=weights)
    between = (below @ values - share * mean) ** 2 / (share * (1 - share) + 1e-6)
    votes = (between / (between.max() + 1e-30)) ** 32
    return min(np.log2(1 + (votes @ cuts / (votes.sum() + 1e-30)) ** 2), tuning.HIGHEST_CUT)


def _describe_scene(model, cells, probes):
    """The units of the evidence, and what the decision knows of the whole scene."""
    ratios = r.excused(r.log_ratios(model, cells), r.excuses(model, cells)[0])
    floor = 2 * model.floor * model.mean_gain / (model.u.lift.mean() + 0.5) ** 2
    model.ratio_unit = _median(grey(ratios**2) * cells.calm, cells) + floor
    var_u, var_v, cov = r.details(model, cells)
    rough = np.maximum(var_u + var_v - 2 * cov, 0) / cells.pixel_variance
    model.detail_unit = _median(rough, cells) + 16 * model.floor + 1e-5

    probes.place = cells.place
    precision, steady = (
        r.precision(model, cells),
        model.weights * probes.share / cells.pixel_variance,
    )
    squares = sum(r.energies(model, probes)) / 2 * precision
    floors = model.floor * model.mean_gain, model.floor / model.mean_gain
    floor = 8 * sum(
        f * (w**2).sum() / len(w) for f, w in zip(floors, model.whitenings, strict=True)
    )
    model.pixel_unit = steady @ squares / (steady.sum() + 1e-30) + floor

    share = _by_block(cells.share).sum(axis=0)

    def blocks(values):
        return (_by_block(values * cells.share)).sum(axis=0) / np.maximum(share, 1e-6)

    precision, quarter = precision * cells.calm, model.detail_unit / 4
    back = r.excused(r.off_the_curves(model, cells)[1], r.excuses(model, cells)[1])
    back = back @ model.whitenings[1] * np.sqrt(precision)[:, None]
    smooth = grey(np.column_stack([blocks(band) for band in back.T]) ** 2)
    rough, fitting = blocks(grey(back**2)), _by_block(model.weights).sum(axis=0)
    ratio = blocks(grey(ratios) * np.sqrt(cells.calm / model.ratio_unit))
    model.ratio_cut = _otsu(ratio**2, share)
    model.curve_cut = _otsu(rough, share)
    correlation = cov / np.sqrt((var_u + quarter) * (var_v + quarter))
    model.scene = {
        "one band": float(cells.u.shape[1] + cells.v.shape[1] == 2),
        "noise": np.log2(np.clip(model.units[1], 1e-4, 4)),
        "clumping": np.average((smooth + 0.0025) / (rough + 0.01), weights=fitting),
        "likeness": np.average(correlation, weights=cells.share),
        "shake": model.powers[0],
    }
