"""Searching a profile likelihood of z = atanh ρ: its top, and the ends of its interval.

θ is a likelihood's nuisance parameters and then z. They are settled by Newton steps at each z that a search visits. A
`penalty` of 1 adds ½ log(1 - ρ²) to the log-likelihood.

Nothing here is cached on disk, for this module's cache would outlive an edit to a likelihood. Call it from the
kernels of a module that imports the likelihood too: their cache holds both.
"""

import math
from typing import NamedTuple

import numpy as np

from rhosim.estimators.jit import Floats, compile_function, jit_inline, jit_spliced
from rhosim.estimators.numerics.likelihoods import AnyTerms, Nuisance, as_nuisance, evaluate, nuisance_count
from rhosim.estimators.status import BOUNDARY, NOT_CONVERGED, NOT_IDENTIFIED, OK

EDGE = 10.0  # the z that stands for ρ = 1, from which it is 4e-9 away
_ROUGHLY, _EXACTLY = 0.1, 1e-9
_SAME_HEIGHT = 1e-6
_MOST_STEPS = 200


class Point(NamedTuple):
    """A point on the profile. Its value, slope and curvature are those with `step` taken."""

    z: float
    nuisance: Nuisance
    step: Nuisance  # the Newton step that is left to take
    tangent: Nuisance  # how the nuisance parameters follow z
    gain: float  # what the step is worth
    value: float
    slope: float
    curvature: float
    rows: float  # of data, which tells how much rounding error the likelihood has
    is_settled: bool


class Fit(NamedTuple):
    estimate: float
    se_z: float
    status: int
    point: Point


@compile_function
def new_point(terms: AnyTerms, nuisance: Nuisance, rows: float) -> Point:
    zeros = as_nuisance(terms, np.zeros(nuisance_count(terms)))
    return Point(
        z=0.0,
        nuisance=nuisance,
        step=zeros,
        tangent=zeros,
        gain=0.0,
        value=0.0,
        slope=0.0,
        curvature=0.0,
        rows=rows,
        is_settled=False,
    )


@jit_inline
def _eliminate(count: int, hessian: Floats, gradient: Floats, step: Floats, tangent: Floats) -> float:
    """Eliminate the `count` nuisance parameters, which leaves the profile's slope and curvature in z's place.

    Fills `step` and `tangent`, and returns the gain.
    """
    for j in range(count):  # a slight ridge serves yes-or-no data, which leave a scale undefined
        hessian[j, j] -= 1e-13 * abs(hessian[j, j]) + 1e-9
    gain = 0.0
    for j in range(count):
        hessian[j, j] = -max(abs(hessian[j, j]), 1e-9)
        gain -= gradient[j] ** 2 / hessian[j, j] / 2
        for row in range(j + 1, count + 1):
            ratio = hessian[row, j] / hessian[j, j]
            gradient[row] -= ratio * gradient[j]
            for column in range(j + 1, count + 1):
                hessian[row, column] -= ratio * hessian[j, column]
    for j in range(count - 1, -1, -1):
        step_sum = gradient[j]
        tangent_sum = hessian[j, count]
        for k in range(j + 1, count):
            step_sum += hessian[j, k] * step[k]
            tangent_sum += hessian[j, k] * tangent[k]
        step[j] = -step_sum / hessian[j, j]
        tangent[j] = -tangent_sum / hessian[j, j]
    return gain


@compile_function
def move(terms: AnyTerms, start: Point, z: float, penalty: float, tolerance: float) -> Point:
    """The point at z. It is settled once a further step would gain less than `tolerance`."""
    count = nuisance_count(terms)
    z_index = count
    work = np.empty((5 + count + 1, count + 1))  # one allocation for five vectors and the Hessian
    nuisance, step, tangent, theta, gradient, hessian = work[0], work[1], work[2], work[3], work[4], work[5:]
    shift = z - start.z if abs(z - start.z) <= 2 else 0.0
    for j in range(count):
        nuisance[j] = start.nuisance[j]
        step[j] = start.step[j] + shift * start.tangent[j]
        tangent[j] = start.tangent[j]
    theta[z_index] = z
    gain, value, slope, curvature = start.gain, start.value, start.slope, start.curvature

    noise = 1e-14 * start.rows * (100 + math.cosh(z) ** 2)
    last_height = -math.inf
    share = 1.0  # of the step
    is_settled = False
    for _ in range(_MOST_STEPS):
        for j in range(count):
            share = min(share, (2 + abs(nuisance[j]) / 2) / abs(step[j]))
        for j in range(count):
            theta[j] = nuisance[j] + share * step[j]
        height = evaluate(terms, theta, gradient, hessian)
        if not (height > last_height - noise and math.isfinite(hessian[z_index, z_index])):
            share /= 4
            continue
        for j in range(count):
            nuisance[j] = theta[j]
        gain = _eliminate(count, hessian, gradient, step, tangent)
        slope = gradient[z_index]
        curvature = hessian[z_index, z_index]
        if gain < tolerance + noise:
            value = height + gain - penalty * math.log(math.cosh(z))
            slope -= penalty * math.tanh(z)
            curvature -= penalty / math.cosh(z) ** 2
            is_settled = True
            break
        last_height = height
        share = 1.0
    return Point(
        z=z,
        nuisance=as_nuisance(terms, nuisance),
        step=as_nuisance(terms, step),
        tangent=as_nuisance(terms, tangent),
        gain=gain,
        value=value,
        slope=slope,
        curvature=curvature,
        rows=start.rows,
        is_settled=is_settled,
    )


@jit_spliced
def _edge_is_as_high(terms: AnyTerms, point: Point, side: float, penalty: float) -> bool:
    walker = point
    if side * point.z < 0:
        walker = move(terms, walker, 0.0, penalty, _EXACTLY)
        if walker.is_settled and walker.value < point.value - 1:
            return False  # it lies beyond a valley, and settling there would take many steps
    edge = move(terms, walker, side * EDGE, penalty, _EXACTLY)
    return edge.is_settled and edge.value > point.value - _SAME_HEIGHT


@jit_inline
def _with_value(point: Point, value: float) -> Point:
    """Numba has no `_replace`."""
    z, nuisance, step, tangent, gain, _, slope, curvature, rows, is_settled = point
    return Point(z, nuisance, step, tangent, gain, value, slope, curvature, rows, is_settled)


@compile_function
def climb(terms: AnyTerms, point: Point, z: float, penalty: float) -> Fit:
    """Search from z for the top of the profile.

    A small step proves nothing, for the profile can rise to ±1 along an ever flatter ridge. So wherever it is flat,
    the likelihood at the edge itself is computed, and the estimate is on the boundary if that is as high.
    """
    radius = 1.0
    last_step = 0.0
    tolerance = _ROUGHLY
    edges_tried = False
    for _ in range(_MOST_STEPS):
        is_at_edge = abs(z) == EDGE
        point = move(terms, point, z, penalty, _EXACTLY if is_at_edge else tolerance)
        if not point.is_settled:
            break
        slope, curvature = point.slope, point.curvature
        step = -slope / curvature if curvature < 0 else math.copysign(math.inf, slope)
        if is_at_edge and slope * z > 0:
            return Fit(math.copysign(1.0, z), math.nan, BOUNDARY, point)

        is_flat = curvature > -1 and abs(slope) * min(abs(step), 1.0) < 1e-5
        if is_flat and not edges_tried:
            point = move(terms, point, z, penalty, _EXACTLY)
            edges_tried = point.is_settled
            reaches_low = _edge_is_as_high(terms, point, -1.0, penalty)
            reaches_high = _edge_is_as_high(terms, point, 1.0, penalty)
            if reaches_low and reaches_high:
                return Fit(math.nan, math.nan, NOT_IDENTIFIED, point)
            if reaches_low or reaches_high:
                return Fit(1.0 if reaches_high else -1.0, math.nan, BOUNDARY, point)

        if abs(step) < 1e-5 and point.gain < 1e-8 * (1 + 1e-6 * point.rows * math.cosh(z) ** 2):
            top = _with_value(point, point.value + slope * step / 2)
            return Fit(math.tanh(z + step), 1 / math.sqrt(-curvature), OK, top)

        if step * last_step < 0 and abs(step) > abs(last_step) / 2:  # it swings to and fro
            radius /= 2
        last_step = max(-radius, min(radius, step))
        z = max(-EDGE, min(EDGE, z + last_step))
        tolerance = min(_ROUGHLY, max(_EXACTLY, abs(slope * last_step) / 10))
    return Fit(math.nan, math.nan, NOT_CONVERGED, point)


@compile_function
def _interval_end(terms: AnyTerms, top: Point, side: float, penalty: float, critical: float) -> float:
    """Where the root of the likelihood ratio reaches `critical`. That root is nearly straight in z."""
    point = top
    inside, outside = top.z, side * math.inf
    step = critical / math.sqrt(max(-top.curvature, critical**2))
    if abs(top.z) == EDGE:
        step = EDGE - 3
    for _ in range(_MOST_STEPS):
        z = max(-EDGE, min(EDGE, point.z + side * step))
        point = move(terms, point, z, penalty, min(_ROUGHLY, max(_EXACTLY, abs(step))))
        if not point.is_settled:
            break
        root = math.sqrt(2 * max(top.value - point.value, 1e-12))
        if root < critical and z == side * EDGE:
            return side
        if abs(root - critical) > point.gain:  # settled well enough to tell on which side of the end it is
            if root < critical:
                inside = z
            else:
                outside = z

        rise = -side * point.slope / root if root > critical / 50 else 0.0
        step = (critical - root) / rise if rise > 0 else math.copysign(1.0, critical - root)
        bend = (-point.curvature - rise * rise) / root
        if rise > 0 and abs(step * bend) < rise:
            step /= 1 + step * bend / (2 * rise)  # Halley's correction
        if abs(step) < 2e-3 and abs(root - critical) < 0.03 and point.gain < 1e-4:
            return math.tanh(z + side * step)

        step = max(-1.0, min(1.0, step))
        if not side * inside < side * z + step < side * outside:
            step = side * ((inside + outside) / 2 - z) if math.isfinite(outside) else 1.0
    return math.nan


@jit_spliced
def interval(terms: AnyTerms, top: Point, reaches: float, penalty: float, critical: float) -> tuple[float, float]:
    """`critical` is the normal quantile of the level. `reaches` is ±1 where the estimate is, and 0 otherwise."""
    low = -1.0 if reaches == -1 else _interval_end(terms, top, -1.0, penalty, critical)
    high = 1.0 if reaches == 1 else _interval_end(terms, top, 1.0, penalty, critical)
    return low, high


@jit_spliced
def root_at(terms: AnyTerms, top: Point, penalty: float, rho: float) -> float:
    """The root of the likelihood ratio against `rho`. It walks there, for a leap may land off the profile."""
    target = max(-EDGE, min(EDGE, math.atanh(max(-1.0, min(1.0, rho)))))
    point = top
    while abs(target - point.z) > 1:
        point = move(terms, point, point.z + math.copysign(1.0, target - point.z), penalty, _ROUGHLY)
    point = move(terms, point, target, penalty, _EXACTLY)
    return math.sqrt(2 * max(top.value - point.value, 0.0)) if point.is_settled else math.nan
