"""The curve of each single band, for images whose bands the fit saw only in groups.

It is fitted only when asked for, to the probes, with the weights that the fit ended with. A band's
terms are the image's groups and the image's band that lies at the same place in the spectrum.
"""

from typing import Any, NamedTuple

import numpy as np

from ...backend import Array, language as kl
from ..sample import Sample
from .model import Groups
from .table import WEIGHT, table_pitch

_RIDGE = 1e-6


class Probes(NamedTuple):
    values: Array  # (items, probes, bands), in standard units
    weights: Array

    @classmethod
    def of(cls, xp: Any, sample: Sample, frames: Array, table: Array, groups: Groups) -> "Probes":
        values = sample.probes.reshape(sample.items, -1, sample.bands + 1, kl.LANES).transpose(
            0, 1, 3, 2
        )
        values = values.reshape(sample.items, -1, sample.bands + 1)
        weights = table.reshape(sample.items, -1, table_pitch(groups), kl.LANES)[:, :, WEIGHT]
        weights = weights.reshape(sample.items, -1) * values[..., -1]
        standard = xp.where(weights[..., None] > 0, values[..., :-1] - frames[:, None, :, 0], 0)
        limit = 100 / frames[:, None, :, 1]
        return cls(xp.clip(standard, -limit, limit) * frames[:, None, :, 1], weights)


def band_curves(
    xp: Any, values: Array, weights: Array, bands: int, groups: int
) -> tuple[Array, Array]:
    """For one pair: the coefficients of each of the reference's `bands`, and its deviation."""
    y, x, weights = (
        one.astype(np.float64) for one in (values[:, :bands], values[:, bands:], weights)
    )
    count, image_bands = x.shape
    edges = xp.arange(groups + 1) * image_bands // groups
    members = (xp.arange(image_bands)[:, None] >= edges[:-1]) & (
        xp.arange(image_bands)[:, None] < edges[1:]
    )
    averages = members / members.sum(axis=0)
    shared = xp.concatenate([xp.ones((count, 1)), x @ averages, (x * x) @ averages], axis=1)
    nearest = (2 * xp.arange(bands) + 1) * image_bands // (2 * bands)
    weights = weights / (weights.sum() + 1e-30)

    # Take the shared terms out of the rest, fit each band's own two, and put them back.
    gram = (shared.T * weights) @ shared + _RIDGE * xp.eye(shared.shape[1])
    columns = xp.stack([x[:, nearest], x[:, nearest] ** 2, y])
    along = xp.linalg.solve(gram, shared.T * weights) @ columns
    rest = (columns - shared @ along).transpose(2, 0, 1)
    products = (rest * weights) @ rest.transpose(0, 2, 1)
    own = xp.linalg.solve(products[:, :2, :2] + _RIDGE * xp.eye(2), products[:, :2, 2:])[:, :, 0]
    variances = products[:, 2, 2] - (own * products[:, :2, 2]).sum(axis=1)
    # The fit has used up some of the noise in the probes.
    variances /= xp.maximum(1 - (shared.shape[1] + 2) * (weights @ weights), 0.25)
    common = (along[2] - along[0] * own[:, 0] - along[1] * own[:, 1]).T

    is_own = nearest[:, None] == xp.arange(image_bands)
    parts = (
        common[:, 1 + k * groups :][:, :groups] @ averages.T + is_own * own[:, k, None]
        for k in range(2)
    )
    return xp.concatenate([common[:, :1], *parts], axis=1), xp.sqrt(xp.maximum(variances, 0))
