"""Lowers the scores of pixels with noise of their own: seen over frames, or from resampling."""

from typing import NamedTuple

import numpy as np

from ...backend import Array, Device
from ...backend.language import (
    LANES,
    Crew,
    Fixed,
    Lanes,
    Pointer,
    element,
    kernel,
    lanes,
    load,
    where,
)
from ...regression.observations import Observations, Place
from ..lighting import Pair
from ..scene import Restless
from .fit import Fits
from .model import band_mean
from .sample import Sample, sample_cell

_LIMIT = 3.0  # a pixel's own deviations that an automatic threshold stands for
_TINY = 1e-20
_INTERPOLATION = 0.05  # its variance halfway between pixels, for each unit of squared gradient


class OwnNoise(NamedTuple):
    """The scan is compiled for the two flags, so a plain pair pays for neither."""

    learnt: Fixed
    resampled: Fixed
    variances: Pointer  # see `Unrest`
    height: int
    width: int
    scales: Pointer  # for each item, from those to standardised values
    blurs: Pointer  # likewise, from the squared gradient

    @classmethod
    def unknown(cls, unused: Array) -> "OwnNoise":
        return cls(Fixed(0), Fixed(0), unused, 0, 0, unused, unused)

    @classmethod
    def of(cls, device: Device, scene: Restless, frames: Array) -> "OwnNoise":
        noise, unrest = cls.unknown(device.xp.zeros(len(frames), np.float32)), scene.unrest
        if unrest is not None:
            bands, (_, height, width) = len(unrest.spreads), unrest.variances.shape
            ratios = (unrest.spreads * frames[:, :bands, 1]) ** 2
            scales = sum(ratios[:, band] for band in range(bands)) / bands
            scales = device.xp.minimum(scales, 1e12).astype(np.float32)
            noise = cls(Fixed(1), Fixed(0), unrest.variances, height, width, scales, noise.blurs)
        if scene.fractions is not None:
            halfway = (4 * scene.fractions * (1 - scene.fractions)).max(axis=1)
            blurs = (_INTERPOLATION * halfway).astype(np.float32)
            noise = noise._replace(resampled=Fixed(1), blurs=blurs)
        return noise

    def discount(self, device: Device, sample: Sample, fits: Fits, shares: Array) -> None:
        """Lower the sample's scores too, or this noise would raise the threshold everywhere."""
        device.run(discount_sample, len(shares) // 2, self, sample, fits, shares, cost=30)

    def under(self, limits: Array) -> "OwnNoise":
        """For squared thresholds that answer to the tail of the ordinary noise, not of this."""
        factors = _LIMIT**2 / limits
        return self._replace(scales=self.scales * factors, blurs=self.blurs * factors)


@kernel(Crew.THREAD)
def discount_sample(
    index: int, noise: OwnNoise, sample: Sample, fits: Fits, shares: Pointer
) -> None:
    slots, bands, p = sample.chunks * LANES, sample.bands, sample.reference_bands
    item, cell = index // slots, sample_cell(sample, index)
    frames, in_u, in_v = sample.frames + 2 * item * (bands + 2), 0.0, 0.0
    for band in range(bands):
        scale = float(frames[2 * band + 1])
        edges = cell[(bands + 2 + band) * LANES] * scale * scale
        in_u += edges / p if band < p else 0.0
        in_v += edges / (bands - p) if band >= p else 0.0
    own, usual = min(in_u, in_v) * float(noise.blurs[item]), 0.0
    if noise.learnt != 0:
        place = int(cell[(bands + 1) * LANES]) * noise.width + int(cell[bands * LANES])
        for plane in range(2):
            variance = float(noise.variances[plane * noise.height * noise.width + place])
            own += variance * float(noise.scales[item])
    for band in range(p):
        deviation = fits.deviations[2 * item * fits.most_bands + band]
        usual += deviation * deviation / p
    if own > 0 and usual > 0:
        for direction in range(2):
            share = shares + (index + (item + direction) * slots)
            share[0] = float(share[0]) / (1 + own / usual)


@element
def is_blurred(noise: OwnNoise, item: int) -> bool:
    return noise.resampled != 0 and noise.blurs[item] > 0


@element
def own_variances(noise: OwnNoise, data: Observations, place: Place, gradient: Lanes) -> Pair:
    """Of the brightness and of the colour."""
    brightness, colour = lanes(0, np.float32), lanes(0, np.float32)
    if noise.learnt != 0:
        line = noise.variances + (data.top + place.row) * noise.width
        column, scale = data.left + place.column, noise.scales[place.item]
        brightness = load(line, 1, column, noise.width) * scale
        colour = load(line + noise.height * noise.width, 1, column, noise.width) * scale
    if is_blurred(noise, place.item):
        brightness += gradient * noise.blurs[place.item]
        colour += gradient * noise.blurs[place.item] * 0.25
    return Pair(brightness, colour)


@element
def calmed(share: Lanes, residuals: Pointer, bands: int, own: Pair, coloured: bool) -> Lanes:
    """One direction's share of the squared score, with the pixel's own variance added.

    Leaves vary far more in brightness than in colour, so the two are judged apart where both
    images have the same bands. The share never grows, so the screen's bound still holds.
    """
    mean, square = band_mean(residuals, bands), lanes(0, np.float32)
    for band in range(bands):
        square += residuals[band] * residuals[band] * (1 / bands)
    alone = square / max(own.first + own.second, _TINY) * 0.5
    if coloured:
        colour = max(square - mean * mean, 0) / max(own.second, _TINY)
        alone = (mean * mean / max(own.first, _TINY) + colour) * 0.25
    return where(own.second > 0, share / (1 + share / max(alone, _TINY)), share)
