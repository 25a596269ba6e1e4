"""Which of a segmentation's structures are reported, and in what order."""

import numpy as np

from ...backend import Array, Device, to_host
from .. import estimator
from ..estimator import RansacFits, Settings
from ..limits import Limits
from ..model import Model
from ..rows import Stack
from .looks import segment

_SAME = 0.8  # the overlap at which a lone structure is the one that `ransac` finds


def largest_structures(
    device: Device, stack: Stack, choices: list[tuple[Model, Limits]], least: int,
    most: int | None, seed: int,
) -> tuple[Array, list[RansacFits]]:  # fmt: skip
    """A label for each row, or -1, and the fit of each label, from the largest down."""
    labels, found = segment(device, stack, choices, least, seed)
    fits = [
        RansacFits(device, one.model, np.array([one.state]), stack.starts, None) for one in found
    ]
    if len(fits) == 1:
        whole = estimator.fit(device, stack, *choices[found[0].choice], Settings(seed=seed))
        inliers, mine = whole.inliers, labels == 0
        if 2 * int((inliers & mine).sum()) > _SAME * int(inliers.sum() + mine.sum()):
            labels, fits = inliers.astype(np.int32) - 1, [whole]
    sizes = to_host(device.xp.bincount(labels + 1, minlength=len(fits) + 1))[1:]
    # A fit that holds for its sampled rows alone has met a quirk of the sensor.
    kept = sizes.sum() / len(labels)
    needed = [max(least, 1, one.expected * kept / 4) for one in found]
    order = [k for k in np.argsort(-sizes, kind="stable") if sizes[k] >= needed[k]][:most]
    numbers = np.full(len(fits) + 1, -1, np.int32)
    numbers[order] = range(len(order))
    return device.put(numbers)[labels], [fits[k] for k in order]
