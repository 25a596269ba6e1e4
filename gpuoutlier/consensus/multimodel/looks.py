"""Labels all the rows. In a large scan it looks again at what the sharp structures leave.

A pipe is a few rows of a sample of a room, but most of a sample of what is not its walls.
"""

import numpy as np

from ...backend import Array, Device, language as kl, to_host
from ...errors import InputError
from ...neighbours.nearest import Ordered
from ...regression.observations import LARGEST
from ..limits import Limits
from ..model import Model
from ..rows import Stack
from . import segmentation
from .graph import NEIGHBOURS
from .labels import UNEXPLAINED, claim
from .segmentation import Found, labels_of_repeats, look_at, usual_of

_MANY_ROWS = 500_000  # from which the larger sample costs little beside the labelling
_MOST_LOOKS = 4
_MOST_LEFT, _LEAST_LEFT = 0.7, 50  # the share of the rows, and their number, worth another look
# In the usual deviation of the first look: what may be several small things, blurred; and the
# most that a later look may add, since it has only scraps left of anything rough.
_BLURRED, _ROUGHEST = 1.6, 2.5
_FINEST = 0.25  # and the least. The sweep of a scanner is an exact plane.
# The most of all the rows that may be left, since a sample of many shows little that is new. With
# planes alone it is less: small ones are mostly facets of rough things.
_WORTHWHILE = {True: 0.3, False: 0.1}
_SPARSE = 3.0  # times the usual radius of a neighbourhood
_MOST_SIFTED = 200_000  # rows
_REPLACED = 0.75  # of a blurred structure's rows, that much sharper ones must take


def segment(
    device: Device, stack: Stack, choices: list[tuple[Model, Limits]], least: int, seed: int
) -> tuple[Array, list[Found]]:
    """A label for each row, and the structures, in no order. Some may have too few rows."""
    first, second, valid, _ = (None if one is None else device.put(one) for one in stack.arrays)
    stack = Stack(first, second, valid, stack.starts)
    most = segmentation.SAMPLE_ROWS[len(stack.first) >= _MANY_ROWS]
    look = look_at(device, stack, choices, least, seed, most)
    if isinstance(look, str):
        raise InputError(look)
    if look is None:
        return device.xp.full(len(stack.first), UNEXPLAINED, np.int32), []
    found = list(look.found.values())
    if look.state["complete"]:
        return labels_of_repeats(device, stack, choices[0][0], look), found
    usual = usual_of([(one.state["sigma"], one.expected) for one in found])
    radius = (
        usual_of([(_radius_in_scan(one), one.expected) for one in found]) if look.is_cloud else 0
    )
    is_round = any(model.curved for model, _ in choices)
    worthwhile = _WORTHWHILE[is_round] * len(stack.first)

    def with_later(stack: Stack, found: list[Found], looks: int) -> tuple[Array, list[Found]]:
        is_blurred = np.array([one.state["sigma"] > _BLURRED * usual for one in found])
        labels = _labels(device, stack, found, is_blurred)
        if not looks:
            return labels, found
        is_open = device.put(np.append(is_blurred, [False, True]))[labels]
        rest = device.xp.flatnonzero(is_open if stack.valid is None else is_open & stack.valid)
        rest = rest[(abs(stack.first[rest]) < LARGEST).all(axis=1)]
        if not max(_LEAST_LEFT, least) <= len(rest) <= min(_MOST_LEFT * len(labels), worthwhile):
            return labels, found
        step = len(rest) // _MOST_SIFTED + 1
        rest = _dense(device, stack.first, rest[::step], _SPARSE * radius * step**0.5)
        if len(rest) < _LEAST_LEFT:
            return labels, found
        left = stack.only(rest)
        again = look_at(device, left, choices, least, seed + looks, most, usual)
        if again is None or isinstance(again, str):
            return labels, found
        if not _is_credible(list(again.found.values()), usual).any():
            return labels, found
        theirs, later = with_later(left, list(again.found.values()), looks - 1)
        kept = _standing(device, found, labels[rest], later, theirs, usual)
        if len(kept) == len(found) and all(a is b for a, b in zip(kept, found, strict=True)):
            return labels, found
        return _labels(device, stack, kept, np.ones(len(kept), bool)), kept

    labels, found = with_later(stack, found, (_MOST_LOOKS - 1) * look.is_cloud)
    return device.xp.maximum(labels, UNEXPLAINED), found


def _radius_in_scan(one: Found) -> float:
    """That of a neighbourhood on its surface, with all the rows."""
    usual = float(np.median(to_host(one.radii)))
    return usual * float(one.state["scale"]) * (len(one.radii) / one.expected) ** 0.5


def _dense(device: Device, points: Array, rows: Array, radius: float) -> Array:
    """The rows without the sparse clutter that would draw most of the seeds."""
    if len(rows) <= NEIGHBOURS:
        return rows
    cloud = Ordered.of(device, points[rows])
    steps = cloud.points[cloud.neighbours(device, NEIGHBOURS + 1)[:, -1]] - cloud.points
    return rows[((steps * steps).sum(axis=1) < radius**2)[cloud.ranks]]


def _labels(device: Device, stack: Stack, found: list[Found], is_blurred: np.ndarray) -> Array:
    """Only a sharp structure marks its fringe."""
    total, rows = len(stack.first), stack.on(device)
    labels = device.xp.full(total, UNEXPLAINED, np.int32)
    costs = device.xp.full(total + kl.LANES, 1e30, np.float32)  # in whole chunks
    for label, one in enumerate(found):
        claim(
            device, one.model.spec, rows, one.state, one.points, one.radii, label,
            not is_blurred[label], labels, costs,
        )  # fmt: skip
    return labels


def _is_credible(later: list[Found], usual: float) -> np.ndarray:
    return np.array(
        [_FINEST * usual <= one.state["sigma"] <= _ROUGHEST * usual for one in later], bool
    )


def _standing(
    device: Device, found: list[Found], ours: Array, later: list[Found], theirs: Array,
    usual: float,
) -> list[Found]:  # fmt: skip
    """A rough surface stays whole: its facets are sharper too, but do not cover it."""
    xp, pitch = device.xp, len(later) + 1
    codes = (xp.maximum(ours, -1) + 1) * pitch + xp.maximum(theirs, -1) + 1
    shared = to_host(xp.bincount(codes, minlength=(len(found) + 1) * pitch)).reshape(-1, pitch)
    old, new = (np.array([one.state["sigma"] for one in own]) for own in (found, later))
    is_credible = _is_credible(later, usual)
    is_sharper = is_credible & (1.5 * new <= old[:, None])
    stays = (shared[1:, 1:] * is_sharper).sum(axis=1) <= _REPLACED * shared[1:].sum(axis=1)
    is_new = is_credible & (4 * shared[1:, 1:][stays].sum(axis=0) < shared[:, 1:].sum(axis=0))
    return [one for one, kept in zip(found + later, [*stays, *is_new], strict=True) if kept]
