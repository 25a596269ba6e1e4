"""Puts the steps of `Adaptive` together."""

from dataclasses import dataclass

import numpy as np

from ...backend import Array, Device
from ...backend.language import LANES, Fixed
from ...morphology.bits import Layout
from ...regression.observations import Observations
from ..fitted import Marks, Report
from ..lighting import light_size
from ..methods import Adaptive
from ..scene import Restless, Scene
from .fit import Fits, fit_both_ways, team_bytes
from .model import DEGREE, KNOTS, ROWS, SCALARS
from .sample import chunk_count, draw_sample
from .scan import Scorer, score_pixels, screen_pixels
from .threshold import choose_thresholds
from .unrest import OwnNoise

_STEADY = 0.2  # change in the log of the variance; samples of two sizes differ by half this


def item_bytes(pixels: int, reference_bands: int, image_bands: int) -> int:
    bands = reference_bands + image_bands
    chunks = chunk_count(pixels, bands)
    sample = 8 * chunks * LANES * (2 * bands + 3)
    return sample + 2 * team_bytes(chunks, max(reference_bands, image_bands))


@dataclass(frozen=True)
class AdaptiveFit:
    device: Device
    fits: Fits
    scorer: Scorer
    thresholds: Array
    reference_bands: int
    image_bands: int
    noise: OwnNoise
    screens = True

    @property
    def usable(self) -> Array:
        return self.fits.models[:, 0, ROWS] > 0

    def scan(self, data: Observations, layout: Layout, marks: Marks, roughly: bool = False) -> None:
        cost = 50 + layout.span_pixels * (0.2 + 0.1 * self.reference_bands * self.image_bands)
        kernel, more = (screen_pixels, ()) if roughly else (score_pixels, (self.noise,))
        self.device.run(kernel, layout.spans, data, layout, self.scorer, marks, *more, cost=cost)

    def report(self) -> Report:
        bands = self.reference_bands, self.image_bands
        return _report(self.device, self.fits, self.scorer.frames, self.thresholds, *bands)


def fit(device: Device, scene: Scene, method: Adaptive) -> AdaptiveFit:
    sample, data = draw_sample(device, scene.calm if isinstance(scene, Restless) else scene)
    p, q = int(data.y.bands), int(data.x.bands)
    fits, scores = fit_both_ways(device, sample, data.items)
    noise = OwnNoise.of(device, scene, sample.frames) if isinstance(scene, Restless) else None
    if noise is not None:
        noise.discount(device, sample, fits, scores)
    # This also completes the models, so that a score does not depend on who chose the threshold.
    thresholds = choose_thresholds(device, sample, fits, scores, data.items)
    if method.threshold is not None:
        thresholds = device.xp.full(data.items, min(float(method.threshold), 1e18))
    scorer = Scorer(
        fits.models.astype(np.float32),
        fits.model_size,
        sample.frames,
        (thresholds * thresholds).astype(np.float32),
        Fixed(2 + (DEGREE + 1) * (p + q)),
    )
    if noise is None:
        noise = OwnNoise.unknown(scorer.limits)
    elif method.threshold is None:
        noise = noise.under(scorer.limits)
    return AdaptiveFit(device, fits, scorer, thresholds, p, q, noise)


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
