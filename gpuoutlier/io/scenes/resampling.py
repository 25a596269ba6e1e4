"""The mean of a source under a box around each target pixel.

A box of one source pixel is bilinear interpolation, a larger one an average, and a point the
nearest neighbour. Places are rounded to whole fractions of a pixel, so the weights are exact.
"""

from types import FunctionType
from typing import NamedTuple, cast

from ...backend.language import Crew, Kernel, Pointer, element

FRACTIONS = 4096
OUTSIDE, INVALID, VALID = 0, 1, 2


class Mesh(NamedTuple):
    """Where on the source every `step`-th pixel of the target lies, in fractions."""

    x: Pointer
    y: Pointer
    usable: Pointer  # for the cell right of and below each node
    columns: int
    step: int
    top: int  # of the target's window, from the first node
    left: int


class Axis(NamedTuple):
    """Of the source."""

    length: int  # of all of it, in fractions
    box: int  # in fractions
    start: int  # of the part that was read, in pixels
    size: int


@element
def _between(nodes: Pointer, columns: int, down: float, right: float) -> float:
    first = nodes[0] + (nodes[columns] - nodes[0]) * down
    second = nodes[1] + (nodes[columns + 1] - nodes[1]) * down
    return first + (second - first) * right + 0.5


@element
def _share(pixel: int, low: int, high: int) -> int:
    return min(high, (pixel + 1) * FRACTIONS) - max(low, pixel * FRACTIONS)


@element
def resample_row(
    row: int, mesh: Mesh, rows: Axis, columns: Axis, source: Pointer, valid: Pointer,
    has_gaps: int, bands: int, rounds: int, height: int, width: int, target: Pointer,
    state: Pointer,
) -> None:  # fmt: skip
    """`target` and `state` start as zeros. A gap anywhere under the box makes a pixel invalid."""
    node = (row + mesh.top) // mesh.step * mesh.columns + mesh.left // mesh.step
    down, phase = (row + mesh.top) % mesh.step / mesh.step, mesh.left % mesh.step
    for column in range(width):
        x = _between(mesh.x + node, mesh.columns, down, phase / mesh.step)
        y = _between(mesh.y + node, mesh.columns, down, phase / mesh.step)
        if mesh.usable[node] and x >= 0 and x < columns.length and y >= 0 and y < rows.length:
            left, top = int(x) - columns.box // 2, int(y) - rows.box // 2
            right = min(left + columns.box, columns.length) - columns.start * FRACTIONS
            bottom = min(top + rows.box, rows.length) - rows.start * FRACTIONS
            left = max(left, 0) - columns.start * FRACTIONS
            top = max(top, 0) - rows.start * FRACTIONS
            first_row, last_row = top // FRACTIONS, (bottom - 1) // FRACTIONS
            first, last = left // FRACTIONS, (right - 1) // FRACTIONS
            verdict = VALID
            if has_gaps:
                for i in range(first_row, last_row + 1):
                    for j in range(first, last + 1):
                        if not valid[i * columns.size + j]:
                            verdict = INVALID
            state[row * width + column] = verdict
            near, high = _share(first, left, right), _share(first_row, top, bottom)
            for band in range(bands if verdict == VALID else 0):
                line = source + ((band * rows.size + first_row) * columns.size + first)
                total = 0.0
                if last == first + 1 and last_row == first_row + 1:  # Usual, and quicker unrolled.
                    far, below = right - left - near, line + columns.size
                    total = (float(line[0]) * near + float(line[1]) * far) * high
                    total += (float(below[0]) * near + float(below[1]) * far) * (
                        bottom - top - high
                    )
                else:
                    for i in range(first_row, last_row + 1):
                        for j in range(first, last + 1):
                            weight = _share(i, top, bottom) * _share(j, left, right)
                            total += (
                                float(line[(i - first_row) * columns.size + j - first]) * weight
                            )
                mean = total / ((right - left) * (bottom - top))
                if rounds:  # Storing it in an integer cuts towards zero.
                    mean += 0.5 if mean > 0 else -0.5
                target[(band * height + row) * width + column] = mean
        phase += 1
        if phase == mesh.step:
            node, phase = node + 1, 0


# Files are decoded on the host, so this is not among the kernels that a GPU compiles.
RESAMPLE = Kernel(cast(FunctionType, resample_row), Crew.THREAD)
