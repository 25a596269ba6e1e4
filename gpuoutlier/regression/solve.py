"""Small dense linear algebra as element functions. Matrices are row-major."""

import math

from ..backend import language as kl

# A column whose own part is a smaller share of its sum of squares is rounding error.
DEPENDENT = 1e-13


@kl.routine
def whiten(gram: kl.Pointer, pitch: int, size: int, tolerance: float, result: kl.Pointer) -> float:
    """Invert the Cholesky factor of a matrix of which only the lower triangle is read.

    The rows of `result` (float64, size x size) combine the columns into orthonormal ones. A
    column that depends on earlier ones gets a row of zeros. Returns the log-determinant of
    the rest.
    """
    log_determinant = 0.0
    for i in range(size):
        row = result + i * size
        rest = gram[i * pitch + i]
        for j in range(i):
            along = 0.0
            for k in range(j + 1):
                along += result[j * size + k] * gram[i * pitch + k]
            row[j] = along
            rest -= along * along
        scale = 0.0
        if rest > tolerance * gram[i * pitch + i]:
            scale = 1 / math.sqrt(rest)
            log_determinant += math.log(rest)
        for k in range(i):
            total = 0.0
            for j in range(k, i):
                total += row[j] * result[j * size + k]
            row[k] = -scale * total
        row[i] = scale
        for k in range(i + 1, size):
            row[k] = 0.0
    return log_determinant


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
            along = 0.0
            for k in range(j + 1):
                along += basis[j * terms + k] * gram[(first + b) * size + k]
            coefficients[b * terms + j] = along
        for c in range(b + 1):
            rest = gram[(first + b) * size + first + c]
            for j in range(terms):
                rest -= coefficients[b * terms + j] * coefficients[c * terms + j]
            squares[b * responses + c] = rest
    for b in range(responses):
        for k in range(terms):
            total = 0.0
            for j in range(k, terms):
                total += coefficients[b * terms + j] * basis[j * terms + k]
            coefficients[b * terms + k] = total


@kl.routine
def whiten_residuals(
    squares: kl.Pointer, size: int, divisor: float, floors: kl.Pointer, whitening: kl.Pointer
) -> float:
    """Turn sums of products into a covariance in place, add `floors` to its diagonal, whiten it."""
    for b in range(size):
        for c in range(b):
            squares[b * size + c] /= divisor
        squares[b * size + b] = max(squares[b * size + b] / divisor, 0.0) + floors[b]
    return whiten(squares, size, size, 0.0, whitening)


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
