"""What the searches for the MCD are given, and how hard they try."""

from typing import NamedTuple

from ..backend import language as kl

SHORT = 4 * kl.LANES  # rows
MOST_STEPS = 100


class Samples(NamedTuple):
    rows: kl.Pointer  # (items, length, columns), standardised, the usable rows first
    length: int
    counts: kl.Pointer
    shares: kl.Pointer  # of the rows that a subset holds
    floors: kl.Pointer  # (items, columns)


def start_count(length: int, columns: int) -> int:
    """A few dozen rows have few optima. A short table of many columns has very many."""
    return 1500 if columns > 4 and length <= SHORT else 250 if length <= kl.LANES else 500


@kl.element
def start_key(start: int, seed: int) -> int:
    key = (start * 0x3C6EF35F + seed) * 0x2F1D & 0xFFFFFFFF
    return key ^ key >> 13
