"""Change detection and morphology."""

import itertools

import cv2
import numpy as np

import gpuoutlier as go
from tests.oracles import f1
from tests.series import seasons

from .. import peers, scenes
from .job import OURS, SEED, jobs

TINY, USUAL, LARGE = (96, 128), (1500, 2000), (4800, 6400)
LAYOUTS = {
    "plain": lambda x: x,
    "bands first": lambda x: np.ascontiguousarray(x.transpose(2, 0, 1)).transpose(1, 2, 0),
    "BGR view": lambda x: x[..., ::-1],
    "transposed": lambda x: x.swapaxes(0, 1),
    "mirrored": lambda x: x[:, ::-1],
}


def named(shape):
    return " x ".join(f"{side:,}" for side in shape)


def changes(shape, dtype="uint8", layout="plain", method=None):
    made = {"int16": "uint16", "float64": "float32"}.get(dtype, dtype)
    *pair, truth = scenes.pair(shape, made, SEED)
    pair = [LAYOUTS[layout](one.astype(dtype)) for one in pair]
    truth = LAYOUTS[layout](truth[..., None])[..., 0]
    calls = {OURS: lambda: go.detect_changes(*pair, method or go.Adaptive()).mask}
    if method:
        calls["SciPy"] = lambda: peers.scipy_rerun(*pair)
    else:
        calls["IR-MAD"] = lambda: peers.ir_mad(*map(np.atleast_3d, pair))
    return calls, lambda mask, who: f1(mask > 0, truth) > 0.9


def real_changes(name, size):
    *pair, truth = scenes.photograph(name, size, SEED)
    calls = {
        OURS: lambda: go.detect_changes(*pair).mask,
        "OpenCV*": lambda: peers.opencv_difference(*pair, 28),
    }
    return calls, lambda mask, who: f1(mask > 0, truth) > 0.9


def regions(size):
    """From the pair, since a result keeps its regions' labels."""
    *pair, _ = scenes.photograph("astronaut", size, SEED)

    def opencv():
        mask = peers.opencv_difference(*pair, 28)
        cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        return cv2.connectedComponentsWithStats(mask)[2][1:, 4].max()

    calls = {
        OURS: lambda: max(one.pixels for one in go.detect_changes(*pair).regions()),
        "OpenCV*": opencv,
    }
    return calls, lambda pixels, who: abs(pixels / np.prod(size) - 0.05) < 0.01


def series(size):
    dates, clear, first = seasons(scenes.photograph("coffee", size)[0], 12, seed=SEED)

    def consecutive():
        steps = [peers.opencv_difference(*pair, 28) for pair in itertools.pairwise(dates)]
        return np.argmax([0 * steps[0], *steps], axis=0)

    calls = {OURS: lambda: go.detect_series(dates, valid=clear).first, "OpenCV*": consecutive}
    return calls, lambda found, who: who != OURS or np.mean(found == first) > 0.95


def many_changes(count, shape):
    *pair, truth = scenes.pair(shape, seed=SEED)
    stacks = [np.stack([one] * count) for one in pair]
    calls = {
        OURS: lambda: go.detect_changes_batch(*stacks).mask,
        "OpenCV*": lambda: [peers.opencv_difference(*one, 28) for one in zip(*stacks, strict=True)],
    }
    return calls, lambda masks, who: f1(masks[-1] > 0, truth) > 0.9


def aligned(shape, prepared):
    reference, image, _ = scenes.pair(shape, seed=SEED)
    image = np.roll(image, (3, -5), (0, 1))
    first = go.Reference([reference], align=True) if prepared else reference

    def shift_alone():
        greys = (np.float32(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY)) for one in (reference, image))
        return cv2.phaseCorrelate(*greys)[0][::-1]

    calls = {
        OURS: lambda: go.detect_changes(first, image, align=True).shift,
        "OpenCV*": shift_alone,
    }
    return calls, lambda shift, who: who != OURS or np.allclose(shift, (3, -5), atol=0.3)


def morphology(name, shape, side=5, dtype=bool):
    mask = (scenes.pair(shape, seed=SEED)[0] > 100).astype(dtype)
    square, pixels = np.ones((side, side), np.uint8), mask.view(np.uint8)
    codes = {"erosion": 0, "dilation": 1, "opening": 2, "closing": 3}

    def opencv():
        if name == "majority":
            return cv2.medianBlur(pixels, side)
        return cv2.morphologyEx(pixels, codes[name], square)

    inner, expected = (slice(side, -side),) * 2, opencv() > 0
    calls = {OURS: lambda: getattr(go.morphology, name)(mask, square), "OpenCV": opencv}
    return calls, lambda found, who: np.array_equal(found[inner] > 0, expected[inner])


RGB = (*USUAL, 3)
JOBS = [
    *jobs("`detect_changes`", ["IR-MAD"], changes, {
        **{f"{named(size)} RGB": [(*size, 3)] for size in (TINY, USUAL, LARGE)},
        **{f"{named((*USUAL, bands))}": [(*USUAL, bands)] for bands in (4, 10)},
        **{f"RGB, {dtype}": [RGB, dtype] for dtype in ("uint16", "int16", "float32", "float64")},
        **{f"RGB, {layout}": [RGB, "uint8", layout] for layout in list(LAYOUTS)[1:]},
    }),
    *jobs("`detect_changes`", [], changes, {f"{named(USUAL)} grey": [USUAL]}),
    *jobs("on photographs", ["OpenCV*"], real_changes, {
        f"{named(size)} RGB, {name}": [name, size]
        for name, size in (("chelsea", (300, 450)), ("coffee", USUAL), ("astronaut", LARGE))
    }),
    *jobs("with `regions`", ["OpenCV*"], regions, {named(one): [one] for one in (TINY, USUAL)}),
    *jobs("`detect_series`", ["OpenCV*"], series, {
        f"12 of {named(size)} RGB": [size] for size in ((300, 400), USUAL)
    }),
    *jobs("with `Rerun`", ["SciPy"], changes, {
        named(size): [size, "uint16", "plain", go.Rerun()] for size in (TINY, USUAL)
    }),
    *jobs("with `align`", ["OpenCV*"], aligned, {
        f"{named(USUAL)} RGB": [RGB, False], "the same, with a `Reference`": [RGB, True],
    }),
    *jobs("`detect_changes_batch`", ["OpenCV*"], many_changes, {
        f"10 of {named(USUAL)} RGB": [10, RGB], f"100 of {named(TINY)} RGB": [100, (*TINY, 3)],
    }),
    *jobs("`opening`", ["OpenCV"], morphology, {
        **{named(size): ["opening", size] for size in (TINY, (480, 640), USUAL, LARGE)},
        f"{named(USUAL)}, uint8, by 21": ["opening", USUAL, 21, np.uint8],
    }),
    *(
        job
        for name in ("closing", "erosion", "dilation", "majority")
        for job in jobs(f"`{name}`", ["OpenCV"], morphology, {named(USUAL): [name, USUAL]})
    ),
]  # fmt: skip
