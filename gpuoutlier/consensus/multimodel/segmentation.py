"""One look at some rows: the steps around the mixture, on a sample of them."""

import functools
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl, records_on_host, to_host
from ...neighbours.nearest import nearest_neighbours
from ...regression.observations import LARGEST
from ..estimator import draw, run_refine
from ..limits import Limits
from ..model import Model
from ..rows import Stack
from ..search.sample import pitch_for
from ..state import FOUND, SEARCHING, TOO_FEW, make_scratch
from .graph import Graph, narrow_graph, wide_graph
from .mixture import Kind, Mixture, Structure
from .moves import Builder
from .pieces import number_pieces
from .round_shapes import Piece, refit_round_shapes
from .subsets import subsets
from .tuning import tuning_for

SAMPLE_ROWS = 4096, 16384
_LEAST_PIECE = 12
_WIDEST = 8  # deviations in a threshold


class Found(NamedTuple):
    model: Model
    choice: int  # its place in the list
    expected: float  # rows, by its share of the sample
    state: np.void  # as `ransac` leaves it
    points: Array  # its sampled rows, in the frame of that state
    radii: Array  # of their neighbourhoods


class Look(NamedTuple):
    state: np.void  # of the sample, with its frame
    points: Array  # in that frame
    owners: Array
    found: dict[int, Found]  # by owner
    is_cloud: bool


def usual_of(weighted: list[tuple[float, float]]) -> float:
    """The median of some (value, weight)."""
    values, weights = np.array(sorted(weighted)).T
    return float(values[np.searchsorted(weights.cumsum(), weights.sum() / 2)])


def look_at(
    device: Device, stack: Stack, choices: list[tuple[Model, Limits]], least: int, seed: int,
    most: int, usual: float | None = None,
) -> Look | str | None:  # fmt: skip
    """At `most` of the rows. Text says that they are too few, and None that they hold nothing.

    `usual` is the deviation that an earlier look found.
    """
    xp, rows, total = device.xp, stack.on(device), len(stack.first)
    pitches, kinds = pitch_for(np.array([min(total, most)])), []
    for model, limits in choices:  # With one seed, they all get the same rows in the same frame.
        states = device.records(1, model.spec.layouts.state)
        whole = draw(device, rows, model, limits, seed, states, np.arange(1), pitches, most)
        state = records_on_host(states, model.spec.layouts.state)[0]
        if state["status"] == TOO_FEW:
            return model.shortage(int(state["finite"]))
        if state["status"] != SEARCHING:
            return None
        kinds.append(Kind(model, whole))
    length, pitch, width = int(state["count"]), int(pitches[0]), model.spec.width
    points = xp.ascontiguousarray(whole.samples.reshape(-1, pitch)[:width, :length].T)
    tuning = tuning_for(model)
    graph = narrow_graph(device, points, pitch, tuning.narrow)
    wider = [wide_graph(device, points, pitch, tuning.wide)] if tuning.wide else []
    mixture = Mixture(device, kinds, [graph, *wider], tuning, length, 0.5 * least * length / total)
    Builder(mixture, seed).build()
    structures, owners = mixture.structures, mixture.owners()
    if not structures:
        return None
    scale, centre = float(state["scale"]), state["centre"][:width]
    replaced: dict[int, tuple[int, np.void]] = {}
    if mixture.is_cloud:
        usual = usual or scale * usual_of([(one.variance, one.size) for one in structures]) ** 0.5
        owners, structures = _in_pieces(device, kinds[0], graph, owners, structures)
        pieces = [Piece(_place(kinds, one), scale * one.variance**0.5) for one in structures]
        world = points * scale + device.put(centre.copy())
        owners, replaced = refit_round_shapes(
            device, world, graph, owners, pieces, choices, usual, seed
        )
    held = to_host(xp.bincount(owners + 1, minlength=len(structures) + 1))[1:]
    others = {k: one for k, one in enumerate(structures) if held[k] and k not in replaced}
    found = {}
    for number, (choice, own) in (
        _refined(device, kinds, graph, owners, others, length) | replaced
    ).items():
        members = xp.flatnonzero(owners == number)
        near, radii = points[members], graph.radii[members]
        if number in replaced:
            shift = device.put(centre - own["centre"][:width])
            near, radii = (
                (near * scale + shift) / float(own["scale"]),
                radii * (scale / float(own["scale"])),
            )
        if mixture.is_cloud:  # With no clutter beside it, nothing else bounds a heavy tail.
            own["threshold"] = min(own["threshold"], _WIDEST * max(own["sigma"], 1e-5 * scale))
        found[number] = Found(
            kinds[choice].model, choice, held[number] / length * total, own, near, radii
        )
    return Look(state, points, owners, found, mixture.is_cloud) if found else None


def _place(kinds: list[Kind], structure: Structure) -> int:
    return next(k for k, kind in enumerate(kinds) if kind is structure.kind)


def _in_pieces(
    device: Device, kind: Kind, graph: Graph, owners: Array, structures: list[Structure]
) -> tuple[Array, list[Structure]]:
    """Separate walls are separate structures, even in one plane."""
    xp, spec, count, pitch = device.xp, kind.model.spec, len(structures), len(owners)
    shares = (owners == xp.arange(count)[:, None]).astype(np.float32)
    pieces, scratches = xp.zeros((count, pitch), np.int32), make_scratch(device, spec, count, pitch)
    spare = device.scratch(scratches.teams * (spec.width + 1) * pitch, np.float32)
    device.run(
        number_pieces, scratches.teams, scratches, spec, kind.whole, shares, count, graph.radii,
        spare, pieces, cost=50.0 * pitch / scratches.teams, warps=1,
    )  # fmt: skip
    codes = xp.where(owners < 0, -1, owners * pitch + pieces.sum(axis=0))
    distinct, places, sizes = xp.unique(codes, return_inverse=True, return_counts=True)
    kept = (distinct >= 0) & (sizes >= _LEAST_PIECE)
    numbers = xp.where(kept, kept.cumsum() - 1, -1)
    return numbers[places], [structures[code // pitch] for code in to_host(distinct[kept]).tolist()]


def _refined(
    device: Device, kinds: list[Kind], graph: Graph, owners: Array,
    structures: dict[int, Structure], length: int,
) -> dict[int, tuple[int, np.void]]:  # fmt: skip
    """The threshold and refit of `ransac`, on each structure's rows and the clutter beside them."""
    xp, pitch, found = device.xp, len(owners), {}
    eligible = xp.zeros((int(owners.max()) + 2, pitch), np.float32)  # The last is for clutter.
    clutter = xp.flatnonzero(owners[:length] < 0)
    eligible[owners[graph.neighbours[:, clutter]], clutter] = 1
    eligible[owners, xp.arange(pitch)] = 1
    for choice, kind in enumerate(kinds):
        numbers = [k for k, one in structures.items() if one.kind is kind]
        if not numbers:
            continue
        spec, own = kind.model.spec, eligible[device.put(np.array(numbers))]
        sizes = to_host(own.sum(axis=1)).astype(int)
        problems = subsets(device, spec, kind.whole, pitch, own, np.full(len(sizes), -1), sizes)
        records = xp.stack([structures[k].record for k in numbers])
        grown = functools.partial(kl.field_of, records, spec.layouts.structure)
        of_states = functools.partial(kl.field_of, problems.states, spec.layouts.state)
        of_states("best", "width")[:] = 3 * xp.sqrt(grown("variance"))
        of_states("best", "params")[:] = grown("params")
        of_states("depth")[:] = of_states("solved")[:] = 1  # It is beyond chance.
        of_states("parts")[:] = 0
        curved = all(one.model.curved for one in kinds)  # Otherwise a plane has had its chance.
        run_refine(device, kind.model, problems, pitch, may_be_chance=False, may_be_simpler=curved)
        states = records_on_host(problems.states, spec.layouts.state)
        for number, state in zip(numbers, states, strict=True):
            if state["status"] == FOUND:
                found[number] = choice, state
    return found


def labels_of_repeats(device: Device, stack: Stack, model: Model, look: Look) -> Array:
    """Every usable row is in the sample, or repeats one that is."""
    state, points, owners, found, _ = look
    xp, width = device.xp, points.shape[1]
    halves = [device.put(half) for half in (stack.first, stack.second) if half is not None]
    rows = xp.concatenate(halves, axis=1)[:, :width].astype(np.float64)
    usable = (abs(rows) < LARGEST).all(axis=1)
    if stack.valid is not None:
        usable &= device.put(stack.valid)
    units = np.where(
        np.arange(width) < model.spec.own_columns, state["source_scale"], state["scale"]
    )
    framed = (rows[usable] - device.put(state["centre"][:width])) / device.put(units)
    numbers = np.full(max([*found, int(owners.max())]) + 2, -1, np.int32)
    numbers[list(found)] = range(len(found))
    labels = xp.full(len(rows), -1, np.int32)
    labels[usable] = device.put(numbers)[
        owners[nearest_neighbours(device, points, 1, framed)[:, 0]]
    ]
    return labels
