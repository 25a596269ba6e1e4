"""A point, which is all that a clump determines. It is only ever a simpler model."""

from ...backend import language as kl
from ..model import Model
from ..vectors import minus, vector_at, write
from .frames import unpublished


@kl.element
def solve_2d(sample: kl.Pointer, params: kl.Pointer) -> None:
    params[0], params[1] = sample[0], sample[1]


@kl.element
def residual_2d(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    out[0], out[1] = row[0] - params[0], row[1] - params[1]


@kl.element
def solve_3d(sample: kl.Pointer, params: kl.Pointer) -> None:
    write(vector_at(sample), params)


@kl.element
def residual_3d(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    write(minus(vector_at(row), vector_at(params)), out)


POINT_2D = Model(
    name="point", dimension=2, sample_size=1, parameters=2, residuals=2,
    solve=solve_2d, residual=residual_2d, publish=unpublished,
)  # fmt: skip
POINT_3D = Model(
    name="point", dimension=3, sample_size=1, parameters=3, residuals=3,
    solve=solve_3d, residual=residual_3d, publish=unpublished,
)  # fmt: skip
