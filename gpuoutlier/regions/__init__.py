"""Connected areas of a mask, with their outlines and means, found one tile at a time."""

from .finder import RegionFinder
from .region import Outline, Region, rank

__all__ = ["Outline", "Region", "RegionFinder", "rank"]
