"""Writes small rasters, and reads pairs of them back. Import it only if rasterio is there."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import rasterio
from rasterio import Affine

from gpuoutlier.io.rasters import open_pair

UTM, EAST, NORTH = "EPSG:32633", 700_000, 5_400_000


def at(column=0.0, row=0.0, size=10.0):
    """In pixels of 10 m from the usual corner."""
    return {
        "crs": UTM,
        "transform": Affine(size, 0, EAST + 10 * column, 0, -size, NORTH - 10 * row),
    }


def noise(*shape, dtype=np.uint16, seed=0):
    return np.random.default_rng(seed).uniform(1, 250, shape).astype(dtype)


def write(name, pixels, descriptions=(), **profile):
    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    if str(name).endswith(".jp2"):
        profile |= {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    size = dict(zip(("count", "height", "width"), pixels.shape, strict=True))
    with rasterio.open(Path(name), "w", dtype=pixels.dtype, **size, **profile) as dataset:
        dataset.write(pixels)
        for number, text in enumerate(descriptions, 1):
            dataset.set_band_description(number, text)
    return name


def buffers(pair, height, width, fill=7):
    shapes = zip(pair.bands, pair.dtypes, strict=True)
    return [np.full((bands, height, width), fill, dtype) for bands, dtype in shapes]


def read(reference, image, **options):
    """All of a pair, having checked that any windows, from several threads, give the same."""
    with open_pair(reference, image, **options) as pair:
        size = pair.grid.height, pair.grid.width
        whole = buffers(pair, *size)
        valid = pair.read(0, 0, *whole)
        assert valid is None or not valid.all()
        valid = np.ones(size, bool) if valid is None else valid
        rng = np.random.default_rng(1)
        for cuts in (1, 4):
            edges = [np.unique([0, n - 1, n, *rng.integers(0, n, cuts)]).tolist() for n in size]
            rows, columns = ([slice(*e[k : k + 2]) for k in range(len(e) - 1)] for e in edges)
            parts, seen = buffers(pair, *size, fill=9), np.zeros(size, bool)
            if cuts == 1:
                parts = [np.moveaxis(np.moveaxis(part, 0, 2).copy(), 2, 0) for part in parts]

            def fill(window, parts=parts, seen=seen):
                found = pair.read(*(s.start for s in window), *(p[:, *window] for p in parts))
                seen[window] = True if found is None else found

            windows = [(row, column) for row in rows for column in columns]
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(fill, [windows[k] for k in rng.permutation(len(windows))]))
            assert np.array_equal(seen, valid)
            assert [part.tobytes() for part in parts] == [part.tobytes() for part in whole]
        facts = {name: value for name, value in vars(pair).items() if name[0] != "_"}
    return SimpleNamespace(reference=whole[0], image=whole[1], valid=valid, **facts)
