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


def photograph(real_data, name):
    path = real_data / "change" / name / "reference.png"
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


def motion(shape, turn=0.0, zoom=1.0, tilt=(0, 0), shift=(0, 0), shear=0.0):
    """About the centre. A tilt of 0.1 makes one edge a tenth nearer than the middle."""
    centre, angle = (np.array(shape[1::-1]) - 1) / 2, np.radians(turn)
    cosine, sine = zoom * np.cos(angle), zoom * np.sin(angle)
    about = [[cosine, shear - sine, shift[0]], [sine, cosine, shift[1]], [*(tilt / centre), 1]]
    there = np.array([[1, 0, centre[0]], [0, 1, centre[1]], [0, 0, 1]])
    matrix = there @ about @ np.linalg.inv(there)
    return matrix / matrix[2, 2]


def seen_after(scene, transform):
    cv2 = pytest.importorskip("cv2")
    options = {"flags": cv2.INTER_LANCZOS4, "borderMode": cv2.BORDER_REFLECT}
    return cv2.warpPerspective(np.float32(scene), transform, scene.shape[1::-1], **options)


def miss(found, truth, shape):
    """In pixels: the root mean square over the part of the reference that the image shows."""
    size = np.array(shape[1::-1])
    points = np.vstack([np.indices((9, 9)).reshape(2, -1) * size[:, None] / 8, np.ones(81)])
    ours, true = ((matrix @ points)[:2] / (matrix @ points)[2] for matrix in (found, truth))
    shown = ((true >= 0) & (true <= size[:, None])).all(axis=0)
    return np.sqrt(np.mean(((ours - true)[:, shown] ** 2).sum(axis=0)))


def kind_of(transform):
    (a, b), (c, d) = transform[:2, :2]
    if transform[2, :2].any():
        return "perspective"
    if not np.allclose([a, b], [d, -c], 0, 1e-12):
        return "affine"
    if abs(np.hypot(a, b) - 1) > 1e-12:
        return "similarity"
    return "rigid" if b else "shift"


def washer(shape=(400, 480), seed=0):
    """A round part on a plain bench, with a few small marks that alone show how it is turned."""
    rng, places = np.random.default_rng(seed), np.indices(shape).T - np.divide(shape, 2)
    radii = np.linalg.norm(places, axis=2).T / min(shape)
    scene = (
        40 + 130.0 * (radii < 0.38) - 50 * (radii < 0.33) + 40 * (radii < 0.2) - 120 * (radii < 0.1)
    )
    for angle in rng.uniform(0, 2 * np.pi, 3):
        mark = 0.265 * min(shape) * np.array([np.cos(angle), np.sin(angle)])
        scene[min(shape) / 50 > abs(places - mark).max(axis=2).T] = 60
    return ndimage.gaussian_filter(scene, 0.8)
