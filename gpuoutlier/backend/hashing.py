"""Counter-based random numbers: the same on every device, whatever the order of the work."""

import numpy as np

from . import language as kl


@kl.element
def scramble(bits: kl.Lanes) -> kl.Lanes:
    """A multiply-xorshift hash of uint32 lanes."""
    bits = (bits ^ bits >> 16) * 0x7FEB352D
    bits = (bits ^ bits >> 15) * 0x846CA68B
    return bits ^ bits >> 16


@kl.element
def random_bits(chunk: int, key: int) -> kl.Lanes:
    """Values `32 chunk` to `32 chunk + 31` of the stream with that key, as uint32."""
    return scramble(kl.cast(kl.lane_index() + chunk * kl.LANES, np.uint32) * 0x9E3779B1 + key)
