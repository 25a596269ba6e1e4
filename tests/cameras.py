"""What a fixed camera sees: shifted views, exposures and restless scenes."""

import numpy as np
import pytest
from scipy import ndimage

SHIFT = (-4.3, 7.4)


def view(shape=(96, 128, 3), seed=0):
    """Detail at several scales, mostly shared by the bands."""
    rng, layers = np.random.default_rng(seed), []
    for _ in range(4):
        layer = sum(s * ndimage.gaussian_filter(rng.normal(size=shape[:2]), s) for s in (1, 3, 9))
        layers.append(layer / layer.std())
    colours = 120 + 30 * layers[3][..., None] + 8 * np.dstack(layers[:3])
    return colours if len(shape) == 3 else colours[..., 0]


def moved(scene, shift):
    return ndimage.shift(scene.astype(np.float32), (*shift, 0)[: scene.ndim], mode="reflect")


def shot(scene, gain=1.0, seed=0, noise=2.0):
    noisy = gain * scene + np.random.default_rng(seed).normal(0, noise, scene.shape)
    return np.clip(np.rint(noisy), 0, 255).astype(np.uint8)


def photograph(shared_data, name):
    path = shared_data / "change" / name / "reference.png"
    return pytest.importorskip("cv2").imread(str(path), -1)


def error(result, shift=SHIFT):
    return np.abs(np.subtract(result.shift, shift)).max()


class Garden:
    """A scene with waving leaves and a flickering screen, whose exposure varies."""

    def __init__(self, scene, leaves=None, seed=0):
        self.scene, self.rng, (h, w) = scene, np.random.default_rng(seed), scene.shape[:2]
        self.tree = np.s_[h // 20 : h // 20 + h // 2, w // 20 : w // 20 + w // 3]
        self.screen = np.s_[h // 10 : h // 3, 2 * w // 3 : 9 * w // 10]
        self.faint = np.s_[3 * h // 4 : 3 * h // 4 + 16, w // 2 : w // 2 + 16]
        self.strong = np.s_[h // 4 : h // 4 + 20, w // 8 : w // 8 + 20]
        leaves = view((h // 2, w // 3, 3), 5) * (0.7, 1, 0.6) if leaves is None else leaves
        self.leaves = leaves.astype(np.float32)

    def frame(self, objects=False, passer_by=False, shift=None):
        rng, scene, size = self.rng, self.scene.astype(np.float32), self.leaves.shape[:2]
        wind = [ndimage.zoom(rng.normal(0, 2, (6, 6)), np.divide(size, 6)) for _ in range(2)]
        places = np.indices(size) + wind
        bands = np.moveaxis(self.leaves, 2, 0)
        scene[self.tree] = np.dstack(
            [ndimage.map_coordinates(band, places, order=1, mode="reflect") for band in bands]
        )
        scene[self.screen] = np.array([0.7, 0.9, 1]) * rng.uniform(80, 200) + rng.normal(0, 8, 3)
        if passer_by:
            scene[tuple(slice(part.start - 6, part.stop + 6) for part in self.faint)] = 240
        if objects:
            scene[self.faint] += -20 if scene[self.faint].mean() > 100 else 20
            scene[self.strong] = (30, 30, 230)
        scene = scene if shift is None else moved(scene, shift)
        return shot(scene, rng.uniform(0.75, 1.15), rng.integers(1 << 30))

    def frames(self, count):
        return [self.frame() for _ in range(count)]
