"""The two methods, as records of their options."""

import functools
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ..errors import InputError
from ..morphology.footprint import Footprint
from ..options import flag, one_of, positive_number, whole_number
from ..regression.truncation import law_shrinkage

CLEANUPS = ("majority", "open-close", "none")
COMPENSATIONS = ("normal", "empirical", "none")


class _CleansUp:
    footprint: Any

    @functools.cached_property
    def checked_footprint(self) -> Footprint:
        return Footprint.of(self.footprint)


@dataclass(frozen=True, kw_only=True)
class Adaptive(_CleansUp):
    """The default: robust regressions in both directions, judged by regions at several scales.

    Attributes:
        threshold: Flag single pixels whose scores are above this instead. Scores are in
            standard deviations of the local noise, as a root mean square over the bands.
        cleanup: "majority", "open-close" (opening, then closing) or "none".
        footprint: Of the clean-up: a size, a shape or an array.
    """

    threshold: float | None = None
    cleanup: str = "majority"
    footprint: Any = 3

    def __post_init__(self) -> None:
        if self.threshold is not None:
            positive_number(self.threshold, "threshold")
        one_of(self.cleanup, "cleanup", CLEANUPS)
        _ = self.checked_footprint


@dataclass(frozen=True)
class Rerun(_CleansUp):
    """Kim's algorithm: fit, drop the pixels with large residuals, and fit again until steady.

    D. S. Kim, "Robust detection of a set of outliers for image changes based on rerunning the
    regression".

    Attributes:
        degree: Of the polynomial that maps the image to the reference.
        trim: Pixels within this many standard deviations enter the next fit (the paper's D).
        threshold: Pixels beyond this many are flagged (the paper's T).
        compensation: How to undo the shrinkage of a trimmed variance: "normal", "empirical"
            (from the first fit), "none", or a SciPy distribution (one band only).
        monotone: Make the polynomial rise over the image's range (one band only).
        footprint: Of the opening and closing. 1 turns them off.
        tolerance: Stop when the variance changes by no more than this share of itself.
        max_iterations: Stop after this many fits in any case.
    """

    degree: int = 2
    trim: float = 2.5
    threshold: float = 3.3
    compensation: Any = "normal"
    _: KW_ONLY
    monotone: bool = False
    footprint: Any = 5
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
