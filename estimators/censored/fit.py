"""The correlation of censored pairs: maximum likelihood, its penalised form, and their profile intervals."""

import math

from rhosim.estimators.censored.data import FIRST_GUESS, IS_IDENTIFIED, Terms
from rhosim.estimators.jit import Floats, jit
from rhosim.estimators.numerics.profile import CURVATURE, EDGE, SLOPE, Fit, Z, climb, interval, new_point
from rhosim.estimators.status import BOUNDARY, NOT_CONVERGED, NOT_IDENTIFIED, OK


@jit
def _first_point(terms: Terms) -> Floats:
    return new_point((1.0, 0.0, 1.0, 0.0), float(terms[2].shape[1]))


@jit
def maximum_likelihood(terms: Terms) -> Fit:
    if not terms[5][IS_IDENTIFIED]:
        return math.nan, math.nan, NOT_IDENTIFIED, _first_point(terms)
    return climb(terms, _first_point(terms), terms[5][FIRST_GUESS], 0.0)


@jit
def penalized(terms: Terms, ml_status: int, ml_point: Floats, penalty: float) -> Fit:
    point, z = ml_point.copy(), ml_point[Z]
    if ml_status == NOT_IDENTIFIED:
        return math.nan, math.nan, ml_status, point
    if ml_status == OK and point[CURVATURE] < -10:
        z += penalty * math.tanh(z) / point[CURVATURE]
    elif ml_status == NOT_CONVERGED or terms[1][0, 0] <= 2:
        point, z = _first_point(terms), terms[5][FIRST_GUESS]
    return climb(terms, point, z, penalty)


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
    return interval(terms, point, reaches, penalty, critical)
