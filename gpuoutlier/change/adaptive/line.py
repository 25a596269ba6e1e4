"""The stiff models: a straight line between the two images, and a constant ratio."""

import math

import numpy as np

from ...backend import language as kl
from ...backend.logarithms import log2
from ..columns import chunk_of, mean
from . import model as at, tuning
from .residuals import log_ratio, off_the_line, partner
from .table import CALM, CELLS, MISFIT, SPARE_WEIGHT, TRUST, VALUES, Fitting, median, terms_at

LINES = 3


@kl.subroutine
def _centre(fit: Fitting, offsets: kl.Pointer, misfit: int) -> None:
    """The offsets of the better half of the residuals, by concentration steps."""
    first, count = terms_at(fit.groups), fit.groups.u
    for k in range(count):
        middle = median(fit, first + k)
        if kl.leader():
            offsets[k] = middle
    for step in range(3):
        kl.block_sync()
        for chunk in kl.spread(fit.table.chunks):
            row, squares = chunk_of(fit.table, chunk), kl.lanes(0, np.float32)
            for k in range(count):
                squares += (row[first + k] - offsets[k]) * (row[first + k] - offsets[k])
            row[misfit] = squares * (1 / count) * row[CALM]
        if step < 2:
            cut = median(fit, misfit)
            for chunk in kl.spread(fit.table.chunks):
                row = chunk_of(fit.table, chunk)
                row[SPARE_WEIGHT] = kl.where(row[misfit] <= cut, row[TRUST], 0)
            for k in range(count):
                offset = mean(fit.table, first + k, SPARE_WEIGHT)
                if kl.leader():
                    offsets[k] = offset


@kl.subroutine
def gain_of_detail(fit: Fitting, gains: kl.Pointer) -> None:
    """From the edges that both images show, which no smooth change and no object disturbs."""
    all_weights, agreement = 0.0, 0.0
    for k in range(fit.groups.u):
        weights, logs, signs = (
            kl.lanes(0, np.float32),
            kl.lanes(0, np.float32),
            kl.lanes(0, np.float32),
        )
        for block in kl.spread(fit.table.chunks // 4):
            mean_u, mean_v, least = (
                kl.lanes(0, np.float32),
                kl.lanes(0, np.float32),
                kl.lanes(1, np.float32),
            )
            for chunk in range(4 * block, 4 * block + 4):
                cell = chunk_of(fit.table, chunk) + CELLS
                mean_u += cell[at.MOMENTS + k] * 0.25
                mean_v += partner(fit.groups, cell, k) * 0.25
                least = min(least, cell[at.SHARE])
            uu, vv, uv = (
                kl.lanes(1e-9, np.float32),
                kl.lanes(1e-9, np.float32),
                kl.lanes(0, np.float32),
            )
            for chunk in range(4 * block, 4 * block + 4):
                cell = chunk_of(fit.table, chunk) + CELLS
                u, v = cell[at.MOMENTS + k] - mean_u, partner(fit.groups, cell, k) - mean_v
                uu, vv, uv = uu + u * u, vv + v * v, uv + u * v
            size, alike = math.sqrt(uu * vv), uv * uv / (uu * vv)
            weight = kl.where(
                least > 0, (alike * alike) * (alike * alike) * size / (size + 0.05), 0
            )
            weights += weight
            logs += weight * log2(uu / vv)
            signs += kl.where(uv > 0, weight, -weight)
        own = kl.block_sum(weights)
        gain = math.exp(math.log(2.0) * kl.block_sum(logs) / (2 * own + 1e-9))
        all_weights, agreement = all_weights + own, agreement + kl.block_sum(signs)
        if kl.leader():
            gains[k] = gain
    if kl.leader() and agreement < -0.5 * all_weights:
        for k in range(fit.groups.u):
            gains[k] = -float(gains[k])


@kl.element
def _complete_gains(model: kl.Record, count: int, floors: kl.Pointer) -> None:
    squares, sign = 0.0, 1.0 if model.gain[0] > 0 else -1.0
    for k in range(count):
        gain = min(max(abs(model.gain[k]), 1e-3), 1e3)
        model.gain[k], squares = sign * gain, squares + gain * gain
    gain = math.sqrt(squares / count)
    model.sign, model.mean_gain = sign, gain
    model.even_u, model.even_v = 1 / math.sqrt(gain), sign * math.sqrt(gain)
    model.rounding = (floors[0] / gain + floors[1] * gain) / 16


@kl.subroutine
def choose_line(fit: Fitting, models: kl.Record, floors: kl.Pointer) -> int:
    """Each of the models has a gain, the simplest first. Returns the number of the one to use.

    The loss grows slowly with the misfit, so changes count for little, yet a line must also fit
    the detail of a scene that is mostly flat.
    """
    least = 1e300
    for number in range(LINES):
        model = models[number]
        if kl.leader():
            _complete_gains(model, fit.groups.u, floors)
        kl.block_sync()
        for chunk in kl.spread(fit.table.chunks):
            row = chunk_of(fit.table, chunk)
            for k in range(fit.groups.u):
                row[terms_at(fit.groups) + k] = off_the_line(model, fit.groups, row + CELLS, k)
        _centre(fit, model.offset, VALUES + number)
        unit = median(fit, VALUES + number) + model.rounding
        least = min(least, unit)
        if kl.leader():
            model.line_unit = unit
    best, lowest = 0, 1e300
    for number in range(LINES):
        for chunk in kl.spread(fit.table.chunks):
            row = chunk_of(fit.table, chunk)
            row[MISFIT] = log2(1 + row[VALUES + number] * (1 / least))
        loss = mean(fit.table, MISFIT, TRUST) + tuning.SIMPLER * number
        if loss < lowest:
            best, lowest = number, loss
    for chunk in kl.spread(fit.table.chunks):
        row = chunk_of(fit.table, chunk)
        row[MISFIT] = row[VALUES + best] / models[best].line_unit
    return best


@kl.subroutine
def fit_ratio(fit: Fitting, model: kl.Record) -> None:
    for chunk in kl.spread(fit.table.chunks):
        row = chunk_of(fit.table, chunk)
        for k in range(fit.groups.u):
            row[terms_at(fit.groups) + k] = log_ratio(model, fit.groups, row + CELLS, k)
    _centre(fit, model.log_offset, VALUES)
