"""The correlation of censored pairs: maximum likelihood, its penalised form, and their profile intervals.

A penalty of 1 adds ½ log(1 - ρ²) to the log-likelihood. All searches move along the profile over z = atanh ρ: the
means and SDs, in which the likelihood is concave, are settled by Newton steps at each z.
"""

import math

import numpy as np

from rhosim.estimators.censored_data import FIRST_GUESS, IS_IDENTIFIED, Terms
from rhosim.estimators.censored_likelihood import Z, log_likelihood
from rhosim.estimators.jit import Floats, jit
from rhosim.estimators.status import BOUNDARY, NOT_CONVERGED, NOT_IDENTIFIED, OK

# A point on the profile is one array: θ, then the Newton step left to take in its first four elements, how they
# follow z, and the profile's value, slope and curvature with that step taken. GAIN is what the step is worth.
_STEP, _TANGENT, VALUE, SLOPE, CURVATURE, GAIN, _SIZE = 5, 9, 13, 14, 15, 16, 17
EDGE = 10.0  # the z that stands for ρ = 1, from which it is 4e-9 away
_ROUGHLY, _EXACTLY = 0.1, 1e-9
_SAME_HEIGHT = 1e-6
_MOST_STEPS = 200
Fit = tuple[float, float, int, Floats]  # the estimate, the standard error of its z, its status and its point


@jit
def _solve(hessian: Floats, gradient: Floats, point: Floats) -> None:
    """Eliminate the means and SDs. A slight ridge serves data, such as yes and no, that leave a scale undefined."""
    for j in range(Z):
        hessian[j, j] -= 1e-13 * abs(hessian[j, j]) + 1e-9
    point[GAIN] = 0.0
    for j in range(Z):
        hessian[j, j] = -max(abs(hessian[j, j]), 1e-9)
        point[GAIN] -= gradient[j] ** 2 / hessian[j, j] / 2
        for row in range(j + 1, 5):
            ratio = hessian[row, j] / hessian[j, j]
            gradient[row] -= ratio * gradient[j]
            for column in range(j + 1, 5):
                hessian[row, column] -= ratio * hessian[j, column]
    for j in range(Z - 1, -1, -1):
        step, tangent = gradient[j], hessian[j, Z]
        for k in range(j + 1, Z):
            step, tangent = step + hessian[j, k] * point[_STEP + k], tangent + hessian[j, k] * point[_TANGENT + k]
        point[_STEP + j], point[_TANGENT + j] = -step / hessian[j, j], -tangent / hessian[j, j]
    point[SLOPE], point[CURVATURE] = gradient[Z], hessian[Z, Z]


@jit
def _move(terms: Terms, point: Floats, z: float, penalty: float, tolerance: float) -> bool:
    """Move the point to z and settle it, until a further step would gain less than `tolerance`."""
    work = np.empty((7, 5))
    hessian, gradient, trial = work[:5], work[5], work[6]
    shift = z - point[Z] if abs(z - point[Z]) <= 2 else 0.0
    for j in range(Z):
        point[_STEP + j] += shift * point[_TANGENT + j]
    point[Z] = trial[Z] = z
    height, share, noise = -math.inf, 1.0, 1e-14 * terms[2].shape[1] * (100 + math.cosh(z) ** 2)
    for _ in range(_MOST_STEPS):
        for j in range(Z):
            trial[j] = point[j] + share * point[_STEP + j]
        value = log_likelihood(terms, trial, gradient, hessian) if trial[0] > 0 and trial[2] > 0 else math.nan
        if not (value > height - noise and math.isfinite(hessian[Z, Z])):
            share /= 4
            continue
        for j in range(Z):
            point[j] = trial[j]
        _solve(hessian, gradient, point)
        if point[GAIN] < tolerance + noise:
            point[VALUE] = value + point[GAIN] - penalty * math.log(math.cosh(z))
            point[SLOPE] -= penalty * math.tanh(z)
            point[CURVATURE] -= penalty / math.cosh(z) ** 2
            return True
        height, share = value, 1.0
    return False


@jit
def _edge_is_as_high(terms: Terms, point: Floats, side: float, penalty: float) -> bool:
    edge = point.copy()
    if side * point[Z] < 0 and _move(terms, edge, 0.0, penalty, _EXACTLY) and edge[VALUE] < point[VALUE] - 1:
        return False  # it lies beyond a valley, and settling there would take many steps
    return _move(terms, edge, side * EDGE, penalty, _EXACTLY) and edge[VALUE] > point[VALUE] - _SAME_HEIGHT


@jit
def _climb(terms: Terms, point: Floats, z: float, penalty: float) -> Fit:
    """Move the point from z to the top of the profile.

    A small step proves nothing, for the profile can rise to ±1 along an ever flatter ridge. So wherever it is flat,
    the likelihood at the edge itself is computed, and the estimate is on the boundary if that is as high.
    """
    radius, last_step, tolerance, edges_tried = 1.0, 0.0, _ROUGHLY, False
    for _ in range(_MOST_STEPS):
        if not _move(terms, point, z, penalty, tolerance):
            break
        slope, curvature = point[SLOPE], point[CURVATURE]
        step = -slope / curvature if curvature < 0 else math.copysign(math.inf, slope)
        if abs(z) == EDGE and slope * z > 0:
            return math.copysign(1.0, z), math.nan, BOUNDARY, point
        if curvature > -1 and abs(slope) * min(abs(step), 1.0) < 1e-5 and not edges_tried:
            edges_tried = _move(terms, point, z, penalty, _EXACTLY)
            low, high = _edge_is_as_high(terms, point, -1.0, penalty), _edge_is_as_high(terms, point, 1.0, penalty)
            if low and high:
                return math.nan, math.nan, NOT_IDENTIFIED, point
            if low or high:
                return 1.0 if high else -1.0, math.nan, BOUNDARY, point
        if abs(step) < 1e-5 and point[GAIN] < 1e-8 * (1 + 1e-6 * terms[2].shape[1] * math.cosh(z) ** 2):
            point[VALUE] += slope * step / 2
            return math.tanh(z + step), 1 / math.sqrt(-curvature), OK, point
        radius = radius / 2 if step * last_step < 0 and abs(step) > abs(last_step) / 2 else radius
        last_step = max(-radius, min(radius, step))
        z, tolerance = max(-EDGE, min(EDGE, z + last_step)), min(_ROUGHLY, max(_EXACTLY, abs(slope * last_step) / 10))
    return math.nan, math.nan, NOT_CONVERGED, point


@jit
def _first_point() -> Floats:
    point = np.zeros(_SIZE)
    point[0] = point[2] = 1.0
    return point


@jit
def maximum_likelihood(terms: Terms) -> Fit:
    if not terms[5][IS_IDENTIFIED]:
        return math.nan, math.nan, NOT_IDENTIFIED, _first_point()
    return _climb(terms, _first_point(), terms[5][FIRST_GUESS], 0.0)


@jit
def penalized(terms: Terms, ml_status: int, ml_point: Floats, penalty: float) -> Fit:
    point, z = ml_point.copy(), ml_point[Z]
    if ml_status == NOT_IDENTIFIED:
        return math.nan, math.nan, ml_status, point
    if ml_status == OK and point[CURVATURE] < -10:
        z += penalty * math.tanh(z) / point[CURVATURE]
    elif ml_status == NOT_CONVERGED or terms[1][0, 0] <= 2:
        point, z = _first_point(), terms[5][FIRST_GUESS]
    return _climb(terms, point, z, penalty)


@jit
def _interval_end(terms: Terms, top: Floats, side: float, penalty: float, critical: float) -> float:
    """Where the root of the likelihood ratio reaches `critical`. That root is nearly straight in z."""
    point, peak = top.copy(), top[VALUE]
    inside, outside = top[Z], side * math.inf
    step = critical / math.sqrt(max(-top[CURVATURE], critical**2))
    for _ in range(_MOST_STEPS):
        z = max(-EDGE, min(EDGE, point[Z] + side * step))
        if not _move(terms, point, z, penalty, min(_ROUGHLY, max(_EXACTLY, abs(step)))):
            break
        root = math.sqrt(2 * max(peak - point[VALUE], 1e-12))
        if root < critical and z == side * EDGE:
            return side
        if abs(root - critical) > point[GAIN]:
            inside, outside = (z, outside) if root < critical else (inside, z)
        rise = -side * point[SLOPE] / root
        step = (critical - root) / rise if rise > 0 else math.copysign(1.0, critical - root)
        bend = (-point[CURVATURE] - rise * rise) / root
        if rise > 0 and abs(step * bend) < rise:
            step /= 1 + step * bend / (2 * rise)  # Halley's correction
        if abs(step) < 2e-3 and abs(root - critical) < 0.03 and point[GAIN] < 1e-4:
            return math.tanh(z + side * step)
        step = max(-1.0, min(1.0, step))
        if not side * inside < side * z + step < side * outside:
            step = side * ((inside + outside) / 2 - z) if math.isfinite(outside) else 1.0
    return math.nan


@jit
def profile_interval(
    terms: Terms, estimate: float, status: int, point: Floats, penalty: float, critical: float
) -> tuple[float, float]:
    """`critical` is the normal quantile of the level."""
    if status > BOUNDARY:
        return math.nan, math.nan
    reaches = estimate if status == BOUNDARY else 0.0
    if abs(point[Z]) == EDGE and abs(point[SLOPE]) > 0.5:  # the likelihood has no bound
        rows_seen = terms[1][0, 0]
        if rows_seen > 2:
            return estimate, estimate
        # A line can always pass through one or two points, so what they add near the edge is no evidence.
        penalty = rows_seen
        _, _, status, point = penalized(terms, status, point, penalty)
    ends = np.full(2, reaches)
    for index in range(2):
        side = 2.0 * index - 1
        if side != reaches:
            ends[index] = _interval_end(terms, point, side, penalty, critical)
    return ends[0], ends[1]
