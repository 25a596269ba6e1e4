"""What the searches for the MCD are given, and how hard they try."""

from typing import NamedTuple

from ..backend import language as kl

SHORT = 4 * kl.LANES  # rows
SHORT_REGRESSION = 16 * kl.LANES
MOST_STEPS = 100


class Samples(NamedTuple):
    rows: kl.Pointer  # (items, length, columns), standardised, the usable rows first
    length: int
    counts: kl.Pointer
    shares: kl.Pointer  # of the rows that a subset holds
    floors: kl.Pointer  # (items, columns)
    given: int = 0  # leading columns on which the last is regressed, if any


def start_count(length: int, columns: int, given: int = 0) -> int:
    """A few dozen rows have few optima. A short table of many columns has very many."""
    if given and columns <= 5 and length > 2 * kl.LANES:
        return 250
    return 1500 if columns > 4 and length <= SHORT else 250 if length <= kl.LANES else 500


@kl.element
def start_key(start: int, seed: int) -> int:
    key = (start * 0x3C6EF35F + seed) * 0x2F1D & 0xFFFFFFFF
    return key ^ key >> 13
