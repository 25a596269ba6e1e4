"""Prints the survey as one Markdown table."""

import pytest

from .job import OURS

_TIMES = pytest.StashKey[dict]()


@pytest.fixture
def times(pytestconfig):
    return pytestconfig.stash.setdefault(_TIMES, {})


def _milliseconds(seconds):
    return f"{float(f'{1000 * seconds:.2g}'):,g}"


def pytest_unconfigure(config):
    if _TIMES not in config.stash:
        return
    print("\n| Job | Case | Ours, ms | Best peer | Its ms | Ratio |\n" + "| --- " * 6 + "|")
    last = None
    for (what, case), peers in config.stash[_TIMES].items():
        if ours := peers.pop(OURS, None):
            best = min(peers, key=peers.get, default=None)
            theirs = [best, _milliseconds(peers[best])] if best else ["", ""]
            ratio = f"{float(f'{peers[best] / ours:.2g}'):g}" if best else ""
            cells = [what if what != last else "", case, _milliseconds(ours), *theirs, ratio]
            print(f"| {' | '.join(cells)} |")
            last = what
