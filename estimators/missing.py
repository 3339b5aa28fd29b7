"""A correlation from n pairs and m further values of x alone (Anderson, 1957).

`growth` is the sum of squares of all n + m values of x over that of the n paired ones.
"""

import math

import numpy as np

from rhosim.estimators.correlation import clipped, mean, scatter
from rhosim.estimators.jit import Floats, Numbers, at, jit, jit_inline


@jit
def growth_of(n: int, mean_x: float, sxx: float, x_extra: Floats) -> float:
    m = len(x_extra)
    if m == 0:
        return 1.0
    mean_extra = mean(x_extra)
    within, _, _ = scatter(x_extra, x_extra, mean_extra, mean_extra)
    between = n * m / (n + m) * (mean_extra - mean_x) ** 2
    return 1 + (within + between) / sxx


@jit_inline
def rescaled(r: float, variance_ratio: float) -> float:
    """The correlation if the variance of x changes by this ratio and y keeps its regression on x.

    Halpern & Gureckis's Eq. 11, which is also Thorndike's correction for range restriction.
    """
    return clipped(r * math.sqrt(variance_ratio / (r * r * variance_ratio + (1 - r * r))))


@jit
def anderson(r: Floats, growth: Floats, n: Numbers, m: Numbers, ddof: float) -> Floats:
    result = np.empty(len(r))
    for i in range(len(r)):
        result[i] = rescaled(r[i], growth[i] * ((at(n, i) - ddof) / (at(n, i) + at(m, i) - ddof)))
    return result


@jit
def tempered(r: Floats, growth: Floats, n: Numbers, m: Numbers) -> Floats:
    """Anderson's estimate with its variance ratio times 1 - 3 (1 - r²) / (n - 1) · m / (n + m).

    That shrinks it towards 0 where the pairs are few and the correlation weak, which is where Anderson's loses.
    """
    result = np.empty(len(r))
    for i in range(len(r)):
        pairs, everyone = at(n, i), at(n, i) + at(m, i)
        tempering = max(0.0, 1 - 3 * (1 - r[i] ** 2) * (at(m, i) / everyone / (pairs - 1)))
        result[i] = rescaled(r[i], growth[i] * tempering * ((pairs - 1) / (everyone - 1)))
    return result


def relative_variance(rho: Numbers, n: Numbers, m: Numbers, variance_ratio: Numbers = 1.0) -> Numbers:
    """The large-sample variance of Anderson's estimate, over that of Pearson's r in as many pairs.

    It is higher where everyone's x varies more than the pairs' does, for the pairs then tell the slope less well.
    """
    return (1 - rho**2) * variance_ratio + rho**2 * (1 - m / (n + m) / 2)
