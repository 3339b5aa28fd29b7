"""The part of the censored likelihood that comes from rows with neither value seen, each of which is a rectangle.

A rectangle's probability is a signed sum over the quadrants below its corners. Turning its axes well keeps that sum
from cancelling.
"""

import math

import numpy as np

from rhosim.estimators.censored.batch import FAR, MOST_ROWS, Batch, add_chained, dot, new_batch, take_logarithms
from rhosim.estimators.censored.data import (
    PARAMETERS,
    REPEATS,
    X_HIGH,
    X_LOW,
    X_SCALE,
    X_SHIFT,
    Y_HIGH,
    Y_LOW,
    Y_SCALE,
    Y_SHIFT,
    X,
    Y,
    Z,
)
from rhosim.estimators.jit import Floats, jit, jit_inline
from rhosim.estimators.numerics.elementary import decay
from rhosim.estimators.numerics.normal import LOG_ROOT_2PI, bivariate_cdfs, cdf_parts, log_bivariate_cdf, log_cdf

_TOP, _BOTTOM = 0, 1  # the ends of a range, once it is turned
_SCORE, _VALUE, _SIGN = range(3)  # of an end: its standard score and its value, both turned; and the turn
_SMALL = 1e-3  # a smaller probability needs relative accuracy


@jit_inline
def _middle_score(low: float, high: float, scale: float, shift: float) -> float:
    """The standard score of a range's limit or midpoint, and 0 for a missing value."""
    middle = high if low == -math.inf else low if high == math.inf else (low + high) / 2
    return scale * middle - shift if math.isfinite(middle) else 0.0


@jit_inline
def _turned_ends(boxes: Floats, shifts: Floats, theta: Floats) -> Floats:
    """By side and end. A sign turns each range into a lower tail, or puts its likelier end on top."""
    rho, ends = math.tanh(theta[Z]), np.empty((2, 2, 3, len(boxes)))
    for i in range(len(boxes)):
        u = _middle_score(boxes[i, X_LOW], boxes[i, X_HIGH], theta[X_SCALE], shifts[X, i])
        v = _middle_score(boxes[i, Y_LOW], boxes[i, Y_HIGH], theta[Y_SCALE], shifts[Y, i])
        for side in (X, Y):
            low, high = boxes[i, 2 * side], boxes[i, 2 * side + 1]
            pull = u - rho * v if side == X else v - rho * u
            sign = 1.0 if (low == -math.inf) | ((high != math.inf) & (pull <= 0)) else -1.0
            for end in (_TOP, _BOTTOM):
                value = max(sign * low, sign * high) if end == _TOP else min(sign * low, sign * high)
                score = theta[2 * side] * value - sign * shifts[side, i]
                ends[side, end, _SCORE, i] = score if math.isfinite(value) else math.copysign(FAR, value)
                ends[side, end, _VALUE, i] = value if math.isfinite(value) else 0.0
                ends[side, end, _SIGN, i] = sign
    return ends


@jit_inline
def _log_quadrant(u: float, v: float, cosh: float, sinh: float) -> float:
    if min(u, v) == -FAR:
        return -math.inf
    return log_cdf(min(u, v)) if max(u, v) == FAR else log_bivariate_cdf(u, v, sinh / cosh, 1 / cosh)


@jit_inline
def _edge(score: float, given: float, log_unit: float) -> float:
    """φ(score) Φ(given): the slope of a quadrant's probability as one edge moves."""
    factor, exponent, _ = cdf_parts(given)
    slope = factor * decay(exponent + score * score / 2 + LOG_ROOT_2PI + log_unit)
    return slope if abs(score) != FAR else 0.0


@jit
def _add_quadrants(x: Floats, y: Floats, z: float, sign: float, is_top: bool, log_units: Floats, batch: Batch) -> None:
    """Add `sign` times their probabilities and derivatives. Where the top one is small, it becomes the unit."""
    rows, cosh, sinh = len(log_units), math.cosh(z), math.sinh(z)
    work = np.empty((5, PARAMETERS, rows))
    bends, slopes, inner = work[:3], work[3], work[4]  # by u, v and z; `inner` is theirs by the parameters
    turns = inner[Z]
    for i in range(rows):
        turns[i] = x[_SIGN, i] * y[_SIGN, i]
    shares = bivariate_cdfs(x[_SCORE], y[_SCORE], turns, z)
    for i in range(rows):
        if not shares[i] > (_SMALL if is_top else -1.0) or log_units[i] < 0:
            log_share = _log_quadrant(x[_SCORE, i], y[_SCORE, i], cosh, sinh * turns[i])
            if is_top:
                log_units[i] = log_share
            shares[i] = math.exp(log_share - log_units[i])
        batch.value[i] += sign * shares[i]
    for i in range(rows):
        u, v, turned = x[_SCORE, i], y[_SCORE, i], sinh * turns[i]
        q = cosh * v - turned * u
        density = decay((u * u + q * q) / 2 + 2 * LOG_ROOT_2PI + log_units[i])
        slopes[0, i] = sign * _edge(u, q, log_units[i]) if v != -FAR else 0.0
        slopes[1, i] = sign * _edge(v, cosh * u - turned * v, log_units[i]) if u != -FAR else 0.0
        slopes[2, i] = sign * density / cosh if (abs(u) != FAR) & (abs(v) != FAR) else 0.0
    for i in range(rows):
        u, v, turned, density = x[_SCORE, i], y[_SCORE, i], sinh * turns[i], cosh * slopes[2, i]
        p, q = cosh * u - turned * v, cosh * v - turned * u
        bends[0, 0, i] = -u * slopes[0, i] - turned * density
        bends[1, 0, i] = cosh * density
        bends[1, 1, i] = -v * slopes[1, i] - turned * density
        bends[2, 0, i] = -p * density
        bends[2, 1, i] = -q * density
        bends[2, 2, i] = (p * q - turned / cosh) * slopes[2, i]
    for i in range(rows):
        inner[X_SCALE, i], inner[X_SHIFT, i] = x[_VALUE, i], -x[_SIGN, i]
        inner[Y_SCALE, i], inner[Y_SHIFT, i] = y[_VALUE, i], -y[_SIGN, i]
    add_chained(batch, slopes, bends, inner, 2)


@jit
def batch_of_boxes(boxes: Floats, shifts: Floats, theta: Floats) -> Batch:
    """`shifts` has each side's for each row, in place of θ's."""
    rows = len(boxes)
    ends, batch, log_units = _turned_ends(boxes, shifts, theta), new_batch(rows), np.zeros(rows)
    for corner in range(4):
        x_end, y_end = divmod(corner, 2)
        x, y = ends[X, x_end], ends[Y, y_end]
        is_needed = False
        for i in range(rows):
            is_needed |= (x[_SCORE, i] != -FAR) & (y[_SCORE, i] != -FAR)
        if is_needed:
            is_top = x_end == y_end == _TOP
            _add_quadrants(x, y, theta[Z], 1.0 if x_end == y_end else -1.0, is_top, log_units, batch)
    take_logarithms(batch, log_units)
    return batch


@jit
def add_boxes(boxes: Floats, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    total = 0.0
    for start in range(0, len(boxes), MOST_ROWS):
        some = boxes[start : start + MOST_ROWS]
        shifts, repeats = np.empty((2, len(some))), np.empty(len(some))
        for i in range(len(some)):
            shifts[X, i], shifts[Y, i], repeats[i] = theta[X_SHIFT], theta[Y_SHIFT], some[i, REPEATS]
        value, first, second = batch_of_boxes(some, shifts, theta)
        total += dot(repeats, value)
        for j in range(len(gradient)):
            gradient[j] += dot(repeats, first[j])
            for k in range(j + 1):
                bend = dot(repeats, second[j, k])
                hessian[j, k] += bend
                hessian[k, j] += bend if k < j else 0.0
    return total
