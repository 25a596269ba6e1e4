"""The image as the reference's camera would have seen it: the light, then the fitted curve."""

import math

import numpy as np

from ..backend import Array, Device, language as kl
from ..morphology.bits import Layout, locate
from ..regression.observations import Observations, Place, read_scaled, weight_at
from .fitted import Report
from .lighting import LIFTS, band_light, gain_and_offset, pixel_position


def compensate(device: Device, data: Observations, layout: Layout, report: Report) -> Array:
    """Of shape (items, reference bands, height, width); NaN where a pixel is not valid."""
    xp, (items, bands, terms) = device.xp, report.powers.shape
    dtype = np.result_type(data.y.first.dtype, np.float32)
    result = xp.empty((items, bands, data.height, data.width), dtype)
    even = xp.zeros((items, LIFTS + data.x.bands), np.float32)
    light = even if report.light is None else report.light
    arrays = map(xp.ascontiguousarray, (report.powers, report.x_frames, report.y_frames, light))
    degree, cost = (terms - 1) // data.x.bands, 50 + 0.2 * layout.span_pixels * terms * bands
    device.run(predict_spans, layout.spans, data, layout, degree, *arrays, result, cost=cost)
    return result


@kl.kernel(kl.Scope.WARP)
def predict_spans(
    index: int, data: Observations, layout: Layout, degree: int, powers: kl.Pointer,
    x_frames: kl.Pointer, y_frames: kl.Pointer, lights: kl.Pointer, result: kl.Pointer,
) -> None:  # fmt: skip
    span, bands = locate(layout, index), data.x.bands
    light, frames = lights + span.item * (LIFTS + bands), x_frames + 2 * span.item * bands
    for step in range((span.length + kl.LANES - 1) // kl.LANES):
        place = Place(span.item, span.row, span.column + step * kl.LANES)
        valid = weight_at(data, place, np.float32) > 0
        local_light = gain_and_offset(light, pixel_position(light, data, place))
        for band in range(data.y.bands):
            plane = span.item * data.y.bands + band
            weights = powers + plane * (1 + degree * bands)
            value = kl.lanes(weights[0], np.float64)
            for other in range(bands):
                own, part = band_light(light, local_light, other), kl.lanes(0, np.float64)
                x = read_scaled(data.x, place, other, data.width, frames)
                x = x * kl.cast(own.first, np.float64) + kl.cast(own.second, np.float64)
                for k in range(degree):
                    part = (part + weights[1 + (degree - 1 - k) * bands + other]) * x
                value += part
            value = value / y_frames[2 * plane + 1] + y_frames[2 * plane]
            line = result + ((plane * data.height + span.row) * data.width + span.column)
            kl.store(line, step * kl.LANES, span.length, kl.where(valid, value, math.nan))
