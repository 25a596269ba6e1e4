"""The image as the reference's camera would have seen it: the light, then the fitted curve."""

import math
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..morphology.bits import Layout, locate
from ..regression.observations import Observations, Place, read, read_scaled, weight_at
from .fitted import Report
from .lighting import LIFTS, band_light, gain_and_offset, pixel_position


class Curves(NamedTuple):
    degree: int
    powers: kl.Pointer
    x_frames: kl.Pointer
    y_frames: kl.Pointer
    lights: kl.Pointer

    @classmethod
    def of(cls, device: Device, report: Report) -> "Curves":
        xp, (items, bands) = device.xp, report.x_frames.shape[:2]
        light = (
            xp.zeros((items, LIFTS + bands), np.float32) if report.light is None else report.light
        )
        arrays = report.powers, report.x_frames, report.y_frames, light
        return cls((report.powers.shape[2] - 1) // bands, *map(xp.ascontiguousarray, arrays))


def compensate(device: Device, data: Observations, layout: Layout, report: Report) -> Array:
    """Of shape (items, reference bands, height, width); NaN where a pixel is not valid."""
    items, bands, terms = report.powers.shape
    dtype = np.result_type(data.y.first.dtype, np.float32)
    result = device.xp.empty((items, bands, data.height, data.width), dtype)
    curves, cost = Curves.of(device, report), 50 + 0.2 * layout.span_pixels * terms * bands
    device.run(predict_spans, layout.spans, data, layout, curves, result, cost=cost)
    return result


def patched(device: Device, data: Observations, report: Report) -> Array:
    """The reference, in its own type, with the compensated image where there are weights.

    The bands come last.
    """
    (items, bands, terms), dtype = report.powers.shape, data.y.first.dtype
    layout, rounds = Layout.of((items, data.height, data.width), (0, 0)), dtype.kind != "f"
    ends = (0, 1) if dtype.kind == "b" else (-1e38, 1e38)
    if dtype.kind in "iu":
        ends = max(np.iinfo(dtype).min, -1e18), min(np.iinfo(dtype).max, 1e18)
    result = device.xp.empty((items, bands, data.height, data.width), dtype)
    device.run(
        patch_spans, layout.spans, data, layout, Curves.of(device, report), *map(float, ends),
        kl.Fixed(rounds), result, cost=50 + 0.1 * layout.span_pixels * terms * bands,
    )  # fmt: skip
    return result.transpose(0, 2, 3, 1)


@kl.element
def _predict(data: Observations, curves: Curves, place: Place, band: int) -> kl.Lanes:
    bands, degree, plane = data.x.bands, curves.degree, place.item * data.y.bands + band
    light = curves.lights + place.item * (LIFTS + bands)
    local_light = gain_and_offset(light, pixel_position(light, data, place))
    weights = curves.powers + plane * (1 + degree * bands)
    value = kl.lanes(weights[0], np.float64)
    for other in range(bands):
        own, part = band_light(light, local_light, other), kl.lanes(0, np.float64)
        x = read_scaled(data.x, place, other, data.width, curves.x_frames + 2 * place.item * bands)
        x = x * kl.cast(own.first, np.float64) + kl.cast(own.second, np.float64)
        for k in range(degree):
            part = (part + weights[1 + (degree - 1 - k) * bands + other]) * x
        value += part
    return value / curves.y_frames[2 * plane + 1] + curves.y_frames[2 * plane]


@kl.element
def _line(data: Observations, result: kl.Pointer, place: Place, band: int) -> kl.Pointer:
    return result + ((place.item * data.y.bands + band) * data.height + place.row) * data.width


@kl.kernel(kl.Scope.WARP)
def predict_spans(
    index: int, data: Observations, layout: Layout, curves: Curves, result: kl.Pointer
) -> None:
    span = locate(layout, index)
    for step in range((span.length + kl.LANES - 1) // kl.LANES):
        place = Place(span.item, span.row, span.column + step * kl.LANES)
        valid = weight_at(data, place, np.float32) > 0
        for band in range(data.y.bands):
            value = kl.where(valid, _predict(data, curves, place, band), math.nan)
            kl.store(_line(data, result, place, band), place.column, data.width, value)


@kl.kernel(kl.Scope.WARP)
def patch_spans(
    index: int, data: Observations, layout: Layout, curves: Curves, low: float, high: float,
    rounds: kl.Fixed, result: kl.Pointer,
) -> None:  # fmt: skip
    span = locate(layout, index)
    for step in range((span.length + kl.LANES - 1) // kl.LANES):
        place = Place(span.item, span.row, span.column + step * kl.LANES)
        wanted = read(data.weights, place, 0, data.width) != 0
        for band in range(data.y.bands):
            value = read(data.y, place, band, data.width)
            if kl.ballot(wanted) != 0:
                exact = min(
                    max(kl.where(wanted, _predict(data, curves, place, band), 0), low), high
                )
                if rounds != 0:
                    whole = kl.cast(kl.where(exact < 0, exact - 0.5, exact + 0.5), np.int64)
                    exact = kl.cast(whole, np.float64)
                value = kl.where(wanted, kl.cast(exact, result), value)
            kl.store(_line(data, result, place, band), place.column, data.width, value)
