"""A sphere: its centre and radius."""

from ...backend.language import Lanes, Pointer, element
from ..frames import balls
from ..limits import limited_radius
from ..model import Model
from ..vectors import cross, dot, length, minus, plus, times, vector_at, write


@element
def solve(sample: Pointer, params: Pointer) -> None:
    first = vector_at(sample)
    a, b = minus(vector_at(sample + 3), first), minus(vector_at(sample + 6), first)
    c = minus(vector_at(sample + 9), first)
    total = plus(times(cross(b, c), dot(a, a)), times(cross(c, a), dot(b, b)))
    step = times(plus(total, times(cross(a, b), dot(c, c))), 0.5 / dot(a, cross(b, c)))
    write(plus(first, step), params)
    params[3] = length(step)


@element
def tidy(params: Pointer, limits: Pointer) -> None:
    params[3] = limited_radius(params[3], limits)


@element
def residual(params: Pointer, row: Pointer, out: Pointer) -> None:
    out[0] = length(minus(vector_at(row), vector_at(params))) - params[3]


@element
def thickest(params: Pointer) -> Lanes:
    return params[3] / 4


SPHERE = Model(
    name="sphere", dimension=3, sample_size=4, parameters=4, curved=True,
    solve=solve, tidy=tidy, residual=residual, thickest=thickest, publish=balls,
)  # fmt: skip
