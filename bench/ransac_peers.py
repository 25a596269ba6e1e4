"""Other libraries' RANSAC, each handed the threshold and asked for 99.9% confidence.

Each function takes the data, the threshold and the trials that this confidence needs, for those
that cannot stop early. It prepares what the library needs and returns a call that gives a mask.
"""

import math

import cv2
import numpy as np
import pytest

import gpuoutlier as go

CONFIDENCE, MOST = 0.999, 1_000_000


def _mask(places, count):
    mask = np.zeros(count, bool)
    mask[places] = True
    return mask


def _cloud(points):
    open3d = pytest.importorskip("open3d")
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))


def open3d_plane(points, threshold, trials):
    cloud = _cloud(points)
    most = max(1000, trials)  # It draws every sample first, so a needless cap would slow it.
    return lambda: _mask(cloud.segment_plane(threshold, 3, most, CONFIDENCE)[1], len(points))


def open3d_rigid(pair, threshold, trials):
    open3d = pytest.importorskip("open3d")
    tools, (source, target) = open3d.pipelines.registration, pair
    clouds = _cloud(source), _cloud(target)
    matches = open3d.utility.Vector2iVector(
        np.arange(len(source), dtype=np.int32).repeat(2).reshape(-1, 2)
    )

    def call():
        matrix = tools.registration_ransac_based_on_correspondence(
            *clouds, matches, threshold,
            checkers=[tools.CorrespondenceCheckerBasedOnEdgeLength(0.9)],
            criteria=tools.RANSACConvergenceCriteria(max(1000, trials), CONFIDENCE),
        ).transformation  # fmt: skip
        moved = source @ matrix[:3, :3].T + matrix[:3, 3]
        return np.linalg.norm(moved - target, axis=1) < threshold

    return call


def pyransac3d(name):
    def prepare(points, threshold, trials):
        shape = getattr(pytest.importorskip("pyransac3d"), name)()
        points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
        return lambda: _mask(shape.fit(points, threshold, trials).inliers, len(points))

    return prepare


def opencv(function, method):
    def prepare(pair, threshold, trials):
        options = {"method": method, "ransacReprojThreshold": threshold, "confidence": CONFIDENCE}
        return lambda: function(*pair, maxIters=MOST, **options)[1].ravel() > 0

    return prepare


def poselib(name):
    def prepare(pair, threshold, trials):
        estimate = getattr(pytest.importorskip("poselib"), f"estimate_{name}")
        options = {
            "max_reproj_error": threshold, "max_epipolar_error": threshold, "min_iterations": 10,
            "success_prob": CONFIDENCE, "dyn_num_trials_mult": 1.0,
        }  # fmt: skip
        return lambda: np.array(estimate(*pair, options)[1]["inliers"])

    return prepare


# For each kind of problem: the rows in the peers' minimal sample, and the peers.
PEERS = {
    "line": (2, {"pyRANSAC-3D": pyransac3d("Line")}),
    "line3d": (2, {"pyRANSAC-3D": pyransac3d("Line")}),
    "circle": (3, {"pyRANSAC-3D": pyransac3d("Circle")}),
    "plane": (3, {"Open3D": open3d_plane, "pyRANSAC-3D": pyransac3d("Plane")}),
    "sphere": (4, {"pyRANSAC-3D": pyransac3d("Sphere")}),
    "cylinder": (5, {"pyRANSAC-3D": pyransac3d("Cylinder")}),
    # OpenCV has no rigid fit in the plane; its nearest also allows a scale.
    "rigid2d": (2, {"OpenCV": opencv(cv2.estimateAffinePartial2D, cv2.RANSAC)}),
    "rigid3d": (3, {"Open3D": open3d_rigid}),
    "affine": (3, {
        "OpenCV": opencv(cv2.estimateAffine2D, cv2.RANSAC),
        "USAC_FAST": opencv(cv2.estimateAffine2D, cv2.USAC_FAST),
    }),
    "homography": (4, {
        "USAC_FAST": opencv(cv2.findHomography, cv2.USAC_FAST), "PoseLib": poselib("homography"),
    }),
    "fundamental": (7, {
        "USAC_FAST": opencv(cv2.findFundamentalMat, cv2.USAC_FAST),
        "PoseLib": poselib("fundamental"),
    }),
}  # fmt: skip


OUTLIERS, THRESHOLD = 0.6, 4.0


def prepared(who, kind, problem):
    if who in ("ours", "given"):
        threshold = THRESHOLD if who == "given" else None
        return lambda: go.ransac(problem.data, problem.name, threshold=threshold).inliers
    sample_size, peers = PEERS[kind]
    trials = math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - (1 - OUTLIERS) ** sample_size))
    return peers[who](problem.data, THRESHOLD, trials)


def remove_and_repeat(rows, find, least):
    labels, left = np.full(len(rows), -1), np.arange(len(rows))
    while len(left) > least and (inliers := find(rows[left])).sum() >= least:
        labels[left[inliers]], left = labels.max() + 1, left[~inliers]
    return labels
