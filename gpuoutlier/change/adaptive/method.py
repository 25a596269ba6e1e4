"""Puts the steps of `Adaptive` together."""

from dataclasses import dataclass

import numpy as np

from ...backend import Array, Device, language as kl
from ...morphology.bits import Layout
from ...regression.observations import Observations
from ..bands import DescribedSample
from ..fitted import Marks, Report
from ..lighting import LIFTS
from ..methods import Adaptive
from ..sample import CELL, chunk_count, sample_bytes
from ..scene import NoisyScene, PixelVariance, Scene
from .curves import NUMBERS
from .fit import fit_models
from .grid import COARSE, ODDS, OWN, ring_row_bytes
from .model import MODEL, MOST_GROUPS, MOST_TERMS, Groups
from .moments import Reader
from .scan import Scan
from .table import table_pitch, tabulate
from .wide import Probes, band_curves


def _groups(reference_bands: int, image_bands: int) -> Groups:
    return Groups(min(reference_bands, MOST_GROUPS), min(image_bands, MOST_GROUPS))


def item_bytes(height: int, width: int, reference_bands: int, image_bands: int) -> int:
    bands = reference_bands + image_bands
    columns = 4 * table_pitch(_groups(reference_bands, image_bands))
    table = 4 * chunk_count(height, width, bands) * kl.LANES * columns
    ring = min(height // CELL + 3 * COARSE, 8 * COARSE) * ring_row_bytes(width)
    return sample_bytes(height, width, bands) + table + 8 * NUMBERS + ring


@dataclass(frozen=True)
class AdaptiveFit:
    device: Device
    reader: Reader
    models: Array
    pixel_variance: PixelVariance
    threshold: float | None
    reference_bands: int
    probes: Probes | None  # if the bands were grouped

    @property
    def usable(self) -> Array:
        return self._field("sampled") > 0

    def scan(self, data: Observations, layout: Layout, marks: Marks) -> None:
        scan = self._scan(data, self.device.workspace // 2)
        if self.threshold is None and not marks.scored:
            scan.decide(layout, marks)
        else:
            scan.score(layout, (self.threshold or 1.0) ** 2, marks)

    def cell_energies(self, data: Observations) -> Array:
        """Of a whole scene: the cells' squared residuals, over that of a usual one."""
        logs = self._scan(data, 1 << 62).cells(OWN)
        return (self.device.xp.exp2(logs) - 1) * self._field("pixel_unit")[:, None, None]

    def cell_odds(self, data: Observations) -> Array:
        """Of a whole scene: the cells' log-odds of change."""
        return self._scan(data, 1 << 62).cells(ODDS)

    def _field(self, name: str) -> Array:
        return kl.field_of(self.models, MODEL, name)

    def _scan(self, data: Observations, room: int) -> Scan:
        return Scan(self.device, data, self.reader, self.models, self.pixel_variance, room)

    def notes(self) -> list[str]:
        return self.reader.fills.notes()

    def report(self) -> Report:
        def exact(name: str) -> Array:
            return self._field(name).astype(np.float64)

        xp, p = self.device.xp, self.reference_bands
        frames, groups, light = self.reader.frames.astype(np.float64), self.reader.groups, None
        if self.probes is None:
            curves = exact("curves")[:, : p * MOST_TERMS].reshape(-1, p, MOST_TERMS)
            powers, sigma = curves[..., : 1 + 2 * groups.v], exact("sigma")[:, :p]
            light = self._field("light")[:, : LIFTS + groups.v]
        else:
            fits = [band_curves(xp, *one, p, groups.v) for one in zip(*self.probes, strict=True)]
            powers, sigma = (xp.stack(parts) for parts in zip(*fits, strict=True))
        given = None if self.threshold is None else xp.full(len(self.models), self.threshold)
        return Report(
            threshold=exact("threshold") if given is None else given,
            sigma=sigma / frames[:, :p, 1],
            powers=powers,
            x_frames=frames[:, p:],
            y_frames=frames[:, :p],
            light=light,
            framed_history=exact("history"),
            converged=self._field("converged") > 0,
        )


def fit(device: Device, scene: Scene, method: Adaptive, described: DescribedSample) -> AdaptiveFit:
    sample, fills, bands = described
    p, size = sample.reference_bands, (scene.height, scene.width)
    groups = _groups(p, sample.bands - p)
    reader = Reader(groups, bands.frames, fills)
    pixel_variance = (
        scene.pixel_variance if isinstance(scene, NoisyScene) else PixelVariance(fills.rules, 0, 0)
    )
    table = tabulate(device, sample, reader, pixel_variance, *size)
    models = fit_models(device, sample, groups, bands.traits, table, *size)
    if pixel_variance.caution:
        kl.field_of(models, MODEL, "caution")[:] = pixel_variance.caution
    grouped = sum(groups) < sample.bands
    probes = Probes.of(device.xp, sample, bands.frames, table, groups) if grouped else None
    threshold = None if method.threshold is None else min(float(method.threshold), 1e17)
    unrolled = reader._replace(groups=Groups(*map(kl.Fixed, groups)))
    return AdaptiveFit(device, unrolled, models, pixel_variance, threshold, p, probes)
