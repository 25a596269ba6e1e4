"""Refits the numbers of `find_strays`, `compare_clouds` and `find_ground`. An error is 1 - F1.

python -m bench.scan_tuning [strays] [changes] [ground]
"""

import sys

import numpy as np

from gpuoutlier.backend import CPU
from gpuoutlier.consensus.terrain.surface import find_terrain
from gpuoutlier.consensus.terrain.tuning import TUNING
from gpuoutlier.neighbours.comparison import compare
from gpuoutlier.neighbours.nearest import Ordered
from gpuoutlier.neighbours.strays import stray_scores
from gpuoutlier.neighbours.tuning import CHANGES, STRAYS
from tests import scans
from tests.oracles import f1
from tests.real_data import REAL_DATA, exit_without_real_data
from tests.terrain import landscape, woods

from .refitting import refit

# One for each site. The scans of bench/test_scans.py are not among them.
FITTED_ON = (
    "3dmatch_cloud_bin_0.ply", "airborne_autzen.laz", "airborne_roof.las", "isprs_samp21.pcd",
    "isprs_samp51.pcd", "lidar_sphere_10.xyz", "table_scene_mug_stereo_textured.pcd",
    "las_house.npz", "las_mountain.npz", "las_topography.npz",
)  # fmt: skip
FACTORS, LEAST_GAIN = (0.67, 0.85, 1.18, 1.5), 0.001


def _scans():
    real = {name: scans.real_scan(REAL_DATA, name, 24_000) for name in FITTED_ON}
    wired = np.vstack([scans.field(), scans.wires()])
    return real | {"synthetic wires": wired, "synthetic lidar": scans.lidar_frame()[0]}


def strays():
    kinds = "near", "box", "clumps"
    cases = {
        name: [scans.with_strays(own, kind) for kind in kinds] for name, own in _scans().items()
    }
    return cases, STRAYS, lambda tuning, points: stray_scores(CPU, points, tuning) > 1


def changes():
    def prepared(before, after, truth):
        return Ordered.of(CPU, before), Ordered.of(CPU, after), truth

    cases = {
        name: [prepared(*scans.two_visits(own, kind)) for kind in scans.VISITS]
        for name, own in _scans().items()
    }
    return cases, CHANGES, lambda tuning, *pair: compare(CPU, *pair, None, tuning)[0]


def ground():
    """Only the ISPRS samples have complete labels. Those of one site are left out together."""
    cases = {}
    for path in sorted(REAL_DATA.glob("terrain/isprs_*.npz")):
        own = np.load(path)
        cases.setdefault(path.stem[:-1], []).append((own["points"].astype(float), own["ground"]))
    synthetic = {
        "woods": [woods(0.12), woods(0.3, 0.1, 1.0)],
        "open land": [woods(1, 0.8), landscape(side=120)],
    }
    for name, own in synthetic.items():
        cases[f"synthetic {name}"] = [(points, height == 0) for points, height in own]
    return cases, TUNING, lambda tuning, points: find_terrain(CPU, points, None, 0, tuning).ground


def main(part):
    cases, start, solve = part()

    def errors_of(tuning):
        return [
            1 - np.mean([f1(solve(tuning, *given), truth) for *given, truth in own])
            for own in cases.values()
        ]

    refit(part.__name__, cases, start, errors_of, FACTORS, LEAST_GAIN)


if __name__ == "__main__":
    exit_without_real_data()
    for name in sys.argv[1:] or ("strays", "changes", "ground"):
        main(globals()[name])
