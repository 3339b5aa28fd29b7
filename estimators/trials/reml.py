"""The restricted maximum likelihood (REML) estimate of the true scores' correlation, and its profile interval."""

import math

import numpy as np

from rhosim.estimators.jit import Floats, Integers, jit, jit_inline
from rhosim.estimators.numerics.profile import EDGE, Fit, Point, climb, interval, move, new_point, root_at
from rhosim.estimators.numerics.symmetric import Symmetric, eigenvalues
from rhosim.estimators.status import BOUNDARY, NOT_IDENTIFIED, OK
from rhosim.estimators.trials.data import TRIALS, WITHIN, WITHIN_DF, paired_moments
from rhosim.estimators.trials.likelihood import first_point
from rhosim.estimators.trials.terms import TrialTerms, terms_of

ESTIMATE, SE, CI_LOW, CI_HIGH = range(4)  # the rows of the results
_NO_TRUE_VARIANCE = -40.0  # as log τ


@jit_inline
def is_identified(summary: Floats, common: bool) -> bool:
    """It takes three people with both measures, and trials that vary, to tell true scores from error."""
    moments = paired_moments(summary)
    within_1, within_2 = summary[0, WITHIN], summary[0, WITHIN + 1]
    within = max(within_1, within_2) if common else min(within_1, within_2)
    return moments.s11 > 0 and moments.s22 > 0 and within > 0


@jit_inline
def _balanced(summary: Floats, common: bool) -> tuple[float, int]:
    """The closed form. Where the moments' estimate is not a valid covariance, the best valid one has rank 1 or 0."""
    people, s11, s22, s12, error_1, error_2 = paired_moments(summary)
    between = people - 1
    df_1, df_2 = summary[0, WITHIN_DF], summary[0, WITHIN_DF + 1]
    if common:
        error_1 = error_2 = (error_1 + error_2) / 2
    if s11 > error_1 and (s11 - error_1) / s11 * (s22 - error_2) / s22 > s12 / s11 * s12 / s22:
        return s12 / math.sqrt(s11 - error_1) / math.sqrt(s22 - error_2), OK
    pooled_1 = (df_1 * error_1 + between * s11) / (df_1 + between)
    pooled_2 = (df_2 * error_2 + between * s22) / (df_2 + between)
    if common:
        pooled_1 = pooled_2 = (pooled_1 + pooled_2) / 2
    scaled = Symmetric(s11 / pooled_1, s22 / pooled_2, s12 / math.sqrt(pooled_1) / math.sqrt(pooled_2))
    largest, _ = eigenvalues(scaled)
    if largest > 1 and s12 != 0:
        return math.copysign(1.0, s12), BOUNDARY
    return math.nan, NOT_IDENTIFIED


@jit
def fit(terms: TrialTerms, known: float) -> Fit:
    """`known` is the estimate where a closed form has given it, and NaN otherwise."""
    start, rho = first_point(terms)
    if not math.isnan(known):
        rho = known
    best = climb(terms, start, max(-EDGE, min(EDGE, math.atanh(rho))), 0.0)
    if best.status != OK and math.isnan(known):
        for z in (-1.0, 1.0):  # with the wrong sign a variance collapses, and the search cannot return
            other = climb(terms, start, z, 0.0)
            has_estimate = other.status in (OK, BOUNDARY)
            if has_estimate and not other.point.value < best.point.value + 1e-6:
                best = other
    return best


@jit
def _could_lack_variance(terms: TrialTerms, top: Point, critical: float) -> bool:
    """Whether a measure's true scores may not vary at all. Then every correlation fits as well."""
    log_tau_1, log_sd_1, log_tau_2, log_sd_2 = top.nuisance
    without_first = _NO_TRUE_VARIANCE, log_sd_1, max(log_tau_2, log_sd_2 - 2), log_sd_2
    without_second = max(log_tau_1, log_sd_1 - 2), log_sd_1, _NO_TRUE_VARIANCE, log_sd_2
    for nuisance in (without_first, without_second):
        point = new_point(terms, nuisance, top.rows)
        for tolerance in (1.0, 1e-5):  # a rough search is enough to rule most out
            point = move(terms, point, 0.0, 0.0, tolerance)
            if not point.is_settled or top.value - point.value > critical**2 / 2 + 3 * tolerance:
                break
        else:
            return True
    return False


@jit
def reml(summaries: Floats, common: bool, critical: float) -> tuple[Floats, Integers]:
    """Rows of estimates, standard errors and interval ends, and the statuses. A `critical` of 0 means no interval."""
    with_interval = critical > 0
    found = np.full((4 if with_interval else 1, len(summaries)), math.nan)
    statuses = np.empty(len(summaries), np.int64)
    for i in range(len(summaries)):
        summary = summaries[i]
        estimate, status = math.nan, NOT_IDENTIFIED
        needs_search = is_identified(summary, common)
        is_one_group = len(summary) == 2
        if needs_search and is_one_group and (summary[1, TRIALS] == summary[1, TRIALS + 1] or not common):
            estimate, status = _balanced(summary, common)
            needs_search = with_interval and status != NOT_IDENTIFIED
        if needs_search:
            terms = terms_of(summary, common)
            searched = fit(terms, estimate)
            if math.isnan(estimate):
                estimate, status = searched.estimate, searched.status
            if with_interval and status == OK:
                found[SE, i] = (1 - estimate**2) * searched.se_z
            if with_interval and status in (OK, BOUNDARY):
                ends = -1.0, 1.0
                if not _could_lack_variance(terms, searched.point, critical):
                    reaches = estimate if status == BOUNDARY else 0.0
                    ends = interval(terms, searched.point, reaches, 0.0, critical)
                found[CI_LOW, i], found[CI_HIGH, i] = ends
        found[ESTIMATE, i] = estimate
        statuses[i] = status
    return found, statuses


@jit
def likelihood_root(summary: Floats, common: bool, estimate: float, rho: float) -> float:
    """The `critical` at which the interval around a REML estimate would end at `rho`."""
    terms = terms_of(summary, common)
    return root_at(terms, fit(terms, estimate).point, 0.0, rho)
