"""Small dense linear algebra as element functions. Matrices are row-major.

The numbers may be scalars, or `Lanes` for 32 problems side by side.
"""

import math

from ..backend import language as kl

# A column whose own part is a smaller share of its sum of squares is rounding error.
DEPENDENT = 1e-13


@kl.routine
def whiten(gram: kl.Pointer, pitch: int, size: int, tolerance: float, result: kl.Pointer) -> None:
    """Invert the Cholesky factor of a matrix of which only the lower triangle is read.

    The rows of `result` (float64, size x size) combine the columns into orthonormal ones. A
    column that depends on earlier ones gets a row of zeros.
    """
    for i in range(size):
        row = result + i * size
        rest = gram[i * pitch + i]
        for j in range(i):
            along = combine(result + j * size, gram + i * pitch, j + 1)
            row[j] = along
            rest -= along * along
        is_own = rest > tolerance * gram[i * pitch + i]
        scale = kl.where(is_own, 1 / math.sqrt(kl.where(is_own, rest, 1.0)), 0.0)
        for k in range(i):
            row[k] = -scale * _down_column(row, result, size, k, i)
        row[i] = scale
        for k in range(i + 1, size):
            row[k] = 0.0


@kl.element
def _down_column(weights: kl.Pointer, lower: kl.Pointer, size: int, k: int, stop: int) -> kl.Lanes:
    """Combine column k of a lower triangle, from its diagonal to row `stop`."""
    total = weights[k] * lower[k * size + k]
    for j in range(k + 1, stop):
        total += weights[j] * lower[j * size + k]
    return total


@kl.routine
def log_determinant(whitening: kl.Pointer, size: int) -> float:
    """Of the matrix that was whitened, without its dependent columns. For scalars only."""
    total = 0.0
    for i in range(size):
        if whitening[i * size + i] > 0:
            total -= 2 * math.log(whitening[i * size + i])
    return total


@kl.routine
def regress(
    gram: kl.Pointer, size: int, terms: int, responses: int, tolerance: float, basis: kl.Pointer,
    coefficients: kl.Pointer, squares: kl.Pointer,
) -> None:  # fmt: skip
    """Fit the last `responses` columns by the first `terms`, from their Gram matrix.

    Writes the `whiten` of the terms to `basis`, a row of `terms` coefficients a response, and the
    lower triangle of the residuals' sums of products. All are float64.
    """
    whiten(gram, size, terms, tolerance, basis)
    first = size - responses
    for b in range(responses):
        for j in range(terms):
            coefficients[b * terms + j] = combine(
                basis + j * terms, gram + (first + b) * size, j + 1
            )
        for c in range(b + 1):
            rest = gram[(first + b) * size + first + c]
            for j in range(terms):
                rest -= coefficients[b * terms + j] * coefficients[c * terms + j]
            squares[b * responses + c] = rest
    for b in range(responses):
        for k in range(terms):
            coefficients[b * terms + k] = _down_column(
                coefficients + b * terms, basis, terms, k, terms
            )


@kl.routine
def whiten_residuals(
    squares: kl.Pointer, size: int, divisor: float, floors: kl.Pointer, whitening: kl.Pointer
) -> None:
    """Turn sums of products into a covariance in place, add `floors` to its diagonal, whiten it."""
    for b in range(size):
        for c in range(b):
            squares[b * size + c] /= divisor
        squares[b * size + b] = max(squares[b * size + b] / divisor, 0.0) + floors[b]
    whiten(squares, size, size, 0.0, whitening)


@kl.element
def copy(source: kl.Pointer, count: int, target: kl.Pointer) -> None:
    for k in range(count):
        target[k] = source[k]


@kl.element
def combine(weights: kl.Pointer, columns: kl.Pointer, count: int) -> kl.Lanes:
    total = weights[0] * columns[0]
    for k in range(1, count):
        total += weights[k] * columns[k]
    return total


@kl.element
def squared_distance(whitening: kl.Pointer, columns: kl.Pointer, size: int) -> kl.Lanes:
    """Mahalanobis distance, squared, of 32 rows at once."""
    first = whitening[0] * columns[0]
    total = first * first
    for b in range(1, size):
        whitened = combine(whitening + b * size, columns, b + 1)
        total += whitened * whitened
    return total
