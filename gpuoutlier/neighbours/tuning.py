"""The numbers of `find_strays` and `compare_clouds` that were chosen on data.

`python -m bench.scan_tuning` refits them.
"""

from typing import NamedTuple


class StrayTuning(NamedTuple):
    cut: float = 2.5  # a stray's spacing, in that of the scan around it
    hops: int = 4  # over which the scan's spacing spreads to the points around it
    sheet: float = 0.15  # the misfit to a plane, in spacings, under which a point earns credit
    wire: float = 0.3  # and to a line
    rounds: int = 3  # in which points that stay vouch for their neighbours


class ChangeTuning(NamedTuple):
    cut: float = 1.8  # the mean evidence around a changed point
    most: float = 3.0  # evidence of one point
    strong: float = 2.0  # evidence from which a point's surroundings are looked at
    weak: float = 1.0  # evidence from which it shares their verdict
    gap: float = 4.0  # evidence for each patch's radius between a point and the reference
    crowded: float = 0.5  # how much the cut rises where many points share one patch
    reach: float = 1.5  # from a point to uncovered ones that claim it, in its gaps to the reference


STRAYS, CHANGES = StrayTuning(), ChangeTuning()
