"""The likelihood of the hierarchical normal model for trials of two measures, with the two means integrated out.

With flat priors that is the restricted likelihood. θ = (log τ1, log σ1, log τ2, log σ2, atanh ρ), where τ is the SD
of the true scores and σ that of a trial. A group's means have covariance V = Σ + diag(σ² / trials) = P⁻¹.
"""

import math

import numpy as np

from rhosim.estimators.jit import Floats, jit, jit_inline
from rhosim.estimators.trials.data import MEAN, PEOPLE, PRODUCTS, SQUARES, TRIALS, WITHIN, WITHIN_DF, Symmetric

# The summary in standard units, and the settings: indexed by the names below, the second measure's next.
Terms = tuple[Floats, Floats]
IS_COMMON, IS_BAYES, CENTRE, SCALE, OBSERVATIONS, SD_PRECISION, MEAN_PRECISION, PRIOR_MEAN = 0, 1, 2, 4, 6, 8, 10, 12
DEFAULT_PRIOR_SDS = 2.5  # of the half-normal priors on τ and σ, in SDs of the measure's observations
Z = 4


@jit
def terms_of(summary: Floats, common: bool, bayes: bool, prior_sd: float) -> Terms:
    """A `prior_sd` above 0 gives the means, and the SDs, normal priors about 0 in the data's own units."""
    standard, settings = summary.copy(), np.zeros(14)
    settings[IS_COMMON], settings[IS_BAYES] = common, bayes
    for k in range(2):
        count = total = squares = 0.0
        for row in summary[1:]:
            count, total = count + row[PEOPLE] * row[TRIALS + k], total + row[PEOPLE] * row[TRIALS + k] * row[MEAN + k]
        for row in summary[1:]:
            squares += row[TRIALS + k] * (row[SQUARES + k] + row[PEOPLE] * (row[MEAN + k] - total / count) ** 2)
        settings[OBSERVATIONS + k], settings[CENTRE + k] = count, total / count
        settings[SCALE + k] = math.sqrt((squares + summary[0, WITHIN + k]) / (count - 1))
    if common:
        settings[SCALE] = settings[SCALE + 1] = math.hypot(settings[SCALE], settings[SCALE + 1]) / math.sqrt(2)
    for k in range(2):
        scale = settings[SCALE + k]
        standard[0, WITHIN + k] /= scale * scale
        for row in standard[1:]:
            row[MEAN + k] = (row[MEAN + k] - settings[CENTRE + k]) / scale if row[TRIALS + k] else 0.0
            row[SQUARES + k], row[PRODUCTS] = row[SQUARES + k] / scale / scale, row[PRODUCTS] / scale
        if bayes:
            settings[SD_PRECISION + k] = (scale / prior_sd) ** 2 if prior_sd > 0 else DEFAULT_PRIOR_SDS**-2
        if bayes and prior_sd > 0:
            settings[MEAN_PRECISION + k], settings[PRIOR_MEAN + k] = (
                (scale / prior_sd) ** 2,
                -settings[CENTRE + k] / scale,
            )
    return standard, settings


@jit_inline
def precision(true: Symmetric, determinant: float, w1: float, w2: float) -> tuple[Symmetric, float]:
    """P and |I + ΣW|, from Σ, |Σ| and W = trials / σ². It holds too where a measure has no trials."""
    growth = 1 + true[0] * w1 + true[1] * w2 + determinant * w1 * w2
    inverse = 1 / growth
    return (w1 * (1 + true[1] * w2) * inverse, w2 * (1 + true[0] * w1) * inverse, -true[2] * w1 * w2 * inverse), growth


@jit_inline
def times(p: Symmetric, x: float, y: float) -> tuple[float, float]:
    return p[0] * x + p[2] * y, p[2] * x + p[1] * y


@jit_inline
def trace(p: Symmetric, q: Symmetric) -> float:
    return p[0] * q[0] + p[1] * q[1] + 2 * p[2] * q[2]


@jit_inline
def _sandwich(p: Symmetric, q: Symmetric) -> Symmetric:
    (a, b), (c, d) = times(q, p[0], p[2]), times(q, p[2], p[1])
    return p[0] * a + p[2] * b, p[2] * c + p[1] * d, p[0] * c + p[2] * d


@jit_inline
def residual_part(terms: Terms, log_sd_1: float, log_sd_2: float) -> float:
    """The terms of the log density that hold σ alone."""
    summary, settings = terms
    value = 0.0
    for k, log_sd in enumerate((log_sd_1, log_sd_2)):
        variance = math.exp(2 * log_sd)
        value -= settings[OBSERVATIONS + k] * log_sd + summary[0, WITHIN + k] / variance / 2
        if k == 0 or not settings[IS_COMMON]:
            value += settings[IS_BAYES] * log_sd - settings[SD_PRECISION + k] * variance / 2
    return value


@jit
def population_mean(
    terms: Terms, true: Symmetric, determinant: float, noise: tuple[float, float]
) -> tuple[float, float, Symmetric]:
    """The two means given the variances, and their covariance."""
    summary, settings = terms
    a11, a22, a12 = settings[MEAN_PRECISION], settings[MEAN_PRECISION + 1], 0.0
    b1, b2 = a11 * settings[PRIOR_MEAN], a22 * settings[PRIOR_MEAN + 1]
    for g in range(1, len(summary)):
        p, _ = precision(true, determinant, summary[g, TRIALS] / noise[0], summary[g, TRIALS + 1] / noise[1])
        people, (x, y) = summary[g, PEOPLE], times(p, summary[g, MEAN], summary[g, MEAN + 1])
        a11, a22, a12, b1, b2 = (
            a11 + people * p[0],
            a22 + people * p[1],
            a12 + people * p[2],
            b1 + people * x,
            b2 + people * y,
        )
    inverse = 1 / (a11 * a22 - a12 * a12)
    covariance = a22 * inverse, a11 * inverse, -a12 * inverse
    mean_1, mean_2 = times(covariance, b1, b2)
    return mean_1, mean_2, covariance


@jit
def log_likelihood(terms: Terms, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    """Up to a constant, and with the priors of all but ρ where there are any. Fills `gradient` and `hessian`."""
    summary, settings = terms
    log_sds = theta[1], theta[1] if settings[IS_COMMON] else theta[3]
    tau_1, tau_2, noise = math.exp(theta[0]), math.exp(theta[2]), (math.exp(2 * log_sds[0]), math.exp(2 * log_sds[1]))
    odds = math.exp(2 * theta[Z])
    rho, unshared = (odds - 1) / (odds + 1), 4 * odds / (odds + 1) ** 2
    true, determinant = (tau_1 * tau_1, tau_2 * tau_2, rho * tau_1 * tau_2), (tau_1 * tau_2) ** 2 * unshared
    by_z = unshared * tau_1 * tau_2
    mean_1, mean_2, spread = population_mean(terms, true, determinant, noise)
    value = math.log(spread[0] * spread[1] - spread[2] ** 2) / 2 + residual_part(terms, log_sds[0], log_sds[1])
    gradient[:], hessian[:] = 0.0, 0.0
    through_mean = np.zeros((5, 5))  # for each parameter, how it moves the means' information (3) and their score (2)
    for g in range(1, len(summary)):
        trials_1, trials_2, people = summary[g, TRIALS], summary[g, TRIALS + 1], summary[g, PEOPLE]
        p, growth = precision(true, determinant, trials_1 / noise[0], trials_2 / noise[1])
        d1, d2 = summary[g, MEAN] - mean_1, summary[g, MEAN + 1] - mean_2
        scatter = (
            summary[g, SQUARES] + people * d1 * d1,
            summary[g, SQUARES + 1] + people * d2 * d2,
            summary[g, PRODUCTS] + people * d1 * d2,
        )
        value -= (people * math.log(growth) + trace(p, scatter)) / 2
        q = _sandwich(
            p, (scatter[0] + people * spread[0], scatter[1] + people * spread[1], scatter[2] + people * spread[2])
        )
        pull = (q[0] - people * p[0]) / 2, (q[1] - people * p[1]) / 2, (q[2] - people * p[2]) / 2  # the slope in V
        push = people * p[0] / 2 - q[0], people * p[1] / 2 - q[1], people * p[2] / 2 - q[2]
        error_1, error_2 = noise[0] / max(trials_1, 1.0), noise[1] / max(trials_2, 1.0)
        moves = (
            (2 * true[0], 0.0, true[2]),
            (2 * error_1, 0.0, 0.0),
            (0.0, 2 * true[1], true[2]),
            (0.0, 2 * error_2, 0.0),
            (0.0, 0.0, by_z),
        )
        for j in range(5):
            gradient[j] += trace(pull, moves[j])
            inner = _sandwich(p, moves[j])
            for column, amount in enumerate(inner + times(inner, d1, d2)):
                through_mean[j, column] += people * amount
            (a, b), (c, d) = times(moves[j], p[0], p[2]), times(moves[j], p[2], p[1])
            (e, f), (h, m) = times(push, a, b), times(push, c, d)
            for k in range(j + 1):
                hessian[j, k] += trace(moves[k], (e, m, (f + h) / 2))
        shared = 2 * pull[2] * true[2]  # from here on, the second derivatives of V itself
        hessian[0, 0] += 4 * pull[0] * true[0] + shared
        hessian[2, 2] += 4 * pull[1] * true[1] + shared
        hessian[2, 0] += shared
        hessian[1, 1] += 4 * pull[0] * error_1
        hessian[3, 3] += 4 * pull[1] * error_2
        for k, factor in ((0, 2.0), (2, 2.0), (4, -4 * rho)):
            hessian[Z, k] += factor * pull[2] * by_z
    for j in range(5):
        information = _sandwich(spread, (through_mean[j, 0], through_mean[j, 1], through_mean[j, 2]))
        x, y = times(spread, through_mean[j, 3], through_mean[j, 4])
        for k in range(j + 1):
            hessian[j, k] += trace(information, (through_mean[k, 0], through_mean[k, 1], through_mean[k, 2])) / 2
            hessian[j, k] += x * through_mean[k, 3] + y * through_mean[k, 4]
            hessian[k, j] = hessian[j, k]
    for k, mean in enumerate((mean_1, mean_2)):
        value -= settings[MEAN_PRECISION + k] * (mean - settings[PRIOR_MEAN + k]) ** 2 / 2
        value += settings[IS_BAYES] * theta[2 * k] - settings[SD_PRECISION + k] * true[k] / 2
        gradient[2 * k] += settings[IS_BAYES] - settings[SD_PRECISION + k] * true[k]
        hessian[2 * k, 2 * k] -= 2 * settings[SD_PRECISION + k] * true[k]
        has_prior, within = k == 0 or not settings[IS_COMMON], summary[0, WITHIN + k] / noise[k]
        prior = has_prior * settings[SD_PRECISION + k] * noise[k]
        gradient[2 * k + 1] += within - summary[0, WITHIN_DF + k] + has_prior * settings[IS_BAYES] - prior
        hessian[2 * k + 1, 2 * k + 1] -= 2 * (within + prior)
    if settings[IS_COMMON]:  # θ[1] then stands for both, and θ[3] is held still
        gradient[1], gradient[3] = gradient[1] + gradient[3], 0.0
        for j in range(5):
            hessian[1, j], hessian[3, j] = hessian[1, j] + hessian[3, j], 0.0
        for j in range(5):
            hessian[j, 1], hessian[j, 3] = hessian[j, 1] + hessian[j, 3], 0.0
        hessian[3, 3] = -1.0
    return value
