"""Builds the mixture by moves: add a structure, replace one, or merge two.

Each move is proposed by the ordinary search on some of the rows, grown by EM against the mixture,
and made if the log-likelihood pays for it.

The errors of a scanned surface vary smoothly, so a part of it always fits better than the whole.
In clouds, therefore, a new structure comes only from unexplained rows, and merging is easier.
"""

import itertools
import math

import numpy as np

from ...backend import Array, as_rows, to_host
from ..estimator import run_search
from ..search.plan import Plan
from ..search.sample import pitch_for
from ..search.samplers import AUTO, UNIFORM
from ..tuning import STRICTER_INSIDE
from .graph import NEIGHBOURS, links_between
from .growth import PLANES, SHARE
from .mixture import Kind, Mixture, Structure
from .subsets import subsets

MOST_STRUCTURES = 256
_MOST_ROUNDS = 64
_NEG_LOG_MISS = -math.log(0.01)
_UNION_ROWS, _PAIRS_AT_ONCE = 256, 256
_STEPS = 12  # of EM on a move, at most
_THICK = 0.2  # noise, in usual radii

Group = tuple[Structure, ...]


class Builder:
    def __init__(self, mixture: Mixture, seed: int) -> None:
        self.mixture, self.device, self.rng = mixture, mixture.device, np.random.default_rng(seed)
        self.dice = self.device.put(self.rng.random(mixture.pitch, np.float32))

    def build(self) -> None:
        mixture, idle = self.mixture, 0
        # Seeds of both sizes compete at first, or a thick shape could go in as scraps, and several
        # fine ones as one. Then each size has its turn for as long as it gains.
        levels, score = list(range(len(mixture.graphs))), mixture.score()
        for _ in range(_MOST_ROUNDS):
            before, moves = score, self._from_everywhere()
            if mixture.is_cloud:  # Otherwise most neighbourhoods would grow into the same wall.
                self._make(moves)
                moves = []
            for level in levels:
                moves += self._from_neighbourhoods(level)
            self._make(moves)
            for _ in range(len(mixture.structures)):
                if not self._make(self._merges()):
                    break
            # In a cloud there is always another scrap to find.
            least = max(math.log(mixture.length), 0.01 * before * mixture.is_cloud)
            score = mixture.score()
            idle = 0 if score > before + least else idle + 1
            if idle == 2 or len(mixture.structures) >= MOST_STRUCTURES:
                break
            levels = [(levels[-1] + bool(idle)) % len(mixture.graphs)]
        if mixture.structures:
            mixture.even_out()
            mixture.judge()

    def _from_everywhere(self) -> list[Structure]:
        mixture, graph, eligible = self.mixture, self.mixture.graph, [self.mixture.free]
        if mixture.is_cloud:  # A scanner crowds its points close by. Thinning them lets area count.
            eligible.append(eligible[0] * (self.dice < (graph.radii / (2 * graph.usual)) ** 2))
        count, stacked = len(eligible), self.device.xp.stack(eligible)
        centres, sizes = np.full(count, -1), np.full(count, mixture.length)
        return [
            move
            for kind in mixture.kinds
            for move in self._propose(kind, stacked, centres, sizes, [()] * count)
        ]

    def _from_neighbourhoods(self, level: int) -> list[Structure]:
        """Mostly of unexplained rows, which then have only such neighbours."""
        mixture, free, moves = self.mixture, self.mixture.free, []
        shares = np.clip(to_host(free[: mixture.length]).astype(float), 0, 1)
        odds = shares + mixture.tuning.revisit
        count = 24 if mixture.length <= 2048 and not level else 12
        centres = self.rng.choice(mixture.length, count, p=odds / odds.sum())
        is_free = self.device.put((shares[centres] > 0.5) | mixture.is_cloud)[:, None]
        # Thinning lets as few rows span a wide neighbourhood.
        kept = self.dice < 2 * NEIGHBOURS / mixture.graphs[level].rows
        for kind in mixture.kinds:
            doublings = self.rng.uniform(0, 1 + mixture.length.bit_length() / 8, count)
            sizes = (max(3 * kind.model.absorbed, 12) * 2**doublings).astype(int)
            eligible = self.device.xp.where(is_free, free, mixture.present) * kept
            moves += self._propose(kind, eligible, centres, sizes, [()] * count, level)
        return moves

    def _merges(self) -> list[Structure]:
        mixture, pairs, moves = self.mixture, self._untried_pairs(), []
        shares = mixture.planes[:, SHARE]
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            some = pairs[start : start + _PAIRS_AT_ONCE]
            # The larger is thinned to match, or the search could pass over the smaller.
            sizes = np.array([[pair[0].size, pair[-1].size] for pair in some], np.float32)
            kept = self.device.put(sizes.min(axis=1, keepdims=True) / sizes)
            both = shares[self.device.put(mixture.places(some))]
            eligible = (both * (self.dice < kept[:, :, None])).sum(axis=1)
            where = np.full(len(some), -1), np.full(len(some), _UNION_ROWS), some
            for kind in mixture.kinds:
                moves += self._propose(kind, eligible, *where)
        return moves

    def _untried_pairs(self) -> list[Group]:
        """A structure alone may find a better model."""
        mixture, count = self.mixture, len(self.mixture.structures)
        places = list(itertools.combinations_with_replacement(range(count), 2))
        if mixture.is_cloud:  # Pieces that do not touch would be parted again.
            links = links_between(self.device, mixture.graph, mixture.owners(), count, 8) > 4
            np.fill_diagonal(links, len(mixture.kinds) > 1)
            places = [(a, b) for a, b in places if links[a, b]]
        pairs = []
        for first, second in ((mixture.structures[a], mixture.structures[b]) for a, b in places):
            if second not in first.compared:
                first.compared.add(second)
                pairs.append(tuple(dict.fromkeys((first, second))))
        return pairs

    def _propose(
        self, kind: Kind, eligible: Array, centres: np.ndarray, sizes: np.ndarray,
        replaced: list[Group], level: int | None = None,
    ) -> list[Structure]:  # fmt: skip
        """Rows from neighbourhoods come with the level of their graph. Others try each graph."""
        thorough = level is None and not replaced[0]
        mixture, device, spec = self.mixture, self.device, kind.model.spec
        problems = subsets(device, spec, kind.whole, mixture.pitch, eligible, centres, sizes)
        trials, seed = (2048 if spec.sample_size > 3 else 8192) if thorough else 128, self._seed()
        plan = Plan(0.0, _NEG_LOG_MISS, trials, AUTO if thorough else UNIFORM, seed, int(thorough))
        pitch = pitch_for(int(sizes.max()))
        states = run_search(device, spec, plan, problems, pitch, np.arange(len(sizes)))
        best = states["best"]
        holds_most = best["nearby"] >= 0.8 * states["count"]
        found = np.flatnonzero((best["score"] > 0) & (holds_most | (not replaced[0])))
        if not len(found):
            return []
        records = np.ones(len(found), spec.layouts.structure)
        records["variance"] = (best["width"][found] / 3) ** 2 + mixture.least_variance
        records["params"] = best["params"][found]
        groups = [replaced[k] for k in found]
        planes = device.xp.zeros((len(found), PLANES, mixture.pitch), np.float32)
        if replaced[0]:
            planes[:, SHARE] = mixture.planes[device.put(mixture.places(groups)), SHARE].sum(axis=1)
        else:
            planes[:, SHARE] = eligible[device.put(found)] > 0.5
        levels = range(len(mixture.graphs)) if level is None else [level]
        steps, moves = _STEPS if level is None else mixture.tuning.seed_steps, []
        for one in levels:
            start = (
                device.put(as_rows(records.copy())),
                planes if one == levels[-1] else planes.copy(),
            )
            moves += mixture.grow(kind, one, *start, groups, steps)
        least = states["least_score"] - STRICTER_INSIDE * states["depth"]
        for move, k in zip(moves, itertools.cycle(found)):
            is_new = thorough and bool(best["score"][k] >= least[k])
            move.proven = is_new or any(one.proven for one in move.replaces)
        return moves

    def _seed(self) -> int:
        return int(self.rng.integers(1 << 31))

    def _profit(self, move: Structure) -> float:
        mixture, price = self.mixture, self.mixture.price
        graph, residuals = mixture.graphs[move.level], move.kind.model.residuals
        if len(move.replaces) == 1:
            return move.gain - price(move) + price(*move.replaces) - 5
        if move.replaces:
            if mixture.is_cloud and move.variance > 9 * max(one.variance for one in move.replaces):
                return 0.0
            a_row = mixture.tuning.merge_price * residuals
            saved = sum(map(price, move.replaces)) + a_row * min(one.size for one in move.replaces)
            return move.gain + 0.9 * (saved - price(move))  # A little less, so as not to go round.
        # Any thick slice of clutter gains a little on each row.
        thickness = min(move.variance / (_THICK * graph.usual) ** 2, 1)
        a_row = graph.scale.row_price * residuals
        return move.gain - (0 if move.proven else price(move)) - a_row * thickness * move.size

    def _merit(self, move: Structure) -> float:
        """By total profit, one loose model across several walls would go before any of them."""
        return self._profit(move) / (1 if move.replaces or self.mixture.is_cloud else move.size)

    def _make(self, moves: list[Structure]) -> bool:
        """The best of the moves that pay, and any others that do not touch them."""
        mixture, made, gone = self.mixture, [], set[Structure]()
        taken, free = 0 * mixture.present, mixture.free
        for move in sorted(filter(mixture.is_ample, moves), key=self._merit, reverse=True):
            if self._profit(move) <= 0:
                break
            shares = move.planes[SHARE]
            if mixture.is_cloud and not move.replaces and (shares * free).sum() < 0.7 * move.size:
                continue
            if gone.isdisjoint(move.replaces) and (shares * taken).sum() < 0.2 * move.size:
                taken += shares
                gone.update(move.replaces)
                made.append(move)
            elif move.replaces:  # It may still pay afterwards.
                move.replaces[0].compared.discard(move.replaces[-1])
        if made:
            mixture.admit(made)
        return bool(made)
