"""The censored likelihood of rows that take no bivariate probability, because a value is seen or is missing.

Such a row is a strip of the plane. It gives the density or the probability of one variable, the *inner* one, given
the other; times the other's density, if that is seen. With u and v the standard scores, an end of the inner variable
enters by h = a u + b v. For y given x, that is v cosh z - u sinh z.
"""

import math

import numpy as np

from rhosim.estimators.censored.batch import FAR, Batch, add_chained, new_batch, take_logarithms
from rhosim.estimators.censored.data import PARAMETERS, X, Y, Z
from rhosim.estimators.jit import Floats, jit, jit_inline
from rhosim.estimators.numerics.elementary import decay
from rhosim.estimators.numerics.normal import cdf_parts

_LOW, _HIGH = 0, 1  # the ends of the inner variable
# For each side and row: its value at each end; a or b, and its slope by z; and whether it is seen, and is given.
_WEIGHT, _TURN, _IS_SEEN, _IS_GIVEN, _FACTS = range(2, 7)


@jit_inline
def _is_missing(low: float, high: float) -> bool:
    return low == -math.inf and high == math.inf


@jit_inline
def is_strip(x_low: float, x_high: float, y_low: float, y_high: float) -> bool:
    return x_low == x_high or y_low == y_high or _is_missing(x_low, x_high) or _is_missing(y_low, y_high)


@jit_inline
def _sides(bounds: Floats, shifts: Floats, theta: Floats) -> tuple[Floats, Floats]:
    """The facts of each side, and h at each end."""
    cosh, sinh = math.cosh(theta[Z]), math.sinh(theta[Z])
    sides, scores = np.empty((2, _FACTS, len(bounds))), np.empty((2, len(bounds)))
    for i in range(len(bounds)):
        is_y_inner = _is_missing(bounds[i, 0], bounds[i, 1]) or bounds[i, 0] == bounds[i, 1]
        inner = Y if is_y_inner and not _is_missing(bounds[i, 2], bounds[i, 3]) else X
        other = 1 - inner
        has_other = bounds[i, 2 * other] == bounds[i, 2 * other + 1]
        given = bounds[i, 2 * other] if has_other else 0.0
        sides[inner, _WEIGHT, i], sides[inner, _TURN, i] = (cosh, sinh) if has_other else (1.0, 0.0)
        sides[other, _WEIGHT, i], sides[other, _TURN, i] = (-sinh, -cosh) if has_other else (0.0, 0.0)
        sides[inner, _IS_SEEN, i], sides[inner, _IS_GIVEN, i] = bounds[i, 2 * inner] == bounds[i, 2 * inner + 1], 0.0
        sides[other, _IS_SEEN, i] = sides[other, _IS_GIVEN, i] = has_other
        offset = sides[other, _WEIGHT, i] * (theta[2 * other] * given - shifts[other, i])
        for end in (_LOW, _HIGH):
            value = bounds[i, 2 * inner + end]
            score = sides[inner, _WEIGHT, i] * (theta[2 * inner] * value - shifts[inner, i]) + offset
            sides[inner, end, i], sides[other, end, i] = value if math.isfinite(value) else 0.0, given
            scores[end, i] = score if math.isfinite(value) else math.copysign(FAR**4, value)
    return sides, scores


@jit_inline
def _between(lower: float, upper: float) -> tuple[float, float, float, float]:
    """Φ(upper) - Φ(lower), and its slopes by each, in units of exp(the fourth)."""
    is_upright = lower + upper < 0
    near, far = (upper, lower) if is_upright else (-lower, -upper)
    near_factor, near_exponent, near_slope = cdf_parts(near)
    far_factor, far_exponent, far_slope = cdf_parts(far)
    far_factor *= decay(far_exponent - near_exponent)
    by_near, by_far = near_slope * near_factor, far_slope * far_factor
    by_lower, by_upper = (-by_far, by_near) if is_upright else (-by_near, by_far)
    return near_factor - far_factor, by_lower, by_upper, -near_exponent


@jit
def batch_of_strips(bounds: Floats, shifts: Floats, theta: Floats) -> Batch:
    """`shifts` has each side's for each row, in place of θ's."""
    rows = len(bounds)
    sides, scores = _sides(bounds, shifts, theta)
    batch = new_batch(rows)
    value = batch.value
    slopes, bends, log_units = np.empty((2, rows)), np.empty((2, rows)), np.empty(rows)
    for i in range(rows):
        lower, upper = scores[_LOW, i], scores[_HIGH, i]
        is_seen = sides[X, _IS_SEEN, i] + sides[Y, _IS_SEEN, i] > sides[X, _IS_GIVEN, i] + sides[Y, _IS_GIVEN, i]
        mass, by_lower, by_upper, log_unit = _between(lower, upper)
        if is_seen:
            mass, by_lower, by_upper, log_unit = 1.0, 0.0, -upper, -upper * upper / 2
        value[i], slopes[_LOW, i], slopes[_HIGH, i], log_units[i] = mass, by_lower, by_upper, log_unit
        bends[_LOW, i], bends[_HIGH, i] = -lower * by_lower, -upper * by_upper - is_seen
    for end in (_LOW, _HIGH):
        _add_end(sides, end, shifts, theta, scores[end], slopes[end], bends[end], batch)
    take_logarithms(batch, log_units)
    _add_densities(sides, shifts, theta, batch)
    return batch


@jit
def _add_end(
    sides: Floats, end: int, shifts: Floats, theta: Floats, scores: Floats, slopes: Floats, bends: Floats, batch: Batch
) -> None:
    """The chain rule, from the derivatives by one end's h."""
    rows, second = len(scores), batch.second
    inner = np.zeros((PARAMETERS, rows))  # of h by each parameter
    for side in range(len(sides)):
        scale, shift, facts = 2 * side, 2 * side + 1, sides[side]
        for i in range(rows):
            inner[scale, i], inner[shift, i] = facts[_WEIGHT, i] * facts[end, i], -facts[_WEIGHT, i]
            inner[Z, i] += facts[_TURN, i] * (theta[scale] * facts[end, i] - shifts[side, i])
        for i in range(rows):
            second[Z, scale, i] += slopes[i] * facts[_TURN, i] * facts[end, i]
            second[Z, shift, i] -= slopes[i] * facts[_TURN, i]
            second[Z, Z, i] += slopes[i] * scores[i] * facts[_IS_GIVEN, i]
    add_chained(batch, slopes.reshape(1, rows), bends.reshape(1, 1, rows), inner, PARAMETERS)


@jit
def _add_densities(sides: Floats, shifts: Floats, theta: Floats, batch: Batch) -> None:
    """The density of the value that is given, and the Jacobian of each value that is seen."""
    value, first, second = batch
    for side in range(len(sides)):
        scale, shift, facts = 2 * side, 2 * side + 1, sides[side]
        log_scale, inverse = math.log(theta[scale]), 1 / theta[scale]
        for i in range(len(value)):
            is_seen, is_given, given = facts[_IS_SEEN, i], facts[_IS_GIVEN, i], facts[_LOW, i]
            score = is_given * (theta[scale] * given - shifts[side, i])
            value[i] += is_seen * log_scale - score * score / 2
            first[scale, i] += is_seen * inverse - score * given
            first[shift, i] += score
            second[scale, scale, i] -= is_seen * inverse * inverse + is_given * given * given
            second[shift, scale, i] += is_given * given
            second[shift, shift, i] -= is_given
    log_cosh, tanh, bend = math.log(math.cosh(theta[Z])), math.tanh(theta[Z]), 1 / math.cosh(theta[Z]) ** 2
    for i in range(len(value)):
        both_seen = sides[X, _IS_SEEN, i] * sides[Y, _IS_SEEN, i]
        value[i] += both_seen * log_cosh
        first[Z, i] += both_seen * tanh
        second[Z, Z, i] += both_seen * bend
