"""Bivariate normal samples: their exact statistics first, and rows that have those statistics on demand."""

import math

import numpy as np

from rhosim.estimators.correlation import clipped, pair_moments
from rhosim.estimators.jit import Floats, Numbers, at, jit


@jit
def standard_scatter(rho: Numbers, sxx: Floats, slope: Floats, residual: Floats) -> tuple[Floats, Floats]:
    """r and Syy of n standard pairs, from draws of χ²(n - 1), N(0, 1) and χ²(n - 2) (Bartlett's decomposition)."""
    r, syy = np.empty(len(sxx)), np.empty(len(sxx))
    for i in range(len(sxx)):
        noise = math.sqrt(1 - at(rho, i) ** 2)
        fitted = at(rho, i) * math.sqrt(sxx[i]) + noise * slope[i]
        syy[i] = fitted * fitted + noise * noise * residual[i]
        r[i] = clipped(fitted / math.sqrt(syy[i]))
    return r, syy


@jit
def correlated(rho: float, x: Floats, noise: Floats) -> Floats:
    y, weight = np.empty(len(x)), math.sqrt(1 - rho * rho)
    for i in range(len(x)):
        y[i] = rho * x[i] + weight * noise[i]
    return y


@jit
def centred_rows(r: float, sxx: float, syy: float, u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Turn two standard normal vectors into centred rows with this scatter. That is their exact conditional law."""
    overlap, suu, svv, mean_u, mean_v = pair_moments(u, v)
    x, y = np.empty(len(u)), np.empty(len(u))
    own = math.sqrt((1 - r * r) / (1 - overlap * overlap))
    for i in range(len(u)):
        first, second = (u[i] - mean_u) / math.sqrt(suu), (v[i] - mean_v) / math.sqrt(svv)
        x[i], y[i] = math.sqrt(sxx) * first, math.sqrt(syy) * (r * first + own * (second - overlap * first))
    return x, y
