"""A variable's residuals, on the scale where it is normal given the covariates.

That is not the scale on which it is normal overall: two groups far apart have two humps. If h(x) = η + e, with η
linear in the covariates and e standard normal, the share below x is the mean over rows of Φ(h(x) - η). So η gives h
from the shares, and h gives η by a censored regression; the two are found in turn.
"""

import numpy as np
lazy from scipy.special import ndtr, ndtri

from rhosim.estimators.covariates.censored import controlled_terms, uncorrelated
from rhosim.estimators.covariates.linear import is_in_order
from rhosim.estimators.jit import Floats

_MOST_ROUNDS, _SETTLED = 100, 1e-4
_STEP, _REACH, _FARTHEST = 0.05, 7.0, 30.0  # in residual SDs


def residual_bounds(low: Floats, high: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """From bounds on the overall normal scale. They say nothing if the regression has no maximum."""
    known = np.isfinite(low) | np.isfinite(high)
    found = np.full(len(low), -np.inf), np.full(len(low), np.inf)
    if not known.any():
        return found
    ends, basis = np.array([low[known], high[known]]), np.ascontiguousarray(basis[known])
    unknown, scaled, means = np.full(len(basis), np.inf), ends, np.zeros(len(basis))
    for _ in range(_MOST_ROUNDS):
        terms = controlled_terms(scaled[0], scaled[1], -unknown, unknown, basis)
        if not (point := uncorrelated(terms)).is_settled:
            return found
        scale, *coefficients = np.add(point.nuisance, point.step)[: terms.nuisance_count // 2]
        shifts = coefficients @ terms.design
        if is_in_order(shifts, *ends):
            return found
        before, means = means, np.clip(shifts - shifts.mean(), -_FARTHEST, _FARTHEST)
        if abs(means - before).max() < _SETTLED:
            break
        scaled = _given_means(ends, means)
    found[0][known], found[1][known] = scale * terms.bounds[:, :2].T - shifts
    return found


def _given_means(scores: Floats, means: Floats) -> Floats:
    """The quantiles of a mixture of unit normals about these means, at the shares of these normal scores."""
    place, part = np.divmod((means - means.min()) / _STEP, 1)  # each mean is shared between two points of a grid
    weights = np.bincount(np.append(place, place + 1).astype(int), np.append(1 - part, part)) / len(means)
    reach = round(_REACH / _STEP)
    grid = means.min() + _STEP * np.arange(-reach, len(weights) + reach)
    distances = _STEP * np.arange(1 - len(weights) - reach, len(weights) + reach)  # from each mean to each point
    below, above = (np.convolve(ndtr(sign * distances), weights, "valid") for sign in (1, -1))
    overall = np.where(below < above, ndtri(below), -ndtri(above))
    return np.where(np.isfinite(scores), np.interp(scores, overall, grid), scores)
