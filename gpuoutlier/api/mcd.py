"""Which rows of a table are outliers."""

import collections
import numbers
import warnings
from typing import Any

import numpy as np

from ..backend import Array, Device, Origin, choose, follows_the_caller, to_host, work
from ..covariance import estimator, exact_fits
from ..covariance.cutoffs import RULES
from ..covariance.estimator import Settings
from ..covariance.rows import count_rows
from ..covariance.support import usable_rows, work_of
from ..errors import InputError, ReliabilityWarning
from ..options import one_of, probability, seed_of, whole_number
from ..typing import (
    ArrayLike,
    ArrayPerItem,
    DeviceName,
    McdCutoff,
    Seed,
)
from .foreign import is_data_frame
from .masks import listed
from .mcd_results import Mcd, McdBatch, McdGroup
from .tables import as_table

_ROW_BYTES = 48  # on the device, even while the table itself goes there in pieces
_PADDED_UP_TO = 1024  # rows; shorter tables of about one length are fitted together


@follows_the_caller
def mcd(
    x: ArrayLike,
    *,
    h: int | float | None = None,
    level: float = 0.975,
    cutoff: McdCutoff = "fsrmcd",
    valid: ArrayLike | None = None,
    rng: Seed = 0,
    device: DeviceName = "auto",
) -> Mcd:
    """Find a table's outliers, and its robust centre and covariance, by the MCD.

    The minimum covariance determinant is found by Rousseeuw and Van Driessen's FastMCD (1999). The
    clean rows should form one roughly normal cloud; otherwise use
    [`find_outliers`][gpuoutlier.find_outliers].

    Args:
        x: (rows, columns), or (rows,) for one column, with up to 512 columns. A DataFrame may mix
            numeric, Boolean and nullable columns. A row with a value that is masked, NaN, or 3e38
            or more in size is left out.
        h: How many rows the raw estimate uses, or their share as a float from 0.5 to 1. The
            default, just over half, withstands the most outliers.
        level: A clean row is flagged with probability `1 - level`. From 0.5 to below 1.
        cutoff: `"fsrmcd"` is Cerioli's (2010) finite-sample test on reweighted distances.
            `"irmcd"` is the same, but flags nothing unless the table as a whole has outliers.
            `"hardin-rocke"` cuts the raw distances at a scaled F quantile, and `"chi2"` at the
            chi-square quantile, which flags far too many in small samples.
        valid: Boolean, for each row: which to use.
        rng: A seed or a NumPy generator.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        The estimate, and a test of each row.

    Raises:
        InputError: If the table or an option cannot be used, or there are fewer than `columns + 2`
            complete rows. Every cutoff but `"chi2"` may need a few more.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: With the result's `caveat`, if it has one.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> x = np.random.default_rng(0).normal(size=(200, 3))
        >>> x[:5] += 10
        >>> np.flatnonzero(go.mcd(x, level=0.9999).outliers).tolist()
        [0, 1, 2, 3, 4]
    """
    settings = _settings(h, level, cutoff, rng)
    table = as_table(x, "x", valid)
    result = _fit_all([(np.arange(1), table[None], None)], 1, x, settings, device)[0]
    if result.error:
        raise InputError(result.error)
    if result.caveat:
        warnings.warn(result.caveat, ReliabilityWarning, stacklevel=3)
    return result


@follows_the_caller
def mcd_batch(
    tables: ArrayLike,
    *,
    h: int | float | None = None,
    level: float = 0.975,
    cutoff: McdCutoff = "fsrmcd",
    valid: ArrayPerItem | None = None,
    rng: Seed = 0,
    device: DeviceName = "auto",
) -> McdBatch:
    """Run [`mcd`][gpuoutlier.mcd] on many tables. It issues no warnings, so read each `caveat`.

    Args:
        tables: A list of tables of any sizes, or an array of shape (tables, rows, columns).
        h: As for `mcd`.
        level: As for `mcd`.
        cutoff: As for `mcd`.
        valid: A list or a stack, as the tables are.
        rng: A seed or a NumPy generator.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A result for each table, equal bit for bit to that of the single call on the same device.

    Raises:
        InputError: If an option or the stack cannot be used. A bad table only gets an `error`.
        DeviceError: If the device cannot be used.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> x = np.random.default_rng(0).normal(size=(200, 3))
        >>> batch = go.mcd_batch([x[:150], x, x[:2]])
        >>> batch.outliers.shape, list(batch.errors)
        ((3, 200), [2])
    """
    settings = _settings(h, level, cutoff, rng)
    if is_data_frame(tables):
        raise InputError("tables is one DataFrame; call mcd, or pass a list of them")
    if not isinstance(tables, list | tuple):
        stack = as_table(tables, "tables", valid, batch=True)
        groups = [(np.arange(len(stack)), stack, None)] if len(stack) else []
        return _fit_all(groups, len(stack), tables, settings, device)

    errors, similar = {}, collections.defaultdict(list)
    masks = listed(valid, len(tables), "tables")
    for position, given in enumerate(tables):
        try:
            table = as_table(given, "a table", masks[position])
        except InputError as error:
            errors[position] = str(error)
            continue
        rows, columns = table.shape
        exact_in_float64 = table.dtype != np.float32
        length = -(-rows // 32) * 32 if rows <= _PADDED_UP_TO else rows
        similar[length, columns, exact_in_float64, type(table)].append((position, table))
    stacks = [_padded(members, key[0]) for key, members in similar.items()]
    batch = _fit_all(stacks, len(tables), tables[0] if tables else None, settings, device)
    return McdBatch(len(tables), batch.groups, errors | batch.errors)


def _settings(h: Any, level: Any, cutoff: Any, rng: Any) -> Settings:
    if isinstance(h, numbers.Real) and not isinstance(h, numbers.Integral) and 0.5 <= float(h) <= 1:
        h = float(h)
    elif h is not None:
        h = whole_number(h, "h, unless a share from 0.5 to 1.0,", 1)
    return Settings(h, probability(level, "level"), one_of(cutoff, "cutoff", RULES), seed_of(rng))


def _padded(members: list[tuple[int, Array]], length: int) -> tuple[np.ndarray, Array, np.ndarray]:
    positions, tables = zip(*members, strict=True)
    lengths, first = np.array([len(table) for table in tables]), tables[0]
    if len(tables) == 1:
        return np.array(positions), first[None], lengths
    device = choose("auto", [first]).device
    with device.active():
        dtype = np.float32 if first.dtype == np.float32 else np.float64
        stack = device.xp.full((len(tables), length, first.shape[1]), np.nan, dtype)
        stack[device.put(np.arange(length) < lengths[:, None])] = device.xp.concatenate(tables)
    return np.array(positions), stack, lengths


def _fit_all(
    stacks: list[Any], count: int, given: Any, settings: Settings, request: str
) -> McdBatch:
    job = collections.Counter[work.Work]()
    for _, stack, _ in stacks:
        job.update(work_of(*stack.shape))
    arrays, origin = [stack for _, stack, _ in stacks], Origin.of(given)
    copies = max((_ROW_BYTES / (array.shape[2] * array.itemsize) for array in arrays), default=0)
    device = choose(request, arrays, job, copies=copies).device
    groups: list[McdGroup] = []
    errors: dict[int, str] = {}
    with device.active():
        for positions, stack, lengths in stacks:
            lengths = np.full(len(stack), stack.shape[1]) if lengths is None else lengths
            at_once = max(1, 2 * device.workspace // _item_bytes(*stack.shape[1:]))
            for start in range(0, len(stack), at_once):
                some = slice(start, start + at_once)
                values = stack[some]
                if len(values) > 1 or device.holds([values]):
                    values = device.put(values)
                fits, objections = _fit_stack(device, values, settings)
                errors |= {int(positions[start + k]): text for k, text in objections.items()}
                for items, one in fits:
                    own = start + items
                    groups.append(McdGroup(one, positions[own], lengths[own], origin))
    return McdBatch(count, groups, errors)


def _item_bytes(rows: int, columns: int) -> int:
    return 32 * rows * (columns + 1) + 160 * (columns + 1) ** 2


def _fit_stack(
    device: Device, values: Array, settings: Settings
) -> tuple[list[tuple[np.ndarray, estimator.McdFits]], dict[int, str]]:
    """Fits and the items that each is for, where a later one replaces an earlier; and errors."""
    valid = usable_rows(device, values)
    n = to_host(count_rows(device, valid))
    objections: dict[int, str] = {}
    for rows in np.unique(n).tolist():
        if text := settings.objection(rows, values.shape[2]):
            objections |= dict.fromkeys(np.flatnonzero(n == rows).tolist(), text)
    if len(objections) == len(n):
        return [], objections
    sound = np.arange(len(n))
    if objections:
        sound = np.delete(sound, list(objections))
        values, valid, n = values[device.put(sound)], valid[device.put(sound)], n[sound]
    fits = estimator.fit(device, values, valid, n, settings)
    again = [(sound[items], one) for items, one in exact_fits.refits(fits, values)]
    return [(sound, fits), *again], objections
