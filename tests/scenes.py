"""Made image pairs with known changes, and ways to judge a mask."""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage


def texture(shape, seed=0, grain=6):
    """Smooth, from 0 to 1."""
    noise = np.random.default_rng(seed).random(shape)
    smooth = ndimage.gaussian_filter(noise, [grain / 3, grain / 3, 0][: len(shape)])
    return (smooth - smooth.min()) / np.ptp(smooth)


def block(shape, share, corner=(0, 0)):
    truth = np.zeros(shape[:2], bool)
    height, width = (round(side * share**0.5) for side in shape[:2])
    truth[corner[0] : corner[0] + height, corner[1] : corner[1] + width] = True
    return truth


def photograph(scene, seed, noise=1.5, dtype=np.uint8):
    values = scene + np.random.default_rng(seed).normal(0, noise, scene.shape)
    values = np.clip(values.round(), 0, 255).astype(dtype)
    values.flags.writeable = False
    return values


def pair(shape=(72, 101), share=0.08, seed=0, dtype=np.uint8):
    """A reference, a darker image on a curve, and the block that changed."""
    base, truth = texture(shape, seed), block(shape, share, (9, 13))
    before, after = 30 + 150 * base, 20 + 60 * base + 50 * base**2
    after[truth] += 45
    return (
        photograph(before, seed + 1, dtype=dtype),
        photograph(after, seed + 2, dtype=dtype),
        truth,
    )


def kappa(found, truth):
    found, changed = found[truth != 128], truth[truth != 128] == 255
    chance = found.mean() * changed.mean() + (1 - found.mean()) * (1 - changed.mean())
    return (np.mean(found == changed) - chance) / (1 - chance)


def views(array):
    """The same values in awkward layouts."""
    wide = np.repeat(np.repeat(array, 2, axis=0), 2, axis=1)
    yield "transposed", np.asfortranarray(array)
    yield "reversed", array[::-1, ::-1].copy()[::-1, ::-1]
    yield "strided", wide[::2, ::2]
    yield "big-endian", array.astype(array.dtype.newbyteorder(">"))


def noisy_box(count, noise=0.2, strays=0.05, seed=0):
    """Points on a unit cube, their normals, and their distances from an edge in point spacings.

    The noise is in point spacings too. The last points are strays, with NaN for both.
    """
    rng, spacing = np.random.default_rng(seed), (6 / count) ** 0.5
    points, axis = rng.random((count, 3)), rng.integers(3, size=count)
    points[np.arange(count), axis] = rng.integers(2, size=count)
    from_edge = np.sort(np.minimum(points, 1 - points), axis=1)[:, 1] / spacing
    points += rng.normal(0, noise * spacing, points.shape)
    extra = int(strays * count)
    scattered = points[:extra] + rng.uniform(-5 * spacing, 5 * spacing, (extra, 3))
    normals = np.vstack([np.eye(3)[axis], np.full((extra, 3), np.nan)])
    return np.vstack([points, scattered]), normals, np.append(from_edge, np.full(extra, np.nan))


def degrees_between(normals, others):
    return np.degrees(np.arccos(np.minimum(abs(np.sum(normals * others, axis=-1)), 1)))


def read_raster(path):
    """As the commands see a file: (bands, height, width), and where it is valid or None."""
    from gpuoutlier.io.rasters import open_pair

    with open_pair(path, path) as files:
        shape = files.bands[0], files.grid.height, files.grid.width
        pixels, again = np.empty((2, *shape), files.dtypes[0])
        return SimpleNamespace(pixels=pixels, valid=files.read(0, 0, pixels, again))
