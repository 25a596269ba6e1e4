"""Table 1 of Ravi (2017), extended to more outliers. Run `python -m bench.table1`.

A line with normal noise of deviation 1 crosses a square 100 wide, among uniform clutter. Each cell
has the median, over the data sets, of the true inliers kept, the outliers kept, and the mean
distance of the true inliers from the fitted line.
"""

import sys

import numpy as np

import gpuoutlier as go

THRESHOLDS = (2, 4, 6)
PRINTED = {100: 95, 500: 473, 1000: 947}  # the paper's best counts for RD-RANSAC, at 5% outliers


def lines(sets, n, outliers):
    """Stacked points, and which of them are inliers."""
    rng = np.random.default_rng(n)
    points, turn = rng.uniform(-50, 50, (sets, n, 2)), rng.uniform(0, np.pi, (sets, 1))
    normal, truth = np.dstack([np.cos(turn), np.sin(turn)]), np.arange(n) >= round(n * outliers)
    off = (points * normal).sum(axis=2) - rng.normal(size=(sets, n))
    return points - (off * truth)[:, :, None] * normal, truth


def distances(points, params):
    return abs((points * params[:, None, :2]).sum(axis=2) + params[:, 2:])


def total_least_squares(points, threshold):
    centres = points.mean(axis=1, keepdims=True)
    normals = np.linalg.svd(points - centres, full_matrices=False)[2][:, 1]
    params = np.column_stack([normals, -(normals * centres[:, 0]).sum(axis=1)])
    return params, distances(points, params) <= threshold


def ransac(points, **options):
    fits = go.ransac_batch(points, "line", **options)
    return fits.params, fits.inliers


def methods(points):
    for threshold in THRESHOLDS:
        yield f"Total least squares, {threshold}", total_least_squares(points, threshold)
    for name, sampler in (("RANSAC", "uniform"), ("NAPSAC", "napsac"), ("INAPSAC", "inapsac")):
        for threshold in THRESHOLDS:
            yield f"{name}, {threshold}", ransac(points, threshold=threshold, sampler=sampler)
    yield "RD-RANSAC, Hardin-Rocke", ransac(points, cutoff="hardin-rocke")
    yield "RD-RANSAC, the default", ransac(points)


def table(sets, cases):
    rows = {}
    for n, outliers in cases:
        points, truth = lines(sets, n, outliers)
        for name, (params, kept) in methods(points):
            right, wrong = (np.median(kept[:, some].sum(axis=1)) for some in (truth, ~truth))
            error = np.median(
                np.nan_to_num(distances(points, params)[:, truth].mean(axis=1), nan=np.inf)
            )
            rows.setdefault(name, []).append(f"{right:.0f} + {wrong:.0f}, {error:.2f}")
    rows["RD-RANSAC, as printed"] = [str(PRINTED[n]) if o == 0.05 else "" for n, o in cases]
    head = [f"{round(n * (1 - outliers))} of {n}" for n, outliers in cases]
    body = [["Method, threshold", *head], ["---"] * (len(cases) + 1)]
    body += [[name, *cells] for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in body)


if __name__ == "__main__":
    sizes = list(PRINTED) if "--all" in sys.argv else [1000]
    harder = [(n, outliers) for outliers in (0.5, 0.8, 0.9) for n in sizes]
    print(table(101, [(n, 0.05) for n in PRINTED] + harder))
