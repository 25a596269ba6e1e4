"""Refits the decision of `Adaptive`, and judges it on sources that were left out.

    python -m bench.adaptive.refit            # cross-validate
    python -m bench.adaptive.refit --write    # and fit to everything, into tuning.py
    python -m bench.adaptive.refit --ablate   # with each feature and rule off in turn
    python -m bench.adaptive.refit --set TRIM=2 --set RIDGE=0.1

It reads the folders `change` and `corpus` of GPUOUTLIER_DATA, with one folder for each pair.
"""

import argparse
import collections
import multiprocessing
import textwrap
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import ndimage
from threadpoolctl import threadpool_limits

from gpuoutlier.change.adaptive import tuning
from tests.definition.cells import CELL
from tests.definition.decision import log_odds
from tests.real_data import REAL_DATA, exit_without_real_data

from .examples import examples_of
from .network import Settings, kappas, train
from .pairs import FAMILIES, FOLDS, all_pairs

CELLS = Settings(hidden=20, steps=14_000, decay=3e-4, scene_decay=1.5e-3, jitter=0.15)
PIXELS = Settings(hidden=8, steps=5000, decay=2e-4, scene_decay=3e-3, jitter=0)
SHARES = {
    "aerial": 1, "camera": 1.3, "hetero": 1, "inspection": 1.3, "multispectral": 2.5, "sar": 2,
    "nochange": 1, "photograph": 3.5, "crowded": 0.7, "drawing": 0.4, "upstaged": 0.4,
    "bracket": 0.5, "relit": 0.5, "scan": 1.2, "elevation": 0.6, "radar": 1.2, "fields": 1,
    "flood": 2,
}  # fmt: skip
# What a false alarm costs beside a miss: at an object's outline, and apart from any object. Maps
# from the air label only some kinds of change. At a camera or a scanner, each stray is an alarm.
ALARM_COSTS = collections.defaultdict(
    lambda: (0.8, 2),
    dict.fromkeys(("aerial", "hetero", "multispectral", "sar", "fields", "flood"), (0.6, 0.6))
    | dict.fromkeys(("inspection", "scan"), (1, 20))
    | dict.fromkeys(("nochange", "relit", "bracket"), (1, 1))
    | {"multispectral": (0.4, 0.4)},
)
RULES_OFF = {
    "RIDGE": 1e-9, "SHRINKAGE": 0, "SIMPLER": 0, "CLIPPED_WEIGHT": 1e3, "LIGHT_HINT": 2,
    "MOST_TEXTURE_POWER": 0, "MOST_LEVEL_POWER": 0, "MOST_RARITY_POWER": 0, "HIGHEST_CUT": 99,
    "NOISE_TRIM": 1e9,
}  # fmt: skip
TUNING = Path(tuning.__file__)
_MARK = "# Written by the script from here on.\n"


class Study:
    def __init__(self, pairs):
        self.pairs, self.examples = pairs, examples_of(pairs)
        self.kinds = np.array([pair.kind for pair in pairs])
        self.folds = np.array([pair.fold for pair in pairs])
        self.is_real = np.array([pair.is_real for pair in pairs])
        self.published = self.is_real & np.array([pair.seed == 0 for pair in pairs])
        self.changed = self.examples.pixels.changed.any(axis=1)

    def _shares(self):
        """Each kind has its share. Within it, a source counts by the root of its pairs' number."""
        counts = collections.Counter((pair.kind, pair.source) for pair in self.pairs)
        weights = np.array([counts[pair.kind, pair.source] ** -0.5 for pair in self.pairs])
        totals = {kind: weights[self.kinds == kind].sum() for kind in SHARES}
        return weights * [SHARES[kind] / totals[kind] for kind in self.kinds]

    def _priced(self, rows, features):
        beside, apart = np.float32([ALARM_COSTS[kind] for kind in self.kinds]).T[..., None]
        unchanged = beside * (rows.unchanged - rows.apart) + apart * rows.apart
        return rows._replace(features=features, unchanged=unchanged)

    def fit(self, fold=None, without=None):
        """Both networks from the other folds, and which of the sampled pixels they flag."""
        examples, shares = self.examples, (self.folds != fold) * self._shares()
        lenient = np.isin(self.kinds, ("nochange", "relit", "bracket"))
        tolerances = np.float32(np.where(self.changed, 1e-5, np.where(lenient, 0.06, 0.002)))
        cell_on, pixel_on, scene_on = (np.array(names) != without for names in examples.names)
        scenes = examples.scenes * scene_on
        options = scenes, shares, tolerances, self.is_real
        of_cells = train(
            self._priced(examples.cells, examples.cells.features * cell_on), *options, CELLS
        )
        of_cells[:, : len(cell_on)] *= cell_on
        arrays = zip(examples.planes, scenes, examples.places, strict=True)
        regional = np.stack([_regional(of_cells, *one) for one in arrays])
        features = np.dstack([regional[..., :2], examples.pixels.features]) * pixel_on
        settled = np.int8(regional[..., 2] > tuning.SURE) - (regional[..., 1] <= tuning.POSSIBLE)
        of_pixels = train(self._priced(examples.pixels, features), *options, PIXELS, settled)
        judged = log_odds(of_pixels, features, scenes) > 0
        return of_cells, of_pixels, np.where(settled, settled > 0, judged)

    def cross_validate(self, without=None):
        _studies.append(self)  # The forked workers find it there.
        with multiprocessing.get_context("fork").Pool() as pool:
            flags = pool.starmap(_flags, [(fold, without) for fold in range(len(FOLDS))], 1)
        _studies.pop()
        return np.choose(self.folds[:, None], flags)

    def report(self, title, flagged, each=False):
        kappa, found = kappas(flagged, self.examples.pixels)

        def means(kinds, among):
            return [kappa[(self.kinds == kind) & self.changed & among].mean() for kind in kinds]

        real, variants = means(FAMILIES, self.published), means(FAMILIES, True)
        made = means(("photograph", "scan", "elevation", "radar", "fields", "flood"), True)
        alarms = 100 * found[self.published & ~self.changed]
        print(
            f"{title:20} {np.mean(real):.3f} (", *(f"{one:.2f}" for one in real),
            f") variants {np.mean(variants):.3f},",
            f"alarms {alarms.mean():.1f}% to {alarms.max():.1f}%,",
            f"synthetic {np.mean(made):.3f} (", *(f"{one:.2f}" for one in made),
            f") alarms {100 * found[~self.is_real & ~self.changed].mean():.2f}%", flush=True,
        )  # fmt: skip
        for k in np.flatnonzero(self.published & each):
            figure = f"{kappa[k]:.2f}" if self.changed[k] else f"{found[k]:.1%}"
            print(f"  {self.pairs[k].folder.name:32} {figure}")


_studies = []


def _flags(fold, without):
    return _studies[-1].fit(fold, without)[2]


def _regional(network, planes, scene, places):
    """The definition's `regional_features`, only at some places."""
    odds = np.clip(
        log_odds(network, np.float32(planes), scene), -tuning.MOST_ODDS, tuning.MOST_ODDS
    )
    rows, columns = places // CELL
    around = [odds[rows + down, columns + across] for down in range(3) for across in range(3)]
    between = ndimage.map_coordinates(odds, (places + 0.5) / CELL + 0.5, order=1)
    return np.column_stack([between, np.max(around, axis=0), np.min(around, axis=0)])


def write(names, of_cells, of_pixels):
    lines = [
        "# A row is a hidden unit: a weight for each input, its bias, and its weight in the sum."
    ]
    lines += ["# The last row holds the sum's own bias.", "# fmt: off"]
    for title, inputs, network in (("CELL", names[0], of_cells), ("PIXEL", names[1], of_pixels)):
        lines += _wrapped("# ", f"Inputs: {', '.join(inputs + names[2])}")
        lines.append(f"{title}_NETWORK = (")
        for row in network:
            lines += _wrapped("    ", f"({', '.join(f'{value:.4g}' for value in row)}),")
        lines.append(")")
    TUNING.write_text(
        TUNING.read_text().partition(_MARK)[0] + _MARK + "\n".join([*lines, "# fmt: on\n"])
    )


def _wrapped(indent, text):
    return textwrap.wrap(
        text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    if options.set and options.write:
        parser.error("put the number in tuning.py before --write, so that the networks match it")
    for name, value in (setting.split("=") for setting in options.set):
        mock.patch.object(tuning, name, float(value)).start()
    exit_without_real_data()
    threadpool_limits(1)  # There is a process for each core.
    study = Study(all_pairs(REAL_DATA))
    print("Kappa of", ", ".join(FAMILIES))
    study.report("left out", study.cross_validate(), each=not options.ablate)
    if options.write:
        *networks, flagged = study.fit()
        study.report("fitted", flagged)
        write(study.examples.names, *networks)
    if options.ablate:
        for name in (name for names in study.examples.names for name in names):
            study.report(f"no {name}", study.cross_validate(name))
        for name, value in RULES_OFF.items():
            with mock.patch.object(tuning, name, value):
                other = Study(study.pairs)
                other.report(f"{name}={value}", other.cross_validate())


if __name__ == "__main__":
    main()
