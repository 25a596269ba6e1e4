"""One row of the survey."""

from collections.abc import Callable
from typing import NamedTuple

OURS = "ours"
SEED = 2027  # No other benchmark or test uses it.


class Job(NamedTuple):
    what: str
    case: str
    peers: tuple[str, ...]  # A name that ends in * does a lesser job.
    # Gives a dictionary of calls by entrant, and a test of an answer.
    prepare: Callable[[], tuple[dict[str, Callable], Callable]]


def jobs(what, peers, prepare, cases):
    """`cases` are the arguments of `prepare`, by their description."""
    return [
        Job(what, case, tuple(peers), lambda arguments=arguments: prepare(*arguments))
        for case, arguments in cases.items()
    ]
