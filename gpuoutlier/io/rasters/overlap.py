"""Which pixels of one grid another covers."""

import numpy as np

from ...windows import Window
from . import geometry
from .grid import Grid

_SAMPLES = 33


def overlap(source: Grid, target: Grid, within: Window) -> Window | None:
    """The bounding window of the target's pixels whose centres lie on the source."""
    frame = geometry.box_of(within)
    extent = (0, 0, source.width, source.height)
    near = (-0.5, -0.5, source.width + 0.5, source.height + 0.5)

    def on_source(points: np.ndarray) -> np.ndarray:
        return points[:, geometry.inside(geometry.carry(points, target, source), near)]

    outline = geometry.carry(geometry.outline(source), source, target)
    is_closed = bool(np.isfinite(outline).all())
    points = geometry.clip(outline, frame) if is_closed else np.empty((2, 0))
    slack = np.zeros(2)
    if geometry.reprojects(source.crs, target.crs):
        # The outline of a continent or a globe may tear or fold in the target's CRS.
        confirmed = on_source(points)
        inner = geometry.carry(geometry.lattice(extent, _SAMPLES), source, target)
        samples = np.hstack([geometry.lattice(frame, _SAMPLES), inner])
        samples = on_source(samples[:, geometry.inside(samples, frame)])
        if confirmed.size < points.size or not confirmed.size:
            slack = np.array([within.width, within.height]) / (_SAMPLES - 1)
        elif samples.size:
            beyond = np.ptp(np.hstack([confirmed, samples]), 1) - np.ptp(confirmed, 1)
            slack = (beyond > 1) * np.array([within.width, within.height]) / (_SAMPLES - 1)
        points = np.hstack([confirmed, samples])
    if not points.size:
        return None
    left, top = np.ceil(points.min(1) - slack - 0.500001).astype(int).tolist()
    right, bottom = np.ceil(points.max(1) + slack - 0.500001).astype(int).tolist()
    return Window(top, left, bottom, right).meet(within)
