"""The concentration step for 32 small subsets at once, one in each lane.

No lane waits for another, so it suits few rows far better than a team's step does.
"""

from typing import NamedTuple

import numpy as np

from ..backend import language as kl
from ..regression.solve import combine, copy
from .concentration import Estimate, fit_size, solve

MOST_COLUMNS = 8  # More would not fit in a thread's registers and stack.
_GRAM = kl.Fixed((MOST_COLUMNS + 1) ** 2)
_PLACES = 1023  # the low bits of a key, which tell tied rows apart


class Subsets(NamedTuple):
    """A lane's subset is the rows whose keys are at most its cut."""

    rows: kl.Pointer  # scalars if the lanes share a table, or else `Lanes`
    length: int  # at most 1,024
    columns: kl.Fixed
    keys: kl.Pointer  # int32 `Lanes`, one a row
    given: kl.Fixed  # the leading columns, on which the rest are regressed


@kl.element
def rank_by(subsets: Subsets, row: int, squared: kl.Lanes) -> None:
    """Distances that agree to four digits are tied, and the earlier row comes first."""
    bits = kl.float_bits(kl.cast(min(1e30, squared), np.float32))
    subsets.keys[row] = bits & ~_PLACES | row


@kl.routine
def choose_least(subsets: Subsets, keep: int) -> kl.Lanes:
    """The cut that keeps so many rows, by bisection."""
    low, high = subsets.keys[0], subsets.keys[0]
    for row in range(1, subsets.length):
        low, high = min(low, subsets.keys[row]), max(high, subsets.keys[row])
    while kl.ballot(low < high) != 0:
        cut, count = low + (high - low >> 1), kl.lanes(0, np.int32)
        for row in range(subsets.length):
            count += kl.cast(subsets.keys[row] <= cut, np.int32)
        low = kl.where(count < keep, cut + 1, kl.where(count == keep, cut, low))
        high = kl.where(count < keep, high, cut)
    return high


@kl.routine
def refit(subsets: Subsets, cut: kl.Lanes, estimate: Estimate) -> kl.Lanes:
    """Returns the sharpness: one over the root of the determinant."""
    columns, gram = subsets.columns, kl.local(_GRAM, np.float64)
    pitch = columns + 1
    for k in range(pitch * pitch):
        gram[k] = 0.0
    for row in range(subsets.length):
        weight = kl.where(subsets.keys[row] <= cut, kl.lanes(1, np.float64), 0)
        values = subsets.rows + row * columns
        gram[0] += weight
        for a in range(columns):
            weighted, line = weight * values[a], gram + (a + 1) * pitch
            line[0] += weighted
            for b in range(a + 1):
                line[b + 1] += weighted * values[b]
    for a in range(pitch):
        copy(gram + a * pitch, a + 1, estimate.gram + a * pitch)
    solve(estimate, 1, columns)
    sharpness = estimate.whitening[subsets.given * pitch]
    for k in range(subsets.given + 1, columns):
        sharpness *= estimate.whitening[k * pitch]
    return sharpness


@kl.routine
def measure(subsets: Subsets, estimate: Estimate) -> None:
    centred, own = kl.local(subsets.columns, np.float64), kl.local(_GRAM, np.float64)
    copy(estimate.coefficients, fit_size(subsets.columns) - 1, own)  # so that no key can alias it
    for row in range(subsets.length):
        for k in range(subsets.columns):
            centred[k] = subsets.rows[row * subsets.columns + k] - own[k]
        squared = kl.lanes(0, np.float64)
        for k in range(subsets.given, subsets.columns):
            whitened = combine(own + (k + 1) * subsets.columns, centred, k + 1)
            squared += whitened * whitened
        rank_by(subsets, row, squared)


@kl.element
def concentrate(subsets: Subsets, keep: int, estimate: Estimate) -> kl.Lanes:
    """Fit again to the `keep` rows nearest the fit. Returns the sharpness."""
    measure(subsets, estimate)
    return refit(subsets, choose_least(subsets, keep), estimate)


@kl.element
def keep_where(chosen: kl.Lanes, source: Estimate, columns: kl.Fixed, target: Estimate) -> None:
    """Copy the mean and the whitening."""
    for k in range(fit_size(columns) - 1):
        target.coefficients[k] = kl.where(chosen, source.coefficients[k], target.coefficients[k])
