"""What each model leaves unexplained, in cells or in single pixels."""

import numpy as np

from gpuoutlier.change.adaptive import tuning

from .cells import grey


def partner(v, u):
    """Unless the bands pair off, each of the reference's is set against the image's grey."""
    return v if v.shape == u.shape else np.repeat(grey(v)[..., None], u.shape[-1], axis=-1)


def _clipped(mean, square, limits):
    """How much of a cell lies at each end of the range: none, two deviations away."""
    variance = np.maximum(square - mean * mean, 0) + np.float32(1e-6)
    distances = limits.top - mean, mean - limits.bottom
    return [np.maximum(1 - np.maximum(one, 0) ** 2 / (4 * variance), 0) ** 4 for one in distances]


def excuses(model, at):
    """The share of a positive and of a negative residual that clipping explains, in each image."""
    u_top, u_bottom = _clipped(at.u, at.uu, model.u)
    v_top, v_bottom = _clipped(at.v, at.vv, model.v)
    if at.u.shape != at.v.shape or model.gain.sum() < 0:
        return (u_bottom, u_top), (v_bottom, v_top)
    above, below = np.maximum(v_top, u_bottom), np.maximum(u_top, v_bottom)
    return (above, below), (below, above)


def excused(residuals, excuse):
    return residuals * (1 - np.where(residuals > 0, *excuse))


def off_the_line(model, at):
    return (at.u - model.gain * partner(at.v, at.u) - model.offset) / model.mean_gain**0.5


def log_ratios(model, at):
    u, v = (
        np.maximum(values + own.lift, 0) + tuning.DARK * (own.lift + 0.5)
        for values, own in ((at.u, model.u), (at.v, model.v))
    )
    return np.log2(u / partner(v, u)) - model.log_offset


def light_lift(model):
    """The gain acts about zero, unless that is so far off that it would act as an offset."""
    return np.minimum(model.v.lift, 6)


def relit(model, at):
    """The image's values and squares under the reference's light."""
    if not model.light.any():
        return at.v, at.vv
    more, offset = (at.place @ one[:, None] for one in model.light.reshape(2, 5))
    gain, offset = 1 + more, more * light_lift(model) + offset
    return gain * at.v + offset, gain * gain * at.vv + 2 * gain * offset * at.v + offset * offset


def terms(values, squares):
    return np.concatenate([np.ones_like(values[..., :1]), values, squares], axis=-1)


def off_the_curves(model, at):
    """Of the reference from the image, and of the image from the reference."""
    v, vv = relit(model, at)
    return at.u - terms(v, vv) @ model.curves[0], v - terms(at.u, at.uu) @ model.curves[1]


def energies(model, at):
    """The two mean squares of the whitened residuals."""
    parts = zip(off_the_curves(model, at), excuses(model, at), model.whitenings, strict=True)
    return [grey((excused(residuals, excuse) @ w) ** 2) for residuals, excuse, w in parts]


def details(model, cells):
    """The variances and the covariance of the greys within a cell, in the same units."""
    sign = -1 if model.gain.sum() < 0 else 1
    return cells.var_u / model.mean_gain, cells.var_v * model.mean_gain, cells.cov * sign


def covariates(model, cells):
    """What the noise may grow with. Each is the lesser of two, so that a change adds to none."""
    texture = 1 + np.minimum(*details(model, cells)[:2]) / (tuning.TEXTURE_UNIT * model.line_unit)
    levels = (
        np.maximum(value + own.lift.mean(), 0) / (own.lift.mean() + 0.5)
        for value, own in ((cells.grey_u, model.u), (cells.grey_v, model.v))
    )
    level = np.minimum(*levels) + tuning.LEVEL_FLOOR
    rarity = 1 + 2 * np.minimum(grey(cells.uu), grey(cells.vv))
    return np.log2(np.stack([texture, level, rarity], axis=-1), dtype=np.float32)


def precision(model, cells):
    """One over the noise's variance in each cell, beside that of a usual one."""
    return np.exp2((model.usual - covariates(model, cells)) @ model.powers)
