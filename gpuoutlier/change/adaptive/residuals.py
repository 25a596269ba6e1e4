"""What each model leaves unexplained, in cells or in single pixels."""

import numpy as np

from ...backend import language as kl
from ...backend.logarithms import exp2, log2
from ..lighting import IN_USE, Pair, band_light, gain_and_offset
from . import model as at, tuning
from .model import (
    CELL_ROOM,
    GROUP_ROOM,
    MOST_GROUPS,
    Groups,
    cell_size,
    curve_of,
    group_count,
    means_at,
    whitening_of,
)
from .moments import grey


@kl.element
def _reach(distance: kl.Lanes, inverse: kl.Lanes) -> kl.Lanes:
    """How much of a cell lies at an end of the range: none, two deviations away."""
    beyond = max(distance, 0)
    near = max(1 - beyond * beyond * inverse, 0)
    return (near * near) * (near * near)


@kl.element
def find_excuses(
    model: kl.Record, groups: Groups, cell: kl.Pointer, single: bool, excuses: kl.Pointer
) -> None:
    """The shares of a positive and of a negative residual that clipping explains.

    They stand where a cell has its means and its squares. `single` cells are pixels.
    """
    if model.clips == 0:
        for k in range(at.MOMENTS, cell_size(groups)):
            excuses[k] = 0.0
        return
    _own_excuses(model, groups, cell, single, excuses, 0)
    _own_excuses(model, groups, cell, single, excuses, 1)
    if groups.u == groups.v and model.sign > 0:
        u, v = excuses + means_at(groups, 0), excuses + means_at(groups, 1)
        for k in range(groups.u):
            above, below = max(u[k], v[groups.u + k]), max(u[groups.u + k], v[k])
            u[k], u[groups.u + k], v[k], v[groups.u + k] = above, below, below, above


@kl.element
def _own_excuses(
    model: kl.Record,
    groups: Groups,
    cell: kl.Pointer,
    single: bool,
    excuses: kl.Pointer,
    side: int,
) -> None:
    first, count = means_at(groups, side), group_count(groups, side)
    for k in range(count):
        mean, ends = cell[first + k], side * MOST_GROUPS + k
        if single:
            excuses[first + k] = kl.cast(mean - 1e-3 <= model.bottom[ends], np.float32)
            excuses[first + count + k] = kl.cast(mean >= model.top[ends], np.float32)
        else:
            inverse = 0.25 / (max(cell[first + count + k] - mean * mean, 0) + 1e-6)
            excuses[first + k] = _reach(mean - model.bottom[ends], inverse)
            excuses[first + count + k] = _reach(model.top[ends] - mean, inverse)


@kl.element
def excused(
    residual: kl.Lanes, excuses: kl.Pointer, groups: Groups, side: int, group: int
) -> kl.Lanes:
    own = excuses + (means_at(groups, side) + group)
    return residual - residual * kl.where(residual > 0, own[0], own[group_count(groups, side)])


@kl.element
def partner(groups: Groups, cell: kl.Pointer, group: int) -> kl.Lanes:
    """Unless the bands pair off, each of the reference's is set against the image's grey."""
    return cell[means_at(groups, 1) + group if groups.u == groups.v else at.GREY_V]


@kl.element
def off_the_line(model: kl.Record, groups: Groups, cell: kl.Pointer, group: int) -> kl.Lanes:
    left = cell[at.MOMENTS + group] - partner(groups, cell, group) * model.gain[group]
    return left * model.even_u - model.offset[group]


@kl.element
def _above_zero(
    model: kl.Record, groups: Groups, cell: kl.Pointer, side: int, group: int
) -> kl.Lanes:
    lift = kl.lanes(model.lift[side * MOST_GROUPS + group], np.float32)
    return max(cell[means_at(groups, side) + group] + lift, 0) + tuning.DARK * (lift + 0.5)


@kl.element
def log_ratio(model: kl.Record, groups: Groups, cell: kl.Pointer, group: int) -> kl.Lanes:
    below = _above_zero(model, groups, cell, 1, group if groups.u == groups.v else 0)
    if groups.u != groups.v:
        for k in range(1, groups.v):
            below += _above_zero(model, groups, cell, 1, k)
        below *= 1 / groups.v
    return log2(_above_zero(model, groups, cell, 0, group) / below) - model.log_offset[group]


@kl.element
def relight(model: kl.Record, groups: Groups, cell: kl.Pointer, lit: kl.Pointer) -> None:
    """Copies the moments, with the image's under the reference's light."""
    for k in range(at.MOMENTS, cell_size(groups)):
        lit[k] = cell[k]
    light, v = model.light, lit + means_at(groups, 1)
    if light[IN_USE] != 0:
        local_light = gain_and_offset(light, Pair(cell[at.X], cell[at.Y]))
        for k in range(groups.v):
            own = band_light(light, local_light, k)
            gained = own.first * v[k]
            square = own.first * own.first * v[groups.v + k]
            v[groups.v + k] = square + own.second * (2 * gained + own.second)
            v[k] = gained + own.second


@kl.element
def off_the_curve(
    model: kl.Record, groups: Groups, lit: kl.Pointer, side: int, group: int
) -> kl.Lanes:
    """One side's group, less what the other side predicts."""
    curve, terms = curve_of(model, side, group), lit + means_at(groups, 1 - side)
    left = lit[means_at(groups, side) + group] - curve[0]
    for k in range(2 * group_count(groups, 1 - side)):
        left -= terms[k] * curve[1 + k]
    return left


@kl.element
def whitened(model: kl.Record, side: int, group: int, residuals: kl.Pointer) -> kl.Lanes:
    weights = whitening_of(model, side, group)
    value = residuals[0] * weights[0]
    for k in range(1, group + 1):
        value += residuals[k] * weights[k]
    return value


@kl.element
def energy(model: kl.Record, side: int, count: int, residuals: kl.Pointer) -> kl.Lanes:
    squares = kl.lanes(0, np.float32)
    for group in range(count):
        value = whitened(model, side, group, residuals)
        squares += value * value
    return squares * (1 / count)


@kl.element
def excused_residuals(
    model: kl.Record,
    groups: Groups,
    lit: kl.Pointer,
    excuses: kl.Pointer,
    side: int,
    residuals: kl.Pointer,
) -> None:
    for k in range(group_count(groups, side)):
        residuals[k] = excused(off_the_curve(model, groups, lit, side, k), excuses, groups, side, k)


@kl.element
def energies(model: kl.Record, groups: Groups, cell: kl.Pointer, excuses: kl.Pointer) -> Pair:
    """The mean squares of the two sides' whitened residuals."""
    lit, residuals = kl.local(CELL_ROOM, np.float32), kl.local(GROUP_ROOM, np.float32)
    relight(model, groups, cell, lit)
    excused_residuals(model, groups, lit, excuses, 0, residuals)
    forward = energy(model, 0, groups.u, residuals)
    excused_residuals(model, groups, lit, excuses, 1, residuals)
    return Pair(forward, energy(model, 1, groups.v, residuals))


@kl.element
def ratio_moments(model: kl.Record, groups: Groups, cell: kl.Pointer, excuses: kl.Pointer) -> Pair:
    """The mean of the bands' log ratios, and their mean square."""
    ratios, squares = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for k in range(groups.u):
        ratio = excused(log_ratio(model, groups, cell, k), excuses, groups, 0, k)
        ratios += ratio
        squares += ratio * ratio
    return Pair(ratios * (1 / groups.u), squares * (1 / groups.u))


@kl.element
def details(model: kl.Record, cell: kl.Pointer) -> Pair:
    """The variances of the two greys within a cell, in the same units."""
    even = kl.lanes(model.even_u, np.float32)
    return Pair(cell[at.VAR_U] * (even * even), cell[at.VAR_V] * model.mean_gain)


@kl.element
def roughness(model: kl.Record, cell: kl.Pointer) -> kl.Lanes:
    """The variance of their difference."""
    both = details(model, cell)
    return max(both.first + both.second - 2 * cell[at.COV] * model.sign, 0)


@kl.element
def _level(model: kl.Record, cell: kl.Pointer, side: int) -> kl.Lanes:
    lift = kl.lanes(model.mean_lift[side], np.float32)
    return max(cell[at.GREY_U + side] + lift, 0) * (1 / (lift + 0.5))


@kl.element
def covariate(model: kl.Record, groups: Groups, cell: kl.Pointer, number: int) -> kl.Lanes:
    """What the noise may grow with. Each is the lesser of two, so that a change adds to none."""
    if number == 0:
        both, unit = details(model, cell), kl.lanes(model.line_unit, np.float32)
        return log2(1 + min(both.first, both.second) * (1 / (tuning.TEXTURE_UNIT * unit)))
    if number == 1:
        return log2(min(_level(model, cell, 0), _level(model, cell, 1)) + tuning.LEVEL_FLOOR)
    u = grey(cell + (means_at(groups, 0) + groups.u), groups.u)
    return log2(1 + 2 * min(u, grey(cell + (means_at(groups, 1) + groups.v), groups.v)))


@kl.element
def precision(model: kl.Record, groups: Groups, cell: kl.Pointer) -> kl.Lanes:
    """One over the noise's variance in each cell, beside that of a usual one."""
    exponent = kl.lanes(0, np.float32)
    for k in range(3):
        if model.powers[k] != 0:
            exponent += (model.usual[k] - covariate(model, groups, cell, k)) * model.powers[k]
    return exp2(exponent)
