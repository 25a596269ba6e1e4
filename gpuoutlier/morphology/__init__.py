"""Binary morphology on the last two axes of an array; any axes before them are a batch.

A mask is true where it is not zero. A footprint is a size, a (rows, columns) shape or a 2-D
array, of up to 16,384 a side, centred at `shape // 2`. What lies outside the image takes no part,
and neither do the masked pixels of a masked array, which come back false. Results are arrays of
the caller's kind.
"""

from .functions import closing, dilation, erosion, majority, opening

__all__ = ["closing", "dilation", "erosion", "majority", "opening"]
