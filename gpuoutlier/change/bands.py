"""What the sample tells of each band on its own: its standard unit, its step and its ends."""

from typing import NamedTuple

from ..backend import Device, language as kl
from ..regression.observations import LARGEST
from .columns import Table, chunk_of, extent, quantile
from .fill import Fills, sample_without_fill
from .sample import Sample
from .scene import Scene

# In standard units: the variance of rounding, the height of the centre above zero, and the values
# beyond which the band is clipped. Last, the unit itself, and the least step between values.
FLOOR, LIFT, TOP, BOTTOM, SPREAD, STEP, TRAITS = range(7)
UNCLIPPED = 1e6
NO_ZERO = 50.0  # a lift so high that a ratio is a difference


class Bands(NamedTuple):
    frames: kl.Pointer  # (items, bands, 2): the centre and one over the spread
    traits: kl.Pointer  # (items, bands, TRAITS)


class DescribedSample(NamedTuple):
    sample: Sample
    fills: Fills
    bands: Bands


def describe(device: Device, scene: Scene) -> DescribedSample:
    sample, fills = sample_without_fill(device, scene)
    size = sample.items, sample.bands
    bands = Bands(
        device.xp.empty((*size, 2), sample.probes.dtype), device.xp.empty((*size, TRAITS))
    )
    device.run(describe_band, sample.items * sample.bands, sample, bands, cost=sample.chunks * 600)
    return DescribedSample(sample, fills, bands)


@kl.element
def _least_gap(table: Table, band: int, valid: int) -> float:
    negated = kl.lanes(-LARGEST, table.cells)
    for chunk in kl.spread(table.chunks):
        if chunk & 3 != 0:
            row, before = chunk_of(table, chunk), chunk_of(table, chunk - 1)
            gap = abs(row[band] - before[band]) * row[valid] * before[valid]
            negated = max(negated, kl.where(gap > 0, -gap, -LARGEST))
    return -kl.block_max(negated)


@kl.kernel(kl.Scope.BLOCK)
def describe_band(index: int, sample: Sample, bands: Bands) -> None:
    """Everything follows from the values, not the dtype, so that a converted image fares alike."""
    item = index // sample.bands
    band = index % sample.bands
    valid = sample.bands
    chunks = 4 * sample.chunks
    table = Table(kl.as_lanes(sample.probes) + item * chunks * (valid + 1), valid + 1, chunks)
    low, high = quantile(table, band, valid, 0.02), quantile(table, band, valid, 0.98)
    centre, ends = quantile(table, band, valid, 0.5), extent(table, band, valid)
    varies, unit = ends.high > ends.low, (high - low) / 4
    if unit == 0:
        unit = (
            (ends.high - ends.low) / 16 if varies else 1e-3 * (abs(centre) if centre != 0 else 1.0)
        )
    unit = max(unit, 1e-30)
    gap = _least_gap(table, band, valid) / unit
    step = min(gap, 1 / 16)
    # Sensors saturate at 1.0 or just under a power of two. Other maxima are merely the brightest.
    full = 1.0
    while full < ends.high:
        full *= 2
    saturates = varies and ends.high >= 0.99 * full and (full == 1 or full >= 256)
    has_zero = low >= -0.1 * unit  # Ratios mean nothing in decibels or about a datum.
    if kl.leader():
        bands.frames[2 * index], bands.frames[2 * index + 1] = centre, 1 / unit
        traits = bands.traits + index * TRAITS
        traits[FLOOR], traits[SPREAD], traits[STEP] = max(step * step / 12, 1e-8), unit, gap
        traits[LIFT] = (
            1.0 if not varies else min(max(centre / unit, 0.0), 1e3) if has_zero else NO_ZERO
        )
        traits[TOP] = (0.986 * full - centre) / unit if saturates else UNCLIPPED
        traits[BOTTOM] = -centre / unit if varies and ends.low == 0 else -UNCLIPPED
