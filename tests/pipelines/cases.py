"""The scenes and methods on which tiles and chunks must agree with whole arrays."""

import numpy as np

import gpuoutlier as go

METHODS = {
    "adaptive": go.Adaptive(),
    "open-close": go.Adaptive(cleanup="open-close", footprint=(2, 4)),
    "none": go.Adaptive(cleanup="none"),
    "rerun": go.Rerun(threshold=1.0, footprint=3),
}


def scene(shape, bands, dtype, seed=0):
    """Texture, uneven light, a slight shift and speckled changes, so that every seam matters."""
    rng, (height, width) = np.random.default_rng(seed), shape
    coarse = rng.uniform(40, 180, (bands, height // 4 + 1, width // 4 + 2)).astype(np.float32)
    texture = coarse.repeat(4, axis=1).repeat(4, axis=2)[:, :height]
    before = texture[..., :width] + rng.standard_normal((bands, *shape), np.float32)
    after = (0.8 * texture[..., :width] + 0.2 * texture[..., 1 : width + 1]) * np.linspace(
        0.8, 1.1, width, dtype=np.float32
    )
    after += rng.standard_normal(after.shape, np.float32)
    after[:, height // 3 : height // 2] += 60 * (
        rng.random((height // 2 - height // 3, width)) < 0.6
    )
    after[:, -height // 3 :, -width // 3 :] = 250
    return before.astype(dtype), after.astype(dtype)
