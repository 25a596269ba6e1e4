"""Refits `segment`'s tuned numbers: `python -m bench.segment_tuning [points|transforms|motions]`.

It moves one number at a time from those in `multimodel/tuning.py`, and prints the best for you to
copy there. The held-out figure scores each scene, with all its variants, by the numbers that did
best on the other scenes. They all start from the same numbers, so it is somewhat hopeful.
"""

import sys
from functools import partial

import numpy as np

import gpuoutlier as go
from gpuoutlier.consensus.multimodel.tuning import TUNINGS
from tests import structures as made
from tests.planted import misclassified
from tests.real_data import NO_REAL_DATA, REAL_DATA

from .refitting import refit

FACTORS = 0.75, 1.3
LEAST_GAIN = 0.002  # Less is luck.
FAMILIES = {
    "thin stairs": ("line", partial(made.stairs, 0.0075, 0.6)),
    "thick stairs": ("line", partial(made.stairs, 0.015, 0.6)),
    "tiny stairs": ("line", partial(made.stairs, 0.0005, 0.7, size=25, count=10)),
    "thick star": ("line", partial(made.star, 0.015, 0.5)),
    "star of 11": ("line", partial(made.star, 0.0075, 0, count=11)),
    "lines of 20 rows": ("line", partial(made.sticks, 0.01, 0.5)),
    "thick lines of 20 rows": ("line", partial(made.sticks, 0.02, 0)),
    "thick circles": ("circle", partial(made.circles, 0.015, 0.4)),
}


def variants(rows, labels):
    """The scene, subsets of it, and crops."""
    rng, kept = np.random.default_rng(0), [np.ones(len(rows), bool)] * 3
    for _ in range(3):
        along = rows[:, :2] @ rng.normal(size=2)
        kept += [rng.random(len(rows)) < 0.6, along < np.quantile(along, 0.7)]
    return [(rows[keep], labels[keep]) for keep in kept]


def scenes_for(kind):
    """By name: a model, and its rows with their labels."""
    if kind == "points":
        scenes = {name: (one, list(map(make, range(8)))) for name, (one, make) in FAMILIES.items()}
        for model in "line", "circle":
            for n in 50, 300, 1000:
                clutter = np.random.default_rng(n).random((20, n, 2))
                scenes[f"no {model} in {n}"] = model, [(rows, np.full(n, -1)) for rows in clutter]
        return scenes
    model, scenes = "homography" if kind == "transforms" else "fundamental", {}
    for path in sorted((REAL_DATA / "pairs" / model).glob("*.csv")):
        if "_" not in path.name:
            table = np.loadtxt(path, delimiter=",", skiprows=1)
            scenes[path.stem] = model, variants(table[:, :4], table[:, 4].astype(int) - 1)
    for k in range(3 * (kind == "transforms")):
        scenes[f"made facades {k}"] = model, [made.facades(20 * k + seed) for seed in range(20)]
    return scenes


def error_of(model, cases):
    """Any structure in pure clutter makes the whole answer wrong."""
    found = [go.segment(rows, model, rng=k).labels for k, (rows, _) in enumerate(cases)]
    return np.mean([
        misclassified(labels, truth) if truth.max() >= 0 else labels.max() >= 0
        for labels, (_, truth) in zip(found, cases, strict=True)
    ])  # fmt: skip


def main(kind):
    scenes, start = scenes_for(kind), TUNINGS[kind]
    if not scenes:
        return print(f"{kind}: {NO_REAL_DATA}")

    def errors_of(tuning):
        TUNINGS[kind] = tuning
        return [error_of(*scene) for scene in scenes.values()]

    refit(kind, scenes, start, errors_of, FACTORS, LEAST_GAIN)
    TUNINGS[kind] = start
    return None


if __name__ == "__main__":
    for kind in sys.argv[1:] or ("points", "transforms", "motions"):
        main(kind)
