"""Real matches with published cameras or homographies, and how far an answer is from those."""

from types import SimpleNamespace

import cv2
import numpy as np

import gpuoutlier as go
from tests.planted import mapped, norms
from tests.real_data import REAL_DATA
from tests.views import degrees_between, depths

# For each job: its folder, and the error at which an answer is worth nothing.
JOBS = {
    "fundamental": ("relative", 10),  # degrees
    "essential": ("relative", 10),
    "homography": ("homography", 5),  # pixels
    "pose": ("absolute", 2),  # degrees
}


def problems_of(job):
    problems = []
    for path in sorted((REAL_DATA / JOBS[job][0]).glob("*.npz")):
        one = SimpleNamespace(
            **{name: value.astype(float) for name, value in np.load(path).items()}
        )
        one.data = (one.points, one.pixels) if job == "pose" else (one.source, one.target)
        one.scene = path.stem.split("_")[0]
        problems.append(one)
    return problems


def ours(job, problem, **options):
    """A matrix, which is the pose for known cameras, and the inliers."""
    model = job
    if job in ("essential", "pose"):
        model = go.Pose(problem.K) if job == "pose" else go.Essential(problem.K1, problem.K2)
    fit = go.ransac(problem.data, model, **{"scores": problem.scores, **options})
    return (fit.pose if job == "essential" else fit.params), fit.inliers


def pose_in_front(essential, inliers, problem):
    first, second, shift = cv2.decomposeEssentialMat(np.ascontiguousarray(essential))
    poses = [np.hstack([turn, sign * shift]) for turn in (first, second) for sign in (1, -1)]
    seen, cameras = [half[inliers][:200] for half in problem.data], (problem.K1, problem.K2)
    return max(poses, key=lambda pose: (depths(pose, cameras, seen) > 0).all(axis=1).sum())


def _error(job, problem, matrix, inliers):
    if job == "homography":
        return norms(mapped(matrix, problem.check) - mapped(problem.H, problem.check)).mean()
    if job == "fundamental":
        matrix = pose_in_front(problem.K2.T @ matrix @ problem.K1, inliers, problem)
    if job == "pose":
        centres = [one[:3, 3] @ one[:3, :3] for one in (matrix, problem.pose)]
        angle = np.arctan2(norms(centres[0] - centres[1]), problem.depth)
    else:
        found, true = matrix[:3, 3], problem.pose[:3, 3]
        angle = np.arctan2(norms(np.cross(found, true)), found @ true)
    return max(degrees_between(matrix, problem.pose), np.degrees(angle))


def worth(job, problem, matrix, inliers):
    """From 1 for no error to 0. Its mean is the area under the curve of recall."""
    if matrix is None or not np.isfinite(matrix).all() or not np.any(inliers):
        return 0.0
    return max(1 - _error(job, problem, matrix, inliers) / JOBS[job][1], 0.0)
