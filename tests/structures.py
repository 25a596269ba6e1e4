"""Made scenes of several structures. Each function returns the rows and their labels."""

import numpy as np

from .views import CAMERA, motion, pixels_of


def _among_clutter(rng, shapes, noise, clutter):
    """The clutter is a share of all the rows, and fills the unit square or cube."""
    rows, sizes = np.vstack(shapes), list(map(len, shapes))
    strays = rng.random((round(len(rows) * clutter / (1 - clutter)), rows.shape[1]))
    labels = np.repeat([*range(len(sizes)), -1], [*sizes, len(strays)])
    return np.vstack([rows + rng.normal(0, noise, rows.shape), strays]), labels


def _segments(rng, ends, size):
    return [start + rng.random((size, 1)) * (stop - start) for start, stop in np.array(ends)]


def stairs(noise, clutter, seed=0, size=50, count=4):
    rng, step = np.random.default_rng(seed), 1 / count
    ends = [
        [(k * step, (k + 0.5) * step), ((k + 1) * step, (k + 0.5) * step)] for k in range(count)
    ]
    return _among_clutter(rng, _segments(rng, ends, size), noise, clutter)


def star(noise, clutter, seed=0, size=50, count=5):
    rng = np.random.default_rng(seed)
    turns = rng.random() + 2 * np.pi * (count // 2) / count * np.arange(count + 1)
    tips = 0.5 + 0.5 * np.column_stack([np.cos(turns), np.sin(turns)])
    return _among_clutter(
        rng, _segments(rng, np.stack([tips[:-1], tips[1:]], 1), size), noise, clutter
    )


def sticks(noise, clutter, seed=0, size=20, count=3):
    """Each is 0.6 to 0.9 long, and they differ in direction."""
    rng = np.random.default_rng(seed)
    turns = np.pi / count * (np.arange(count) + rng.uniform(0, 0.5, count)) + rng.uniform(0, np.pi)
    halves = np.column_stack([np.cos(turns), np.sin(turns)]) * rng.uniform(0.3, 0.45, (count, 1))
    middles = rng.uniform(abs(halves), 1 - abs(halves))
    ends = np.stack([middles - halves, middles + halves], axis=1)
    return _among_clutter(rng, _segments(rng, ends, size), noise, clutter)


def circles(noise, clutter, seed=0, size=50, count=4):
    rng, shapes = np.random.default_rng(seed), []
    for k in range(count):
        turns, place = rng.uniform(0, 2 * np.pi, size), 2 * np.pi * (k + 0.3 * rng.random()) / count
        centre = 0.5 + 0.26 * np.array([np.cos(place), np.sin(place)])
        shapes.append(centre + rng.uniform(0.16, 0.24) * np.c_[np.cos(turns), np.sin(turns)])
    return _among_clutter(rng, shapes, noise, clutter)


def walls(noise, clutter, seed=0, size=150, count=3):
    rng = np.random.default_rng(seed)
    shapes = rng.uniform(0.1, 0.9, (count, size, 3))
    for k, shape in enumerate(shapes):
        shape[:, k] = rng.uniform(0.15, 0.4)
    return _among_clutter(rng, shapes, noise, clutter)


def facades(seed=0):
    """Matches on two to five walls that meet in creases or steps.

    Keypoints clump, walls differ in their sizes and noise, and none is quite flat.
    """
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 6)
    edges = np.cumsum([0, *rng.uniform(1, 2.5, count)])
    edges, depth, rows = 8 * edges / edges[-1] - 4, 10.0, []
    moved = motion((0, rng.uniform(0.1, 0.25), 0), (-rng.uniform(1.5, 3), 0.1, 0.3))
    for k in range(count):
        size, slope = int(25 * 6 ** rng.random()), (-1) ** k * rng.uniform(0.3, 0.9)
        clumps = rng.random((size // 6, 2))
        places = abs(clumps[rng.integers(len(clumps), size=size)] + rng.normal(0, 0.05, (size, 2)))
        across, up = (1 - abs(1 - places)).T * [[edges[k + 1] - edges[k]], [5]]
        relief = rng.uniform(0, 0.03) * np.sin(rng.normal(0, 2, 2) @ [across, up])
        points = np.column_stack([edges[k] + across, up - 2.5, depth + slope * across + relief])
        depth += slope * (edges[k + 1] - edges[k]) + rng.choice([0, 0, -1, 1])
        after = pixels_of(CAMERA, points @ moved[:3, :3].T + moved[:3, 3])
        noise = rng.uniform(0.2, 0.7) * rng.normal(size=(size, 4))
        rows.append(np.hstack([pixels_of(CAMERA, points), after]))
        rows[-1] += noise / np.sqrt(rng.chisquare(4, (size, 1)) / 4)
    sizes, rows = list(map(len, rows)), np.vstack(rows)
    strays = mismatches(rng, rows, int(len(rows) * rng.uniform(0.2, 1.5)))
    return np.vstack([rows, strays]), np.repeat([*range(count), -1], [*sizes, len(strays)])


def mismatches(rng, matches, count):
    """Unrelated points from where the keypoints are."""
    ends = [half[rng.integers(len(half), size=count)] for half in np.hsplit(matches, 2)]
    return np.hstack(ends) + rng.normal(0, 15, (count, 4))
