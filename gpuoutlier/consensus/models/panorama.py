"""A known camera that only turns: two rows of the rotation. Its homography is derived.

Such matches fit an essential matrix with any shift.
"""

from ...backend import language as kl
from ..cameras import CAMERA_SIZE, for_pixels, project_rows, ray_at
from ..limits import CAMERAS
from ..model import Model
from ..rotations import straighten, turn_triangle
from ..vectors import cofactors, vector_at, write
from .frames import unpublished
from .homography import geometric_residual


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    turn_triangle(
        ray_at(sample), ray_at(sample + 4), ray_at(sample + 2), ray_at(sample + 6), params
    )


@kl.element
def homography_of_turn(rows: kl.Pointer, limits: kl.Pointer, homography: kl.Pointer) -> None:
    """The rows are straightened."""
    source = limits + CAMERAS
    write(for_pixels(source, straighten(rows)), homography + 6)
    for k in range(2):
        write(for_pixels(source, vector_at(rows + 3 * k)), homography + 3 * k)
    project_rows(source + CAMERA_SIZE, homography, 3)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    homography_of_turn(params, limits, params + 6)
    cofactors(params + 6, params + 15)


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    geometric_residual(params + 6, row, out)


PANORAMA = Model(
    name="turn of the camera", dimension=2, matches=True, cameras=2, sample_size=2, parameters=6,
    derived=18, freedom=3, residuals=2, solve=solve, tidy=tidy, residual=residual,
    publish=unpublished,
)  # fmt: skip
