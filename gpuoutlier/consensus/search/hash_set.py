"""A set of positive int32 keys, by open addressing, for a team of one warp."""

import numpy as np

from ...backend import language as kl


@kl.element
def clear(table: kl.Pointer, slots: int) -> None:
    kl.block_sync()
    for chunk in range(slots // kl.LANES):
        kl.as_lanes(table)[chunk] = 0
    kl.block_sync()


@kl.tuned_for_cuda("hash_set.cu")
def insert(
    table: kl.Pointer, slots: int, keys: kl.Lanes, usable: int, staging: kl.Pointer
) -> kl.Lanes:
    """Add the keys of the usable lanes, in order. `slots` is a power of two.

    Returns the slot of each new key, and the complement of that of a known one.
    """
    kl.as_lanes(staging)[0] = keys
    for lane in range(kl.LANES):
        if usable >> lane & 1 != 0:
            key = staging[lane]
            slot = key & (slots - 1)
            while table[slot] != 0 and table[slot] != key:
                slot = (slot + 1) & (slots - 1)
            staging[lane] = slot if table[slot] == 0 else ~slot
            table[slot] = key
    return kl.where(kl.unballot(usable), kl.as_lanes(staging)[0], kl.lanes(-1, np.int32))
