"""From rows to labels and fits: the steps around the mixture."""

import functools
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, as_rows, language as kl, records_on_host, to_host
from ...errors import InputError
from ...neighbours.nearest import nearest_neighbours
from ...regression.observations import LARGEST
from ..estimator import draw, run_refine
from ..limits import Limits
from ..model import Model
from ..rows import Rows, Stack
from ..search.sample import pitch_for
from ..state import FOUND, SEARCHING, TOO_FEW, make_scratch
from .graph import Graph, narrow_graph, wide_graph
from .labels import claim
from .mixture import Kind, Mixture, Structure
from .moves import Builder
from .pieces import number_pieces
from .subsets import subsets
from .tuning import tuning_for

SAMPLE_ROWS = 4096, 16384
_MANY_ROWS = 500_000  # from which the larger sample costs little beside the labelling
_LEAST_PIECE = 12


class Found(NamedTuple):
    model: Model
    choice: int  # its place in the list
    sampled: float  # the share of the sample that it holds
    state: np.void  # as `ransac` leaves it


def segment(
    device: Device, stack: Stack, choices: list[tuple[Model, Limits]], least: int, seed: int
) -> tuple[Array, list[Found]]:
    """A label for each row, and the structures, in no order. Some may have too few rows."""
    xp, rows, total = device.xp, stack.on(device), len(stack.first)
    most = SAMPLE_ROWS[total >= _MANY_ROWS]
    pitches, kinds = pitch_for(np.array([min(total, most)])), []
    for model, limits in choices:  # With one seed, they all get the same rows in the same frame.
        states = device.records(1, model.spec.layouts.state)
        whole = draw(device, rows, model, limits, seed, states, np.arange(1), pitches, most)
        state = records_on_host(states, model.spec.layouts.state)[0]
        if state["status"] == TOO_FEW:
            raise InputError(model.shortage(int(state["finite"])))
        if state["status"] != SEARCHING:
            return xp.full(total, -1, np.int32), []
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
        return xp.full(total, -1, np.int32), []
    if mixture.is_cloud:
        owners, structures = _in_pieces(device, kinds[0], graph, owners, structures)
    found = _refined(device, kinds, graph, owners, structures, length)
    if state["complete"]:
        labels = _of_repeats(device, stack, model, state, points, owners, found)
        return labels, list(found.values())
    return _claimed(device, rows, total, graph, points, owners, found), list(found.values())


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
    device: Device, kinds: list[Kind], graph: Graph, owners: Array, structures: list[Structure],
    length: int,
) -> dict[int, Found]:  # fmt: skip
    """The threshold and refit of `ransac`, on each structure's rows and the clutter beside them."""
    xp, pitch, found = device.xp, len(owners), {}
    eligible = xp.zeros((len(structures) + 1, pitch), np.float32)  # The last is for clutter.
    clutter = xp.flatnonzero(owners[:length] < 0)
    eligible[owners[graph.neighbours[:, clutter]], clutter] = 1
    eligible[owners, xp.arange(pitch)] = 1
    held = to_host(xp.bincount(owners + 1, minlength=len(structures) + 1))[1:].tolist()
    for choice, kind in enumerate(kinds):
        numbers = [k for k, one in enumerate(structures) if one.kind is kind]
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
                found[number] = Found(kind.model, choice, held[number] / length, state)
    return found


def _of_repeats(
    device: Device, stack: Stack, model: Model, state: np.void, points: Array, owners: Array,
    found: dict[int, Found],
) -> Array:  # fmt: skip
    """Every usable row is in the sample, or repeats one that is."""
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


def _claimed(
    device: Device, rows: Rows, total: int, graph: Graph, points: Array, owners: Array,
    found: dict[int, Found],
) -> Array:  # fmt: skip
    labels = device.xp.full(total, -1, np.int32)
    costs = device.xp.full(total + kl.LANES, 1e30, np.float32)  # in whole chunks
    for label, (number, (model, *_, state)) in enumerate(found.items()):
        own = device.xp.flatnonzero(owners == number)
        near = points[own], graph.radii[own]
        claim(
            device,
            model.spec,
            rows,
            device.put(as_rows(np.array([state]))),
            *near,
            label,
            labels,
            costs,
        )
    return labels
