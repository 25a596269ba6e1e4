"""Refits the bars of the verdict, and scores them on sources left out.

python -m bench.verdict_tuning
"""

import collections
import functools
import itertools
import multiprocessing

import cv2
import numpy as np
from scipy import ndimage

from gpuoutlier.backend import CPU, records_on_host
from gpuoutlier.change import comparability
from gpuoutlier.change.bands import describe
from gpuoutlier.change.scene import Whole
from tests.real_data import REAL_DATA, exit_without_real_data

from .adaptive import synthetic
from .adaptive.pairs import FOLDS, all_pairs, resized

TRIED = (
    np.arange(4, 6.5, 0.3), (0.1, 0.2, 0.3), (3, 3.5, 4, 4.5), np.arange(1.4, 2.2, 0.15),
    (4.5, 5.5, 7),
)  # fmt: skip
VARIANTS, SYNTHETIC = 5, 60
REBUILT = "levir"  # Nearly all its ground changed, so either verdict will do.


def finding(reference, image):
    scene = Whole(*(np.atleast_3d(np.float32(one))[None] for one in (reference, image)), None)
    found = comparability.assess(CPU, describe(CPU, scene))
    return records_on_host(found, comparability.FINDING).item()[1:]


def spoilt(pair, published):
    """What may take the place of a pair's image. Another scene is from the same fold."""
    (u, v, _), rng = pair.images(), np.random.default_rng([pair.seed, *pair.folder.name.encode()])
    shape, noise = u.shape[:2], rng.normal(0, 2, u.shape)
    others = [one for one in published if one.fold == pair.fold and one.source != pair.source]
    haze = synthetic.smooth_field(rng, shape, max(shape) / 2)[..., None]
    billows = synthetic.textured_field(rng, shape, "rough")[..., None]
    yield "covered", u, np.round(12 + noise)
    yield "covered", u, 60 + 25 * haze + noise
    yield "cloud", u, 200 + 15 * (haze + billows) + noise
    yield "another scene", u, resized(others[rng.integers(len(others))].images()[1], shape[::-1])
    if "bottle" not in pair.folder.name:  # They are round.
        yield "upside down", u, v[::-1, ::-1]


def shifted(pair):
    """The reference against a noisy copy: moved by 6 to 20 pixels or turned as far halfway out."""
    u, rng = pair.images()[0], np.random.default_rng([pair.seed, *pair.folder.name.encode()])
    step = rng.uniform(6, 20) * np.exp(2j * np.pi * rng.random())
    if pair.seed:
        moved = ndimage.rotate(
            u, np.degrees(4 * abs(step) / max(u.shape)), (0, 1), False, order=1, mode="reflect"
        )
    else:
        moved = np.roll(u, (round(step.real), round(step.imag)), (0, 1))
    return u, moved + rng.normal(0, 0.04 * u.std(), u.shape)


def small(image):
    return resized(np.float32(image), (128, 96))


def cases_of(published, pair):
    """Each with its kind, whether it is comparable, its fold and its finding."""
    kind = ("real, varied" if pair.seed else "real") if pair.is_real else "synthetic"
    cases = [(kind, True, pair.fold, finding(*pair.images()[:2]))] * (pair.source != REBUILT)
    if pair.is_real and pair.seed < 2:
        for name, *images in spoilt(pair, published):
            cases.append((name, False, pair.fold, finding(*images)))
            cases.append(("small, spoilt", False, pair.fold, finding(*map(small, images))))
        cases.append(
            ("turned" if pair.seed else "shifted", False, pair.fold, finding(*shifted(pair)))
        )
        if pair.source != REBUILT:
            cases.append(("small", True, pair.fold, finding(*map(small, pair.images()[:2]))))
    return cases


def plain_wall(seed):
    """Two shots of nothing, with grainy noise and perhaps uneven light and JPEG's blocks."""
    rng = np.random.default_rng(seed)
    shape, level = rng.integers(100, 500, 2), rng.uniform(40, 220)
    grain, noise, quality = rng.uniform(0.3, 1), rng.uniform(0.5, 4), rng.choice([60, 75, 90, 100])
    light = 1 + rng.choice([0, 0.05]) * synthetic.smooth_field(rng, shape, max(shape))[..., None]
    shots = []
    for gain in 1, rng.uniform(0.7, 1.1):
        grains = cv2.GaussianBlur(rng.normal(size=(*shape, 3)), (0, 0), grain)
        shot = np.uint8(np.clip(gain * level * light + noise * grains / grains.std(), 0, 255))
        coded = cv2.imencode(".jpg", shot, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1]
        shots.append(cv2.imdecode(coded, -1))
    return "plain wall", True, seed % len(FOLDS), finding(*shots)


def refit():
    pairs = [
        pair for pair in all_pairs(REAL_DATA)
        if pair.seed < (VARIANTS if pair.is_real else 1 if pair.folder else SYNTHETIC)
    ]  # fmt: skip
    published = [pair for pair in pairs if pair.is_real and not pair.seed]
    with multiprocessing.get_context("spawn").Pool() as pool:
        cases = itertools.chain(*pool.map(functools.partial(cases_of, published), pairs))
        cases = [*cases, *pool.map(plain_wall, range(2 * SYNTHETIC))]
    kinds, comparable, folds, findings = map(np.array, zip(*cases, strict=True))
    settings = [
        comparability.BARS,
        *itertools.starmap(comparability.Bars, itertools.product(*TRIED)),
    ]
    decided = [
        [comparability.kind_of(bars, *one) for one in findings.tolist()] for bars in settings
    ]
    wrong = (np.array(decided) < min(comparability.REASONS)) != comparable
    counts = collections.Counter(kinds.tolist())
    losses = wrong / [counts[kind] for kind in kinds] * np.where(comparable, 3, 1)
    chosen = np.array([losses[:, folds != k].sum(axis=1).argmin() for k in range(len(FOLDS))])
    held_out = wrong[chosen[folds], range(len(folds))]
    print(f"{'wrong verdicts':16}{'of':>6}{'present':>9}{'held out':>10}")
    for kind, count in counts.items():
        own = kinds == kind
        print(f"{kind:16}{count:6}{wrong[0, own].sum():9}{held_out[own].sum():10}")
    print("best on all sources:", np.round(settings[losses.sum(axis=1).argmin()], 2))


if __name__ == "__main__":
    exit_without_real_data()
    refit()
