"""Refits RANSAC's tuned numbers: `python -m bench.ransac_tuning [NAME ...]`.

It tries other values for one number of `consensus/tuning.py` at a time, among them those that turn
a rule off, and prints what each does to every job. The held-out figure scores each scene by the
setting that did best on the other scenes. All start from the same numbers, so it is a little
hopeful.
"""

import collections
import multiprocessing
import sys

import numpy as np

import gpuoutlier as go
from gpuoutlier.consensus import tuning
from tests.oracles import f1
from tests.planted import planted
from tests.real_data import REAL_DATA, exit_without_real_data

from .matches import JOBS, ours, problems_of, worth

SEEDS = range(3)
TRIED = {
    "SHARED_POINT": (1e-9, 1 / 128),
    "CONTRAST": (1.5, 3.0),
    "FAINT_CONTRAST": (2.0,),
    "BOUNDED": (0.0, 6.0),
    "OUTLINE_ROWS": (1, 200),
    "EDGE_CONTRAST": (0.0,),
    "THIN": (1 / 128, 1 / 32),
    "MARGIN": (0.0, 4.0),
    "SHARPNESS": (0.0, 0.3, 0.4, 0.6),
    "SHARP_ROWS": (1, 1000),
    "WORTH_REFITS": (0.6, 0.95),
    "RANKED_SHARE": (0.55, 0.9),
    "THIN_SHARE": (2.0,),
    "SAME_POINT": (0.0, 4.0),
    "AS_WELL": (0.0, 1.5),
    "FLAT_PEAK": (0.0,),
    "SHELF_GAIN": (4.0, 1e9),
}


def _posed():
    for job in JOBS:
        for one in problems_of(job):
            worths = [worth(job, one, *ours(job, one, rng=seed)) for seed in SEEDS]
            yield job, one.scene, np.mean(worths)


def _unrelated():
    """The right answer is no model. Some rows keep both ends near those of another."""
    rng = np.random.default_rng(0)
    for one in problems_of("fundamental")[::3]:
        rows = np.hstack([one.source, rng.permutation(one.target)])[:150]
        rows = np.vstack([rows, rows[:10].repeat(4, axis=0) + rng.normal(0, 0.7, (40, 4))])
        for model in "fundamental", "affine":
            yield "refusals", one.scene, not go.ransac(rows, model, max_trials=10_000).found
    for n in 20, 200, 2000:
        for name in "random", "standard_normal", "standard_exponential":
            found = go.ransac_batch(getattr(rng, name)((40, n, 2)), "line").found
            yield "refusals", name, 1 - found.mean()


def _labelled():
    for model in "homography", "fundamental":
        for path in sorted((REAL_DATA / "pairs" / model).glob("*.csv")):
            if "_" not in path.name:
                table = np.loadtxt(path, delimiter=",", skiprows=1)
                labels = table[:, 4].astype(int)
                kept = np.isin(labels, (0, 1 + np.bincount(labels)[1:].argmax()))
                for seed in SEEDS:
                    fit = go.ransac(table[kept, :4], model, rng=seed)
                    yield "inliers", path.stem, f1(fit.inliers, labels[kept] > 0)


def _shapes():
    for n, outliers, noise in (20, 0.1, 40), (50, 0.5, 20), (2000, 0.9, 10), (500, 0.5, 1):
        for seed in range(20):
            problem = planted("line", n, outliers, noise, seed)
            yield (
                "shapes",
                f"lines of {n}",
                f1(go.ransac(problem.data, "line").inliers, problem.truth),
            )
    for path in REAL_DATA.glob("clouds/lidar_sphere_*.xyz"):
        for seed in range(10):
            fit = go.ransac(np.loadtxt(path)[:, :3], "sphere", rng=seed)
            yield "shapes", path.stem, fit.found and abs(fit.params[3] - 0.284) < 0.015


def scores_with(setting):
    """The mean for each job and scene. Kernels compile their numbers in, so once a process."""
    vars(tuning).update([setting] if setting else [])
    scores = collections.defaultdict(list)
    for job, scene, score in (*_posed(), *_unrelated(), *_labelled(), *_shapes()):
        scores[job, scene].append(score)
    return dict(scores)


def refit(names):
    settings = [None, *((name, value) for name in names for value in TRIED[name])]
    with multiprocessing.get_context("spawn").Pool(maxtasksperchild=1) as pool:
        results = pool.map(scores_with, settings, chunksize=1)
    jobs, scenes = map(np.array, zip(*results[0], strict=True))
    sums = np.array([list(map(np.sum, one.values())) for one in results])
    sizes, titles = np.array(list(map(len, results[0].values()))), list(dict.fromkeys(jobs))
    shares = sums / [sizes[jobs == job].sum() for job in jobs]  # of its job's figure

    def show(title, row):
        print(f"{title:26}" + "".join(f"{row[jobs == job].sum():12.3f}" for job in titles))

    print(" " * 26 + "".join(f"{job:>12}" for job in titles))
    for setting, row in zip(settings, shares, strict=True):
        show(f"{setting[0]} = {setting[1]:.3g}" if setting else "present", row)
    chosen = [shares[:, scenes != scene].sum(axis=1).argmax() for scene in scenes]
    show("held out", shares[chosen, range(len(scenes))])
    print("best on all scenes:", settings[shares.sum(axis=1).argmax()] or "present")


if __name__ == "__main__":
    exit_without_real_data()
    refit(sys.argv[1:] or TRIED)
