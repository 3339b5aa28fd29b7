"""The correlation of censored pairs: maximum likelihood, its penalised form, and their profile intervals."""

import math

from rhosim.estimators.censored.data import CensoredTerms
from rhosim.estimators.censored.likelihood import first_point
from rhosim.estimators.jit import jit, jit_inline, jit_spliced
from rhosim.estimators.numerics.profile import EDGE, Fit, Point, climb, interval, root_at
from rhosim.estimators.status import BOUNDARY, NOT_CONVERGED, NOT_IDENTIFIED, OK


@jit
def maximum_likelihood(terms: CensoredTerms) -> Fit:
    if not terms.is_identified:
        return Fit(math.nan, math.nan, NOT_IDENTIFIED, first_point(terms))
    return climb(terms, first_point(terms), terms.first_z, 0.0)


@jit
def penalized(terms: CensoredTerms, ml_status: int, ml_point: Point, penalty: float) -> Fit:
    if ml_status == NOT_IDENTIFIED:
        return Fit(math.nan, math.nan, ml_status, ml_point)
    point, z = ml_point, ml_point.z
    if ml_status == OK and point.curvature < -10:
        z += penalty * math.tanh(z) / point.curvature
    elif ml_status == NOT_CONVERGED or terms.both_seen_rows <= 2:
        point, z = first_point(terms), terms.first_z
    return climb(terms, point, z, penalty)


@jit
def profile_interval(
    terms: CensoredTerms, estimate: float, status: int, point: Point, penalty: float, critical: float
) -> tuple[float, float]:
    """`critical` is the normal quantile of the level."""
    if status not in (OK, BOUNDARY):
        return math.nan, math.nan
    reaches = estimate if status == BOUNDARY else 0.0
    if _has_no_bound(point) and terms.both_seen_rows > 2:
        return estimate, estimate
    point, penalty = _top(terms, status, point, penalty)
    return interval(terms, point, reaches, penalty, critical)


@jit
def likelihood_root(terms: CensoredTerms, status: int, point: Point, penalty: float, rho: float) -> float:
    """The `critical` at which `profile_interval` would end at `rho`."""
    if status not in (OK, BOUNDARY):
        return math.nan
    if _has_no_bound(point) and terms.both_seen_rows > 2:
        return math.inf
    point, penalty = _top(terms, status, point, penalty)
    return root_at(terms, point, penalty, rho)


@jit_inline
def _has_no_bound(point: Point) -> bool:
    return abs(point.z) == EDGE and abs(point.slope) > 0.5


@jit_spliced
def _top(terms: CensoredTerms, status: int, point: Point, penalty: float) -> tuple[Point, float]:
    """A line can always pass through one or two points, so what they add near the edge is no evidence."""
    if _has_no_bound(point):
        penalty = float(terms.both_seen_rows)
        point = penalized(terms, status, point, penalty).point
    return point, penalty
