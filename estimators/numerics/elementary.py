"""exp and log without branches or library calls, so that loops over them vectorise."""

import math

import numpy as np

from rhosim.estimators.jit import jit_polynomial

NEGLIGIBLE = 40.0  # e to the minus this is lost in a sum with 1
_EXP_TERMS, _LOG_TERMS = 16, 9
_EXP = np.array([1 / math.factorial(power) for power in reversed(range(_EXP_TERMS))])
_ATANH = np.array([2 / (2 * power + 1) for power in reversed(range(_LOG_TERMS))])
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_LOG_2 = math.log(2)


@jit_polynomial
def decay(x: float) -> float:
    """exp(-x) for x ≥ 0, to 1e-14; 0 where that is negligible."""
    small = x * (-1 / 64)
    power = 0.0
    for i in range(_EXP_TERMS):
        power = power * small + _EXP[i]
    for _ in range(6):
        power *= power
    return power if x < NEGLIGIBLE else 0.0


@jit_polynomial
def log(x: float) -> float:
    """For positive, finite x, to 1e-15."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for i in range(_LOG_TERMS):
        series = series * (ratio * ratio) + _ATANH[i]
    return float(exponent * _LOG_2 + ratio * series)
