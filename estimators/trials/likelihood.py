"""The likelihood of the hierarchical normal model for trials of two measures, with the two means integrated out.

With flat priors that is the restricted likelihood. θ = (log τ1, log σ1, log τ2, log σ2, atanh ρ), where τ is the SD
of the true scores and σ that of a trial. A group's means have covariance V = Σ + diag(σ² / trials) = P⁻¹.
"""

import math

import numpy as np

from rhosim.estimators.jit import Floats, jit, jit_inline, jit_sums
from rhosim.estimators.numerics.likelihoods import register
from rhosim.estimators.numerics.profile import Point, new_point
from rhosim.estimators.numerics.symmetric import Pair, Symmetric, plus, sandwich, times, trace
from rhosim.estimators.trials.data import MEAN, PEOPLE, PRODUCTS, SQUARES, TRIALS, WITHIN, WITHIN_DF, paired_moments
from rhosim.estimators.trials.terms import TrialTerms

LOG_TAU_1, LOG_SD_1, LOG_TAU_2, LOG_SD_2, Z = range(5)  # θ
PARAMETERS = 5
_XX, _YY, _XY, _SCORE_1, _SCORE_2 = range(5)  # the two means' information, and their score


@jit
def first_point(terms: TrialTerms) -> tuple[Point, float]:
    """A start from the moments, and its ρ."""
    summary = terms.summary
    _, s11, s22, s12, error_1, error_2 = paired_moments(summary)
    within_1, within_2 = summary[0, WITHIN], summary[0, WITHIN + 1]
    df_1, df_2 = summary[0, WITHIN_DF], summary[0, WITHIN_DF + 1]
    if terms.is_common:
        noise_1 = noise_2 = (within_1 + within_2) / (df_1 + df_2)
    else:
        noise_1, noise_2 = within_1 / df_1, within_2 / df_2
    true_1 = s11 - error_1 if s11 - error_1 > s11 / 8 else s11 / 8
    true_2 = s22 - error_2 if s22 - error_2 > s22 / 8 else s22 / 8
    logs = math.log(true_1) / 2, math.log(noise_1) / 2, math.log(true_2) / 2, math.log(noise_2) / 2
    rho = s12 / math.sqrt(true_1 * true_2)
    if abs(rho) > 0.999:
        limit = max(0.9, min(abs(s12) / math.sqrt(s11 * s22), 1 - 1e-8))
        rho = max(-limit, min(limit, rho))
    return new_point(terms, logs, terms.observations[0]), rho


@jit_inline
def precision(true: Symmetric, determinant: float, w1: float, w2: float) -> tuple[Symmetric, float]:
    """P and |I + ΣW|, from Σ, |Σ| and W = trials / σ². It holds too where a measure has no trials."""
    growth = 1 + true.xx * w1 + true.yy * w2 + determinant * w1 * w2
    inverse = 1 / growth
    p = Symmetric(w1 * (1 + true.yy * w2) * inverse, w2 * (1 + true.xx * w1) * inverse, -true.xy * w1 * w2 * inverse)
    return p, growth


@jit_inline
def residual_part(terms: TrialTerms, log_sd_1: float, log_sd_2: float) -> float:
    """The terms of the log density that hold σ alone."""
    value = 0.0
    for k, log_sd in enumerate((log_sd_1, log_sd_2)):
        variance = math.exp(2 * log_sd)
        value -= terms.observations[k] * log_sd + terms.summary[0, WITHIN + k] / variance / 2
        if terms.is_bayes and (k == 0 or not terms.is_common):
            value += log_sd - terms.sd_precision[k] * variance / 2
    return value


@jit
def population_mean(
    terms: TrialTerms, true: Symmetric, determinant: float, noise: Pair
) -> tuple[float, float, Symmetric]:
    """The two means given the variances, and their covariance."""
    summary = terms.summary
    information = Symmetric(terms.mean_precision[0], terms.mean_precision[1], 0.0)
    score_1 = information.xx * terms.prior_mean[0]
    score_2 = information.yy * terms.prior_mean[1]
    for g in range(1, len(summary)):
        people = summary[g, PEOPLE]
        p, _ = precision(true, determinant, summary[g, TRIALS] / noise[0], summary[g, TRIALS + 1] / noise[1])
        x, y = times(p, summary[g, MEAN], summary[g, MEAN + 1])
        information = plus(information, people, p)
        score_1 += people * x
        score_2 += people * y
    inverse = 1 / (information.xx * information.yy - information.xy * information.xy)
    covariance = Symmetric(information.yy * inverse, information.xx * inverse, -information.xy * inverse)
    mean_1, mean_2 = times(covariance, score_1, score_2)
    return mean_1, mean_2, covariance


@jit_inline
def _add_through_mean(spread: Symmetric, through_mean: Floats, hessian: Floats) -> None:
    """Add the curvature that comes of the means following θ, and mirror the Hessian's lower triangle."""
    for j in range(PARAMETERS):
        by_j = Symmetric(through_mean[j, _XX], through_mean[j, _YY], through_mean[j, _XY])
        information = sandwich(spread, by_j)
        x, y = times(spread, through_mean[j, _SCORE_1], through_mean[j, _SCORE_2])
        for k in range(j + 1):
            by_k = Symmetric(through_mean[k, _XX], through_mean[k, _YY], through_mean[k, _XY])
            hessian[j, k] += trace(information, by_k) / 2
            hessian[j, k] += x * through_mean[k, _SCORE_1] + y * through_mean[k, _SCORE_2]
            hessian[k, j] = hessian[j, k]


@jit_inline
def _share_sd(gradient: Floats, hessian: Floats) -> None:
    """Let σ1 stand for both, and hold σ2 still."""
    gradient[LOG_SD_1] += gradient[LOG_SD_2]
    gradient[LOG_SD_2] = 0.0
    for j in range(PARAMETERS):
        hessian[LOG_SD_1, j] += hessian[LOG_SD_2, j]
        hessian[LOG_SD_2, j] = 0.0
    for j in range(PARAMETERS):
        hessian[j, LOG_SD_1] += hessian[j, LOG_SD_2]
        hessian[j, LOG_SD_2] = 0.0
    hessian[LOG_SD_2, LOG_SD_2] = -1.0


@jit_sums
def log_likelihood(terms: TrialTerms, theta: Floats, gradient: Floats, hessian: Floats) -> float:
    """Up to a constant, and with the priors of all but ρ where there are any. Fills `gradient` and `hessian`."""
    summary = terms.summary
    log_sd_1 = theta[LOG_SD_1]
    log_sd_2 = log_sd_1 if terms.is_common else theta[LOG_SD_2]
    noise = math.exp(2 * log_sd_1), math.exp(2 * log_sd_2)
    tau_1, tau_2 = math.exp(theta[LOG_TAU_1]), math.exp(theta[LOG_TAU_2])
    odds = math.exp(2 * theta[Z])
    rho = (odds - 1) / (odds + 1)
    unshared = 4 * odds / (odds + 1) ** 2  # 1 - ρ², without cancelling
    true = Symmetric(tau_1 * tau_1, tau_2 * tau_2, rho * tau_1 * tau_2)
    determinant = (tau_1 * tau_2) ** 2 * unshared
    by_z = unshared * tau_1 * tau_2
    mean_1, mean_2, spread = population_mean(terms, true, determinant, noise)

    value = math.log(spread.xx * spread.yy - spread.xy**2) / 2 + residual_part(terms, log_sd_1, log_sd_2)
    gradient[:], hessian[:] = 0.0, 0.0
    through_mean = np.zeros((PARAMETERS, 5))  # how each parameter moves the means' information and score
    for g in range(1, len(summary)):
        people = summary[g, PEOPLE]
        trials_1, trials_2 = summary[g, TRIALS], summary[g, TRIALS + 1]
        p, growth = precision(true, determinant, trials_1 / noise[0], trials_2 / noise[1])
        d1, d2 = summary[g, MEAN] - mean_1, summary[g, MEAN + 1] - mean_2
        scatter = Symmetric(
            summary[g, SQUARES] + people * d1 * d1,
            summary[g, SQUARES + 1] + people * d2 * d2,
            summary[g, PRODUCTS] + people * d1 * d2,
        )
        value -= (people * math.log(growth) + trace(p, scatter)) / 2

        # `pull` is the slope in V, `push` gives the curvature in V, and `moves` are V's slopes in each parameter.
        q = sandwich(p, plus(scatter, people, spread))
        pull = Symmetric((q.xx - people * p.xx) / 2, (q.yy - people * p.yy) / 2, (q.xy - people * p.xy) / 2)
        push = Symmetric(people * p.xx / 2 - q.xx, people * p.yy / 2 - q.yy, people * p.xy / 2 - q.xy)
        error_1 = noise[0] / trials_1 if trials_1 > 0 else 0.0
        error_2 = noise[1] / trials_2 if trials_2 > 0 else 0.0
        moves = (
            Symmetric(2 * true.xx, 0.0, true.xy),
            Symmetric(2 * error_1, 0.0, 0.0),
            Symmetric(0.0, 2 * true.yy, true.xy),
            Symmetric(0.0, 2 * error_2, 0.0),
            Symmetric(0.0, 0.0, by_z),
        )
        for j in range(PARAMETERS):
            gradient[j] += trace(pull, moves[j])
            inner = sandwich(p, moves[j])
            score_1, score_2 = times(inner, d1, d2)
            through_mean[j, _XX] += people * inner.xx
            through_mean[j, _YY] += people * inner.yy
            through_mean[j, _XY] += people * inner.xy
            through_mean[j, _SCORE_1] += people * score_1
            through_mean[j, _SCORE_2] += people * score_2
            a, b = times(moves[j], p.xx, p.xy)  # push · move · P, a column at a time
            c, d = times(moves[j], p.xy, p.yy)
            xx, yx = times(push, a, b)
            xy, yy = times(push, c, d)
            bend = Symmetric(xx, yy, (yx + xy) / 2)
            for k in range(j + 1):
                hessian[j, k] += trace(moves[k], bend)

        # The second derivatives of V itself.
        shared = 2 * pull.xy * true.xy
        hessian[LOG_TAU_1, LOG_TAU_1] += 4 * pull.xx * true.xx + shared
        hessian[LOG_TAU_2, LOG_TAU_2] += 4 * pull.yy * true.yy + shared
        hessian[LOG_TAU_2, LOG_TAU_1] += shared
        hessian[LOG_SD_1, LOG_SD_1] += 4 * pull.xx * error_1
        hessian[LOG_SD_2, LOG_SD_2] += 4 * pull.yy * error_2
        hessian[Z, LOG_TAU_1] += 2 * pull.xy * by_z
        hessian[Z, LOG_TAU_2] += 2 * pull.xy * by_z
        hessian[Z, Z] += -4 * rho * pull.xy * by_z
    _add_through_mean(spread, through_mean, hessian)

    # The priors, and the slopes of σ's own terms. A prior on an SD gains a Jacobian on the scale of its logarithm.
    jacobian = 1.0 if terms.is_bayes else 0.0
    measures = (LOG_TAU_1, LOG_SD_1, mean_1, true.xx), (LOG_TAU_2, LOG_SD_2, mean_2, true.yy)
    for k, (tau, sd, mean, true_variance) in enumerate(measures):
        value -= terms.mean_precision[k] * (mean - terms.prior_mean[k]) ** 2 / 2
        value += jacobian * theta[tau] - terms.sd_precision[k] * true_variance / 2
        gradient[tau] += jacobian - terms.sd_precision[k] * true_variance
        hessian[tau, tau] -= 2 * terms.sd_precision[k] * true_variance
        within = summary[0, WITHIN + k] / noise[k]
        sd_jacobian = sd_prior = 0.0
        if k == 0 or not terms.is_common:  # a shared σ has its prior once
            sd_jacobian = jacobian
            sd_prior = terms.sd_precision[k] * noise[k]
        gradient[sd] += within - summary[0, WITHIN_DF + k] + sd_jacobian - sd_prior
        hessian[sd, sd] -= 2 * (within + sd_prior)
    if terms.is_common:
        _share_sd(gradient, hessian)
    return value


register(TrialTerms, log_likelihood, nuisance_count=PARAMETERS - 1)
