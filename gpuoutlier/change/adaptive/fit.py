"""Fits each pair's models to its sample, from the stiffest to the most flexible."""

import functools
import math

import numpy as np

from ...backend import Array, Device, language as kl
from .. import bands as trait
from ..columns import Table, chunk_of, total
from ..lighting import ACROSS, DOWN, LIFTS, MOST_LIFT
from ..sample import Sample
from . import model as at, tuning
from .curves import NUMBERS, centre_covariates, fit_curves, fit_light, reweight
from .line import LINES, choose_line, fit_ratio, gain_of_detail
from .model import (
    CELL_ROOM,
    MODEL,
    MODEL_CHUNKS,
    MOST_GROUPS,
    Groups,
    cell_size,
    model_of,
)
from .residuals import find_excuses
from .summary import Networks, summarise
from .table import CALM, CELLS, PLAIN_WEIGHT, TRUST, WEIGHT, Fitting, table_pitch


def fit_models(
    device: Device, sample: Sample, groups: Groups, traits: Array, table: Array, height: int,
    width: int,
) -> Array:  # fmt: skip
    models = device.records(sample.items, MODEL)
    trials = device.scratch(sample.items * LINES * MODEL.itemsize, np.uint8)
    numbers = device.scratch(sample.items * NUMBERS, np.float64)
    device.run(
        fit_pair, sample.items, table, 4 * sample.chunks, groups, sample.reference_bands,
        sample.bands, traits, 2 / height, 2 / width, _networks(device), trials, numbers, models,
        cost=sample.chunks * (15_000 + 100 * cell_size(groups) ** 2), warps=16,
    )  # fmt: skip
    return models


@functools.cache
def _networks(device: Device) -> Networks:
    tables = tuning.CELL_NETWORK, tuning.PIXEL_NETWORK
    return Networks(*(device.constant(np.array(one, np.float64)) for one in tables))


@kl.routine
def _copy_model(source: kl.Record, target: kl.Record) -> None:
    kl.block_sync()
    for k in kl.spread(MODEL_CHUNKS):
        kl.as_lanes(target.whole)[k] = kl.as_lanes(source.whole)[k]
    kl.block_sync()


@kl.element
def _group_trait(traits: kl.Pointer, bands: int, groups: int, group: int, which: int) -> float:
    first, last, sums = group * bands // groups, (group + 1) * bands // groups, 0.0
    for band in range(first, last):
        sums += traits[band * trait.TRAITS + which]
    return sums / (last - first)


@kl.element
def _agree_on_zeros(u: kl.Pointer, v: kl.Pointer, bands: int) -> None:
    """Decibels may happen to be positive in one image, and negative in the other."""
    for band in range(bands):
        k = band * trait.TRAITS + trait.LIFT
        if u[k] == trait.NO_ZERO or v[k] == trait.NO_ZERO:
            u[k], v[k] = trait.NO_ZERO, trait.NO_ZERO


@kl.element
def _describe_side(
    model: kl.Record, side: int, traits: kl.Pointer, bands: int, groups: int
) -> float:
    """Returns the variance of its rounding."""
    floor = 0.0
    for k in range(groups):
        own = side * MOST_GROUPS + k
        lift = _group_trait(traits, bands, groups, k, trait.LIFT)
        top = traits[k * trait.TRAITS + trait.TOP] if bands == groups else trait.UNCLIPPED
        bottom = traits[k * trait.TRAITS + trait.BOTTOM] if bands == groups else -trait.UNCLIPPED
        model.lift[own], model.top[own], model.bottom[own] = lift, top, bottom
        model.mean_lift[side] += lift / groups
        model.light[LIFTS + k] = min(lift, MOST_LIFT)
        if top < trait.UNCLIPPED or bottom > -trait.UNCLIPPED:
            model.clips = 1.0
        floor += _group_trait(traits, bands, groups, k, trait.FLOOR) / groups
    return floor


@kl.routine
def _weigh_cells(fit: Fitting, model: kl.Record) -> None:
    excuses = kl.local(CELL_ROOM, np.float32)
    for chunk in kl.spread(fit.table.chunks):
        row, clipped = chunk_of(fit.table, chunk), kl.lanes(0, np.float32)
        cell = row + CELLS
        find_excuses(model, fit.groups, cell, False, excuses)
        for k in range(at.MOMENTS, cell_size(fit.groups)):
            clipped = max(clipped, excuses[k])
        row[CALM] = cell[at.SHARE] / cell[at.PIXEL_VARIANCE]
        row[TRUST] = row[CALM] * ((1 - clipped) * (1 - clipped) + tuning.CLIPPED_WEIGHT)
    weight = total(fit.table, TRUST)
    if kl.leader():
        model.sampled = weight


@kl.routine
def _try_light(fit: Fitting, model: kl.Record, lit: kl.Record) -> None:
    _copy_model(model, lit)
    if fit_light(fit, lit) <= tuning.LIGHT_HINT:
        return
    for chunk in kl.spread(fit.table.chunks):
        row = chunk_of(fit.table, chunk)
        row[PLAIN_WEIGHT] = row[WEIGHT]
    for step in range(at.LIGHT_ROUNDS):
        if step > 0:
            reweight(fit, lit, float(tuning.LIGHT_TRIM))
            fit_light(fit, lit)
        fit_curves(fit, lit, at.ROUNDS + step)
    if float(lit.volume) < tuning.LIGHT_GAIN * model.volume:
        _copy_model(lit, model)
    else:
        for chunk in kl.spread(fit.table.chunks):
            row = chunk_of(fit.table, chunk)
            row[WEIGHT] = row[PLAIN_WEIGHT]


@kl.kernel(kl.Scope.BLOCK, compact=True)
def fit_pair(
    item: int, table: kl.Pointer, chunks: int, groups: Groups, reference_bands: int, bands: int,
    all_traits: kl.Pointer, down: float, across: float, networks: Networks, all_trials: kl.Pointer,
    numbers: kl.Pointer, models: kl.Pointer,
) -> None:  # fmt: skip
    pitch = table_pitch(groups)
    model = model_of(models, item)
    trials = model_of(all_trials, item * LINES)
    fit = Fitting(
        Table(kl.as_lanes(table) + item * chunks * pitch, pitch, chunks),
        groups,
        numbers + item * NUMBERS,
    )
    u, image_bands = all_traits + item * bands * trait.TRAITS, bands - reference_bands
    v, floors = u + reference_bands * trait.TRAITS, fit.numbers
    for k in kl.spread(MODEL_CHUNKS):
        kl.as_lanes(model.whole)[k] = 0.0
    kl.block_sync()
    if kl.leader():
        if reference_bands == image_bands:
            _agree_on_zeros(u, v, image_bands)
        floors[0] = _describe_side(model, 0, u, reference_bands, groups.u)
        floors[1] = _describe_side(model, 1, v, image_bands, groups.v)
        model.sign, model.light[DOWN], model.light[ACROSS] = 1.0, down, across
        for k in range(groups.u):
            model.gain[k] = 1.0
        for k in range(at.STEPS):
            model.history[k] = math.nan
    kl.block_sync()
    _weigh_cells(fit, model)

    # The gains to try: none at all, that of the spreads, and that of the detail.
    for number in range(LINES):
        _copy_model(model, trials[number])
    if kl.leader() and groups.u == groups.v:
        for k in range(groups.u):
            unit = _group_trait(u, reference_bands, groups.u, k, trait.SPREAD)
            trials.gain[k] = min(
                _group_trait(v, image_bands, groups.v, k, trait.SPREAD) / unit, 1e3
            )
    gain_of_detail(fit, trials[2].gain)
    _copy_model(trials[choose_line(fit, trials, floors)], model)
    fit_ratio(fit, model)

    centre_covariates(fit, model)
    for step in range(at.ROUNDS):
        reweight(fit, model, float(tuning.TRIM if step > 0 else tuning.FIRST_TRIM))
        fit_curves(fit, model, step)
    _try_light(fit, model, trials)
    summarise(fit, model, networks)
