"""The normal and bivariate normal distribution functions, with relative accuracy far into the tails.

They have no branches or library calls, so that loops over them vectorise.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev, legendre

from rhosim.estimators.jit import Floats, jit, jit_polynomial, jit_sums
from rhosim.estimators.numerics.elementary import NEGLIGIBLE, decay

LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_PEAK = 1 / math.sqrt(2 * math.pi)
_PIVOT = 4.0
_NODES, _WEIGHTS = legendre.leggauss(48)
_LEAST_NODES, _MORE_NODES, _RULES_PER_Z, _MOST_Z = 8, 3, 3, 4  # they keep the error of `bivariate_cdfs` under 4e-16


def _rules() -> Floats:
    """Gauss-Legendre nodes and weights, from the least number of them up."""
    counts = [_LEAST_NODES + _MORE_NODES * rule for rule in range(_RULES_PER_Z * _MOST_Z)]
    return np.array([np.pad(legendre.leggauss(count), ((0, 0), (0, counts[-1] - count))) for count in counts])


def _scaled_mills_ratio(t: float) -> float:
    """(x + 4) Φ(-x) / φ(x) at t = (x - 4) / (x + 4): smooth from x = 0 to infinity."""
    x = _PIVOT * (1 + t) / (1 - t)
    if x < 2:
        return (x + _PIVOT) * math.erfc(x / math.sqrt(2)) / 2 / (_PEAK * math.exp(-x * x / 2))
    fraction = x
    for depth in range(200, 0, -1):
        fraction = x + depth / fraction
    return (x + _PIVOT) / fraction


_RULES = _rules()
_MILLS_TERMS = 22
_MILLS_SERIES = chebyshev.chebinterpolate(np.vectorize(_scaled_mills_ratio), _MILLS_TERMS - 1)
_MILLS = chebyshev.cheb2poly(_MILLS_SERIES)[::-1].copy()  # the highest power first


@jit_polynomial
def cdf_parts(h: float) -> tuple[float, float, float]:
    """Φ(h) as factor · exp(-exponent), which cannot underflow; and φ(h) / Φ(h)."""
    inverse = 1 / (abs(h) + _PIVOT)
    t = (abs(h) - _PIVOT) * inverse
    mills = 0.0
    for i in range(_MILLS_TERMS):
        mills = mills * t + _MILLS[i]
    density = _PEAK * (1.0 if h < 0 else decay(h * h / 2))
    tail = density * mills * inverse
    factor = tail if h < 0 else 1 - tail
    exponent = h * h / 2 if h < 0 else 0.0
    return factor, exponent, density / factor


@jit_polynomial
def _cdf(h: float) -> float:
    factor, exponent, _ = cdf_parts(h)
    return factor * decay(exponent)


@jit
def log_cdf(h: float) -> float:
    factor, exponent, _ = cdf_parts(h)
    return math.log(factor) - exponent


@jit_sums
def _log_slice(end: float, offset: float, slope: float) -> float:
    """log ∫ φ(x) Φ(offset + slope · x) dx up to `end`, for |slope| ≤ 1, by quadrature around the integrand's peak."""
    peak = min(end, 0.0 if offset >= 0 else -offset * slope / (1 + slope * slope))
    inner = min(0.0, offset + slope * peak)
    height = (peak * peak + inner * inner) / 2
    rise = -(peak + slope * inner)
    reach = 2 * NEGLIGIBLE / (rise + math.sqrt(rise * rise + 2 * NEGLIGIBLE))
    half = (min(end - peak, reach) + reach) / 2
    total = 0.0
    for i in range(len(_NODES)):
        x = peak - reach + half * (1 + _NODES[i])
        factor, exponent, _ = cdf_parts(offset + slope * x)
        total += _WEIGHTS[i] * factor * decay(max(0.0, x * x / 2 + exponent - height))
    return math.log(half * total) - height - LOG_ROOT_2PI


@jit
def log_bivariate_cdf(h: float, k: float, rho: float, residual_sd: float) -> float:
    """log P(X < h, Y < k). `residual_sd` is √(1 - ρ²), which the caller knows more exactly than ρ tells it."""
    h, k = min(h, k), max(h, k)
    if abs(rho) <= residual_sd:
        return _log_slice(h, k / residual_sd, -rho / residual_sd)
    # With a strong correlation the integrand over X is a cliff, so the integral is taken over Y's residual.
    corner = (k - rho * h) / residual_sd
    box = log_cdf(h) + log_cdf(corner)
    if rho > 0:
        wedge = _log_slice(-corner, k / rho, residual_sd / rho)
        return max(box, wedge) + math.log1p(math.exp(-abs(box - wedge)))
    wedge = _log_slice(corner, k / rho, -residual_sd / rho)
    return box + math.log(max(-math.expm1(wedge - box), 1e-300))


@jit
def bivariate_cdfs(h: Floats, k: Floats, turns: Floats, z: float) -> Floats:
    """Each P(X < h, Y < k) at ρ = turn · tanh z, where a turn is ±1; or NaN if ρ is within 0.0007 of ±1.

    It is far quicker than `log_bivariate_cdf`, but its accuracy is absolute. The slope of this probability by ρ is the
    density at (h, k) (Plackett, 1954), which is integrated here from z = 0.
    """
    found = np.full(len(h), math.nan)
    if not abs(z) < _MOST_Z:
        return found
    for i in range(len(h)):
        found[i] = _cdf(h[i]) * _cdf(k[i])
    rule = int(_RULES_PER_Z * abs(z))
    for node in range(_LEAST_NODES + _MORE_NODES * rule):
        growth = decay(-z * (1 + _RULES[rule, 0, node]) / 2)
        weight = z * _RULES[rule, 1, node] / (growth + 1 / growth) / (2 * math.pi)
        of_sum, of_gap = (1 + 1 / growth**2) / 8, (1 + growth**2) / 8
        for i in range(len(h)):
            turned = turns[i] * k[i]
            found[i] += turns[i] * weight * decay(of_sum * (h[i] + turned) ** 2 + of_gap * (h[i] - turned) ** 2)
    return found
