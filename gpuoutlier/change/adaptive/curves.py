"""The flexible model, by reweighted least squares: two curves, the light and the noise."""

import math

import numpy as np

from ...backend import language as kl
from ...backend.logarithms import exp2, log2
from ...regression.solve import log_determinant, whiten
from ..columns import chunk_of, mean, products, total
from ..lighting import GAIN, IN_USE, LIFTS, SHAPES, Pair, shape
from . import model as at, tuning
from .model import (
    CELL_ROOM,
    GROUP_ROOM,
    MOST_TERMS,
    cell_size,
    curve_of,
    group_count,
    means_at,
    whitening_of,
)
from .moments import grey
from .residuals import covariate, energy, off_the_curve, precision, relight
from .table import (
    CALM,
    CELLS,
    LIGHT_TERMS,
    MISFIT,
    SPARE_WEIGHT,
    TRUST,
    VALUES,
    WEIGHT,
    Fitting,
    median,
    terms_at,
)

# The scratch numbers: a Gram matrix, a system, its inverse factor, and two vectors.
_SYSTEM = (2 * MOST_TERMS - 1) ** 2
_FACTOR = _SYSTEM + MOST_TERMS**2
_VECTOR = _FACTOR + MOST_TERMS**2
NUMBERS = _VECTOR + 2 * MOST_TERMS


@kl.subroutine
def _solve(numbers: kl.Pointer, size: int) -> None:
    """Replaces the vector by the solution, with the system already factored."""
    factor, vector = numbers + _FACTOR, numbers + _VECTOR
    for i in range(size):
        along = 0.0
        for k in range(i + 1):
            along += factor[i * size + k] * vector[k]
        vector[MOST_TERMS + i] = along
    for k in range(size):
        along = 0.0
        for i in range(k, size):
            along += factor[i * size + k] * vector[MOST_TERMS + i]
        vector[k] = along


@kl.subroutine
def centre_covariates(fit: Fitting, model: kl.Record) -> None:
    """Leaves them in their columns, for `reweight`."""
    for k in range(3):
        for chunk in kl.spread(fit.table.chunks):
            row = chunk_of(fit.table, chunk)
            row[VALUES + k] = covariate(model, fit.groups, row + CELLS, k)
        usual = mean(fit.table, VALUES + k, TRUST)
        for chunk in kl.spread(fit.table.chunks):
            chunk_of(fit.table, chunk)[VALUES + k] -= usual
        if kl.leader():
            model.usual[k] = usual


@kl.element
def _most_power(number: int) -> float:
    if number == 0:
        return float(tuning.MOST_TEXTURE_POWER)
    return float(tuning.MOST_LEVEL_POWER if number == 1 else tuning.MOST_RARITY_POWER)


@kl.subroutine
def reweight(fit: Fitting, model: kl.Record, trim: float) -> None:
    """One step for the noise's powers, then the weights. The misfit is about 1 in a usual cell."""
    table, gram, steps = fit.table, fit.numbers, fit.numbers + _VECTOR
    usual = median(fit, MISFIT) + 0.1
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        excess = log2((row[MISFIT] + 0.1) * (1 / usual))
        row[VALUES + 3] = 1.0
        row[VALUES + 4] = min(max(excess, -tuning.NOISE_CLIP), tuning.NOISE_CLIP)
        gross = min(row[MISFIT] * (1 / tuning.NOISE_TRIM), 1e4)
        row[SPARE_WEIGHT] = row[TRUST] / (1 + gross * gross)
    products(table, VALUES, 5, SPARE_WEIGHT, gram)
    if kl.leader():
        for k in range(4):
            gram[6 * k] += tuning.NOISE_RIDGE * model.sampled if k < 3 else 0.0
            steps[k] = gram[20 + k]
        whiten(gram, 5, 4, 0.0, fit.numbers + _FACTOR)
        _solve(fit.numbers, 4)
        for k in range(3):
            power = min(max(model.powers[k] + steps[k], 0.0), _most_power(k))
            steps[k] = power - model.powers[k]
            model.powers[k] = power
    kl.block_sync()
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        grown = row[VALUES] * steps[0] + row[VALUES + 1] * steps[1] + row[VALUES + 2] * steps[2]
        size = min(row[MISFIT] * exp2(-grown) * (1 / trim), 1e4)
        row[WEIGHT] = row[TRUST] / ((1 + size * size) * (1 + size * size))


@kl.subroutine
def _solve_curve(fit: Fitting, model: kl.Record, side: int) -> None:
    """From the Gram matrix of a constant and the moments, drawn towards the line."""
    groups = fit.groups
    gram = fit.numbers
    system = fit.numbers + _SYSTEM
    vector = fit.numbers + _VECTOR
    size, terms = 1 + cell_size(groups) - at.MOMENTS, 1 + 2 * group_count(groups, 1 - side)
    skip = means_at(groups, 1 - side) - at.MOMENTS
    ridge = tuning.RIDGE * model.line_unit * gram[0]
    for i in range(terms):
        for j in range(i + 1):
            system[i * terms + j] = gram[
                (i + skip if i > 0 else 0) * size + (j + skip if j > 0 else 0)
            ]
        system[i * terms + i] += ridge if i > 0 else 0.0
    whiten(system, terms, terms, 0.0, fit.numbers + _FACTOR)
    for group in range(group_count(groups, side)):
        response = gram + (1 + means_at(groups, side) - at.MOMENTS + group) * size
        for i in range(terms):
            vector[i] = response[i + skip if i > 0 else 0]
        if groups.u == groups.v:
            gain = float(model.gain[group])
            vector[1 + group] += ridge * (gain if side == 0 else 1 / gain)
        _solve(fit.numbers, terms)
        for i in range(terms):
            curve_of(model, side, group)[i] = vector[i]


@kl.element
def rounding(model: kl.Record, side: int) -> float:
    """Its variance in a cell, in that side's units."""
    gain = float(model.mean_gain)
    return model.rounding * (gain if side == 0 else 1 / gain)


@kl.element
def whitened_rounding(model: kl.Record, side: int, count: int) -> float:
    squares = 0.0
    for group in range(count):
        for k in range(group + 1):
            weight = float(whitening_of(model, side, group)[k])
            squares += weight * weight
    return rounding(model, side) * squares / count


@kl.subroutine
def _whiten_side(fit: Fitting, model: kl.Record, side: int) -> float:
    """So that the median energy is about 1. Adds half of it to the misfit; returns the variance."""
    table, count, gram = fit.table, group_count(fit.groups, side), fit.numbers
    first, weight = terms_at(fit.groups), total(table, WEIGHT) + 1e-30
    lit, factor = kl.local(CELL_ROOM, np.float32), fit.numbers + _FACTOR
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        relight(model, fit.groups, row + CELLS, lit)
        for k in range(count):
            row[first + k] = off_the_curve(model, fit.groups, lit, side, k) * row[VALUES + 3]
    products(table, first, count, WEIGHT, gram)
    if kl.leader():
        variance = 0.0
        for k in range(count * count):
            gram[k] /= weight
        for k in range(count):
            variance += gram[k * count + k] / count
        for k in range(count):
            gram[k * count + k] += rounding(model, side) + tuning.SHRINKAGE * variance
        whiten(gram, count, count, 0.0, factor)
        fit.numbers[_VECTOR] = math.exp(log_determinant(factor, count) / count)
        fit.numbers[_VECTOR + 1] = variance + rounding(model, side)
        for k in range(count * count):
            whitening_of(model, side, k // count)[k % count] = factor[k]
    kl.block_sync()
    determinant, floor = fit.numbers[_VECTOR], whitened_rounding(model, side, count)
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        row[SPARE_WEIGHT] = energy(model, side, count, row + first)
    unit = median(fit, SPARE_WEIGHT) + floor
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        row[MISFIT] += row[SPARE_WEIGHT] * (0.5 / unit)
    if kl.leader():
        model.noise = unit * fit.numbers[_VECTOR + 1]
        for k in range(count * count):
            whitening_of(model, side, k // count)[k % count] = factor[k] / math.sqrt(unit)
    kl.block_sync()
    return unit * determinant


@kl.subroutine
def fit_curves(fit: Fitting, model: kl.Record, step: int) -> None:
    """In both directions, from one Gram matrix."""
    table, groups = fit.table, fit.groups
    first = terms_at(groups) + at.MOMENTS - 1
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        row[VALUES + 3] = math.sqrt(precision(model, groups, row + CELLS) * row[CALM])
        row[SPARE_WEIGHT], row[MISFIT], row[first] = row[WEIGHT] * row[VALUES + 3], 0.0, 1.0
        relight(model, groups, row + CELLS, row + terms_at(groups))
    products(table, first, 1 + cell_size(groups) - at.MOMENTS, SPARE_WEIGHT, fit.numbers)
    if kl.leader():
        for side in range(2):
            _solve_curve(fit, model, side)
    kl.block_sync()
    forward = _whiten_side(fit, model, 0)
    volume = math.sqrt(forward * _whiten_side(fit, model, 1))
    if kl.leader():
        model.converged = 1.0 if abs(model.volume - volume) < 0.3 * volume else 0.0
        model.volume, model.history[step] = volume, forward
    kl.block_sync()


@kl.subroutine
def fit_light(fit: Fitting, model: kl.Record) -> float:
    """One step for a gain and an offset that vary over the scene. Returns the share explained."""
    table, groups, gram, light = fit.table, fit.groups, fit.numbers, model.light
    lit, residuals = kl.local(CELL_ROOM, np.float32), kl.local(GROUP_ROOM, np.float32)
    lift, last, vector = 0.0, LIGHT_TERMS - 1, fit.numbers + _VECTOR
    for k in range(groups.v):
        lift += light[LIFTS + k] / groups.v
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        cell, terms = row + CELLS, row + terms_at(groups)
        relight(model, groups, cell, lit)
        for k in range(groups.v):
            residuals[k] = off_the_curve(model, groups, lit, 1, k)
        terms[last] = -grey(residuals, groups.v)
        level = grey(lit + means_at(groups, 1), groups.v) + terms[last]
        for k in range(SHAPES):
            terms[SHAPES + k] = shape(Pair(cell[at.X], cell[at.Y]), k)
            terms[k] = terms[SHAPES + k] * (level + lift)
        # These stand for the curve, which will move with the light.
        terms[last - 3], terms[last - 2], terms[last - 1] = 1.0, level, level * level
        row[SPARE_WEIGHT] = row[WEIGHT] * precision(model, groups, cell) * row[CALM]
    products(table, terms_at(groups), LIGHT_TERMS, SPARE_WEIGHT, gram)
    if kl.leader():
        moments, explained = gram + last * LIGHT_TERMS, 0.0
        squares = moments[last] + gram[(last - 3) * (LIGHT_TERMS + 1)] * rounding(model, 1)
        for k in range(last):
            gram[k * (LIGHT_TERMS + 1)] = 1.0001 * gram[k * (LIGHT_TERMS + 1)] + 1e-9
            vector[k] = moments[k]
        whiten(gram, LIGHT_TERMS, last, 0.0, fit.numbers + _FACTOR)
        _solve(fit.numbers, last)
        for k in range(last):
            explained += vector[k] * moments[k]
        for k in range(2 * SHAPES):
            light[GAIN + k] += vector[k]
        light[IN_USE], vector[0] = 1.0, explained / (squares + 1e-300)
    kl.block_sync()
    share = vector[0]
    kl.block_sync()
    return share
