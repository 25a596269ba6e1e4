"""Round shapes that the mixture gets wrong, fitted again by `ransac` on their surroundings.

A stem tapers and a pipe sags, so strips of one fit better than the whole. And a pipe that is
thin beside the gaps between its sampled points passes for a thick plane.
"""

from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, to_host
from .. import estimator
from ..limits import Limits
from ..model import Model
from ..rows import Stack
from ..state import FOUND
from .graph import NEIGHBOURS, Graph, links_between

_HELD = 0.9  # of a piece's rows, that the whole must hold
_GAIN = 1.1  # in rows, for which a round shape is worth replacing
_THICKEST = 1 / 4  # a whole's deviation, in radii
_BLURRED, _SHARPER = 1.3, 0.85  # a plane's scale, in the usual one; and a deviation, in that scale
_SLENDER = 5  # length over width
_TRIALS, _MOST_STEPS = 512, 64


class Piece(NamedTuple):
    choice: int  # its model's place in the list
    scale: float  # of its residuals


def _reached(links: np.ndarray, start: int, through: np.ndarray) -> np.ndarray:
    reached = np.arange(len(links)) == start
    while (further := links[reached].any(axis=0) & through & ~reached).any():
        reached |= further
    return reached


def _flooded(graph: Graph, reached: Array, through: Array) -> Array:
    for _ in range(_MOST_STEPS):
        if not bool((further := reached[graph.neighbours].any(axis=0) & through & ~reached).any()):
            break
        reached = reached | further
    return reached


def _around_long_axis(device: Device, own: Array, points: Array) -> Array | None:
    """Normals, if a piece is slender: a neighbourhood on a thin pipe goes all the way round.

    They point from the centre of a circle through its cross-section.
    """
    middle = own.mean(axis=0)
    own = own - middle
    variances, axes = np.linalg.eigh(to_host((own[:, :, None] * own[:, None]).sum(axis=0)))
    if not variances[2] > _SLENDER**2 * variances[1] >= _SLENDER**2 * variances[0] > 0:
        return None
    across = device.put(axes[:, :2] @ axes[:, :2].T)
    flat = (own[:, :, None] * across).sum(axis=1)
    pull = to_host((flat * (flat * flat).sum(axis=1)[:, None]).sum(axis=0))
    centre = axes[:, :2] @ (pull @ axes[:, :2] / (2 * variances[:2]))
    return ((points - middle)[:, :, None] * across).sum(axis=1) - device.put(centre)


def refit_round_shapes(
    device: Device, points: Array, graph: Graph, owners: Array, pieces: list[Piece],
    choices: list[tuple[Model, Limits]], usual: float, seed: int,
) -> tuple[Array, dict[int, tuple[int, np.void]]]:  # fmt: skip
    """New owners; and for each structure that was replaced, its choice of model and its state."""
    xp, count, replaced = device.xp, len(pieces), dict[int, tuple[int, np.void]]()
    if not (curved := [k for k, (model, _) in enumerate(choices) if model.curved]):
        return owners, replaced
    links, is_open = (
        links_between(device, graph, owners, count, NEIGHBOURS) > 0,
        np.ones(count, bool),
    )
    sizes = to_host(xp.bincount(owners + 1, minlength=count + 1))[1:]
    settings = estimator.Settings(max_trials=_TRIALS, seed=seed)
    for number in np.argsort(-sizes, kind="stable").tolist():
        was_open, is_open[number], (own, scale) = is_open[number], False, pieces[number]
        if not was_open or (own not in curved and scale < _BLURRED * usual):
            continue
        near = _reached(links, number, is_open)
        rows = xp.flatnonzero(device.put(np.append(near, own in curved))[owners[: len(points)]])
        mine, some = points[owners[: len(points)] == number], points[rows]
        for choice in [own] if own in curved else curved:
            is_pipe = choices[choice][0].normals
            normals = _around_long_axis(device, mine, some) if is_pipe else None
            stack = Stack(some, normals, None, np.array([0, len(rows)]))
            whole = estimator.fit(device, stack, *choices[choice], settings)
            state, inliers = whole.states[0], xp.zeros(len(owners), bool)
            most = np.inf if own in curved else _SHARPER * scale
            if state["status"] != FOUND or state["sigma"] > min(
                most, _THICKEST * whole.params()[0, -1]
            ):
                continue
            inliers[rows] = whole.inliers
            held = to_host(xp.bincount(owners + 1, inliers.astype(float), count + 1))[1:]
            if not (is_held := near & (held >= _HELD * sizes))[number]:
                continue
            joined = _reached(links, number, is_held)
            taken = _flooded(
                graph, device.put(np.append(joined, False))[owners], inliers & (owners < 0)
            )
            if own not in curved or joined.sum() > 1 or int(taken.sum()) > _GAIN * sizes[number]:
                owners, is_open = xp.where(taken, number, owners), is_open & ~joined
                replaced[number] = choice, state
                break
    return owners, replaced
