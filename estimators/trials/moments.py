"""Haines's estimators that need only moments. Each takes one summary of trials.

A `floor` above 0 is the post's floor on variances and eigenvalues. It depends on the units, so the default is none.
"""

import math

import numpy as np

from rhosim.estimators.correlation import clipped
from rhosim.estimators.jit import Floats, Integers, jit, jit_inline
from rhosim.estimators.numerics.symmetric import Symmetric, eigenvalues
from rhosim.estimators.status import BOUNDARY, NOT_IDENTIFIED, OK
from rhosim.estimators.trials.data import MEAN, PEOPLE, PRODUCTS, SQUARES, TRIALS, WITHIN, WITHIN_DF, paired_moments

PEARSON, UNIVARIATE, SPEARMAN, UNCLIPPED_SPEARMAN, MULTIVARIATE = range(5)


@jit_inline
def _floored(matrix: Symmetric, floor: float) -> Symmetric:
    """The matrix with its eigenvalues raised to the floor."""
    large, small = eigenvalues(matrix)
    if small >= floor:
        return matrix
    kept = (large - floor) / (large - small) if large > floor else 0.0
    return Symmetric(floor + kept * (matrix.xx - small), floor + kept * (matrix.yy - small), kept * matrix.xy)


@jit
def true_covariance(summary: Floats, floor: float) -> Symmetric:
    """The covariance of the means less that of their errors, made valid; without a floor, in units of the errors."""
    _, s11, s22, s12, error_1, error_2 = paired_moments(summary)
    if floor > 0 or error_1 * error_2 == 0:
        return _floored(Symmetric(s11 - error_1, s22 - error_2, s12), floor)
    both = math.sqrt(error_1) * math.sqrt(error_2)
    true = _floored(Symmetric(s11 / error_1 - 1, s22 / error_2 - 1, s12 / both), 0.0)
    return Symmetric(true.xx * error_1, true.yy * error_2, true.xy * both)


@jit
def _after_univariate_shrinkage(summary: Floats, true_1: float, true_2: float) -> float:
    """Pearson's r of the shrunken means. Only unequal numbers of trials make it differ from that of the means."""
    centre = np.zeros(2)
    paired = 0.0
    for row in summary[1:]:
        if row[TRIALS] * row[TRIALS + 1] > 0:
            paired += row[PEOPLE]
            for k in range(2):
                centre[k] += row[PEOPLE] * row[MEAN + k]
    shrunken = summary.copy()
    for row in shrunken[1:]:
        for k, true in enumerate((true_1, true_2)):
            error = summary[0, WITHIN + k] / summary[0, WITHIN_DF + k] / row[TRIALS + k]
            reliability = true / (true + error)
            row[MEAN + k] = reliability * (row[MEAN + k] - centre[k] / paired)
            row[SQUARES + k] *= reliability**2
            row[PRODUCTS] *= reliability
    moments = paired_moments(shrunken)
    return moments.s12 / math.sqrt(moments.s11) / math.sqrt(moments.s22)


@jit
def correlations(summaries: Floats, method: int, floor: float) -> tuple[Floats, Integers]:
    """The estimates and their statuses."""
    estimates, statuses = np.empty(len(summaries)), np.empty(len(summaries), np.int64)
    for i in range(len(summaries)):
        _, s11, s22, s12, error_1, error_2 = paired_moments(summaries[i])
        true_1, true_2 = max(s11 - error_1, floor), max(s22 - error_2, floor)
        if method == PEARSON:
            r = s12 / math.sqrt(s11) / math.sqrt(s22)
        elif math.isnan(error_1 + error_2):
            r = math.nan
        elif method == UNIVARIATE:
            r = _after_univariate_shrinkage(summaries[i], true_1, true_2)
        elif method == MULTIVARIATE:
            true = true_covariance(summaries[i], floor)
            r = true.xy / math.sqrt(true.xx) / math.sqrt(true.yy)
            if 1 - 1e-9 < abs(r) < 2:  # a matrix of rank 1, but for rounding
                r = math.copysign(1.0, r)
        else:
            reliabilities = true_1 / (true_1 + error_1) * true_2 / (true_2 + error_2)
            r = s12 / math.sqrt(s11) / math.sqrt(s22 * reliabilities)
        if math.isfinite(r):
            estimates[i] = r if method == UNCLIPPED_SPEARMAN else clipped(r)
            statuses[i] = BOUNDARY if abs(estimates[i]) == 1 else OK
        else:
            estimates[i] = math.nan
            statuses[i] = NOT_IDENTIFIED
    return estimates, statuses
