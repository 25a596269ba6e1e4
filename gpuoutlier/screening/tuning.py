"""The numbers of `find_outliers` that were chosen on data.

`python -m bench.table_tuning` refits them.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    tied: float = 0.3  # the share of one value from which a column is judged apart
    tail: float = 0.12  # on each side of the quantiles that a transform is fitted to
    # What a curve costs, and a trimmed tail, in squared error times the rows; and all of a tail.
    curve_price: float = 2.0
    trim_price: float = 2.1
    trimmed_price: float = 0.007
    later_price: float = 0.5  # of a curve after the first fit, as a share of that
    straight: float = 0.7  # of the way to the logarithm's pole, from where it goes on straight
    least_spread: float = 0.5  # of the logarithm of a tied column's steps from its usual value
    most_spread: float = 0.65  # if they are discrete
    tied_freedom: float = 1.25  # times the mean of a tied column's capped squares
    excess: float = 1.5  # times the variance that their sum has beyond that of chi-square
    ridge: float = 0.09  # of each variance, in a table that is not one normal cloud
    broken: float = 4.0  # times the residual that nearly all its rows are within: no longer excused
    crowded: float = 0.03  # the share of the rows just past the cutoff that says so
    most_flagged: float = 0.1  # of such a table, unless a gap sets more apart


TUNING = Tuning()
