"""Pinhole cameras: as the caller states them, and as kernels keep them among the limits.

A camera is five numbers: fx, skew, cx, fy and cy. Kernels have them in the problem's frame.
"""

import numpy as np

from ..backend import language as kl
from ..errors import InputError
from .vectors import Vector

CAMERA_SIZE = 5
FX, SKEW, CX, FY, CY = range(CAMERA_SIZE)


def camera_numbers(matrix: np.ndarray, name: str) -> tuple[float, ...]:
    form = "[[fx, skew, cx], [0, fy, cy], [0, 0, 1]]"
    if matrix.shape != (3, 3):
        raise InputError(f"{name} must be 3 x 3, {form}, but its shape is {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise InputError(f"{name} must be finite, not {matrix.tolist()}")
    # A matrix that was inverted or decomposed carries some rounding.
    if max(*abs(matrix[2] - (0, 0, 1)), abs(matrix[1, 0])) > 1e-6:
        is_transposed = matrix[2, :2].any() and not matrix[:2, 2].any()
        hint = "; it seems to be transposed" if is_transposed else ""
        raise InputError(f"{name} must have the form {form}, not {matrix.tolist()}{hint}")
    fx, skew, cx, _, fy, cy = matrix[:2].ravel().tolist()
    if min(fx, fy) <= 0:
        raise InputError(f"the focal lengths of {name} must be above 0, not {fx:g} and {fy:g}")
    return fx, skew, cx, fy, cy


@kl.element
def move_into_frame(camera: kl.Pointer, centre: kl.Pointer, scale: float) -> None:
    camera[CX] -= centre[0]
    camera[CY] -= centre[1]
    for k in range(CAMERA_SIZE):
        camera[k] /= scale


@kl.element
def calibrate(camera: kl.Pointer, pixel: kl.Pointer) -> None:
    """Replace a pixel by its ray's x and y at a depth of 1."""
    pixel[1] = (pixel[1] - camera[CY]) * (1 / camera[FY])
    pixel[0] = (pixel[0] - camera[CX] - camera[SKEW] * pixel[1]) * (1 / camera[FX])


@kl.element
def ray_at(calibrated: kl.Pointer) -> Vector:
    return Vector(calibrated[0], calibrated[1], 0 * calibrated[0] + 1)


@kl.element
def project(camera: kl.Pointer, ray: Vector) -> Vector:
    """K times a column."""
    x = camera[FX] * ray.x + camera[SKEW] * ray.y + camera[CX] * ray.z
    return Vector(x, camera[FY] * ray.y + camera[CY] * ray.z, ray.z)


@kl.element
def for_pixels(camera: kl.Pointer, row: Vector) -> Vector:
    """A row times the inverse of K."""
    x = row.x * (1 / camera[FX])
    y = (row.y - x * camera[SKEW]) * (1 / camera[FY])
    return Vector(x, y, row.z - x * camera[CX] - y * camera[CY])


@kl.element
def project_rows(camera: kl.Pointer, rows: kl.Pointer, columns: int) -> None:
    """Replace a matrix of three rows by K times it."""
    for k in range(columns):
        column = project(camera, Vector(rows[k], rows[columns + k], rows[2 * columns + k]))
        rows[k], rows[columns + k] = column.x, column.y
