"""What the functions on files return: plain dictionaries, ready for JSON."""

from typing import Literal, TypedDict

from ..change.comparability import Verdict


class ChangesSummary(TypedDict):
    """What [`detect_changes_in_files`][gpuoutlier.detect_changes_in_files] returns.

    Attributes:
        verdict: As for [`Changes`][gpuoutlier.Changes].
        reason: Why the pair is incomparable, or None.
        width: Of the outputs, in pixels.
        height: Of the outputs, in pixels.
        valid_pixels: How many pixels were compared.
        changed_pixels: How many of those changed.
        changed_share: The second count divided by the first.
        changed_area: The area of the changed pixels.
        area_unit: Such as `"square metre"`; `"pixel"` without georeferencing.
        region_count: How many regions were written, or None without `regions`.
        boxes: The left, top, right and bottom of up to 20 of the largest changes, in pixels, or
            None without `flip`.
        method: The method that was used.
        threshold: As for `Changes`.
        sigma: As for `Changes`, with a value for each band.
        converged: As for `Changes`.
        device: Where it was computed: `"cpu"` or `"gpu:N"`.
        shift: As for `Changes`; None without `align`.
        transform: As for `Changes`; None without `align`.
        notes: What was cropped, resampled or taken for fill, and any warnings.
        outputs: The files that were written, by keyword.
    """

    verdict: Verdict
    reason: str | None
    width: int
    height: int
    valid_pixels: int
    changed_pixels: int
    changed_share: float
    changed_area: float
    area_unit: str
    region_count: int | None
    boxes: list[list[int]] | None
    method: Literal["adaptive", "rerun"]
    threshold: float
    sigma: list[float]
    converged: bool
    device: str
    shift: list[float] | None
    transform: list[list[float]] | None
    notes: list[str]
    outputs: dict[str, str]


class DateSummary(TypedDict):
    """One date of a [`SeriesSummary`][gpuoutlier.SeriesSummary].

    Attributes:
        name: Its file or pattern; the first, if it has several.
        date: The date in that name, as a number such as 20240331, or None.
        changed_pixels: How many lasting changes were first seen on it.
        skipped: Why it was passed over, or None.
    """

    name: str
    date: int | None
    changed_pixels: int
    skipped: str | None


class SeriesSummary(TypedDict):
    """What [`detect_series_in_files`][gpuoutlier.detect_series_in_files] returns.

    Attributes:
        width: Of the outputs, in pixels.
        height: Of the outputs, in pixels.
        valid_pixels: How many pixels had two clear views.
        changed_pixels: How many of those changed.
        confirmed_pixels: How many of those a later view confirmed.
        dates: A summary of each date, in order.
        device: Where it was computed: `"cpu"` or `"gpu:N"`.
        notes: Remarks on how the files were read.
        outputs: The files that were written, by keyword.
    """

    width: int
    height: int
    valid_pixels: int
    changed_pixels: int
    confirmed_pixels: int
    dates: list[DateSummary]
    device: str
    notes: list[str]
    outputs: dict[str, str]
