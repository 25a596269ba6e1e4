"""Counter-based random numbers: the same on every device, whatever the order of the work."""

import numpy as np

from .language import LANES, Lanes, cast, element, lane_index


@element
def scramble(bits: Lanes) -> Lanes:
    """A multiply-xorshift hash of uint32 lanes."""
    bits = (bits ^ bits >> 16) * 0x7FEB352D
    bits = (bits ^ bits >> 15) * 0x846CA68B
    return bits ^ bits >> 16


@element
def random_bits(chunk: int, key: int) -> Lanes:
    """Values `32 chunk` to `32 chunk + 31` of the stream with that key, as uint32."""
    return scramble(cast(lane_index() + chunk * LANES, np.uint32) * 0x9E3779B1 + key)
