"""Real images that are moved by known transforms."""

from typing import NamedTuple

import numpy as np

from tests.cameras import motion, seen_after, shot
from tests.real_data import REAL_DATA

from .adaptive.pairs import all_pairs

NEAR = {"itself": 0.5, "the earlier": 4}  # pixels. Two dates are not exactly registered.


class MovedPair(NamedTuple):
    kind: str
    against: str
    fold: int
    reference: np.ndarray
    image: np.ndarray
    truth: np.ndarray


def _motions(rng):
    turn, zoom = rng.uniform(-20, 20, 3), rng.uniform(0.8, 1.2, 2)
    yield "shift", {}
    yield "rigid", {"turn": turn[0]}
    yield "similarity", {"turn": turn[1], "zoom": zoom[0]}
    yield "perspective", {"turn": turn[2], "zoom": zoom[1], "tilt": rng.uniform(-0.12, 0.12, 2)}


def _as_photograph(image):
    bands = image[..., :3]
    return np.broadcast_to(bands * 200 / np.quantile(bands, 0.99), (*image.shape[:2], 3))


def moved_pairs(kinds=None):
    """Each real pair's later image, against itself as it was and against the earlier one."""
    rng = np.random.default_rng(18)
    for pair in (pair for pair in all_pairs(REAL_DATA) if pair.is_real and not pair.seed):
        earlier, later = map(_as_photograph, pair.images()[:2])
        for kind, moves in _motions(rng):
            shift = rng.uniform(-0.08, 0.08, 2) * min(later.shape[:2])
            if kinds is None or kind in kinds:
                truth = motion(later.shape, shift=shift, **moves)
                image = shot(seen_after(later, truth), 0.9, 1)
                for against, reference in zip(NEAR, (later, earlier), strict=True):
                    yield MovedPair(kind, against, pair.fold, shot(reference), image, truth)
