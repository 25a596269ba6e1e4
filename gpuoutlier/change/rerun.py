"""Kim's iteration on every pixel. A step is one pass that trims and sums, then a small solve."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..errors import InputError
from ..morphology.bits import Layout, locate
from ..regression.moments import (
    Design,
    Screen,
    distance_from_fit,
    expand,
    gram_matrices,
    words_a_row,
)
from ..regression.monotone import make_rising, slope_constraints
from ..regression.observations import Observations, Place, frames, weight_at
from ..regression.powers import chebyshev_to_powers
from ..regression.solve import DEPENDENT, log_determinant, regress, whiten_residuals
from ..regression.truncation import chi_square_point, law_shrinkage, normal_shrinkage
from ..windows import Window
from . import joint_histogram
from .fitted import Marks, Report, keep_score, mark
from .methods import Rerun
from .scene import Scene

STRIP_VALUES = 1 << 25


class Progress(NamedTuple):
    """The state of each item's iteration."""

    screen: Screen
    grams: kl.Pointer  # of the kept pixels
    covariance: kl.Pointer
    shrinkage: kl.Pointer
    history: kl.Pointer
    steps: int  # the length of an item's history
    running: kl.Pointer
    converged: kl.Pointer


def item_bytes(pixels: int, reference_bands: int, image_bands: int) -> int:
    # The joint histogram, or the partial sums of a large image.
    return min(1 << 21, 16 * pixels) + (1 << 10) * (reference_bands + image_bands) ** 2


@dataclass(frozen=True)
class RerunFit:
    device: Device
    design: Design
    progress: Progress
    limit: float

    @property
    def usable(self) -> Array:
        return self.progress.history[:, 0] > 0

    def scan(self, data: Observations, layout: Layout, marks: Marks) -> None:
        design, progress = self.design, self.progress
        self.device.run(
            scan_rerun, layout.spans, data, layout, design, progress.screen, progress.shrinkage,
            self.limit, marks, cost=50 + 0.1 * layout.span_pixels * design.terms * data.y.bands,
        )  # fmt: skip

    def notes(self) -> list[str]:
        return []

    def report(self) -> Report:
        xp, design, progress = self.device.xp, self.design, self.progress
        coefficients = progress.screen.coefficients
        items, bands, terms = coefficients.shape
        variances = progress.covariance.reshape(items, -1)[:, :: bands + 1]
        return Report(
            threshold=xp.full(items, math.sqrt(self.limit)),
            sigma=xp.sqrt(variances / progress.shrinkage[:, None]) / design.y_frames[:, :, 1],
            powers=chebyshev_to_powers(self.device, coefficients, (terms - 1) // design.degree),
            x_frames=design.x_frames,
            y_frames=design.y_frames,
            light=None,
            framed_history=progress.history,
            converged=progress.converged,
        )


class _Strips:
    """The scene in bands of rows that depend on its shape alone, so that its sums do too."""

    def __init__(self, device: Device, scene: Scene) -> None:
        self.device, self.scene, self.kept = device, scene, dict[int, Array]()
        rows, height = max(1, STRIP_VALUES // max(scene.bands, 8) // scene.width), scene.height
        self.windows = [
            Window(top, 0, min(top + rows, height), scene.width) for top in range(0, height, rows)
        ]
        (self.first,) = self._read(self.windows[:1])
        self.whole: Observations | None = self.first
        if joint_histogram.suits(self.first, height * scene.width):
            pieces = (piece.observations(device) for piece in scene.cover(0))
            self.whole = joint_histogram.as_histogram(device, pieces, height * scene.width)
        elif len(self.windows) > 1:
            self.whole = None

    def _read(self, windows: list[Window]) -> Iterator[Observations]:
        return (piece.observations(self.device) for piece in self.scene.cut(windows))

    def __iter__(self) -> Iterator[Observations]:
        return self._read(self.windows) if self.whole is None else iter([self.whole])

    def grams(self, design: Design, progress: Progress) -> Array:
        total = None
        for number, data in enumerate(self):
            if number not in self.kept:
                words = data.items * data.height * words_a_row(data)
                self.kept[number] = self.device.scratch(words, np.uint32)
            screen = progress.screen._replace(kept=self.kept[number])
            own = gram_matrices(self.device, data, design, progress.running, screen=screen)
            total = own if total is None else total + own
        return total


def fit(device: Device, scene: Scene, method: Rerun) -> RerunFit:
    strips = _Strips(device, scene)
    xp, items, bands = device.xp, strips.first.items, int(strips.first.y.bands)
    trim = chi_square_point(bands, method.trim)
    shrinkage = _shrinkage(method, strips.first, trim)
    design = Design.of(strips.first, method.degree, *frames(device, strips))
    terms = int(design.terms)
    # A whitening of zeros lets every pixel into the first fit.
    screen = Screen(
        xp.zeros((items, bands, terms)),
        xp.zeros((items, bands, bands)),
        xp.ones(items),
        xp.empty(1, np.uint32),  # Each strip has its own.
        xp.ones(items, bool),
    )
    progress = Progress(
        screen,
        xp.empty((items, design.size, design.size)),
        xp.zeros((items, bands, bands)),
        xp.full(items, shrinkage),
        xp.full((items, method.max_iterations), np.nan),
        method.max_iterations,
        xp.ones(items, bool),
        xp.zeros(items, bool),
    )
    constraints = device.put(slope_constraints(method.degree)) if method.monotone else screen.limits
    constraint_count = len(constraints) if method.monotone else 0
    work = xp.empty((items, terms * terms + terms + bands * bands + bands + 2 * constraint_count))
    sizes, cost = (bands, terms, work.shape[1]), (terms + bands) ** 3

    for step in range(method.max_iterations):
        grams = strips.grams(design, progress)
        device.run(
            solve_step, items, grams, *sizes, step, trim, float(method.tolerance),
            design.y_frames, constraints, constraint_count, progress, work, cost=cost,
        )  # fmt: skip
        if step == 0 and method.compensation == "empirical":
            grams = strips.grams(design, progress)
            device.run(measure_shrinkage, items, grams, *sizes, progress, work, cost=cost)
        if not bool(progress.running.any()):  # The host waits for the device here.
            break

    progress = progress._replace(history=progress.history[:, : step + 1])
    return RerunFit(device, design, progress, chi_square_point(bands, method.threshold))


def _shrinkage(method: Rerun, data: Observations, trim: float) -> float:
    bands = f"the reference has {data.y.bands:d} and the image {data.x.bands:d}"
    if method.monotone and data.y.bands * data.x.bands > 1:
        raise InputError(f"monotone needs one band in each image, but {bands}")
    if isinstance(method.compensation, str):
        return normal_shrinkage(data.y.bands, trim) if method.compensation == "normal" else 1.0
    if data.y.bands > 1:
        raise InputError(f"a distribution as compensation needs one reference band, but {bands}")
    return law_shrinkage(method.compensation, method.trim)


@kl.element
def _updated_gram(item: int, changes: kl.Pointer, size: int, progress: Progress) -> kl.Pointer:
    gram, afresh = progress.grams + item * size * size, progress.screen.afresh[item] != 0
    for k in range(size * size):
        gram[k] = changes[item * size * size + k] + (0.0 if afresh else gram[k])
    return gram


@kl.element
def _squares_about(
    gram: kl.Pointer, bands: int, terms: int, coefficients: kl.Pointer, squares: kl.Pointer
) -> None:
    """The sums of products of the residuals of any coefficients, not only the best."""
    size = terms + bands
    for b in range(bands):
        for c in range(b + 1):
            total = gram[(terms + b) * size + terms + c]
            for j in range(terms):
                total -= coefficients[b * terms + j] * gram[(terms + c) * size + j]
                total -= coefficients[c * terms + j] * gram[(terms + b) * size + j]
                for k in range(terms):
                    product = coefficients[b * terms + j] * coefficients[c * terms + k]
                    total += product * gram[max(j, k) * size + min(j, k)]
            squares[b * bands + c] = total


@kl.kernel(kl.Scope.THREAD)
def solve_step(
    item: int, grams: kl.Pointer, bands: int, terms: int, work_size: int, step: int, trim: float,
    tolerance: float, y_frames: kl.Pointer, constraints: kl.Pointer, constraint_count: int,
    progress: Progress, work: kl.Pointer,
) -> None:  # fmt: skip
    screen, size = progress.screen, terms + bands
    if progress.running[item] == 0:
        return
    gram = _updated_gram(item, grams, terms + bands, progress)
    if gram[0] == 0:  # No pixel is valid, or none survived the trim: the last fit stands.
        progress.running[item] = 0
        return
    coefficients = screen.coefficients + item * bands * terms
    covariance = progress.covariance + item * bands * bands
    basis = work + item * work_size
    floors = basis + terms * terms
    regress(gram, size, terms, bands, DEPENDENT, basis, coefficients, covariance)
    if constraint_count > 0:
        make_rising(coefficients, terms, basis, constraints, constraint_count, floors)
        _squares_about(gram, bands, terms, coefficients, covariance)
    moved = False
    for band in range(bands):
        frame, y = y_frames + 2 * (item * bands + band), terms + band
        # An exact fit leaves rounding errors, which must not be flagged.
        offset = 1 + abs(frame[0] * frame[1])
        floors[band] = 1e-12 * gram[y * size + y] / gram[0] + 1e-26 * offset * offset
        # Centring on the kept pixels saves the digits that one wild value would cost.
        mean = gram[y * size] / gram[0]
        if abs(mean * mean - gram[y * size + y] / gram[0]) < 0.01 * mean * mean:
            frame[0] += mean / frame[1]
            coefficients[band * terms] -= mean
            moved = True
    whitening = screen.whitening + item * bands * bands
    whiten_residuals(covariance, bands, gram[0], floors, whitening)
    variance = math.exp(log_determinant(whitening, bands) / bands)
    history = progress.history + item * progress.steps
    history[step] = variance
    # While gross outliers are leaving, subtracting them would leave mostly rounding error.
    screen.afresh[item] = moved or step == 0 or variance < 0.5 * history[step - 1]
    screen.limits[item] = trim / progress.shrinkage[item]
    if step > 0 and abs(history[step - 1] - variance) <= tolerance * variance:
        progress.converged[item] = 1
        progress.running[item] = 0


@kl.kernel(kl.Scope.THREAD)
def measure_shrinkage(
    item: int, grams: kl.Pointer, bands: int, terms: int, work_size: int,
    progress: Progress, work: kl.Pointer,
) -> None:  # fmt: skip
    """The mean squared distance, for each band, of the pixels within the trim of the first fit."""
    if progress.running[item] == 0:
        return
    screen, squares = progress.screen, work + item * work_size
    gram = _updated_gram(item, grams, terms + bands, progress)
    _squares_about(gram, bands, terms, screen.coefficients + item * bands * terms, squares)
    total = 0.0
    for b in range(bands):
        row = screen.whitening + (item * bands + b) * bands
        for j in range(b + 1):
            for k in range(b + 1):
                total += row[j] * row[k] * squares[max(j, k) * bands + min(j, k)]
    if total > 1e-3 * gram[0] * bands:  # Less is an exact fit, which has nothing to compensate.
        progress.shrinkage[item] = total / gram[0] / bands
        screen.limits[item] /= progress.shrinkage[item]


@kl.kernel(kl.Scope.WARP)
def scan_rerun(
    index: int, data: Observations, layout: Layout, design: Design, screen: Screen,
    shrinkage: kl.Pointer, limit: float, marks: Marks,
) -> None:  # fmt: skip
    span = locate(layout, index)
    columns = kl.local(design.size, np.float64)
    for step in range((span.length + kl.LANES - 1) // kl.LANES):
        place = Place(span.item, span.row, span.column + step * kl.LANES)
        valid = weight_at(data, place, np.float64) > 0
        expand(data, design, place, valid, columns)
        distance = distance_from_fit(design, screen, span.item, data.y.bands, columns)
        squared = distance * shrinkage[span.item]
        mark(marks, span, step, valid, squared > limit)
        keep_score(marks, span, step, valid, squared)
