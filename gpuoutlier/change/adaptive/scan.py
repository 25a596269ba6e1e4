"""Runs the kernels of a scan down a piece, each as far behind the last as it must wait."""

from typing import Any, NamedTuple

from ...backend import Array, Device, language as kl
from ...morphology.bits import Layout
from ...regression.observations import Observations
from ..fitted import Marks
from ..sample import CELL
from ..scene import PixelVariance
from .cells import judge_cells
from .evidence import coarsen, measure_cells
from .grid import COARSE, Grid, Rows, whole_plane
from .moments import Reader
from .pixels import RUN, judge_pixels, measure_pixels, score_pixels


class Stage(NamedTuple):
    kernel: kl.Kernel
    lag: int  # in rows of cells, behind the last that was measured
    rows: range
    size: int  # of a row, in the kernel's own steps
    part_size: int
    cost: float  # of a step
    arguments: tuple[Any, ...]
    height: int = 1  # of its rows, in cells


class Scan:
    def __init__(
        self, device: Device, data: Observations, reader: Reader, models: Array,
        pixel_variance: PixelVariance, room: int,
    ) -> None:  # fmt: skip
        self.device, self.data, self.reader, self.models = device, data, reader, models
        self.grid = grid = Grid.over(device, data, room)
        self.rows = range(grid.top // CELL, -(-(grid.top + data.height) // CELL))
        # A GPU needs many short tasks, and a core few long ones.
        self.chunks_a_task = max(8, device.least_segment // (16 * CELL * kl.LANES))
        self.pixel_cost = 4 * (data.x.bands + data.y.bands) + 4 * reader.groups.u * reader.groups.v
        arguments = data, reader, models, pixel_variance, kl.Fixed(device.gathers_freely)
        self.measure = self._of_cells(
            measure_cells, 0, range(grid.rows), 80 + 10 * self.pixel_cost, arguments
        )

    def _of_cells(
        self, kernel: kl.Kernel, lag: int, rows: range, cost: float, arguments: Any
    ) -> Stage:
        return Stage(kernel, lag, rows, self.grid.chunks, self.chunks_a_task, cost, arguments)

    def _of_pixels(self, kernel: kl.Kernel, lag: int, cost: float, *arguments: Any) -> Stage:
        words, part = -(-self.data.width // kl.LANES), RUN * self.chunks_a_task
        return Stage(kernel, lag, self.rows, words, part, cost, (self.data, *arguments))

    def score(self, layout: Layout, limit: float, marks: Marks) -> None:
        arguments = self.reader, self.models, layout, limit, marks
        self._run(self._of_pixels(score_pixels, 0, 4 * self.pixel_cost, *arguments))

    def _judging_cells(self) -> list[Stage]:
        grid, rows = self.grid, range(self.rows.start - 2, self.rows.stop + 2)
        return [
            Stage(
                coarsen,
                0,
                range(grid.rows // COARSE),
                -(-grid.chunks // COARSE),
                1,
                400,
                (),
                COARSE,
            ),
            self._of_cells(judge_cells, 4, rows, 120, (self.models,)),
        ]

    def decide(self, layout: Layout, marks: Marks) -> None:
        self._run(
            *self._judging_cells(),
            self._of_pixels(measure_pixels, 6, 2 * self.pixel_cost, self.reader, self.models),
            self._of_pixels(judge_pixels, 7, 40, self.reader.fills, self.models, layout, marks),
        )

    def cells(self, which: int) -> Array:
        """One of the planes, of shape (items, rows, columns). The ring must hold every row."""
        self._run(*self._judging_cells())
        return whole_plane(self.grid, which, self.data)

    def _run(self, *stages: Stage) -> None:
        grid = self.grid
        step = grid.rows if grid.ring == grid.rows else grid.ring - 2 * COARSE
        for start in range(0, grid.rows, step):
            for stage in (self.measure, *stages):
                first = max((start - stage.lag) // stage.height, stage.rows.start)
                count = min((start + step - stage.lag) // stage.height, stage.rows.stop) - first
                if count > 0:
                    rows = Rows(first, count, -(-stage.size // stage.part_size), stage.part_size)
                    self.device.run(
                        stage.kernel, self.data.items * count * rows.parts, rows, grid,
                        *stage.arguments, cost=stage.cost * min(stage.size, stage.part_size),
                    )  # fmt: skip
