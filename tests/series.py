"""Series of dates with seasons, clouds and planted changes."""

import numpy as np
from scipy import ndimage

FIELD, INSIDE = np.s_[30:60, 50:80], np.s_[32:58, 52:78]


def seasons(scene, count, dtype=np.uint8, seed=0):
    """The dates, where they are clear, and when each of two changes was first in view, or -1."""
    rng, (height, width, bands) = np.random.default_rng(seed), scene.shape
    began = np.full((height, width), count)
    began[height // 2 : 3 * height // 4, width // 8 : width // 3] = count // 3
    began[height // 3 : 2 * height // 3, 2 * width // 3 : 5 * width // 6] = 2 * count // 3
    dates, clear = np.empty((count, *scene.shape), dtype), np.ones((count, height, width), bool)
    for k in range(count):
        if 0 < k < count - 1:
            sky = ndimage.zoom(rng.normal(size=(5, 5)), (height / 5, width / 5), order=1)
            clear[k] = sky < 0.5
        seen = np.where((began <= k)[..., None], 0.6 * scene, scene)
        seen = 200 * (seen.clip(0) / 255) ** (1 + 0.2 * np.sin(k + np.arange(bands)))
        dates[k] = np.where(clear[k, ..., None], seen + rng.normal(0, 1.5, seen.shape), 255).clip(0)
    shows = clear & (np.arange(count)[:, None, None] >= began)
    return dates, clear, np.where(shows.any(axis=0), shows.argmax(axis=0), -1)
