"""What it costs a correlation that each variable's normal scale is itself estimated, from the same rows.

The likelihood takes that scale as known. With a strong correlation it is then too sure, and too close to 0.
"""

import math

import numpy as np

from rhosim.estimators.censored.guess import stand_in
from rhosim.estimators.jit import Floats, jit, jit_inline
from rhosim.estimators.numerics.normal import LOG_ROOT_2PI, log_cdf
from rhosim.estimators.numerics.profile import Point

_BINS, _BIN_WIDTH = 161, 0.05  # on the normal scale, about 0
_NUDGE = 1e-4
_MOST_BIAS = 2.0


@jit
def bias_of_scores(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats, rho: float) -> float:
    """By how much Fisher's z falls short, because two ranks differ by more than their values do.

    At t the two estimated scales differ with variance 2 P(x < t < y) / (n φ(t)²). That adds to the variance of x - y,
    d² = 2 (1 - |ρ|), about d · √(2 / π) · (the range of t) / (the rows in it); and z falls by half the relative gain.
    """
    rows = 0
    lowest_x = lowest_y = math.inf
    highest_x = highest_y = -math.inf
    for i in range(len(x_low)):
        if x_low[i] == x_high[i] and y_low[i] == y_high[i]:
            rows += 1
            lowest_x, highest_x = min(lowest_x, x_low[i]), max(highest_x, x_low[i])
            lowest_y, highest_y = min(lowest_y, y_low[i]), max(highest_y, y_low[i])
    if rows < 2 or not abs(rho) < 1:
        return 0.0
    span = (highest_x - lowest_x + highest_y - lowest_y) / 2
    return min(_MOST_BIAS, rho**2 * span / (rows * math.sqrt(4 * math.pi * (1 - abs(rho)))))


@jit_inline
def _bin(value: float) -> int:
    return int(max(0, min(_BINS - 1, round(value / _BIN_WIDTH) + _BINS // 2)))


@jit
def _slopes(seen: float, low: float, high: float, z: float) -> tuple[float, float]:
    """Of a row's log-likelihood: by the value that is seen, and by the bounds of the other."""
    cosh, sinh = math.cosh(z), math.sinh(z)
    lower, upper = cosh * low - sinh * seen, cosh * high - sinh * seen
    slope = -lower
    if low != high:
        near, far = (upper, lower) if lower + upper < 0 else (-lower, -upper)
        log_mass = log_cdf(near) + (math.log(-math.expm1(log_cdf(far) - log_cdf(near))) if far > -math.inf else 0.0)
        slope = math.exp(-(upper**2) / 2 - LOG_ROOT_2PI - log_mass) - math.exp(
            -(lower**2) / 2 - LOG_ROOT_2PI - log_mass
        )
    return -seen - sinh * slope, cosh * slope


@jit
def _pulls(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats, top: Point) -> Floats:
    """For each variable and bin, how far z moves as the bounds in that bin move."""
    stretch_x, stretch_y = top.tangent[0] / top.nuisance[0], top.tangent[2] / top.nuisance[2]
    shift_x, shift_y = stretch_x * top.nuisance[1] - top.tangent[1], stretch_y * top.nuisance[3] - top.tangent[3]
    pulls, boxes = np.zeros((2, _BINS)), np.zeros((2, _BINS))
    for i in range(len(x_low)):
        x, y = stand_in(x_low[i], x_high[i]), stand_in(y_low[i], y_high[i])
        if not (math.isfinite(x) and math.isfinite(y)):
            continue
        if x_low[i] != x_high[i] and y_low[i] != y_high[i]:
            boxes[0, _bin(x)] += 1
            boxes[1, _bin(y)] += 1
            continue
        for nudge in (-_NUDGE, _NUDGE):  # along the profile
            a, b = 1 + nudge * stretch_x, 1 + nudge * stretch_y
            u_low, u_high = a * x_low[i] + nudge * shift_x, a * x_high[i] + nudge * shift_x
            v_low, v_high = b * y_low[i] + nudge * shift_y, b * y_high[i] + nudge * shift_y
            if x_low[i] == x_high[i]:
                by_x, by_y = _slopes(u_low, v_low, v_high, top.z + nudge)
            else:
                by_y, by_x = _slopes(v_low, u_low, u_high, top.z + nudge)
            pulls[0, _bin(x)] -= a * by_x / (2 * nudge * top.curvature)
            pulls[1, _bin(y)] -= b * by_y / (2 * nudge * top.curvature)
    for side in range(
        2
    ):  # moving all bounds alike changes nothing, which leaves the rest to the rows with neither seen
        each = pulls[side].sum() / max(boxes[side].sum(), 1.0)
        for place in range(_BINS):
            pulls[side, place] -= each * boxes[side, place]
    return pulls


@jit_inline
def _influence(above: Floats, low: float, high: float) -> float:
    """A row raises the estimated share below every point above it."""
    if low == -math.inf and high == math.inf:
        return math.nan
    place = _bin(stand_in(low, high))
    if low == -math.inf:
        return float(above[place])
    return float(above[place + 1] if high == math.inf else (above[place] + above[place + 1]) / 2)


@jit
def variance_from_scales(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats, top: Point) -> float:
    """What the two scales add to the variance of Fisher's z, as in Genest, Ghoudi & Rivest (1995)."""
    pulls = _pulls(x_low, x_high, y_low, y_high, top)
    above = np.zeros((2, _BINS + 1))
    for side in range(2):
        for place in range(_BINS - 1, -1, -1):
            middle = (place - _BINS // 2) * _BIN_WIDTH
            above[side, place] = above[side, place + 1] + pulls[side, place] * math.exp(middle**2 / 2 + LOG_ROOT_2PI)
    rows = total = squares = 0.0
    for i in range(len(x_low)):
        influence = _influence(above[0], x_low[i], x_high[i]) + _influence(above[1], y_low[i], y_high[i])
        if math.isfinite(influence):
            rows += 1
            total += influence
            squares += influence**2
    return (squares / rows - (total / rows) ** 2) / rows
