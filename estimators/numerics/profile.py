"""Searching a profile likelihood of z = atanh ρ: its top, and the ends of its interval.

θ is four nuisance parameters and then z. They are settled by Newton steps at each z that a search visits. A
`penalty` of 1 adds ½ log(1 - ρ²) to the log-likelihood.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from rhosim.estimators.censored import likelihood as censored_likelihood
from rhosim.estimators.jit import Floats, jit
from rhosim.estimators.status import BOUNDARY, NOT_CONVERGED, NOT_IDENTIFIED, OK
from rhosim.estimators.trials import likelihood as trials_likelihood

# A point on the profile is one array: θ, then the Newton step left to take in its first four elements, how they
# follow z, and the profile's value, slope and curvature with that step taken. GAIN is what the step is worth.
Z = 4
STEP, _TANGENT, VALUE, SLOPE, CURVATURE, GAIN, _ROWS, _SIZE = 5, 9, 13, 14, 15, 16, 17, 18
EDGE = 10.0  # the z that stands for ρ = 1, from which it is 4e-9 away
ROUGHLY, EXACTLY = 0.1, 1e-9
_SAME_HEIGHT = 1e-6
_MOST_STEPS = 200
Terms = Any
Fit = tuple[float, float, int, Floats]  # the estimate, the standard error of its z, its status and its point


def _likelihood_for(terms: Terms) -> Callable[..., float]:
    return censored_likelihood.log_likelihood if len(terms) == 6 else trials_likelihood.log_likelihood


def _log_likelihood(terms: Terms, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    """Chosen by the shape of the terms, because Numba cannot cache a kernel that is handed another."""
    return _likelihood_for(terms)(terms, theta, gradient, hessian)


@overload(_log_likelihood)
def _compiled_log_likelihood(terms, theta, gradient, hessian):  # type: ignore[no-untyped-def]
    chosen = _likelihood_for(terms)
    return lambda terms, theta, gradient, hessian: chosen(terms, theta, gradient, hessian)


@jit
def _solve(hessian: Floats, gradient: Floats, point: Floats) -> None:
    """Eliminate the nuisance parameters. A slight ridge serves yes-or-no data, which leave a scale undefined."""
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
            step, tangent = step + hessian[j, k] * point[STEP + k], tangent + hessian[j, k] * point[_TANGENT + k]
        point[STEP + j], point[_TANGENT + j] = -step / hessian[j, j], -tangent / hessian[j, j]
    point[SLOPE], point[CURVATURE] = gradient[Z], hessian[Z, Z]


@jit
def move(terms: Terms, point: Floats, z: float, penalty: float, tolerance: float) -> bool:
    """Move the point to z and settle it, until a further step would gain less than `tolerance`."""
    work = np.empty((7, 5))
    hessian, gradient, trial = work[:5], work[5], work[6]
    shift = z - point[Z] if abs(z - point[Z]) <= 2 else 0.0
    for j in range(Z):
        point[STEP + j] += shift * point[_TANGENT + j]
    point[Z] = trial[Z] = z
    height, share, noise = -math.inf, 1.0, 1e-14 * point[_ROWS] * (100 + math.cosh(z) ** 2)
    for _ in range(_MOST_STEPS):
        for j in range(Z):
            share = min(share, (2 + abs(point[j]) / 2) / abs(point[STEP + j]))
        for j in range(Z):
            trial[j] = point[j] + share * point[STEP + j]
        value = _log_likelihood(terms, trial, gradient, hessian)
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
    if side * point[Z] < 0 and move(terms, edge, 0.0, penalty, EXACTLY) and edge[VALUE] < point[VALUE] - 1:
        return False  # it lies beyond a valley, and settling there would take many steps
    return move(terms, edge, side * EDGE, penalty, EXACTLY) and edge[VALUE] > point[VALUE] - _SAME_HEIGHT


@jit
def climb(terms: Terms, point: Floats, z: float, penalty: float) -> Fit:
    """Move the point from z to the top of the profile.

    A small step proves nothing, for the profile can rise to ±1 along an ever flatter ridge. So wherever it is flat,
    the likelihood at the edge itself is computed, and the estimate is on the boundary if that is as high.
    """
    radius, last_step, tolerance, edges_tried = 1.0, 0.0, ROUGHLY, False
    for _ in range(_MOST_STEPS):
        if not move(terms, point, z, penalty, EXACTLY if abs(z) == EDGE else tolerance):
            break
        slope, curvature = point[SLOPE], point[CURVATURE]
        step = -slope / curvature if curvature < 0 else math.copysign(math.inf, slope)
        if abs(z) == EDGE and slope * z > 0:
            return math.copysign(1.0, z), math.nan, BOUNDARY, point
        if curvature > -1 and abs(slope) * min(abs(step), 1.0) < 1e-5 and not edges_tried:
            edges_tried = move(terms, point, z, penalty, EXACTLY)
            low, high = _edge_is_as_high(terms, point, -1.0, penalty), _edge_is_as_high(terms, point, 1.0, penalty)
            if low and high:
                return math.nan, math.nan, NOT_IDENTIFIED, point
            if low or high:
                return 1.0 if high else -1.0, math.nan, BOUNDARY, point
        if abs(step) < 1e-5 and point[GAIN] < 1e-8 * (1 + 1e-6 * point[_ROWS] * math.cosh(z) ** 2):
            point[VALUE] += slope * step / 2
            return math.tanh(z + step), 1 / math.sqrt(-curvature), OK, point
        radius = radius / 2 if step * last_step < 0 and abs(step) > abs(last_step) / 2 else radius
        last_step = max(-radius, min(radius, step))
        z, tolerance = max(-EDGE, min(EDGE, z + last_step)), min(ROUGHLY, max(EXACTLY, abs(slope * last_step) / 10))
    return math.nan, math.nan, NOT_CONVERGED, point


@jit
def new_point(nuisance: tuple[float, float, float, float], rows: float) -> Floats:
    """The number of rows tells how much rounding error the likelihood has."""
    point = np.zeros(_SIZE)
    point[0], point[1], point[2], point[3] = nuisance
    point[_ROWS] = rows
    return point


@jit
def _interval_end(terms: Terms, top: Floats, side: float, penalty: float, critical: float) -> float:
    """Where the root of the likelihood ratio reaches `critical`. That root is nearly straight in z."""
    point, peak = top.copy(), top[VALUE]
    inside, outside = top[Z], side * math.inf
    step = critical / math.sqrt(max(-top[CURVATURE], critical**2))
    step = EDGE - 3 if abs(top[Z]) == EDGE else step
    for _ in range(_MOST_STEPS):
        z = max(-EDGE, min(EDGE, point[Z] + side * step))
        if not move(terms, point, z, penalty, min(ROUGHLY, max(EXACTLY, abs(step)))):
            break
        root = math.sqrt(2 * max(peak - point[VALUE], 1e-12))
        if root < critical and z == side * EDGE:
            return side
        if abs(root - critical) > point[GAIN]:
            inside, outside = (z, outside) if root < critical else (inside, z)
        rise = -side * point[SLOPE] / root if root > critical / 50 else 0.0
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
def interval(terms: Terms, top: Floats, reaches: float, penalty: float, critical: float) -> tuple[float, float]:
    """`critical` is the normal quantile of the level. `reaches` is ±1 where the estimate is, and 0 otherwise."""
    low = reaches if reaches == -1 else _interval_end(terms, top, -1.0, penalty, critical)
    return low, reaches if reaches == 1 else _interval_end(terms, top, 1.0, penalty, critical)
