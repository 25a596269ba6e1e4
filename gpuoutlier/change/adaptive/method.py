"""Puts the steps of `Adaptive` together."""

import functools

import numpy as np

from ...backend import Device
from ...backend.language import LANES, Fixed, Kernel
from ...morphology.bits import Layout
from ...regression.observations import Observations
from ..fitted import Fitted, Marks
from ..lighting import light_size
from ..methods import Adaptive
from .fit import fit_both_ways, team_bytes
from .model import DEGREE, KNOTS, LEAST_VARIANCE, SCALARS
from .sample import chunk_count, draw_sample
from .scan import Scorer, score_pixels, screen_pixels
from .threshold import choose_thresholds

_STEADY = 0.2  # change in the log of the variance; samples of two sizes differ by half this


def item_bytes(pixels: int, reference_bands: int, image_bands: int) -> int:
    bands = reference_bands + image_bands
    chunks = chunk_count(pixels, bands)
    sample = 8 * chunks * LANES * (2 * bands + 3)
    return sample + 2 * team_bytes(chunks, max(reference_bands, image_bands))


def fit(device: Device, data: Observations, method: Adaptive) -> Fitted:
    xp, p, q = device.xp, int(data.y.bands), int(data.x.bands)
    frame_type = np.result_type(data.x.first.dtype, data.y.first.dtype, np.float32)
    sample = draw_sample(device, data, frame_type)
    fits, scores = fit_both_ways(device, sample, data.items)
    if method.threshold is None:
        thresholds = choose_thresholds(device, sample, fits, scores, data.items)
    else:
        thresholds = xp.full(data.items, min(float(method.threshold), 1e18))
    scorer = Scorer(
        fits.models.astype(np.float32),
        fits.model_size,
        sample.frames,
        (thresholds * thresholds).astype(np.float32),
        Fixed(2 + (DEGREE + 1) * (p + q)),
    )

    def scan(kernel: Kernel, data: Observations, layout: Layout, marks: Marks) -> None:
        cost = 50 + layout.span_pixels * (0.2 + 0.1 * p * q)
        device.run(kernel, layout.spans, data, layout, scorer, marks, cost=cost)

    forward, frames = fits.models[:, 0], sample.frames.astype(np.float64)
    light = SCALARS + 2 * KNOTS
    powers, terms = light + light_size(p), 1 + DEGREE * q
    inverse_scales = frames[:, :p, 1]
    return Fitted(
        screen=functools.partial(scan, screen_pixels),
        scan=functools.partial(scan, score_pixels),
        usable=forward[:, LEAST_VARIANCE] > 0,
        threshold=thresholds,
        sigma=fits.deviations[:, 0, :p] / inverse_scales,
        powers=forward[:, powers : powers + p * terms].reshape(-1, p, terms),
        x_frames=frames[:, p : p + q],
        y_frames=frames[:, :p],
        light=forward[:, light:powers],
        history=fits.history[:, 0] / xp.exp(2 * xp.log(inverse_scales).mean(axis=1))[:, None],
        converged=(abs(xp.log(fits.history[:, :, -1] / fits.history[:, :, -2])) < _STEADY).all(
            axis=1
        ),
    )
