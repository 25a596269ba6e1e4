"""Shapes, transforms, terrain and normals. Peers are handed the threshold."""

import functools

import cv2
import numpy as np
import pytest

import gpuoutlier as go
from tests.oracles import f1
from tests.planted import misclassified, panels, planted
from tests.scenes import degrees_between, noisy_box
from tests.terrain import landscape
from tests.views import CAMERA, one_view, similar, two_views

from ..mcd_peers import open3d_normals
from ..ransac_peers import OUTLIERS, PEERS, open3d_plane, prepared, remove_and_repeat
from .job import OURS, SEED, jobs

LAYOUTS = {
    "float32": lambda x: x.astype(np.float32),
    "integers": lambda x: np.rint(x).astype(np.int32),
    "column-major": np.asfortranarray,
}


def one_model(kind, n, layout=None):
    problem = planted(kind, n, OUTLIERS, seed=SEED)
    if layout:
        problem = problem._replace(data=LAYOUTS[layout](problem.data))
    entrants = [who for who in (OURS, *PEERS[kind][1]) if who != "pyRANSAC-3D" or n <= 10_000]
    calls = {who: prepared(who, kind, problem) for who in entrants}
    return calls, lambda mask, who: f1(mask, problem.truth) > (0.96 if who == OURS else 0.01)


def views(kind, n):
    """The peers get four times the noise as their threshold."""
    make, model = {
        "`Essential`": (two_views, go.Essential(CAMERA)),
        "`Pose`": (one_view, go.Pose(CAMERA)),
        "similarity": (functools.partial(similar, 2), "similarity"),
    }[kind]
    data, truth, _ = make(n, OUTLIERS, seed=SEED)

    def opencv():
        if kind == "similarity":
            return cv2.estimateAffinePartial2D(*data, None, cv2.RANSAC, 2, 10_000, 0.999)[1]
        if kind == "`Essential`":
            return cv2.findEssentialMat(*data, CAMERA, cv2.USAC_FAST, 0.999, 2, 10_000)[1]
        usac = cv2.UsacParams()
        usac.confidence, usac.threshold = 0.999, 2
        return np.isin(np.arange(n), cv2.solvePnPRansac(*data, CAMERA, None, params=usac)[-1])

    calls = {OURS: lambda: go.ransac(data, model).inliers, "OpenCV": opencv}
    return calls, lambda mask, who: f1(mask.ravel() > 0, truth) > (0.9 if who == OURS else 0.5)


def many_models(kind, count, n):
    problems = [planted(kind, n, OUTLIERS, seed=SEED + k) for k in range(count)]
    data, truth = [one.data for one in problems], np.array([one.truth for one in problems])
    peer = next(iter(PEERS[kind][1]))
    each = [prepared(peer, kind, one) for one in problems]
    calls = {
        OURS: lambda: go.ransac_batch(data, kind).inliers,
        peer: lambda: np.array([call() for call in each]),
    }
    return calls, lambda masks, who: f1(masks, truth) > 0.9


def several(n):
    points, truth = panels(6, n, seed=SEED)
    calls = {
        OURS: lambda: go.segment(points, "plane").labels,
        "Open3D": lambda: remove_and_repeat(
            points, lambda some: open3d_plane(some, 0.02, 1000)(), n // 20
        ),
    }
    return calls, lambda labels, who: misclassified(labels, truth) < (0.03 if who == OURS else 0.3)


def ground(n):
    points, height = landscape(n)

    def cloth():
        library = pytest.importorskip("CSF")
        search, found, others = library.CSF(), library.VecInt(), library.VecInt()
        search.params.cloth_resolution = 200 / n**0.5
        search.setPointCloud(points[height > -20])  # Low blunders would tear the cloth.
        search.do_filtering(found, others, False)
        return np.isin(np.arange(n), np.flatnonzero(height > -20)[np.array(found)])

    calls = {OURS: lambda: go.find_ground(points).ground, "CSF": cloth}
    return calls, lambda found, who: f1(found, height == 0) > (0.95 if who == OURS else 0.5)


def normals(n, method):
    points, truth, from_edge = noisy_box(n, 0.1, seed=SEED)
    calls = {OURS: lambda: go.estimate_normals(points, method=method).normals}
    calls |= dict.fromkeys(["Open3D", "Open3D*"], lambda: open3d_normals(points))
    return calls, lambda found, who: np.median(degrees_between(found, truth)[from_edge > 3]) < 5


SIZES = {"plane": (300, 100_000, 1_000_000), "homography": (100, 1500, 15_000)}
NAMES = {"line3d": "line, 3-D", "rigid2d": "rigid, 2-D", "rigid3d": "rigid, 3-D"}
JOBS = [
    *(
        job
        for kind, (_, peers) in PEERS.items()
        for job in jobs(f"`ransac`, {NAMES.get(kind, kind)}", peers, one_model, {
            **{f"{n:,} rows": [kind, n] for n in SIZES.get(kind, [1500])},
            **{f"100,000, {name}": [kind, 100_000, name] for name in LAYOUTS if kind == "plane"},
        })
    ),
    *(
        job
        for kind in ("similarity", "`Essential`", "`Pose`")
        for job in jobs(f"`ransac`, {kind}", ["OpenCV"], views, {
            f"{n:,} rows": [kind, n] for n in (200, 15_000)
        })
    ),
    *jobs("`ransac_batch`", ["USAC_FAST"], many_models, {
        f"{count:,} homographies of {n:,}": ["homography", count, n]
        for count, n in ((5, 100), (200, 100), (2000, 100), (200, 1500))
    }),
    *jobs("`segment`", ["Open3D"], several, {
        f"6 planes in {n:,}": [n] for n in (1000, 100_000, 1_000_000)
    }),
    *jobs("`find_ground`", ["CSF"], ground, {
        f"{n:,} points": [n] for n in (10_000, 100_000, 1_000_000)
    }),
    *jobs("`estimate_normals`", ["Open3D*"], normals, {"100,000 points": [100_000, "mcd"]}),
    *jobs('with `"pca"`', ["Open3D"], normals, {
        f"{n:,} points": [n, "pca"] for n in (1000, 100_000, 1_000_000)
    }),
]  # fmt: skip
