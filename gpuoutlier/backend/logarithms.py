"""Binary logarithms and powers of float32 lanes, good to four digits."""

import numpy as np

from . import language as kl

_ROOT_OF_A_HALF = 0x3F3504F3  # as float32


@kl.element
def log2(values: kl.Lanes) -> kl.Lanes:
    """Of positive values. Near 1 the error is relative, so small ratios keep their digits."""
    exponent = (kl.float_bits(values) - _ROOT_OF_A_HALF) & -0x800000
    x = kl.from_bits(kl.float_bits(values) - exponent) - 1
    series = 1.442647 + x * (-0.720539 + x * (0.485222 + x * (-0.391162 + x * 0.255660)))
    return kl.cast(exponent >> 23, np.float32) + x * series


@kl.element
def exp2(values: kl.Lanes) -> kl.Lanes:
    """Values are limited to 120 in size."""
    limited = min(max(values, -120), 120)
    exponent = kl.cast(limited + 127.5, np.int32)
    x = limited - kl.cast(exponent - 127, np.float32)
    series = 1 + x * (0.693137 + x * (0.240223 + x * (0.055839 + x * 0.009666)))
    return kl.from_bits(exponent << 23) * series
