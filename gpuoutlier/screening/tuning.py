"""The numbers of `find_outliers` that were chosen on data.

`python -m bench.table_tuning` refits them.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    tied: float = 0.3  # the share of one value from which a column is judged apart
    tail: float = 0.1  # on each side of the quantiles that a transform is fitted to
    # What a curve costs, and a trimmed tail, in squared error times the rows; and all of a tail.
    curve_price: float = 2.0
    trim_price: float = 1.5
    trimmed_price: float = 0.01
    straight: float = 0.7  # of the way to the logarithm's pole, from where it goes on straight
    least_spread: float = 0.5  # of the logarithm of a tied column's steps from its usual value
    most_spread: float = 0.9
    tied_freedom: float = 1.25  # times the mean of a tied column's capped squares
    ridge: float = 0.07  # of each variance, in a table that is not one normal cloud
    crowded: float = 0.03  # the share of the rows just past the cutoff that says so
    most_flagged: float = 0.1  # of such a table, unless a gap sets more apart


TUNING = Tuning()
