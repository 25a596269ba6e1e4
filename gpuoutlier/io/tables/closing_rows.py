"""The totals and notes that people put below a table."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

_TOTAL = r"(?:grand |sub)?totals?|sum|mean|average|avg|median|std\.? ?dev|stdev|summe|gesamt"
_LABEL = re.compile(rf"(?i)(?:{_TOTAL})(?: ?\(.*\))? ?:?")
_NOTE = re.compile(r"(?s)[^\W\d].*:\s.*|(?:\S+\s+){3}.*")  # "Source: ...", or a sentence
_FEWEST = 5  # Fewer rows could add up to the next by chance.


def closing_count(rows: Sequence[Sequence[str]], is_value: Callable[[str], bool]) -> int:
    """How many of the last rows are notes, or are labelled as totals or averages."""
    end = len(rows)
    while end > 1:
        filled = [(k, cell.strip()) for k, cell in enumerate(rows[end - 1]) if cell.strip()]
        place, label = filled[0]
        if _LABEL.fullmatch(label):
            # Average may be a rating, like Good and Poor.
            if any(row[place].strip() == label for row in rows[: end - 1] if place < len(row)):
                break
        elif len(filled) > 1 or is_value(label) or not _NOTE.fullmatch(label):
            break
        end -= 1
    return len(rows) - end


def may_close(tail: str) -> bool:
    """Whether the end of a text could hold a row of totals."""
    return bool(re.search(rf'(?im)^[ \t,;|"]*(?:{_TOTAL})\b', tail))


def ends_in_sums(columns: Iterable[np.ndarray]) -> bool:
    """Whether most values in the last row add up those above, whatever its label."""
    votes = []
    for column in columns:
        above = column[:-1].compress(np.isfinite(column)[:-1])
        if np.isfinite(column[-1]):
            # The cells may show fewer digits than were added.
            adds_up = np.isclose(above.sum(), column[-1], rtol=1e-3, atol=0)
            votes.append(bool(adds_up and np.count_nonzero(above) >= _FEWEST))
    return 2 * sum(votes) > len(votes)
