"""Refits the numbers of `find_outliers`: `python -m bench.table_tuning`.

On a labelled table the error is one less the mean of the ROC AUC and the flags' F1. On clean
synthetic ones it is three times the share flagged beyond 3%; on planted groups, one less the F1.
"""

import numpy as np
from sklearn.metrics import roc_auc_score

from gpuoutlier.backend import CPU
from gpuoutlier.screening.estimator import fit, judge, sample_size
from gpuoutlier.screening.tuning import TUNING
from tests.oracles import f1
from tests.real_data import REAL_DATA, exit_without_real_data
from tests.tables import KINDS, everyday

from .refitting import refit

FACTORS, LEAST_GAIN = (0.7, 1.4), 0.002
# Tables of one origin are left out together.
ORIGINS = {"annthyroid": "thyroid", "wbc": "breastw", "wpbc": "wdbc"}


def scores(stack, tuning):
    screen = fit(CPU, stack, 0, tuning)
    return judge(CPU, screen, stack, screen.kept).score


def labelled(path):
    table, truth = np.load(path)["x"].astype(float), np.load(path)["outlier"]
    rows = np.random.default_rng(0).permutation(len(table))[: sample_size(table.shape[1])]

    def error(tuning):
        (score,) = scores(table[None, rows], tuning)
        return 1 - (roc_auc_score(truth[rows], score) + f1(score > 1.96, truth[rows])) / 2

    return error


def clean(kind, rows, count, columns):
    stack = np.array([everyday(kind, rows, seed, columns) for seed in range(count)])
    return lambda tuning: 3 * max(np.mean(scores(stack, tuning) > 1.96) - 0.03, 0)


def planted(share, shift, rows):
    stack = np.array([everyday("normal", rows, seed) for seed in range(1200 // rows)])
    truth = np.tile(np.arange(rows) < share * rows, (len(stack), 1))
    stack[truth, :2] += shift
    return lambda tuning: 1 - f1(scores(stack, tuning) > 1.96, truth)


def main():
    scenes = {}
    for path in sorted(REAL_DATA.glob("tables/*.npz")):
        scenes.setdefault(ORIGINS.get(path.stem, path.stem), []).append(labelled(path))
    for kind in KINDS[1:6]:
        scenes[f"clean, {kind}"] = [
            clean(kind, *sizes) for sizes in ((64, 12, 5), (600, 3, 5), (400, 1, 15))
        ]
    scenes["planted groups"] = [
        planted(*one, rows) for one in ((0.15, 5), (0.35, 8)) for rows in (60, 600)
    ]

    def errors_of(tuning):
        return [np.mean([error(tuning) for error in own]) for own in scenes.values()]

    refit("tables", scenes, TUNING, errors_of, FACTORS, LEAST_GAIN)


if __name__ == "__main__":
    exit_without_real_data()
    main()
