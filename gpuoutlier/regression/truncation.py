"""How much a variance shrinks when the tails are cut off."""

import functools
import math
from typing import Any


@functools.lru_cache(maxsize=64)
def chi_square_point(bands: int, sigmas: float) -> float:
    """The squared distance that holds as much of a normal law as `sigmas` does in one band."""
    from scipy import special

    tail = math.erfc(sigmas / math.sqrt(2))
    if bands == 1:
        return sigmas**2
    if tail < 1e-300:  # Beyond floating point; these are the leading terms of the expansion.
        return sigmas**2 + (bands - 1) * math.log(sigmas**2)
    return float(special.chdtri(bands, tail))


@functools.lru_cache(maxsize=64)
def normal_shrinkage(bands: int, point: float) -> float:
    """The variance of a standard normal law cut at squared distance `point`."""
    from scipy import special

    return float(special.chdtr(bands + 2, point) / special.chdtr(bands, point))


@functools.lru_cache(maxsize=16)
def law_shrinkage(law: Any, sigmas: float) -> float:
    """The same for one band and a SciPy distribution, centred and scaled to unit variance."""
    from scipy import integrate

    mean, deviation = (
        (law.mean(), law.std()) if hasattr(law, "std") else (law.mean(), law.standard_deviation())
    )
    if not 0 < deviation < math.inf:
        return math.nan
    low, high = law.support()
    ends = max((low - mean) / deviation, -sigmas), min((high - mean) / deviation, sigmas)

    def moment(power: int) -> float:
        return integrate.quad(lambda z: z**power * law.pdf(mean + deviation * z), *ends)[0]

    return moment(2) / moment(0)
