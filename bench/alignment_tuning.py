"""Tries other values of alignment's tuned numbers, and scores the best on sources left out.

python -m bench.alignment_tuning [NAME ...]
"""

import multiprocessing
import sys
import warnings

import numpy as np

import gpuoutlier as go
from gpuoutlier.change.camera import tuning
from tests.cameras import miss
from tests.real_data import exit_without_real_data

from .alignment import NEAR, moved_pairs

TRIED = {
    "CORNER": (0.06, 0.2),
    "ALIKE": (0.2, 0.5),
    "INLIER": (0.4, 1.2),
    "SETTLED": (0.7,),
    "SURE": (0.8,),
    "BETTER": (1.0, 1.05),
    "RIVAL": (0.65, 0.95),
    "ROUND": (0.1,),
    "CHANCE": (0.0, 0.15),
    "USUAL_STEP": (0.3,),
    "WORSE": (0.2, 1.5),
    "NEGLIGIBLE": (0.1,),
}


def _results(setting, cases):
    """Kernels compile their numbers in, so once a process."""
    vars(tuning).update([setting] if setting else [])
    with warnings.catch_warnings(action="ignore"):
        found = [go.detect_changes(one.reference, one.image, align=True).transform for one in cases]
    return [
        miss(own, one.truth, one.image.shape) < NEAR[one.against]
        for own, one in zip(found, cases, strict=True)
    ]


def refit(names):
    cases = list(moved_pairs(["perspective"]))
    settings = [None, *((name, value) for name in names for value in TRIED[name])]
    with multiprocessing.get_context("spawn").Pool(maxtasksperchild=1) as pool:
        right = np.array(pool.starmap(_results, [(one, cases) for one in settings], chunksize=1))
    folds, against = (np.array([getattr(one, key) for one in cases]) for key in ("fold", "against"))

    def show(title, row):
        print(f"{title:20}" + "".join(f"{row[against == kind].sum():14}" for kind in NEAR))

    print(f"{f'aligned, of {len(cases) // 2}':20}" + "".join(f"{kind:>14}" for kind in NEAR))
    for setting, row in zip(settings, right, strict=True):
        show(f"{setting[0]} = {setting[1]}" if setting else "present", row)
    chosen = [right[:, folds != fold].sum(axis=1).argmax() for fold in folds]
    show("held out", right[chosen, range(len(cases))])
    print("best on all sources:", settings[right.sum(axis=1).argmax()] or "present")


if __name__ == "__main__":
    exit_without_real_data()
    refit(sys.argv[1:] or TRIED)
