"""Compares each date with a baseline that holds every pixel's last clear and unchanged view.

The baseline follows the exposure and the season: pixels that a date does not renew are carried over
by the curve that relates the two. So a date costs the same however many came before it.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...backend import Array, language as kl
from ...errors import InputError
from ..comparability import SHARED
from ..compensate import patched
from ..detection import Detector, Method, halo
from ..fill import Fills
from ..sample import draw_sample
from ..scene import Piece
from .storage import Storage

NO_DATA = "it has no valid pixel"
NO_OVERLAP = "too little of it was in clear view before"
LATER_START = "it has too little in common with the dates that follow"

# A pixel's state. From 1 on, it counts the clear views that have shown a change. One view of the
# old look ends that, unless the change was established: it is then doubted, and a second ends it.
UNSEEN, SEEN_ONCE, UNCHANGED, CONFIRMED, ESTABLISHED, DOUBTED = -2, -1, 0, 2, 3, 4
_FEWEST = 1024  # pixels to compare, or a quarter of a smaller scene
_TYPICAL = 0.2  # of the known pixels. A curve fitted to fewer might not suit the rest.
_SPAN = 64 * kl.LANES


class Date(NamedTuple):
    number: int
    pixels: Any
    clear: Any
    clear_pixels: int


class Tracker:
    def __init__(self, storage: Storage, method: Method) -> None:
        self.storage, self.device, self.method = storage, storage.device, method
        self.skipped: dict[int, str] = {}
        self._baseline: Any = None
        self._is_proven = False  # whether any date has had detail in common with the baseline
        self._used: list[int] = []
        self._rival: Date | None = None  # to start from, should the first date be the bad one

    def add(self, number: int, strips: Iterable[tuple[Array, Array | None]]) -> None:
        """The next date: its pixels and where they are valid, for each of the storage's strips."""
        date = self._load(number, strips)
        if not date.clear_pixels:
            self.skipped[number] = NO_DATA
        elif self._baseline is None:
            self._start(date)
        elif reason := self._compare(date):
            rival, self._rival = self._rival, None if self._is_proven else date
            if rival and self._are_alike(rival, date):
                self.skipped |= dict.fromkeys(self._used, LATER_START)
                self._start(rival)
                self._compare(date)
            else:
                self.skipped[number] = reason

    def results(self) -> Iterator[tuple[Array, Array, Array]]:
        """By strips: the first dates, which of those are confirmed, and what was ever compared."""
        if len(self._used) < 2:
            causes = "; ".join(dict.fromkeys(self.skipped.values()))
            raise InputError(f"no two dates could be compared. Of those passed over: {causes}")
        return (
            (first[0, ..., 0], state[0, ..., 0] >= CONFIRMED, state[0, ..., 0] >= UNCHANGED)
            for first, state in self.storage.read(self._first, self._state)
        )

    def _load(self, number: int, strips: Iterable[tuple[Array, Array | None]]) -> Date:
        device, storage = self.device, self.storage

        def planar(pixels: Array) -> Array:
            """As the baseline is, so that one compiled kernel serves every pair."""
            bands = pixels.transpose(0, 3, 1, 2)
            return bands.astype(bands.dtype, "C", copy=False).transpose(0, 2, 3, 1)

        pixels, valid = storage.collect(
            (planar(part), np.ones((*part.shape[:3], 1), bool) if own is None else own)
            for part, own in strips
        )
        scene = storage.scene(pixels, pixels, valid)
        fills = Fills.inferred(device, draw_sample(device, scene))
        (clear,) = storage.collect([fills.without(device, one).valid] for one in scene.cover(0))
        return Date(number, pixels, clear, storage.count(clear))

    def _start(self, date: Date) -> None:
        def blank(clear: Array) -> tuple[Array, Array]:
            return self.device.xp.full(clear.shape, -1, np.int32), clear.astype(np.int8) + UNSEEN

        self._first, self._state = self.storage.map(blank, date.clear)
        self._baseline, self._known, self._used = date.pixels, date.clear_pixels, [date.number]
        self.skipped.pop(date.number, None)

    def _fit(self, reference: Any, image: Any, valid: Any) -> Detector:
        return Detector.fit(self.device, self.storage.scene(reference, image, valid), self.method)

    def _are_alike(self, first: Date, second: Date) -> bool:
        (both,) = self.storage.map(lambda a, b: [a & b], first.clear, second.clear)
        return bool(self._fit(first.pixels, second.pixels, both).kinds[0] == SHARED)

    def _compare(self, date: Date) -> str | None:
        """Returns why it could not be done."""
        storage = self.storage

        def overlap(clear: Array, state: Array) -> tuple[Array, Array]:
            # Old changes stay out of the fit, or in time they would outnumber the rest.
            shared = clear & (state > UNSEEN)
            return shared, shared & (state < ESTABLISHED)

        shared, trusted = storage.map(overlap, date.clear, self._state)
        if storage.count(trusted) < min(_FEWEST, date.pixels.shape[2] * storage.height / 4):
            return NO_OVERLAP
        detector = self._fit(self._baseline, date.pixels, trusted)
        if detector.reasons:
            return detector.reasons[0]
        if detector.kinds[0] == SHARED:
            self._is_proven, self._rival = True, None
        pieces = storage.scene(self._baseline, date.pixels, shared).cover(halo(self.method))
        old = storage.read(date.clear, self._first, self._state)
        self._first, self._state, *masks = storage.collect(
            self._advance(date.number, detector.scan(piece).mask, *parts)
            for piece, parts in zip(pieces, old, strict=True)
        )
        self._renew(date, detector, *masks)
        self._used.append(date.number)
        return None

    def _advance(
        self, number: int, changed: Array, clear: Array, first: Array, state: Array
    ) -> list[Array]:
        xp, size = self.device.xp, state.size
        dtypes = np.int32, np.int8, bool, bool, bool
        results = [xp.empty(state.shape, dtype) for dtype in dtypes]
        given = map(xp.ascontiguousarray, (changed, clear, first, state))
        self.device.run(advance_pixels, -(-size // _SPAN), size, number, *given, *results, cost=600)
        return results

    def _renew(self, date: Date, detector: Detector, same: Any, stale: Any, new: Any) -> None:
        storage, added = self.storage, self.storage.count(new)
        self._known += added
        if storage.count(same) + added < _TYPICAL * self._known:
            if added:
                self._baseline = self._patched(self._baseline, date.pixels, new, detector)
        elif storage.count(stale):
            forward = self._fit(date.pixels, self._baseline, same)
            if forward.usable[0]:
                self._baseline = self._patched(date.pixels, self._baseline, stale, forward)
        else:
            self._baseline = date.pixels

    def _patched(self, kept: Any, source: Any, where: Any, detector: Detector) -> Any:
        def patch(piece: Piece) -> list[Array]:
            return [patched(self.device, piece.observations(self.device), detector.report)]

        return self.storage.collect(map(patch, self.storage.scene(kept, source, where).cover(0)))[0]


@kl.kernel(kl.Scope.WARP)
def advance_pixels(
    index: int, size: int, number: int, changes: kl.Pointer, clears: kl.Pointer,
    old_firsts: kl.Pointer, old_states: kl.Pointer, firsts: kl.Pointer, states: kl.Pointer,
    same: kl.Pointer, stale: kl.Pointer, new: kl.Pointer,
) -> None:  # fmt: skip
    """Also marks what this view renews, what it leaves to the baseline, and what it first shows."""
    for step in range((min(_SPAN, size - index * _SPAN) + kl.LANES - 1) // kl.LANES):
        start = index * _SPAN + step * kl.LANES
        changed, clear = kl.load(changes, 1, start, size) != 0, kl.load(clears, 1, start, size) != 0
        old = kl.cast(kl.load(old_states, 1, start, size), np.int32)
        calm = kl.where(old == ESTABLISHED, DOUBTED, min(old + 1, UNCHANGED))
        state = kl.where(changed, min(max(old, 0) + 1, ESTABLISHED), kl.where(clear, calm, old))
        first = kl.where(old > UNCHANGED, kl.load(old_firsts, 1, start, size), number)
        renewed = clear & (state <= UNCHANGED)
        kl.store(firsts, start, size, kl.where(state > UNCHANGED, first, -1))
        kl.store(states, start, size, state)
        kl.store(same, start, size, renewed & (old > UNSEEN))
        kl.store(stale, start, size, ~renewed & (old > UNSEEN))
        kl.store(new, start, size, renewed & (old == UNSEEN))
