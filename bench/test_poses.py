"""Models of real matches beside PoseLib and MAGSAC++, each at its best threshold for the set."""

import contextlib

import cv2
import numpy as np
import pytest

from tests.planted import mapped
from tests.real_data import NO_REAL_DATA

from .matches import JOBS, ours, pose_in_front, problems_of, worth

CONFIDENCE, TRIALS = 0.999, 10_000


def _camera(matrix):
    numbers = matrix[0, 0], matrix[1, 1], *matrix[:2, 2]
    return {"model": "PINHOLE", "width": 0, "height": 0, "params": numbers}


def poselib(job, problem):
    library, order = pytest.importorskip("poselib"), np.argsort(-problem.scores)
    given = [half[order] for half in problem.data]
    name, pixels = {"essential": "relative_pose", "pose": "absolute_pose"}.get(job, job), 0.5
    if job == "essential":
        given += _camera(problem.K1), _camera(problem.K2)
    elif job == "pose":
        given, pixels = [given[1], given[0], _camera(problem.K)], 4
    elif job == "homography":
        pixels = 8
    options = {
        "max_epipolar_error": pixels, "max_reproj_error": pixels, "max_iterations": TRIALS,
        "success_prob": CONFIDENCE, "progressive_sampling": True,
    }  # fmt: skip
    found, report = getattr(library, f"estimate_{name}")(*given, options)
    inliers = np.zeros(len(order), bool)
    inliers[order] = report["inliers"]
    return getattr(found, "Rt", found), inliers


def magsac(job, problem):
    usac = cv2.UsacParams()
    usac.score, usac.loMethod = cv2.SCORE_METHOD_MAGSAC, cv2.LOCAL_OPTIM_SIGMA
    usac.confidence, usac.maxIterations, usac.threshold = CONFIDENCE, TRIALS, 1.0
    matrix, mask, method = None, 0, cv2.USAC_MAGSAC
    with contextlib.suppress(cv2.error):  # It raises where very few rows fit.
        if job == "fundamental":
            matrix, mask = cv2.findFundamentalMat(*problem.data, method, 0.5, CONFIDENCE, TRIALS)
        elif job == "homography":
            matrix, mask = cv2.findHomography(*problem.data, method, 32, None, TRIALS, CONFIDENCE)
        elif job == "essential":
            cameras, pixels = (problem.K1, problem.K2), 0.125 / problem.K1[0, 0]
            rays = map(mapped, map(np.linalg.inv, cameras), problem.data)
            matrix, mask = cv2.findEssentialMat(
                *rays, np.eye(3), method, CONFIDENCE, pixels, TRIALS
            )
        else:
            mask, _, turn, shift, _ = cv2.solvePnPRansac(
                *problem.data, problem.K, None, params=usac
            )
            matrix = np.hstack([cv2.Rodrigues(turn)[0], shift])
    return matrix, np.ravel(mask) > 0


@pytest.mark.parametrize("solve", [ours, poselib, magsac])
@pytest.mark.parametrize("job", JOBS)
def test_real_matches(job, solve, benchmark):
    if not (problems := problems_of(job)):
        pytest.skip(NO_REAL_DATA)
    benchmark.group = f"{job}, {len(problems)} real problems"
    solve(job, problems[0])
    answers = benchmark.pedantic(lambda: [solve(job, one) for one in problems], rounds=2)
    worths = []
    for problem, (matrix, inliers) in zip(problems, answers, strict=True):
        if (job, solve) == ("essential", magsac) and matrix is not None:
            matrix = pose_in_front(matrix[:3], inliers, problem)
        worths.append(worth(job, problem, matrix, inliers))
    benchmark.extra_info["auc"] = area = np.mean(worths)
    print(f"\n{job}, {solve.__name__}: AUC {area:.3f}")
    assert area > (0.65 if solve is ours else 0.4)
