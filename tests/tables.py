"""Made tables with known outliers."""

import numpy as np


def table(n, p, outliers=0.2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    x[: int(outliers * n)] += 9
    x = x @ (np.eye(p) + 0.3 * rng.normal(size=(p, p)))
    x.flags.writeable = False
    return x


def everyday(kind, rows=2000, seed=0, columns=5, correlation=0.5):
    """A clean table whose columns are normal, or awkward in one way."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) * (1 - correlation) ** 0.5
    x += rng.normal(size=(rows, 1)) * correlation**0.5
    amounts = rng.gamma(1.5, size=rows) * (rng.random(rows) < 0.15)
    return {
        "normal": x,
        "skewed": np.exp(x * np.linspace(0.4, 1.2, columns)) * (-1) ** np.arange(columns),
        "counts": rng.poisson(np.exp(0.3 * x + np.linspace(-1, 2, columns))).astype(float),
        "ratings": np.round(0.9 * x + 3.4).clip(1, 5),
        "mostly zero": np.c_[x[:, 1:], amounts],
        "yes or no": np.c_[x[:, 2:], x[:, :2] > (0, 1.2)],
        "uniform": rng.random(x.shape),
        "gaps": np.where(rng.random(x.shape) < 0.15, np.nan, x),
    }[kind]


KINDS = "normal", "skewed", "counts", "ratings", "mostly zero", "yes or no", "uniform", "gaps"
