"""Which rows of an everyday table are odd, and why."""

import collections
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backend import Array, Device, Origin, choose, follows_the_caller, to_host, work
from ..covariance.support import work_of
from ..errors import InputError, ReliabilityWarning
from ..options import probability, seed_of, spelled
from ..regression.observations import LARGEST
from ..screening.estimator import Judged, fit, judge, sample_size
from ..typing import (
    ArrayLike,
    DeviceName,
    Seed,
)
from .foreign import is_data_frame
from .results import count_true
from .tables import as_table

_MANY = 0.25  # of the rows, beyond those that chance would flag
LEAST_ROWS = 5


@dataclass(frozen=True, repr=False)
class Outliers:
    """What [`find_outliers`][gpuoutlier.find_outliers] returns.

    A row that was not judged has false and NaN.

    Attributes:
        outliers: (rows,): true for an odd row.
        score: (rows,): standard normal for clean rows, whatever their gaps, and higher if odder.
        p_values: (rows,): the upper tail of the score.
        distances: (rows,): squared and robust, after the columns were transformed.
        contributions: (rows, columns): each cell's share of the blame. A row adds up to 1, and a
            gap is NaN.
        columns: A DataFrame's labels of those columns, or else their positions.
        caveat: A caution if a group was too short to judge or to correlate, or if over a
            quarter of the rows are flagged; otherwise None.
        device: Where it was computed: `"cpu"` or `"gpu:N"`.
    """

    outliers: NDArray[np.bool_]
    score: NDArray[np.float64]
    p_values: NDArray[np.float64]
    distances: NDArray[np.float64]
    contributions: NDArray[np.float64]
    columns: list[Hashable]
    caveat: str | None
    device: str

    def __repr__(self) -> str:
        return f"Outliers({count_true(self.outliers)} in {len(self.outliers)} rows)"


@follows_the_caller
def find_outliers(
    table: ArrayLike,
    *,
    by: ArrayLike | Sequence[Hashable] | str | None = None,
    level: float = 0.975,
    valid: ArrayLike | None = None,
    rng: Seed = 0,
    device: DeviceName = "auto",
) -> Outliers:
    """Find the odd rows of a table whose columns may be skewed, tied, discrete or incomplete.

    Args:
        table: (rows, columns), or (rows,), with up to 512 columns. Of a DataFrame, the columns that
            hold numbers are used. NaN, infinite and masked cells are gaps.
        by: A label for each row, or the name of a DataFrame's column. Each group is judged alone,
            and one with fewer than 5 rows is not judged.
        level: A clean row is flagged with a probability of about `1 - level`. From 0.5 to below 1;
            raise it for a long table.
        valid: Boolean, for each row: which to use.
        rng: A seed or a NumPy generator.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        The odd rows, and which of their cells are to blame.

    Raises:
        InputError: If the table or an option cannot be used, or no group has 5 rows with a value.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: With the result's `caveat`, if it has one.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> x = np.random.default_rng(0).lognormal(size=(500, 3))
        >>> x[7] = np.nan, 1, 5000
        >>> found = go.find_outliers(x)
        >>> int(found.score.argmax()), int(np.nanargmax(found.contributions[7]))
        (7, 2)
    """
    cut, seed, labels = NormalDist().inv_cdf(probability(level, "level")), seed_of(rng), None
    if is_data_frame(table):
        if isinstance(by, str):
            if by not in table.columns:
                raise InputError(f"by is {by!r}, but the columns are {list(table.columns)}")
            table, by = table.drop(columns=by), table[by]
        table = table.loc[:, [dtype.kind in "biuf" for dtype in table.dtypes]]
        if not (labels := list(table.columns)):
            raise InputError("no column of the table holds numbers")
    values, origin = as_table(table, "table", valid), Origin.of(table)
    (rows, columns), groups = values.shape, None if by is None else groups_of(by, len(values))
    tables, longest = 1 if groups is None else len(groups), min(rows, sample_size(columns))
    job = {
        **work_of(tables, max(longest // tables, LEAST_ROWS), columns),
        work.TABLE_ROWS: 4.0 * rows * (columns + 3) ** 2,
    }
    chosen = choose(device, [values], job, copies=4).device
    with chosen.active():
        xp, values = chosen.xp, chosen.put(values)
        found = Judged(xp.full(rows, np.nan), xp.full(rows, np.nan), xp.full(values.shape, np.nan))
        notes = _judge_groups(chosen, values, groups or [np.arange(rows)], seed, found)
        if not (judged := int((found.score == found.score).sum())):
            raise InputError(
                f"a {'table' if by is None else 'group'} needs {LEAST_ROWS} rows with a value"
            )
        if (share := int((found.score > cut).sum()) / judged) > _MANY + 1 - level:
            notes.append(
                f"{share:.0%} of the rows are flagged, so they may be a group of their own; "
                f"{spelled('by')} judges each group alone"
            )
        result = Outliers(
            origin.restore(found.score > cut), origin.restore(found.score),
            origin.restore(chosen.special.ndtr(-found.score)), origin.restore(found.distances),
            origin.restore(found.contributions), labels or list(range(columns)),
            "; ".join(notes) or None, chosen.name,
        )  # fmt: skip
    if result.caveat:
        warnings.warn(result.caveat, ReliabilityWarning, stacklevel=3)
    return result


def groups_of(by: Any, rows: int) -> list[np.ndarray]:
    """The rows of each. Missing labels are one group."""
    labels = np.asarray(to_host(by) if hasattr(by, "__cuda_array_interface__") else by)
    if labels.shape != (rows,):
        raise InputError(
            f"by must have a label for each of {rows} rows, not the shape {labels.shape}"
        )
    codes = np.unique(
        labels.astype(str) if labels.dtype == object else labels, return_inverse=True
    )[1]
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])


def _judge_groups(
    device: Device, values: Array, groups: list[np.ndarray], seed: int, found: Judged
) -> list[str]:
    """Groups of about one length are padded into a stack. Returns the caveats."""
    xp, columns, stacks = device.xp, values.shape[1], collections.defaultdict(list)
    usable, most = to_host((abs(values) < LARGEST).any(axis=1)), sample_size(columns)
    groups = [own[usable[own]] for own in groups]
    for own in groups:
        if len(own) >= LEAST_ROWS:
            stacks[min(-(-len(own) // 32) * 32, most)].append(own)
    apart = 0

    def taken(rows: np.ndarray) -> Array:
        some = device.put(rows)
        return xp.where((some >= 0)[..., None], values[some].astype(np.float64), np.nan)

    def keep(rows: np.ndarray, judged: Judged) -> None:
        present, places = device.put(rows >= 0), device.put(rows[rows >= 0])
        for whole, part in zip(found, judged, strict=True):
            whole[places] = part[present]

    for length, members in stacks.items():
        at_once = max(device.workspace // (80 * max(length, 256) * columns), 1)
        for start in range(0, len(members), at_once):
            some = members[start : start + at_once]
            rows = np.full((len(some), length), -1)
            for line, own in zip(rows, some, strict=True):
                line[: len(own)] = (
                    own
                    if len(own) <= most
                    else np.sort(np.random.default_rng(seed).choice(own, most, replace=False))
                )
            screen = fit(device, sample := taken(rows), seed)
            apart += int(
                (((~screen.tied).sum(axis=1) > 1) & ~screen.joint.together.any(axis=(1, 2))).sum()
            )
            for item, own in enumerate(some):
                step = max(device.workspace // (400 * columns), 1024)
                for first in range(0, len(own) * (len(own) > most), step):
                    part = own[None, first : first + step]
                    keep(part, judge(device, screen.only(item), taken(part)))
            keep(rows, judge(device, screen, sample, screen.kept))
    small, notes = sum(0 < len(own) < LEAST_ROWS for own in groups), []
    if small:
        notes.append(
            f"{small:,} of {len(groups):,} groups have under {LEAST_ROWS} rows, and were not judged"
        )
    if apart:
        where = f" in {apart:,} of {len(groups):,} groups" * (len(groups) > 1)
        notes.append(
            f"there are too few rows{where} to tell how the columns go together, "
            "so each was judged alone"
        )
    return notes
