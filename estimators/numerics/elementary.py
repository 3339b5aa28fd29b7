"""exp and log without branches or library calls, so that loops over them vectorise."""

import math

import numpy as np

from rhosim.estimators.jit import jit_polynomial

NEGLIGIBLE = 40.0  # e to the minus this is lost in a sum with 1
_EXP_TERMS, _LOG_TERMS = 13, 9
_EXP = np.array([1 / math.factorial(power) for power in reversed(range(_EXP_TERMS))])
_ATANH = np.array([2 / (2 * power + 1) for power in reversed(range(_LOG_TERMS))])
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_LOG_2 = math.log(2)
_LOG_2_HEAD = float(np.float32(_LOG_2))  # its multiples are exact
_LOG_2_TAIL = _LOG_2 - _LOG_2_HEAD
_EXPONENT_IN_LOW_BITS = 2.0**52 + 1023  # a whole number added to this lands in the last bits, with a float's bias


@jit_polynomial
def decay(x: float) -> float:
    """exp(-x), to 1e-15; 0 where that is negligible."""
    halvings = np.floor(x * (1 / _LOG_2) + 0.5)
    small = (halvings * _LOG_2_HEAD - x) + halvings * _LOG_2_TAIL
    power = 0.0
    for i in range(_EXP_TERMS):
        power = power * small + _EXP[i]
    two_to_the = np.int64(np.float64(_EXPONENT_IN_LOW_BITS - halvings).view(np.int64) << 52).view(np.float64)
    return float(power * two_to_the) if x < NEGLIGIBLE else 0.0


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
