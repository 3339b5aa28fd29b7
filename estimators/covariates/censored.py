"""Censored pairs whose means are linear in covariates: a bivariate Tobit model. Its ρ is the partial correlation.

θ is 1/σ and then the coefficients over σ for x, the same for y, and atanh ρ. Each row has the five parameters of the
plain censored likelihood, of which the two shifts are its own; the chain rule spreads those over the coefficients.
"""

import math
from typing import NamedTuple

import numpy as np

from rhosim.estimators.censored.boxes import SUMS, add_box
from rhosim.estimators.censored.data import PARAMETERS, REPEATS, X_SCALE, X_SHIFT, Y_SCALE, Y_SHIFT, Z, standard, varies
from rhosim.estimators.censored.guess import RoughMargin, rough_margin
from rhosim.estimators.jit import Floats, jit
from rhosim.estimators.numerics.likelihoods import register
from rhosim.estimators.numerics.normal import LOG_ROOT_2PI, log_cdf
from rhosim.estimators.numerics.profile import EDGE, Fit, Point, climb, interval, move, new_point, root_at
from rhosim.estimators.status import BOUNDARY, NOT_IDENTIFIED, OK


class ControlledTerms(NamedTuple):
    """In units that make the first guess of each mean 0 and of each SD 1."""

    boxes: Floats  # a row for each pair, as `add_box` takes them, whether or not its values are seen
    design: Floats  # a column of ones, and then the covariates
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
    boxes, design, both_seen_rows = np.ones((n, REPEATS + 1)), np.ones((n, count + 1)), 0
    for i in range(n):
        boxes[i, 0], boxes[i, 1] = standard(x_low[i], x_high[i], x_margin.centre, x_margin.scale)
        boxes[i, 2], boxes[i, 3] = standard(y_low[i], y_high[i], y_margin.centre, y_margin.scale)
        if boxes[i, 0] == boxes[i, 1] and boxes[i, 2] == boxes[i, 3]:
            both_seen_rows += 1
        for j in range(count):
            design[i, j + 1] = basis[i, j]
    is_identified = varies(x_low, x_high, y_low, y_high) and varies(y_low, y_high, x_low, x_high)
    return ControlledTerms(boxes, design, 2 * (count + 2), both_seen_rows, is_identified)


@jit
def _add_row_with_one_seen(box: Floats, theta: Floats, gradient: Floats, hessian: Floats, inner: Floats) -> float:
    """The density of the value that is seen, times that of the other given it, or its probability.

    The other's end t enters by h = v cosh z - u sinh z, where u and v are the standard scores.
    """
    own, other = (X_SCALE, Y_SCALE) if box[0] == box[1] else (Y_SCALE, X_SCALE)  # so are the bounds placed
    seen, low, high = box[own], box[other], box[other + 1]
    cosh, sinh = math.cosh(theta[Z]), math.sinh(theta[Z])
    u = theta[own] * seen - theta[own + 1]
    offset = -cosh * theta[other + 1] - sinh * u
    lower, upper = cosh * theta[other] * low + offset, cosh * theta[other] * high + offset
    value = 0.0
    if low == high:
        value = math.log(theta[other] * cosh) - lower * lower / 2
    elif math.isfinite(low) or math.isfinite(high):
        near, far = (upper, lower) if lower + upper < 0 else (-lower, -upper)
        value = log_cdf(near)
        value += math.log(-math.expm1(log_cdf(far) - value)) if far > -math.inf else 0.0
    for t, h, sign in ((low, lower, -1.0), (high, upper, 1.0)):
        if not math.isfinite(t) or (low == high and sign > 0):
            continue
        slope = -h if low == high else sign * math.exp(-h * h / 2 - LOG_ROOT_2PI - value)
        bend = -1.0 if low == high else -h * slope
        inner[own], inner[own + 1], inner[other], inner[other + 1] = -sinh * seen, sinh, cosh * t, -cosh
        inner[Z] = sinh * (theta[other] * t - theta[other + 1]) - cosh * u
        for j in range(PARAMETERS):
            gradient[j] += slope * inner[j]
            for k in range(PARAMETERS):
                hessian[j, k] += bend * inner[j] * inner[k]
        for j, turn in ((own, -cosh * seen), (own + 1, cosh), (other, sinh * t), (other + 1, -sinh)):
            hessian[j, Z] += slope * turn
            hessian[Z, j] += slope * turn
        hessian[Z, Z] += slope * h
    if low == high:
        gradient[other] += 1 / theta[other]
        hessian[other, other] -= 1 / theta[other] ** 2
        gradient[Z] += sinh / cosh
        hessian[Z, Z] += 1 / cosh**2
    else:  # from the probability's derivatives to its logarithm's
        for j in range(PARAMETERS):
            for k in range(PARAMETERS):
                hessian[j, k] -= gradient[j] * gradient[k]
    gradient[own] += 1 / theta[own] - u * seen
    gradient[own + 1] += u
    hessian[own, own] -= 1 / theta[own] ** 2 + seen * seen
    hessian[own + 1, own + 1] -= 1
    hessian[own, own + 1] += seen
    hessian[own + 1, own] += seen
    return float(value + math.log(theta[own]) - u * u / 2)


@jit
def log_likelihood(terms: ControlledTerms, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    """Up to a constant. Fills `gradient` and `hessian`."""
    size, half = terms.nuisance_count + 1, terms.nuisance_count // 2
    if not (theta[0] > 0 and theta[half] > 0):
        return math.nan
    gradient[:], hessian[:] = 0.0, 0.0
    own, first, second = np.empty(PARAMETERS), np.empty(PARAMETERS), np.empty((PARAMETERS, PARAMETERS))
    moves, weights, sums = np.empty(size, np.int64), np.ones(size), np.empty(SUMS)  # each of θ moves one of a row's
    moves[:half], moves[half:] = X_SHIFT, Y_SHIFT
    moves[0], moves[half], moves[size - 1] = X_SCALE, Y_SCALE, Z
    value = 0.0
    for i in range(len(terms.boxes)):
        box = terms.boxes[i]
        own[:], first[:], second[:] = 0.0, 0.0, 0.0
        for j in range(1, half):
            weights[j] = weights[half + j] = terms.design[i, j - 1]
        for j in range(size):
            own[moves[j]] += weights[j] * theta[j]
        if box[0] == box[1] or box[2] == box[3]:
            value += _add_row_with_one_seen(box, own, first, second, sums)
        else:
            value += add_box(box, own, first, second, sums)
        for j in range(size):
            gradient[j] += weights[j] * first[moves[j]]
            for k in range(j + 1):
                hessian[j, k] += weights[j] * weights[k] * second[moves[j], moves[k]]
    for j in range(size):
        for k in range(j):
            hessian[k, j] = hessian[j, k]
    return value


register(ControlledTerms, log_likelihood, nuisance_count=None)


@jit
def uncorrelated(terms: ControlledTerms) -> Point:
    """The point at ρ = 0, which is each variable's own regression on the covariates."""
    nuisance = np.zeros(terms.nuisance_count)
    nuisance[0] = nuisance[terms.nuisance_count // 2] = 1.0
    return move(terms, new_point(terms, nuisance, float(len(terms.boxes))), 0.0, 0.0, 1e-9)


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
        if terms.both_seen_rows > terms.design.shape[1] + 1:
            return fit.estimate, fit.estimate, math.inf
        penalty = float(terms.both_seen_rows)  # a plane can always pass through so few points, so they are no evidence
        top = maximum(terms, start, penalty).point
    low, high = interval(terms, top, fit.estimate if fit.status == BOUNDARY else 0.0, penalty, critical)
    return low, high, root_at(terms, top, penalty, rho)
