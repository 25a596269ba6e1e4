"""The two methods, as records of their options."""

import functools
from dataclasses import KW_ONLY, dataclass

from ..errors import InputError
from ..morphology.footprint import Footprint
from ..options import flag, one_of, positive_number, whole_number
from ..regression.truncation import law_shrinkage
from ..typing import (
    Cleanup,
    Compensation,
    FootprintLike,
)

CLEANUPS = ("majority", "open-close", "none")
COMPENSATIONS = ("normal", "empirical", "none")


class _CleansUp:
    footprint: FootprintLike

    @functools.cached_property
    def checked_footprint(self) -> Footprint:
        return Footprint.of(self.footprint)


@dataclass(frozen=True, kw_only=True)
class Adaptive(_CleansUp):
    """The default method: robust regressions in both directions, judged at several scales.

    Args:
        threshold: Flag single pixels whose scores are above this, instead of judging by regions.
        cleanup: `"majority"`, `"open-close"` (opening, then closing) or `"none"`.
        footprint: Of the clean-up: a size, a (rows, columns) shape or a 2-D array.

    Raises:
        InputError: If an option is out of range.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> before, after = rng.uniform(50, 200, (100, 100)) + rng.normal(0, 1, (2, 100, 100))
        >>> after[40, 60] += 50
        >>> single_pixels = go.Adaptive(threshold=8, cleanup="none")
        >>> np.argwhere(go.detect_changes(before, after, single_pixels).mask).tolist()
        [[40, 60]]
    """

    threshold: float | None = None
    cleanup: Cleanup = "majority"
    footprint: FootprintLike = 3

    def __post_init__(self) -> None:
        if self.threshold is not None:
            positive_number(self.threshold, "threshold")
        one_of(self.cleanup, "cleanup", CLEANUPS)
        _ = self.checked_footprint


@dataclass(frozen=True)
class Rerun(_CleansUp):
    """Kim's method: fit, drop the pixels with large residuals, and fit again until steady.

    D. S. Kim, "Robust detection of a set of outliers for image changes based on rerunning the
    regression".

    Args:
        degree: Of the polynomial that maps the image to the reference, from 1 to 10.
        trim: Pixels within this many standard deviations enter the next fit (the paper's D).
        threshold: Pixels beyond this many are flagged (the paper's T).
        compensation: How to undo the shrinkage of a trimmed variance: `"normal"`, `"empirical"`
            (from the first fit), `"none"`, or a SciPy distribution (one reference band only).
        monotone: Make the polynomial rise over the image's range (one band in each image only).
        footprint: Of the opening and closing. 1 turns them off.
        tolerance: Stop when the variance changes by no more than this share of itself.
        max_iterations: Stop after this many fits in any case, at most 10,000.

    Raises:
        InputError: If an option is out of range.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> before = rng.uniform(50, 200, (100, 100))
        >>> after = (before - 10) / 2 + rng.normal(0, 0.1, before.shape)
        >>> go.detect_changes(before, after, go.Rerun(degree=1)).coefficients.round().tolist()
        [10.0, 2.0]
    """

    degree: int = 2
    trim: float = 2.5
    threshold: float = 3.3
    compensation: Compensation = "normal"
    _: KW_ONLY
    monotone: bool = False
    footprint: FootprintLike = 5
    tolerance: float = 1e-6
    max_iterations: int = 200

    def __post_init__(self) -> None:
        flag(self.monotone, "monotone")
        whole_number(self.degree, "degree", 1, 10)
        whole_number(self.max_iterations, "max_iterations", 1, 10_000)
        for name in ("trim", "threshold", "tolerance"):
            positive_number(getattr(self, name), name)
        _ = self.checked_footprint
        if not hasattr(self.compensation, "pdf"):
            one_of(self.compensation, "compensation, unless a SciPy distribution,", COMPENSATIONS)
        elif not law_shrinkage(self.compensation, self.trim) > 0:
            raise InputError("compensation must be a distribution with a finite variance")

    @property
    def cleanup(self) -> str:
        return "open-close"
