"""The restricted maximum likelihood (REML) estimate of the true scores' correlation, and its profile interval."""

import math

import numpy as np

from rhosim.estimators.jit import Floats, Integers, jit, jit_inline
from rhosim.estimators.numerics.profile import EDGE, VALUE, Fit, climb, interval, move, new_point
from rhosim.estimators.status import BOUNDARY, NOT_IDENTIFIED, OK
from rhosim.estimators.trials.data import TRIALS, WITHIN, WITHIN_DF, paired_moments
from rhosim.estimators.trials.likelihood import IS_COMMON, OBSERVATIONS, Terms, terms_of
from rhosim.estimators.trials.moments import eigenvalues

_NO_TRUE_VARIANCE = -40.0  # as log τ


@jit_inline
def is_identified(summary: Floats, common: bool) -> bool:
    """It takes three people with both measures, and trials that vary, to tell true scores from error."""
    _, s11, s22, _, _, _ = paired_moments(summary)
    within = summary[0, WITHIN], summary[0, WITHIN + 1]
    return s11 > 0 and s22 > 0 and (max(within) if common else min(within)) > 0


@jit_inline
def _balanced(summary: Floats, common: bool) -> tuple[float, int]:
    """The closed form. Where the moments' estimate is not a valid covariance, the best valid one has rank 1 or 0."""
    people, s11, s22, s12, error_1, error_2 = paired_moments(summary)
    between, df_1, df_2 = people - 1, summary[0, WITHIN_DF], summary[0, WITHIN_DF + 1]
    if common:
        error_1 = error_2 = (error_1 + error_2) / 2
    if s11 > error_1 and (s11 - error_1) / s11 * (s22 - error_2) / s22 > s12 / s11 * s12 / s22:
        return s12 / math.sqrt(s11 - error_1) / math.sqrt(s22 - error_2), OK
    pooled_1 = (df_1 * error_1 + between * s11) / (df_1 + between)
    pooled_2 = (df_2 * error_2 + between * s22) / (df_2 + between)
    if common:
        pooled_1 = pooled_2 = (pooled_1 + pooled_2) / 2
    largest, _ = eigenvalues(s11 / pooled_1, s22 / pooled_2, s12 / math.sqrt(pooled_1) / math.sqrt(pooled_2))
    return (math.copysign(1.0, s12), BOUNDARY) if largest > 1 and s12 != 0 else (math.nan, NOT_IDENTIFIED)


@jit
def first_point(terms: Terms) -> tuple[Floats, float]:
    """A start from the moments, and its ρ."""
    summary, settings = terms
    _, s11, s22, s12, error_1, error_2 = paired_moments(summary)
    noise_1, noise_2 = summary[0, WITHIN] / summary[0, WITHIN_DF], summary[0, WITHIN + 1] / summary[0, WITHIN_DF + 1]
    if settings[IS_COMMON]:
        noise_1 = noise_2 = (summary[0, WITHIN] + summary[0, WITHIN + 1]) / (
            summary[0, WITHIN_DF] + summary[0, WITHIN_DF + 1]
        )
    true_1 = s11 - error_1 if s11 - error_1 > s11 / 8 else s11 / 8
    true_2 = s22 - error_2 if s22 - error_2 > s22 / 8 else s22 / 8
    logs = math.log(true_1) / 2, math.log(noise_1) / 2, math.log(true_2) / 2, math.log(noise_2) / 2
    rho = s12 / math.sqrt(true_1 * true_2)
    limit = max(0.9, min(abs(s12) / math.sqrt(s11 * s22), 1 - 1e-8))
    return new_point(logs, settings[OBSERVATIONS]), max(-limit, min(limit, rho)) if abs(rho) > 0.999 else rho


@jit
def fit(terms: Terms, known: float) -> Fit:
    """`known` is the estimate where a closed form has given it, and NaN otherwise."""
    point, rho = first_point(terms)
    best = climb(terms, point, max(-EDGE, min(EDGE, math.atanh(rho if math.isnan(known) else known))), 0.0)
    if best[2] != OK and math.isnan(known):  # with the wrong sign a variance collapses, and the search cannot return
        for z in (-1.0, 1.0):
            other = climb(terms, first_point(terms)[0], z, 0.0)
            best = other if other[2] <= BOUNDARY and not other[3][VALUE] < best[3][VALUE] + 1e-6 else best
    return best


@jit
def _could_lack_variance(terms: Terms, top: Floats, critical: float) -> bool:
    """Whether a measure's true scores may not vary at all. Then every correlation fits as well."""
    for k in (0, 2):
        point = new_point((top[0], top[1], top[2], top[3]), terms[1][OBSERVATIONS])
        point[k] = _NO_TRUE_VARIANCE
        point[2 - k] = max(point[2 - k], point[3 - k] - 2)
        for tolerance in (1.0, 1e-5):
            if (
                not move(terms, point, 0.0, 0.0, tolerance)
                or top[VALUE] - point[VALUE] > critical**2 / 2 + 3 * tolerance
            ):
                break
        else:
            return True
    return False


@jit
def reml(summaries: Floats, common: bool, critical: float) -> tuple[Floats, Integers]:
    """Rows of estimates, standard errors and interval ends, and the statuses. A `critical` of 0 means no interval."""
    found, statuses = np.full((4 if critical else 1, len(summaries)), math.nan), np.empty(len(summaries), np.int64)
    for i in range(len(summaries)):
        summary, estimate, status = summaries[i], math.nan, NOT_IDENTIFIED
        searching = is_identified(summary, common)
        if searching and len(summary) == 2 and (summary[1, TRIALS] == summary[1, TRIALS + 1] or not common):
            estimate, status = _balanced(summary, common)
            searching = critical > 0 and status != NOT_IDENTIFIED
        if searching:
            terms = terms_of(summary, common, False, 0.0)
            searched, se_z, searched_status, top = fit(terms, estimate)
            estimate, status = (searched, searched_status) if math.isnan(estimate) else (estimate, status)
            if critical and status <= BOUNDARY:
                found[1, i] = (1 - estimate**2) * se_z if status == OK else math.nan
                found[2, i], found[3, i] = -1.0, 1.0
                if not _could_lack_variance(terms, top, critical):
                    found[2, i], found[3, i] = interval(
                        terms, top, estimate if status == BOUNDARY else 0.0, 0.0, critical
                    )
        found[0, i], statuses[i] = estimate, status
    return found, statuses
