"""Refits a named tuple of numbers, one at a time, and scores it with each scene left out."""

import numpy as np


def _moved(numbers, name, factor):
    """`name` is a path of fields."""
    old = getattr(numbers, name[0])
    if name[1:]:
        return numbers._replace(**{name[0]: _moved(old, name[1:], factor)})
    return numbers._replace(**{name[0]: round(old * factor, None if type(old) is int else 4)})


def refit(title, scenes, start, errors_of, factors, least_gain):
    """`errors_of(numbers)` has an error for each of the named scenes."""
    errors = {}

    def mean_error(numbers):
        if numbers not in errors:
            errors[numbers] = np.array(errors_of(numbers))
        return errors[numbers].mean()

    best = start
    for field, value in start._asdict().items():
        names = [(field, one) for one in value._fields] if isinstance(value, tuple) else [(field,)]
        for name in names * (value is not None):
            rival = min((_moved(best, name, factor) for factor in factors), key=mean_error)
            best = rival if mean_error(rival) < mean_error(best) - least_gain else best
    table = np.array(list(errors.values()))
    chosen = (table.sum(axis=1, keepdims=True) - table).argmin(axis=0)
    columns = np.array([errors[start], errors[best], table[chosen, range(len(scenes))]])
    print(f"{title:24} present  refitted  held out")
    for name, row in zip([*scenes, "mean"], [*columns.T, columns.mean(axis=1)], strict=True):
        print(f"{name[:24]:24}" + "  ".join(f"{error:8.1%}" for error in row))
    print(best)
