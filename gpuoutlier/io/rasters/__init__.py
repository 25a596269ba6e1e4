"""Reads two dates of a scene by windows, on one grid.

A pixel's value and validity never depend on the window in which it is read.
"""

from .environment import gdal_cache, gdal_errors, gdal_options
from .pair import Pair, open_pair
from .sources import Source, files_of

__all__ = ["Pair", "Source", "files_of", "gdal_cache", "gdal_errors", "gdal_options", "open_pair"]
