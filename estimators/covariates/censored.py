"""Censored pairs whose means are linear in covariates: a bivariate Tobit model. Its ρ is the partial correlation.

θ is 1/σ and then the coefficients over σ for x, the same for y, and atanh ρ. Each row has the five parameters of the
plain censored likelihood, of which the two shifts are its own; the chain rule spreads those over the coefficients.
"""

import math
from typing import NamedTuple

import numpy as np

from rhosim.estimators.censored.batch import MOST_ROWS, Batch, dot
from rhosim.estimators.censored.boxes import batch_of_boxes
from rhosim.estimators.censored.data import (
    PARAMETERS,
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
    standard,
    varies,
)
from rhosim.estimators.censored.guess import RoughMargin, rough_margin
from rhosim.estimators.covariates.strips import batch_of_strips, is_strip
from rhosim.estimators.jit import Floats, Integers, jit, jit_sums
from rhosim.estimators.numerics.likelihoods import register
from rhosim.estimators.numerics.profile import EDGE, Fit, Point, climb, interval, move, new_point, root_at
from rhosim.estimators.status import BOUNDARY, NOT_IDENTIFIED, OK


class ControlledTerms(NamedTuple):
    """In units that make the first guess of each mean 0 and of each SD 1."""

    bounds: Floats  # of x and of y, for each pair: first the strips, in the order given, and then the boxes
    design: Floats  # a row of ones, and then one for each covariate
    first_box: int
    nuisance_count: int
    both_seen_rows: int
    is_identified: bool


@jit
def _margin(low: Floats, high: Floats) -> RoughMargin:
    """A variable may be missing throughout, which leaves the regression of the other."""
    margin = rough_margin(low, high)
    return margin if math.isfinite(margin.centre) else RoughMargin(0.0, 1.0, 1.0)


@jit
def controlled_terms(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats, basis: Floats) -> ControlledTerms:
    """`basis` is what `basis_of` makes of the covariates."""
    n, count = basis.shape
    if not n == len(x_low) == len(x_high) == len(y_low) == len(y_high):
        raise ValueError("the bounds of x and y and the covariates must have the same length")
    x_margin, y_margin = _margin(x_low, x_high), _margin(y_low, y_high)
    bounds, design = np.empty((n, 4)), np.ones((count + 1, n))
    strips = boxes = both_seen_rows = 0
    for i in range(n):
        x0, x1 = standard(x_low[i], x_high[i], x_margin.centre, x_margin.scale)
        y0, y1 = standard(y_low[i], y_high[i], y_margin.centre, y_margin.scale)
        if is_strip(x0, x1, y0, y1):
            place, strips = strips, strips + 1
        else:
            place, boxes = n - 1 - boxes, boxes + 1
        bounds[place, X_LOW], bounds[place, X_HIGH], bounds[place, Y_LOW], bounds[place, Y_HIGH] = x0, x1, y0, y1
        if x0 == x1 and y0 == y1:
            both_seen_rows += 1
        for j in range(count):
            design[j + 1, place] = basis[i, j]
    is_identified = varies(x_low, x_high, y_low, y_high) and varies(y_low, y_high, x_low, x_high)
    return ControlledTerms(bounds, design, strips, 2 * (count + 2), both_seen_rows, is_identified)


@jit_sums
def _spread(batch: Batch, weights: Floats, moves: Integers, gradient: Floats, hessian: Floats) -> float:
    """By the chain rule: each of θ `moves` one of a row's parameters, by its weight in that row."""
    value, first, second = batch
    for j in range(len(moves)):
        gradient[j] += dot(weights[j], first[moves[j]])
        for k in range(j + 1):
            bend, bends = 0.0, second[moves[j], moves[k]]
            for i in range(len(value)):
                bend += weights[j, i] * weights[k, i] * bends[i]
            hessian[j, k] = hessian[k, j] = hessian[j, k] + bend
    return float(value.sum())


@jit
def log_likelihood(terms: ControlledTerms, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    """Up to a constant. Fills `gradient` and `hessian`."""
    size, half = terms.nuisance_count + 1, terms.nuisance_count // 2
    if not (theta[0] > 0 and theta[half] > 0):
        return math.nan
    gradient[:], hessian[:] = 0.0, 0.0
    moves, shared = np.empty(size, np.int64), np.zeros(PARAMETERS)
    moves[:half], moves[half:] = X_SHIFT, Y_SHIFT
    for place, parameter in ((0, X_SCALE), (half, Y_SCALE), (size - 1, Z)):
        moves[place], shared[parameter] = parameter, theta[place]
    value, start = 0.0, 0
    while start < len(terms.bounds):
        are_boxes = start >= terms.first_box
        stop = min(start + MOST_ROWS, len(terms.bounds) if are_boxes else terms.first_box)
        weights, shifts = np.ones((size, stop - start)), np.zeros((2, stop - start))
        for side in (X, Y):
            for j in range(1, half):
                column, place = terms.design[j - 1, start:stop], side * half + j
                for i in range(len(column)):
                    weights[place, i] = column[i]
                    shifts[side, i] += theta[place] * column[i]
        bounds = terms.bounds[start:stop]
        batch = batch_of_boxes(bounds, shifts, shared) if are_boxes else batch_of_strips(bounds, shifts, shared)
        value += _spread(batch, weights, moves, gradient, hessian)
        start = stop
    return value


register(ControlledTerms, log_likelihood, nuisance_count=None)


@jit
def uncorrelated(terms: ControlledTerms) -> Point:
    """The point at ρ = 0, which is each variable's own regression on the covariates."""
    nuisance = np.zeros(terms.nuisance_count)
    nuisance[0] = nuisance[terms.nuisance_count // 2] = 1.0
    return move(terms, new_point(terms, nuisance, float(len(terms.bounds))), 0.0, 0.0, 1e-9)


@jit
def maximum(terms: ControlledTerms, start: Point, penalty: float) -> Fit:
    """`start` is the `uncorrelated` point. A `penalty` of 1 adds ½ log(1 - ρ²)."""
    if not terms.is_identified:
        return Fit(math.nan, math.nan, NOT_IDENTIFIED, start)
    return climb(terms, start, 0.0, penalty)


@jit
def interval_and_root(
    terms: ControlledTerms, start: Point, fit: Fit, penalty: float, critical: float, rho: float
) -> tuple[float, float, float]:
    """The ends of the profile interval, and the root of the likelihood ratio against `rho`."""
    if fit.status not in (OK, BOUNDARY):
        return math.nan, math.nan, math.nan
    top = fit.point
    if abs(top.z) == EDGE and abs(top.slope) > 0.5:  # the likelihood has no bound
        if terms.both_seen_rows > len(terms.design) + 1:
            return fit.estimate, fit.estimate, math.inf
        penalty = float(terms.both_seen_rows)  # a plane can always pass through so few points, so they are no evidence
        top = maximum(terms, start, penalty).point
    low, high = interval(terms, top, fit.estimate if fit.status == BOUNDARY else 0.0, penalty, critical)
    return low, high, root_at(terms, top, penalty, rho)
