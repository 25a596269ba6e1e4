"""The units of the evidence, and what the decision knows of the scene as a whole."""

import math
from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ..columns import Table, chunk_of, mean, quantile, total
from . import model as at, tuning
from .curves import rounding, whitened_rounding
from .model import CELL_INPUTS, CELL_ROOM, CELL_UNITS, GROUP_ROOM, PIXEL_INPUTS, PIXEL_UNITS
from .residuals import (
    details,
    energies,
    excused_residuals,
    find_excuses,
    precision,
    ratio_moments,
    relight,
    roughness,
    whitened,
)
from .table import (
    CALM,
    CELLS,
    MISFIT,
    SPARE_WEIGHT,
    VALUES,
    WEIGHT,
    Fitting,
    blocks_of,
    median,
    probes_at,
    terms_at,
)

_SCENE_INPUTS = 5
_CUT_INPUTS = 4  # the ratio and the curve over their cuts, for any images and for single bands


class Networks(NamedTuple):
    cells: kl.Pointer
    pixels: kl.Pointer


@kl.element
def _log2(value: float, low: float, high: float) -> float:
    return math.log(min(max(value, low), high)) / math.log(2.0)


@kl.routine
def _otsu(blocks: Table, column: int) -> float:
    """The logarithm of one plus a soft Otsu's threshold, found among the amplitudes."""
    top = math.sqrt(quantile(blocks, column, SPARE_WEIGHT, 0.98)) + 1e-15
    for chunk in kl.spread(blocks.chunks):
        row = chunk_of(blocks, chunk)
        row[column] = min(math.sqrt(row[column]) * (1 / top), 1)
    middle, weight = mean(blocks, column, SPARE_WEIGHT), total(blocks, SPARE_WEIGHT) + 1e-30
    votes, voted = 1e-300, 0.0
    for k in range(32):
        cut, shares, sums = (k + 0.5) / 32, kl.lanes(0, np.float32), kl.lanes(0, np.float32)
        for chunk in kl.spread(blocks.chunks):
            row = chunk_of(blocks, chunk)
            below = kl.where(row[column] <= cut, row[SPARE_WEIGHT], 0)
            shares, sums = shares + below, sums + below * (row[column] - middle)
        share, moment = kl.block_sum(shares) / weight, kl.block_sum(sums) / weight
        vote = moment * moment / (share * (1 - share) + 1e-6)
        for _ in range(5):
            vote *= vote
        votes, voted = votes + vote, voted + vote * cut
    best = top * voted / votes
    return min(_log2(1 + best * best, 1.0, 1e300), float(tuning.HIGHEST_CUT))


@kl.routine
def _measure_pixels(fit: Fitting, model: kl.Record) -> None:
    """The noise of single pixels, from the probes of the cells that fit."""
    table, groups, first = fit.table, fit.groups, terms_at(fit.groups)
    excuses, lit = kl.local(CELL_ROOM, np.float32), kl.local(CELL_ROOM, np.float32)
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        cell, probe = row + CELLS, row + probes_at(groups)
        find_excuses(model, groups, probe, True, excuses)
        both, scale = energies(model, groups, probe, excuses), precision(model, groups, cell)
        row[MISFIT] = (both.first + both.second) * 0.5 * scale
        row[SPARE_WEIGHT] = row[WEIGHT] * probe[at.SHARE] / cell[at.PIXEL_VARIANCE]
        relight(model, groups, probe, lit)
        excused_residuals(model, groups, lit, excuses, 0, row + first)
        for k in range(groups.u):
            row[first + k] *= row[first + k] * scale
    floor = 8 * (whitened_rounding(model, 0, groups.u) + whitened_rounding(model, 1, groups.v))
    unit = mean(table, MISFIT, SPARE_WEIGHT) + floor
    threshold = math.sqrt(max(quantile(table, MISFIT, SPARE_WEIGHT, 0.99) / unit, 1.0))
    for k in range(groups.u):
        variance = mean(table, first + k, SPARE_WEIGHT)
        if kl.leader():
            model.sigma[k] = math.sqrt(max(variance, 16 * rounding(model, 0)))
    if kl.leader():
        model.pixel_unit, model.threshold = unit, threshold


@kl.routine
def _measure_cells(fit: Fitting, model: kl.Record) -> float:
    """Leaves each cell's ratio and whitened residuals in its row. Returns the mean correlation."""
    table, groups, first = fit.table, fit.groups, terms_at(fit.groups)
    excuses, lit = kl.local(CELL_ROOM, np.float32), kl.local(CELL_ROOM, np.float32)
    residuals = kl.local(GROUP_ROOM, np.float32)
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        cell = row + CELLS
        find_excuses(model, groups, cell, False, excuses)
        ratios = ratio_moments(model, groups, cell, excuses)
        row[VALUES] = ratios.first * math.sqrt(row[CALM])
        row[VALUES + 1] = ratios.second * row[CALM]
        row[VALUES + 2] = roughness(model, cell) / cell[at.PIXEL_VARIANCE]
        relight(model, groups, cell, lit)
        excused_residuals(model, groups, lit, excuses, 1, residuals)
        scale = math.sqrt(precision(model, groups, cell) * row[CALM])
        for k in range(groups.v):
            row[first + k] = whitened(model, 1, k, residuals) * scale
    lifts = model.mean_lift[0] + 0.5
    ratio_unit = median(fit, VALUES + 1) + 2 * rounding(model, 0) / (lifts * lifts)
    detail_unit = median(fit, VALUES + 2) + 16 * model.rounding + 1e-5
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        both, quarter = details(model, row + CELLS), detail_unit / 4
        size = math.sqrt((both.first + quarter) * (both.second + quarter))
        row[VALUES] *= 1 / math.sqrt(ratio_unit)
        row[VALUES + 1] = row[CELLS + at.COV] * model.sign / size
    if kl.leader():
        model.ratio_unit, model.detail_unit = ratio_unit, detail_unit
    return mean(table, VALUES + 1, CELLS + at.SHARE)


@kl.routine
def _pool_blocks(fit: Fitting) -> None:
    """For each block: its ratio squared, its mean energy, and the share of that which is even."""
    table, first, count = fit.table, terms_at(fit.groups), fit.groups.v
    for block in kl.spread(table.chunks // 4):
        share, ratio, fitting = (
            kl.lanes(0, np.float32),
            kl.lanes(0, np.float32),
            kl.lanes(0, np.float32),
        )
        rough, smooth = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
        for chunk in range(4 * block, 4 * block + 4):
            row = chunk_of(table, chunk)
            share = share + row[CELLS + at.SHARE]
            ratio = ratio + row[VALUES] * row[CELLS + at.SHARE]
            fitting += row[WEIGHT]
        for k in range(count):
            values = kl.lanes(0, np.float32)
            for chunk in range(4 * block, 4 * block + 4):
                row = chunk_of(table, chunk)
                values += row[first + k] * row[CELLS + at.SHARE]
                rough += row[first + k] * row[first + k] * row[CELLS + at.SHARE]
            smooth += values * values
        own, inverse = chunk_of(table, 4 * block), 1 / max(share, 1e-6)
        own[SPARE_WEIGHT], own[VALUES] = share, ratio * ratio * inverse * inverse
        own[VALUES + 1] = rough * inverse * (1 / count)
        smooth *= inverse * inverse * (1 / count)
        own[VALUES + 2], own[MISFIT] = (smooth + 0.0025) / (own[VALUES + 1] + 0.01), fitting


@kl.element
def _specialise(
    network: kl.Pointer, units: int, inputs: int, more: int, known: kl.Pointer, result: kl.Pointer
) -> None:
    """Works the inputs that are the same all over the scene into the biases."""
    pitch = inputs + more + _SCENE_INPUTS + 2
    for unit in range(units):
        given, own = network + unit * pitch, result + unit * (inputs + 2)
        bias = given[pitch - 2]
        for k in range(_SCENE_INPUTS):
            bias += given[inputs + more + k] * known[k]
        for k in range(inputs):
            weight = given[k]
            if more > 0 and k < 2:
                over_cut = given[inputs + k] + given[inputs + 2 + k] * known[0]
                weight, bias = weight + over_cut, bias - over_cut * known[_SCENE_INPUTS + k]
            own[k] = weight
        own[inputs], own[inputs + 1] = bias, given[pitch - 1]
    result[units * (inputs + 2)] = network[(units + 1) * pitch - 2]


@kl.routine
def summarise(fit: Fitting, model: kl.Record, networks: Networks) -> None:
    _measure_pixels(fit, model)
    likeness, blocks, known = _measure_cells(fit, model), blocks_of(fit.table), fit.numbers
    _pool_blocks(fit)
    clumping = mean(blocks, VALUES + 2, MISFIT)
    ratio_cut, curve_cut = _otsu(blocks, VALUES), _otsu(blocks, VALUES + 1)
    if kl.leader():
        known[0] = 1.0 if fit.groups.u + fit.groups.v == 2 else 0.0
        known[1] = _log2(float(model.noise), 1e-4, 4.0)
        known[2], known[3], known[4] = clumping, likeness, model.powers[0]
        known[_SCENE_INPUTS], known[_SCENE_INPUTS + 1] = ratio_cut, curve_cut
        _specialise(networks.cells, CELL_UNITS, CELL_INPUTS, _CUT_INPUTS, known, model.cell_network)
        _specialise(networks.pixels, PIXEL_UNITS, PIXEL_INPUTS, 0, known, model.pixel_network)
