"""The structures found so far, what each must pay for its place, and EM on them together."""

import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, records_on_host, to_host
from ..model import Model
from ..state import Problems, make_scratch
from . import growth
from .graph import NEIGHBOURS, Graph
from .growth import LEAST_CLUTTER, PLANES, PRIOR, SHARE, TERM, Moves, Standing
from .tuning import Flanks, Tuning

_MIMICRY = 0.25  # a row's log-likelihood, that a richer model must gain over the simplest
_TRIAL_STEPS, _HELD = 4, 0.7  # of EM in narrow neighbourhoods, and the share of rows to keep there


class Kind(NamedTuple):
    """A model, with the sample as it sees it."""

    model: Model
    whole: Problems


@dataclass(eq=False)
class Structure:
    kind: Kind
    level: int  # which of the graphs gives its priors
    record: Array
    planes: Array
    variance: float
    size: float
    gain: float
    worth: float
    replaces: tuple["Structure", ...] = ()  # until it is part of the mixture
    proven: bool = False  # beyond chance by the search, among the unexplained rows
    compared: set["Structure"] = field(default_factory=set)


class Mixture:
    def __init__(
        self, device: Device, kinds: list[Kind], graphs: list[Graph], tuning: Tuning, length: int,
        least: float,
    ) -> None:  # fmt: skip
        """`length` rows are in the sample, and a structure needs `least` of them."""
        self.device, self.kinds, self.graphs, self.tuning = device, kinds, graphs, tuning
        self.graph = graph = graphs[0]
        self.length, self.pitch, self.least = length, len(graph.radii), least
        self.is_cloud = kinds[0].model.dimension == 3 and not kinds[0].model.matches
        finest = tuning.finest * min(graph.usual, 0.2)
        self.least_variance = max(finest * finest, 1e-14)
        self.present = (device.xp.arange(self.pitch) < length).astype(np.float32)
        self._simplest = min(kind.model.spec.freedom for kind in kinds)
        self.is_judged = False
        self._become([])

    def _become(self, structures: list[Structure]) -> None:
        xp = self.device.xp
        nothing = xp.zeros((PLANES, self.pitch), np.float32)
        self.structures, self.planes = (
            structures,
            xp.stack([*(s.planes for s in structures), nothing]),
        )
        self.totals = self.planes.sum(axis=0)

    @property
    def free(self) -> Array:
        """Clutter's share of each row."""
        return self.present - self.totals[SHARE]

    def owners(self) -> Array:
        """For each row, the place of its structure, or -1."""
        shares = self.planes[:, SHARE]
        explained = shares.max(axis=0) > 1 - self.totals[SHARE]
        return self.device.xp.where(explained, shares.argmax(axis=0), -1)

    def price(self, structure: Structure) -> float:
        """In log-likelihood: about the information criterion's."""
        freedom = structure.kind.model.spec.freedom
        mimicry = _MIMICRY * structure.size * (freedom > self._simplest)
        toll = self._toll(structure) * self.is_judged
        return self.tuning.price * (freedom + 1) * math.log(self.length) + mimicry + toll

    def _toll(self, structure: Structure) -> float:
        return self.graphs[structure.level].scale.toll * structure.kind.model.spec.freedom**2

    def score(self) -> float:
        xp = self.device.xp
        total = xp.log(self.totals[TERM] + xp.maximum(1 - self.totals[PRIOR], LEAST_CLUTTER)).sum()
        return float(total) - sum(self.price(one) for one in self.structures if not one.proven)

    def is_ample(self, structure: Structure) -> bool:
        return structure.size >= max(self.least, structure.kind.model.absorbed + 3)

    def places(self, groups: list[tuple[Structure, ...]]) -> np.ndarray:
        """Two for each group of at most two; the place of the zeros stands for none."""
        places, none = {one: k for k, one in enumerate(self.structures)}, len(self.structures)
        return np.array([[*map(places.get, group), none, none][:2] for group in groups])

    def grow(
        self, kind: Kind, level: int, records: Array, planes: Array,
        replaced: list[tuple[Structure, ...]], steps: int,
    ) -> list[Structure]:  # fmt: skip
        """EM on each of some candidates, in the place of the structures that it would replace."""
        device, spec, count = self.device, kind.model.spec, len(replaced)
        scratches = make_scratch(device, spec, count, self.pitch)
        spare = device.scratch(scratches.teams * (spec.width + 1) * self.pitch, np.float32)
        places, flanks = self.places(replaced), self.tuning.flanks if self.is_judged else Flanks()
        moves = Moves(records, planes, device.put(places), count, steps, spare, flanks)
        standing = Standing(self.planes, self.totals, self.least_variance)
        device.run(
            growth.grow, scratches.teams, scratches, spec, kind.whole, self.graphs[level], standing,
            moves, cost=steps * (4e3 + 10 * self.pitch) * count / scratches.teams, warps=1,
        )  # fmt: skip
        outcomes = records_on_host(records, spec.layouts.structure).tolist()
        return [
            Structure(kind, level, records[k], planes[k], variance, size, gain, worth, replaced[k])
            for k, (variance, size, gain, worth, _) in enumerate(outcomes)
        ]

    def _regrown(self, own: list[Structure], level: int, steps: int) -> list[Structure]:
        """Copies of some structures of one kind, each after EM in its own place."""
        if not own:
            return []
        xp = self.device.xp
        records, planes = xp.stack([s.record for s in own]), xp.stack([s.planes for s in own])
        return self.grow(own[0].kind, level, records, planes, [(one,) for one in own], steps)

    def admit(self, moves: list[Structure]) -> None:
        xp, gone = self.device.xp, {one for move in moves for one in move.replaces}
        kept, touched = [one for one in self.structures if one not in gone], list(moves)
        taken = xp.minimum(sum(move.planes[SHARE] for move in moves), 1)
        overlaps = to_host((self.planes[:, SHARE] * taken).sum(axis=1))
        for one, overlap in zip(self.structures, overlaps, strict=False):
            if one not in gone and overlap > 0.002 * one.size:
                one.planes = one.planes * (1 - taken)
                touched.append(one)
        for move in moves:
            move.compared.update([move] if move.replaces else [])
            move.replaces = ()
        self._become(kept + moves)
        self.settle(touched, 1 if self.is_cloud else 3)

    def settle(self, structures: list[Structure], steps: int) -> None:
        """Joint EM on some of the structures. Any that no longer pay go, the weakest first."""
        while steps > 0:
            for kind, level in itertools.product(self.kinds, range(len(self.graphs))):
                own = [one for one in self.structures if one.kind is kind and one.level == level]
                own = [one for one in own if one in structures]
                for one, new in zip(own, self._regrown(own, level, 1), strict=True):
                    one.record, one.planes, one.variance = new.record, new.planes, new.variance
                    one.size, one.worth = new.size, new.worth
            kept, steps = list(filter(self.is_ample, self.structures)), steps - 1
            weakest = min(kept, key=self._surplus, default=None)
            if steps == 0 and weakest and self._surplus(weakest) < 0:
                kept.remove(weakest)
                steps = 1
            self._become(kept)

    def _surplus(self, structure: Structure) -> float:
        return structure.worth - (0 if structure.proven else self.price(structure))

    def _narrow(self) -> None:
        """Narrow neighbourhoods draw finer borders, so each structure that holds there moves."""
        for kind in self.kinds:
            wide = [one for one in self.structures if one.level and one.kind is kind]
            for one, new in zip(wide, self._regrown(wide, 0, _TRIAL_STEPS), strict=True):
                if new.size > _HELD * one.size and new.worth > self.price(new) + self._toll(new):
                    one.level, one.record, one.planes = 0, new.record, new.planes
        self._become(self.structures)

    def even_out(self) -> None:
        """Where two structures meet, the sharper takes the rows of both. Widen it a little.

        Among matches the larger does too, since it fills their neighbourhoods. Narrow those.
        """
        logs, sizes = np.transpose([(math.log(one.variance), one.size) for one in self.structures])
        widened = min(
            16 * math.exp(np.average(logs, weights=sizes)),
            (self.tuning.evened * self.graph.usual) ** 2,
        )
        self.least_variance = max(widened, self.least_variance)
        if self.kinds[0].model.matches:
            nearer = self.graph.neighbours[: NEIGHBOURS // 2]
            twice = self.device.xp.concatenate([nearer, nearer])
            self.graphs[0] = self.graph._replace(neighbours=twice)
        self._narrow()
        self.settle(list(self.structures), self.tuning.last_steps)

    def judge(self) -> None:
        """Drop the curves that do not stand out. That is clear only once the others are known."""
        self.is_judged, count = True, 0
        while self.tuning.flanks.contrast and count != len(self.structures):
            count = len(self.structures)
            self.settle(list(self.structures), 1)
