"""Rules for integrating a density that is roughly standard normal. Each is a row of nodes and a row of log weights."""

import numpy as np
from numpy.polynomial import hermite_e

from rhosim.estimators.jit import Floats

NODE, LOG_WEIGHT = 0, 1


def stretched_rule(count: int, step: float) -> Floats:
    """A trapezoid rule that reaches far, for the logarithm of an SD has a long tail towards 0."""
    even = step * (np.arange(count) - count // 2)
    return np.array([3 * np.sinh(even / 3), np.log(step * np.cosh(even / 3))])


def normal_rule(count: int) -> Floats:
    nodes, weights = hermite_e.hermegauss(count)
    return np.array([nodes, np.log(weights) + nodes**2 / 2])
