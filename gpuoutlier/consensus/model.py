"""What the search needs to know about a shape or a transform."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..backend import language as kl
from ..backend.language.markers import ELEMENTS, KernelError
from ..backend.vetting import Room, vetted
from ..errors import InputError
from ..options import whole_number
from .cameras import CAMERA_SIZE, calibrate
from .extents import box
from .layouts import Layouts, layouts_for
from .limits import CAMERAS, LIMIT_COUNT

_ROLES = "solve", "residual", "tidy", "thickest"


def _is_ours(function: Any) -> bool:
    return str(function.__module__).startswith(f"{__package__}.")


@kl.element
def _as_they_are(params: kl.Pointer, limits: kl.Pointer) -> None:
    return


@kl.element
def _any_thickness(params: kl.Pointer) -> float:
    return 1e30


@dataclass(frozen=True, kw_only=True)
class Model:
    """A model of your own for [`ransac`][gpuoutlier.ransac]: a minimal solver and a residual.

    `solve`, `residual`, `tidy` and `thickest` are [`element`][gpuoutlier.element] functions. They
    see rows in a frame: less a centre, and divided by one scale. A parameter that is NaN or
    infinite rejects a hypothesis, so a division by zero is safe.

    Args:
        name: For messages, and the fit's `model`.
        dimension: Of the points: 2 or 3.
        matches: Whether a row is a source point and then a target point.
        target_dimension: Of the target, if it is not the source's. It needs `in_target`.
        own_unit: Whether the source is divided by a scale of its own, as metres beside pixels
            need. It needs `in_target`.
        cameras: For built-in models only: how many pairs of columns, at a row's end, are pixels of
            known cameras. `solve` sees them calibrated, and `tidy` finds the cameras in the limits.
        normals: Whether the rows that `solve` sees end with a unit normal.
        sample_size: The fewest rows that determine the model, at most 16.
        solutions: How many models `solve` writes, one after another, at most 16.
        parameters: How many numbers a refit may change, at most 31.
        derived: How many more follow them, for `tidy` to keep up to date, at most 32.
        freedom: The degrees of freedom, if fewer than `parameters`.
        residuals: The length of a residual: 1, 2 or 3.
        in_target: Whether a residual of matches is a step in the target's space alone.
        collapses: Whether it can send many sources to one target, so that matches that share a
            target count once. If not, only repeated matches do.
        loose: Whether compact inliers leave it free to bend towards distant clutter.
        curved: Whether it is a shape that grows flat as it grows large, and must not be flat.
        simpler: A lesser model of the rows or their sources, as a line is to a plane. If that
            explains the inliers as well, the fit is not `found`.
        max_trials: The default of that option.
        solve: `(sample, params)`: fit the rows of a minimal sample, which lie end to end.
        residual: `(params, row, out)`: a signed vector as long as the row is far from the model.
        tidy: `(params, limits)`: normalise in place, and keep to the caller's limits.
        thickest: `(params)`: the noise beyond which this is no longer such a shape.
        publish: `(params, centres, scales)`: NumPy code that takes fits, one a row, out of their
            frames. `scales` is one column; with `own_unit` two, the source's and the target's.
        pose: The same, for the 4 x 4 matrix that becomes the fit's `pose`.
        parts: Names for places or slices of the published parameters, in a file's summary.
        extent: `(params, points)`: where a structure begins and ends. By default, a box. The
            points are its own, in NumPy or CuPy.
        curve: `(params, points)`: the vertices to draw for a 2-D shape through its inliers.

    Raises:
        InputError: If a value is out of range, or an element function cannot run on both devices.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> @go.element
        ... def solve(sample, params):  # y = c, through one point
        ...     params[0] = sample[1]
        >>> @go.element
        ... def residual(params, row, out):
        ...     out[0] = row[1] - params[0]
        >>> level = go.Model(
        ...     name="level", dimension=2, sample_size=1, parameters=1,
        ...     solve=solve, residual=residual,
        ...     publish=lambda params, centres, scales: params * scales + centres[:, 1:],
        ... )
        >>> points = np.random.default_rng(0).uniform(0, 10, (300, 2))
        >>> points[:100, 1] = 4
        >>> go.ransac(points, level).params.round(3).tolist()
        [4.0]
    """

    name: str
    dimension: int
    matches: bool = False
    target_dimension: int | None = None
    own_unit: bool = False
    cameras: int = 0
    normals: bool = False
    sample_size: int
    solutions: int = 1
    parameters: int
    derived: int = 0
    freedom: int | None = None
    residuals: int = 1
    in_target: bool = False
    collapses: bool = True
    loose: bool = False
    curved: bool = False
    simpler: "Model | None" = None
    max_trials: int = 100_000
    solve: Callable[..., None]
    residual: Callable[..., None]
    tidy: Callable[..., None] = _as_they_are
    thickest: Callable[..., float] = _any_thickness
    publish: Callable[[NDArray, NDArray, NDArray], NDArray]
    pose: Callable[[NDArray, NDArray, NDArray], NDArray] | None = None
    parts: Mapping[str, int | slice] | None = field(default=None, hash=False)
    extent: Callable[[NDArray, NDArray], NDArray] = box
    curve: Callable[[NDArray, NDArray], NDArray] | None = None

    def __post_init__(self) -> None:
        for name, least, most in (
            ("dimension", 2, 3), ("sample_size", 1, 16), ("solutions", 1, 16), ("residuals", 1, 3),
            ("parameters", 1, kl.LANES - 1), ("derived", 0, kl.LANES),
        ):  # fmt: skip
            whole_number(getattr(self, name), name, least, most)
        if self.target_dimension is not None:
            whole_number(self.target_dimension, "target_dimension", 2, 3)
        if (self.own_unit or self.target_dimension) and not (self.matches and self.in_target):
            raise InputError("own_unit and target_dimension need matches and in_target")
        if self.simpler is not None and not self._can_simplify_to(self.simpler):
            raise InputError("simpler must be a Model of the same rows, or of their source points")
        for role in _ROLES:
            if getattr(self, role) not in ELEMENTS:
                raise InputError(f"{role} must be a function marked with @element")
        if not self._is_built_in:
            if self.cameras:
                raise InputError("only built-in models take cameras")
            _ = self.spec  # A function that would fail on either device fails here.

    def _can_simplify_to(self, other: Any) -> bool:
        if not isinstance(other, Model) or other.normals:
            return False
        return other.dimension == self.dimension and other.width in (self.dimension, self.width)

    @functools.cached_property
    def _is_built_in(self) -> bool:
        return all(_is_ours(getattr(self, role)) for role in _ROLES)

    def current(self) -> "Model":
        # With what its functions compute now: they may read variables that have changed.
        return self if self._is_built_in else replace(self)

    def _function(self, role: str, width: int, columns: int, size: int) -> Any:
        if _is_ours(function := getattr(self, role)):
            return function
        ways = [(dtype, of_lanes) for of_lanes in (True, False) for dtype in ("float64", "float32")]
        calls: dict[str, list[tuple[Room, ...]]] = {
            "solve": [(Room(self.sample_size * columns), Room(self.solutions * size))],
            "tidy": [(Room(size), Room(LIMIT_COUNT, of_lanes=False))],
            "thickest": [(Room(size, *way),) for way in ways],
            "residual": [
                (Room(size, *way), Room(width, way[0]), Room(self.residuals, way[0]))
                for way in ways
            ],
        }
        try:
            return vetted(function, *calls[role])
        except KernelError as error:
            raise InputError(f"{role} of the {self.name} model cannot run: {error}") from error

    @property
    def width(self) -> int:
        # The coordinates of a row.
        return self.dimension + self.matches * (self.target_dimension or self.dimension)

    @property
    def absorbed(self) -> int:
        # How many rows of anything it can pass through.
        return max(self.sample_size, -(-(self.freedom or self.parameters) // self.residuals))

    @property
    def least_rows(self) -> int:
        # With fewer, nothing can tell a model from chance.
        return max(5, self.absorbed + 1)

    def shortage(self, rows: int) -> str:
        least = self.least_rows
        return f"the {self.name} fit needs at least {least} finite rows, but there are {rows}"

    @functools.cached_property
    def spec(self) -> "ModelSpec":
        width, size = self.width, self.parameters + self.derived
        columns, unknowns = width + 3 * self.normals, self.parameters + 1
        numbers = (
            self.dimension, width, columns, self.dimension * self.in_target, self.sample_size,
            self.solutions, self.parameters, size, self.freedom or self.parameters, self.residuals,
            self.loose, self.absorbed, self.sample_size * columns, self.solutions * size,
            self.dimension * self.own_unit, self.cameras, self.matches, bool(self.simpler),
            self.collapses, self.curved,
            unknowns * self.residuals, unknowns * (unknowns + 1) // 2,
        )  # fmt: skip
        functions = (self._function(role, width, columns, size) for role in _ROLES)
        staged = max(size, self.simpler.spec.size if self.simpler else 0)
        unknown = max(self.parameters, self.simpler.parameters if self.simpler else 0)
        layouts = layouts_for(size, staged, unknown)
        return ModelSpec._make([*functions, *map(kl.Fixed, numbers), layouts])


class ModelSpec(NamedTuple):
    """A model as kernels see it. They are compiled for it."""

    compiled_in = True  # type: ignore[misc]

    solve: Any
    residual: Any
    tidy: Any
    thickest: Any
    dimension: kl.Fixed
    width: kl.Fixed  # the coordinates of a row
    columns: kl.Fixed  # and its normal
    spanned_from: kl.Fixed  # the first column whose spread a residual shares
    sample_size: kl.Fixed
    solutions: kl.Fixed
    free: kl.Fixed
    size: kl.Fixed  # the parameters, free and derived
    freedom: kl.Fixed
    residuals: kl.Fixed
    loose: kl.Fixed
    absorbed: kl.Fixed
    sample_cells: kl.Fixed
    solution_cells: kl.Fixed
    own_columns: kl.Fixed  # the leading ones that have a unit of their own
    cameras: kl.Fixed
    matches: kl.Fixed
    simplifies: kl.Fixed  # whether it has a simpler model
    collapses: kl.Fixed
    curved: kl.Fixed
    jacobian_cells: kl.Fixed
    products: kl.Fixed  # the sums that make up the normal equations
    layouts: Layouts


@kl.element
def unit_of(spec: ModelSpec, state: kl.Record, column: int) -> float:
    return state.source_scale if column < spec.own_columns else state.scale


@kl.element
def pixel_column(spec: ModelSpec, camera: int) -> int:
    return spec.width - 2 * (spec.cameras - camera)


@kl.element
def solve_sample(spec: ModelSpec, state: kl.Record, rows: kl.Pointer, params: kl.Pointer) -> None:
    """The rows' pixels are left calibrated."""
    for camera in range(spec.cameras):
        for k in range(spec.sample_size):
            pixel = rows + (k * spec.columns + pixel_column(spec, camera))
            calibrate(state.limits + (CAMERAS + camera * CAMERA_SIZE), pixel)
    spec.solve(rows, params)


@kl.element
def squared_length(spec: ModelSpec, residual: kl.Pointer) -> kl.Lanes:
    total = residual[0] * residual[0]
    for k in range(1, spec.residuals):
        total += residual[k] * residual[k]
    return total
