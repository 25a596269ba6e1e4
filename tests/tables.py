"""Made tables with known outliers."""

import numpy as np


def table(n, p, outliers=0.2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    x[: int(outliers * n)] += 9
    x = x @ (np.eye(p) + 0.3 * rng.normal(size=(p, p)))
    x.flags.writeable = False
    return x
