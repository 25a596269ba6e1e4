"""The numbers of `find_ground` that were chosen on data.

`python -m bench.scan_tuning` refits them.
"""

from typing import NamedTuple


class Tuning(NamedTuple):
    smooth: float = 0.09  # spots: the thickness of a patch of seeds that is surely no plant
    growth: float = 0.25  # spots: how far a rough seed may stand above the others,
    noises: float = 1.8  # and how many times their noise on top of that
    rounds: int = 4
    roughness: float = 0.22  # spacings: the least tolerance,
    deviations: float = 2.2  # and how many deviations of the noise on top of that


TUNING = Tuning()
