"""Takes fits out of their frames, in NumPy. Each array has one row a fit."""

import numpy as np

_IDENTITIES = {dimension: np.eye(dimension + 1) for dimension in (2, 3)}


def halves(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return centres[:, : centres.shape[1] // 2], centres[:, centres.shape[1] // 2 :]


def upright(vectors: np.ndarray, leading: int | None = None) -> np.ndarray:
    """With the sign that makes the largest of the `leading` components positive."""
    largest = np.nan_to_num(abs(vectors[:, :leading])).argmax(axis=1)[:, None]
    return vectors * np.where(np.take_along_axis(vectors, largest, 1) < 0, -1, 1) + 0.0


def hyperplanes(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    normals = params[:, :-1]
    offsets = params[:, -1:] * scales - (normals * centres).sum(axis=1, keepdims=True)
    return upright(np.hstack([normals, offsets]), normals.shape[1])


def balls(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.hstack([params[:, :-1] * scales + centres, params[:, -1:] * scales])


def axes(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A point, a direction and any lengths that follow."""
    points = params[:, :3] * scales + centres
    return np.hstack([points, upright(params[:, 3:6]), params[:, 6:] * scales])


def similarities(shifts: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Homogeneous matrices that scale and then shift."""
    matrices = _IDENTITIES[shifts.shape[1]] * factors[:, :, None]
    matrices[:, :-1, -1], matrices[:, -1, -1] = shifts, 1
    return matrices


def transforms(matrices: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    source, target = halves(centres)
    return similarities(target, scales) @ matrices @ similarities(-source / scales, 1 / scales)


def affinities(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """From a square matrix, row by row, and then a shift. The source may have its own unit."""
    size = centres.shape[1] // 2
    linear, (source, target) = params[:, :-size].reshape(-1, size, size), halves(centres)
    linear, scales = linear * (scales[:, -1:] / scales[:, :1])[:, :, None], scales[:, -1:]
    # `@` would round by the memory's layout, which a batch changes.
    shifts = params[:, -size:] * scales + target - (linear * source[:, None]).sum(axis=2)
    matrices = similarities(shifts, scales)
    matrices[:, :size, :size] = linear
    return matrices


def unpublished(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """For a model that never leaves its frame."""
    return params
