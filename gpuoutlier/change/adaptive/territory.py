"""Where a sample may fall: anywhere, or in patches that spare a large file a second decoding.

A slot's pixel depends on the scene alone, not on the pieces in which it arrives.
"""

from typing import NamedTuple

from ...backend.language import element
from ..scene import Window

PATCHES = 16  # down and across
LEAST_PATCHED = 1 << 26  # pixels
_BLOCK = 256  # Each patch, with the neighbours of its pixels, lies in one usual block of a file.
_PATCH_HEIGHT, _PATCH_WIDTH = 32, _BLOCK - 2


class Territory(NamedTuple):
    height: int
    width: int
    patched: int
    places: int  # in the scene, or in a patch
    half_bits: int

    @classmethod
    def of(cls, height: int, width: int, patched: bool) -> "Territory":
        places = _PATCH_HEIGHT * _PATCH_WIDTH if patched else height * width
        half_bits = max(1, ((places - 1).bit_length() + 1) // 2)
        return cls(height, width, int(patched), places, half_bits)

    def windows(self) -> list[Window] | None:
        return [patch(self, k) for k in range(PATCHES * PATCHES)] if self.patched else None


def suits_patches(height: int, width: int) -> bool:
    return height * width > LEAST_PATCHED and min(height, width) >= (PATCHES + 1) * _BLOCK


@element
def patch(territory: Territory, number: int) -> Window:
    """Patches share their rows, since a striped file is decoded a row at a time."""
    down, across = number // PATCHES, number % PATCHES
    top = (2 * down + 1) * (territory.height - _BLOCK) // (2 * PATCHES)
    stagger = down * 5 % PATCHES
    left = (across * PATCHES + stagger) * (territory.width - _BLOCK) // (PATCHES * PATCHES)
    top, left = top - top % _BLOCK + 1, left - left % _BLOCK + 1
    return Window(top, left, top + _PATCH_HEIGHT, left + _PATCH_WIDTH)


@element
def shuffled(territory: Territory, index: int) -> int:
    """A fixed permutation of the places: a Feistel network, repeated until it lands inside."""
    mask = (1 << territory.half_bits) - 1
    while True:
        left, right = index >> territory.half_bits, index & mask
        for key in range(2):
            left ^= _mix(right + 2 * key) & mask
            right ^= _mix(left + 2 * key + 1) & mask
        index = left << territory.half_bits | right
        if index < territory.places:
            break
    return index


@element
def _mix(value: int) -> int:
    product = (value + 0x1F35) * 0x5BD1E995 & 0xFFFFFFFF
    return (product ^ product >> 15) * 0x2C1B3C6D >> 20
