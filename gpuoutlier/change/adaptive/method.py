"""Puts the steps of `Adaptive` together."""

import functools

import numpy as np

from ...backend import Array, Device
from ...backend.language import LANES, Fixed, Kernel
from ...morphology.bits import Layout
from ...regression.observations import Observations
from ..fitted import Fitted, Marks, Report
from ..lighting import light_size
from ..methods import Adaptive
from .fit import Fits, fit_both_ways, team_bytes
from .model import DEGREE, KNOTS, ROWS, SCALARS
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

    screen, score = (functools.partial(scan, kernel) for kernel in (screen_pixels, score_pixels))
    report = functools.partial(_report, device, fits, sample.frames, thresholds, p, q)
    return Fitted(screen, score, fits.models[:, 0, ROWS] > 0, report)


def _report(device: Device, fits: Fits, frames: Array, thresholds: Array, p: int, q: int) -> Report:
    forward, frames, history = fits.models[:, 0], frames.astype(np.float64), fits.history
    light = SCALARS + 2 * KNOTS
    powers, terms = light + light_size(p), 1 + DEGREE * q
    return Report(
        threshold=thresholds,
        sigma=fits.deviations[:, 0, :p] / frames[:, :p, 1],
        powers=forward[:, powers : powers + p * terms].reshape(-1, p, terms),
        x_frames=frames[:, p : p + q],
        y_frames=frames[:, :p],
        light=forward[:, light:powers],
        framed_history=history[:, 0],
        converged=(abs(device.xp.log(history[:, :, -1] / history[:, :, -2])) < _STEADY).all(axis=1),
    )
