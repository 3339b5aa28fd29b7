"""Pearson's correlation from a sample's moments, and Fisher's interval."""

import functools
import math
from statistics import NormalDist

import numpy as np

from rhosim.estimators.jit import Floats, Numbers, jit, jit_in_callers, jit_inline, jit_sums


@jit_sums
def total(x: Floats) -> float:
    result = 0.0
    for i in range(len(x)):
        result += x[i]
    return result


@jit
def mean(x: Floats) -> float:
    """Exact where all the values are equal, so that a constant has no spread from rounding."""
    for i in range(1, len(x)):
        if x[i] != x[0]:
            return total(x) / len(x)
    return x[0] if len(x) else math.nan


@jit_sums
def scatter(x: Floats, y: Floats, mean_x: float, mean_y: float) -> tuple[float, float, float]:
    """Sxx, Syy and Sxy about the given means."""
    sxx = syy = sxy = 0.0
    for i in range(len(x)):
        dx, dy = x[i] - mean_x, y[i] - mean_y
        sxx += dx * dx
        syy += dy * dy
        sxy += dx * dy
    return sxx, syy, sxy


@jit_inline
def clipped(r: float) -> float:
    """Within ±1, and NaN if it was."""
    if r > 1.0:
        return 1.0
    if r < -1.0:
        return -1.0
    return r


@jit
def pair_moments(x: Floats, y: Floats) -> tuple[float, float, float, float, float]:
    """Pearson's r, Sxx, Syy and the two means."""
    if len(x) != len(y):
        raise ValueError("x and y must have the same length")
    mean_x, mean_y = mean(x), mean(y)
    sxx, syy, sxy = scatter(x, y, mean_x, mean_y)
    return clipped(sxy / sxx * math.sqrt(sxx / syy)), sxx, syy, mean_x, mean_y


@jit
def with_one_more(r: Floats, sxx: Floats, syy: Floats, dx: Floats, dy: Floats) -> Floats:
    """Pearson's r once one more pair adds the outer product of (dx, dy) to the scatter matrix."""
    result = np.empty(len(r))
    for i in range(len(r)):
        sxy = r[i] * math.sqrt(sxx[i] * syy[i]) + dx[i] * dy[i]
        result[i] = clipped(sxy / math.sqrt((sxx[i] + dx[i] ** 2) * (syy[i] + dy[i] ** 2)))
    return result


@functools.cache
def critical_z(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + level / 2)


@jit_in_callers
def z_interval(r: Numbers, margin: Numbers) -> tuple[Floats, Floats]:
    """tanh(atanh r ± margin): a Wald interval on Fisher's z, as correlations."""
    shift = np.tanh(margin)
    return (r - shift) / (1 - r * shift), (r + shift) / (1 + r * shift)


@np.errstate(divide="ignore", invalid="ignore")
def fisher_se_z(n: Numbers) -> Floats:
    return np.where(np.asarray(n) > 3, 1 / np.sqrt(np.asarray(n, dtype=float) - 3), np.nan)


@np.errstate(divide="ignore", invalid="ignore")
def jackknife_factor(x: Floats, y: Floats) -> float:
    """The jackknife variance of Fisher's z over the 1 / n of normal data. NaN where a row left out leaves no z."""
    n = len(x)
    if n < 5:
        return math.nan
    dx, dy = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
    sxx, syy, sxy = (products.sum() - products * n / (n - 1) for products in (dx * dx, dy * dy, dx * dy))
    return float(n * (n - 1) * np.arctanh(sxy / np.sqrt(sxx * syy)).var())
