"""The null laws of robust distances. n rows, p columns, subsets of h; distances are squared.

Sources: Croux and Haesbroeck (1999), Hardin and Rocke (2005), Green and Martin (2017), Pison,
Van Aelst and Willems (2002), and Cerioli (2010). Arguments may be NumPy arrays.
"""

from typing import Any

import numpy as np

RULES = ("fsrmcd", "irmcd", "hardin-rocke", "chi2")
REWEIGHTING_LEVEL = 0.975


def _special() -> Any:
    from scipy import special

    return special


def least_subset(n: Any, p: int) -> Any:
    return (n + p + 1) // 2


def chi_square(p: Any, level: Any) -> Any:
    return _special().chdtri(p, 1 - level)


def consistency(p: Any, share: Any) -> Any:
    """Undoes the shrinkage of the covariance of the nearest `share` of a normal sample."""
    return share / _special().chdtr(p + 2, chi_square(p, share))


def asymptotic_freedom(n: Any, p: int, h: Any) -> Any:
    """Of the Wishart law that the raw scatter approaches."""
    a = h / n
    q = chi_square(p, a)
    p2, p4 = _special().chdtr(p + 2, q), _special().chdtr(p + 4, q)
    c, b1 = a / p2, p4 / p2
    b2 = 0.5 - (p4 + q * (a - p2) / p) / (2 * p2)
    z = b1 - p * b2
    v1 = a * b1**2 * ((1 - a) * (c * q / p - 1) ** 2 - 1)
    v1 += p4 * c**2 * (3 * z**2 + (p + 2) * b2 * (b1 + z))
    return 2 * n * (a * b1 * z) ** 2 / v1


def hardin_rocke_freedom(n: Any, p: int, h: Any) -> Any:
    """Their adjustment holds for the least h only; for a larger, Green and Martin's is used."""
    own = asymptotic_freedom(n, p, h) * np.exp(0.725 - 0.00663 * p - 0.078 * np.log(n))
    return np.where(h == least_subset(n, p), own, green_martin_freedom(n, p, h))


def green_martin_freedom(n: Any, p: int, h: Any) -> Any:
    a = h / n
    exponent = (12.745653 - 14.545559 * a + 0.1274 * p) / n ** (0.559217 + 0.14904 * a)
    return asymptotic_freedom(n, p, h) * np.exp(exponent)


def scaled_f(p: int, freedom: Any, level: Any) -> Any:
    """NaN if there are too few degrees of freedom."""
    return p * freedom / (freedom - p + 1) * _special().fdtri(p, freedom - p + 1, level)


def small_sample_factor(n: Any, p: int, h: Any) -> Any:
    """Removes the remaining bias of the raw scatter; NaN where the fitted curve gives out."""

    def bias(one: tuple[float, float], two: tuple[float, float], *more: tuple[float, float]) -> Any:
        if p < 3:
            factor, power = (one, two)[p - 1]
            return factor / n**power
        e2, e3 = (factor / p**power for factor, power in more)
        return e2 * (e3 / e2) ** (np.log(n / (2 * p * p)) / np.log(1.5))

    half = bias((1.29956, 0.604757), (1.96068, 0.691366), (1.42765, 1.26263), (1.06141, 1.28908))
    most = bias((0.703572, 1.016466), (1.56289, 1.066908), (0.455179, 1.11193), (0.294241, 1.09649))
    least = least_subset(n, p)
    t = 0.5 + (h - least) / np.maximum(2 * (n - least), 1)
    e = np.where(t <= 0.875, half + (most - half) * (t - 0.5) / 0.375, most * (1 - t) / 0.125)
    return np.where(e < 1, 1 / (1 - e), np.nan)


def reweighting_cut(n: Any, p: int, h: Any) -> Any:
    """The raw distance up to which a row is kept."""
    cut = scaled_f(p, green_martin_freedom(n, p, h), REWEIGHTING_LEVEL)
    return np.where(h == n, np.inf, small_sample_factor(n, p, h) * h / (h - 1) * cut)


def kept_cut(w: Any, p: int, level: Any) -> Any:
    """For one of the w rows that the reweighted estimate was made from."""
    return (w - 1) ** 2 / w * _special().betaincinv(p / 2, (w - p - 1) / 2, level)


def dropped_cut(w: Any, p: int, level: Any) -> Any:
    """For any other row."""
    return (w + 1) / w * scaled_f(p, w - 1, level)


def scaled_f_tail(special: Any, distances: Any, p: int, freedom: Any) -> Any:
    """The inverse of `scaled_f`, as a p-value, on the device whose `special` this is."""
    return special.betainc((freedom - p + 1) / 2, p / 2, freedom / (freedom + distances))
