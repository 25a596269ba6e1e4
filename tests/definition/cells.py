"""Images in standard units, and their moments in cells of 4 x 4 pixels."""

from types import SimpleNamespace

import numpy as np

CELL, BLOCK, MOST_GROUPS, WILDEST, NO_ZERO = 4, 8, 16, 4096, 50


def quantile(values, weights, share):
    """The least value that has this share of the weight at or below it."""
    order = np.argsort(values)
    below = np.cumsum(weights[order], dtype=float)
    return values[order[np.searchsorted(below, share * below[-1])]]


def grey(values):
    """The mean of the bands."""
    return values @ np.full(values.shape[-1], 1 / values.shape[-1], values.dtype)


def pooled(values, side):
    """Sums over squares, of which there must be a whole number."""
    height, width = values.shape[0] // side, values.shape[1] // side
    rows = values.reshape(height, side, -1).sum(axis=1)
    return rows.reshape(height, width, side, *values.shape[2:]).sum(axis=2)


def describe(values, valid):
    """A band, from one pixel of each sampled cell."""
    low, centre, high = (quantile(values, valid, share) for share in (0.02, 0.5, 0.98))
    lowest, highest = values[valid].min(), values[valid].max()
    spread = (high - low) / 4 or (highest - lowest) / 16 or 1e-3 * (abs(centre) or 1)
    gaps = abs(np.diff(values.reshape(4, -1), axis=0))[
        valid.reshape(4, -1)[1:] & valid.reshape(4, -1)[:-1]
    ]
    step = gaps[gaps > 0].min(initial=spread / 16) / spread
    # Sensors saturate at 1.0 or just under a power of two. Other maxima are merely the brightest.
    full = 2 ** np.ceil(np.log2(max(highest, 1)))
    saturates = highest >= 0.99 * full and (full == 1 or full >= 256) and highest > lowest
    has_zero = low >= -0.1 * spread  # Ratios mean nothing in decibels or about a datum.
    lift = min(max(centre / spread, 0), 1e3) if has_zero else NO_ZERO
    return {
        "centre": centre,
        "spread": spread,
        "floor": max(step * step / 12, 1e-8),
        "lift": 1 if highest == lowest else lift,
        "top": (0.986 * full - centre) / spread if saturates else 1e6,
        "bottom": -centre / spread if lowest == 0 < highest else -1e6,
    }


def describe_pair(reference, image, valid):
    """From the probes. Decibels may happen to be positive in one, and negative in the other."""
    u, v = ([describe(band, valid) for band in one.T.astype(float)] for one in (reference, image))
    for first, second in zip(u, v, strict=True) if len(u) == len(v) else ():
        if NO_ZERO in (first["lift"], second["lift"]):
            first["lift"] = second["lift"] = NO_ZERO
    return u, v


def standardise(image, valid, bands):
    """Each pixel's standard value and its square, for at most 16 groups of neighbouring bands."""
    traits = {name: np.array([band[name] for band in bands], float) for name in bands[0]}
    values = np.where(valid[..., None], (image - traits["centre"]) / traits["spread"], 0)
    values = np.clip(values, -WILDEST, WILDEST).astype(np.float32)
    squares = values * values
    if len(bands) > MOST_GROUPS:
        starts = np.arange(MOST_GROUPS + 1) * len(bands) // MOST_GROUPS

        def grouped(one):
            return np.add.reduceat(one, starts[:-1], -1) / np.diff(starts).astype(one.dtype)

        traits = {name: grouped(one) for name, one in traits.items()}
        traits["top"][:], traits["bottom"][:] = 1e6, -1e6
        values, squares = grouped(values), grouped(squares)
    traits = {name: one if name == "centre" else np.float32(one) for name, one in traits.items()}
    return values, squares, SimpleNamespace(**traits)


def _places(shape, side, height, width):
    """The terms of a quadratic of the position, which runs from -1 to 1."""
    rows, columns = side * (np.indices(shape, np.float32) + 0.5)
    x, y = 2 * columns / width - 1, 2 * rows / height - 1
    return np.stack([x, y, x * x - 1 / 3, x * y, y * y - 1 / 3], axis=-1)


def prepare(reference, image, valid, blocks=None):
    """The pixels, the cells and the sample. `blocks` are the numbers of its blocks of 8 x 8."""
    height, width = valid.shape
    margins = (0, -height % BLOCK), (0, -width % BLOCK)
    valid = np.pad(valid, margins)
    if blocks is None:
        blocks = np.random.default_rng(0).permutation(np.flatnonzero(pooled(valid, BLOCK)))[:1024]
    down, across = np.divmod(blocks, valid.shape[1] // BLOCK)
    sample = 2 * down + [[0], [0], [1], [1]], 2 * across + [[0], [1], [0], [1]]
    sample = tuple(one.ravel() for one in sample)
    # A cell's probe is its first valid pixel, counting from the sixth.
    down, across = np.divmod((np.arange(16) + 5) % 16, CELL)
    first = valid[CELL * sample[0][:, None] + down, CELL * sample[1][:, None] + across].argmax(
        axis=1
    )
    probes = CELL * sample[0] + down[first], CELL * sample[1] + across[first]
    reference, image = (np.pad(one, (*margins, (0, 0))) for one in (reference, image))
    u_bands, v_bands = describe_pair(reference[probes], image[probes], valid[probes])
    u, uu, u_traits = standardise(reference, valid, u_bands)
    v, vv, v_traits = standardise(image, valid, v_bands)
    count = pooled(np.float32(valid), CELL)

    def mean(values):
        return pooled(values, CELL) / np.maximum(count, 1).reshape(
            *count.shape, *[1] * (values.ndim - 2)
        )

    cells = SimpleNamespace(u=mean(u), uu=mean(uu), v=mean(v), vv=mean(vv), share=count / 16)
    grey_u, grey_v = grey(u), grey(v)
    cells.grey_u, cells.grey_v = grey(cells.u), grey(cells.v)
    cells.var_u = np.maximum(mean(grey_u * grey_u) - cells.grey_u**2, 0)
    cells.var_v = np.maximum(mean(grey_v * grey_v) - cells.grey_v**2, 0)
    cells.cov = mean(grey_u * grey_v) - cells.grey_u * cells.grey_v
    cells.place, cells.pixel_variance = (
        _places(count.shape, CELL, height, width),
        np.ones_like(count),
    )
    place = _places(valid.shape, 1, height, width)
    pixels = SimpleNamespace(u=u, uu=uu, v=v, vv=vv, share=np.float32(valid), place=place)
    return SimpleNamespace(
        pixels=pixels, cells=cells, u=u_traits, v=v_traits, sample=sample, probes=probes,
        shape=(height, width),
    )  # fmt: skip


def taken(record, places):
    return SimpleNamespace(**{name: one[places] for name, one in vars(record).items()})
