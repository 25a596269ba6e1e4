"""Where a sample may fall: anywhere, or in patches that spare a large file a second decoding.

A slot's block depends on the scene alone, not on the pieces in which it arrives.
"""

from typing import NamedTuple

from ..backend import language as kl
from ..windows import Window

BLOCK = 8  # pixels a side
PATCHES = 16  # down and across
LEAST_PATCHED = 1 << 26  # pixels
_FILE_BLOCK = 256  # Each patch lies in one usual block of a file.
_PATCH_HEIGHT = 32
BORDER_SLOTS = 256  # pixels that are looked at around the scene, at most


class SamplingRegion(NamedTuple):
    height: int
    width: int
    patched: int
    places: int  # blocks in the scene, or in a patch
    half_bits: int
    border_steps: int

    @classmethod
    def of(cls, height: int, width: int, patched: bool) -> "SamplingRegion":
        rows, columns = (_PATCH_HEIGHT, _FILE_BLOCK) if patched else (height, width)
        places = -(-rows // BLOCK) * -(-columns // BLOCK)
        half_bits = max(1, ((places - 1).bit_length() + 1) // 2)
        steps = PATCHES if patched else BORDER_SLOTS // 4
        return cls(height, width, int(patched), places, half_bits, steps)

    def patches(self) -> list[Window]:
        return [patch(self, k) for k in range(PATCHES * PATCHES)]

    def border(self) -> list[Window]:
        return [border_pixel(self, k) for k in range(4 * self.border_steps)]


def suits_patches(height: int, width: int) -> bool:
    return height * width > LEAST_PATCHED and min(height, width) >= (PATCHES + 1) * _FILE_BLOCK


@kl.element
def patch(sampling_region: SamplingRegion, number: int) -> Window:
    """Patches share their rows, since a striped file is decoded a row at a time."""
    down, across = number // PATCHES, number % PATCHES
    top = (2 * down + 1) * (sampling_region.height - _FILE_BLOCK) // (2 * PATCHES)
    stagger = down * 5 % PATCHES
    left = (
        (across * PATCHES + stagger) * (sampling_region.width - _FILE_BLOCK) // (PATCHES * PATCHES)
    )
    top, left = top - top % _FILE_BLOCK, left - left % _FILE_BLOCK
    return Window(top, left, top + _PATCH_HEIGHT, left + _FILE_BLOCK)


@kl.element
def border_pixel(sampling_region: SamplingRegion, number: int) -> Window:
    """Evenly around the scene, from corner to corner."""
    steps = sampling_region.border_steps
    side, step = number // steps, number % steps
    across = step if side == 0 else steps if side == 1 else steps - step if side == 2 else 0
    down = 0 if side == 0 else step if side == 1 else steps if side == 2 else steps - step
    row, column = (
        down * (sampling_region.height - 1) // steps,
        across * (sampling_region.width - 1) // steps,
    )
    return Window(row, column, row + 1, column + 1)


@kl.element
def shuffled(sampling_region: SamplingRegion, index: int) -> int:
    """A fixed permutation of the places: a Feistel network, repeated until it lands inside."""
    mask = (1 << sampling_region.half_bits) - 1
    while True:
        left, right = index >> sampling_region.half_bits, index & mask
        for key in range(2):
            left ^= _mix(right + 2 * key) & mask
            right ^= _mix(left + 2 * key + 1) & mask
        index = left << sampling_region.half_bits | right
        if index < sampling_region.places:
            break
    return index


@kl.element
def _mix(value: int) -> int:
    product = (value + 0x1F35) * 0x5BD1E995 & 0xFFFFFFFF
    return (product ^ product >> 15) * 0x2C1B3C6D >> 20
