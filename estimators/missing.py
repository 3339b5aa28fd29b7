"""A correlation from n pairs and m further values of x alone (Anderson, 1957).

`growth` is the sum of squares of all n + m values of x over that of the n paired ones.
"""

import math

import numpy as np

from rhosim.estimators.correlation import clipped, mean, scatter
from rhosim.estimators.jit import Floats, at, jit, jit_inline


@jit
def growth_of(n: int, mean_x: float, sxx: float, x_extra: Floats) -> float:
    m = len(x_extra)
    if m == 0:
        return 1.0
    mean_extra = mean(x_extra)
    return (
        1 + (scatter(x_extra, x_extra, mean_extra, mean_extra)[0] + n * m / (n + m) * (mean_extra - mean_x) ** 2) / sxx
    )


@jit_inline
def rescaled(r: float, variance_ratio: float) -> float:
    """The correlation if the variance of x changes by this ratio and y keeps its regression on x.

    Halpern & Gureckis's Eq. 11, which is also Thorndike's correction for range restriction.
    """
    return clipped(r * math.sqrt(variance_ratio / (r * r * variance_ratio + (1 - r * r))))


@jit
def anderson(r: Floats, growth: Floats, n: Floats | float, m: Floats | float, ddof: float) -> Floats:
    result = np.empty(len(r))
    for i in range(len(r)):
        result[i] = rescaled(r[i], growth[i] * ((at(n, i) - ddof) / (at(n, i) + at(m, i) - ddof)))
    return result
