"""A sphere: its centre and radius."""

from ...backend import language as kl
from ..limits import limited_radius
from ..model import Model
from ..vectors import cross, dot, length, minus, plus, times, vector_at, write
from .frames import balls
from .plane import PLANE


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    first = vector_at(sample)
    a, b = minus(vector_at(sample + 3), first), minus(vector_at(sample + 6), first)
    c = minus(vector_at(sample + 9), first)
    total = plus(times(cross(b, c), dot(a, a)), times(cross(c, a), dot(b, b)))
    step = times(plus(total, times(cross(a, b), dot(c, c))), 0.5 / dot(a, cross(b, c)))
    write(plus(first, step), params)
    params[3] = length(step)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    params[3] = limited_radius(params[3], limits)


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    out[0] = length(minus(vector_at(row), vector_at(params))) - params[3]


@kl.element
def thickest(params: kl.Pointer) -> kl.Lanes:
    return params[3] / 4


SPHERE = Model(
    name="sphere", dimension=3, sample_size=4, parameters=4, curved=True,
    solve=solve, tidy=tidy, residual=residual, thickest=thickest, publish=balls,
    parts={"centre": slice(3), "radius": 3}, simpler=PLANE,
)  # fmt: skip
