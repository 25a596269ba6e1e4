"""What a method learns from a stack of image pairs, in a form that both methods share."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ..backend import Array, language as kl
from ..morphology.bits import Layout, Span
from ..regression.observations import Observations


class Marks(NamedTuple):
    """Where a scan writes: bit planes as 32-bit words, and the scores if they are wanted."""

    changed: kl.Pointer
    valid: kl.Pointer
    scores: kl.Pointer
    scored: int


@dataclass(frozen=True)
class Report:
    """Each array has the items on its first axis. y is the reference and x the image."""

    threshold: Array
    sigma: Array  # (items, reference bands), in the reference's units
    powers: Array  # (items, reference bands, terms), between the frames
    x_frames: Array
    y_frames: Array
    light: Array | None  # see lighting.py
    framed_history: Array  # (items, steps), NaN after the last
    converged: Array

    def history(self, xp: Any) -> Array:
        return (
            self.framed_history / xp.exp(2 * xp.log(self.y_frames[:, :, 1]).mean(axis=1))[:, None]
        )


class Fitted(Protocol):
    """It can be pickled, and so sent to the workers that scan a scene's pieces."""

    @property
    def usable(self) -> Array:
        """For each item, whether it has a valid pixel."""

    def scan(self, data: Observations, layout: Layout, marks: Marks) -> None:
        """Mark the pixels of the scene, or of any piece of it."""

    def notes(self) -> list[str]:
        """What was assumed about the first pair, as far as it has been scanned."""

    def report(self) -> Report:
        """Made on request, since most callers want only the mask."""


@kl.element
def mark(marks: Marks, span: Span, step: int, valid: kl.Lanes, flagged: kl.Lanes) -> None:
    """Record 32 pixels."""
    valid_bits, changed_bits = kl.ballot(valid), kl.ballot(valid & flagged)
    if kl.leader():
        marks.valid[span.word + step], marks.changed[span.word + step] = valid_bits, changed_bits


@kl.element
def keep_score(marks: Marks, span: Span, step: int, valid: kl.Lanes, squared: kl.Lanes) -> None:
    if marks.scored != 0:
        score = kl.where(valid, math.sqrt(squared), math.nan)
        kl.store(marks.scores + span.pixel, step * kl.LANES, span.length, score)
