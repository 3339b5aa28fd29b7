"""The posterior density of one value of the true scores' correlation.

The SDs are integrated out on a grid that is placed at their mode and shaped by the curvature there.
"""

import math
from typing import NamedTuple

import numpy as np

from rhosim.estimators.jit import Floats, jit, jit_sums
from rhosim.estimators.numerics.elementary import decay, log
from rhosim.estimators.numerics.profile import Point
from rhosim.estimators.numerics.quadrature import LOG_WEIGHT, NODE, normal_rule, stretched_rule
from rhosim.estimators.numerics.symmetric import Pair, Symmetric, times, trace
from rhosim.estimators.trials.data import MEAN, PEOPLE, PRODUCTS, SQUARES, TRIALS, WITHIN_DF, paired_moments
from rhosim.estimators.trials.likelihood import (
    LOG_SD_1,
    LOG_SD_2,
    LOG_TAU_1,
    LOG_TAU_2,
    PARAMETERS,
    Z,
    log_likelihood,
    precision,
    residual_part,
)
from rhosim.estimators.trials.terms import TrialTerms

TAU_1, TAU_2, NOISE_1, NOISE_2, WEIGHT = range(5)  # the columns of a grid; the noise is σ²
GRID_COLUMNS = 5
_S1, _S2, _T1, _T2 = range(4)  # σ1, σ2, τ1 and τ2 in the order in which they are integrated

_TAU_RULE = stretched_rule(16, 0.8)
_FINE_TAU_RULE = stretched_rule(32, 0.5)
_NARROW_TAU_RULE, _NARROW = normal_rule(4), 0.1  # it serves where the posterior SD of each log τ is below this
_NO_RULE = normal_rule(1)
_ROUGH_RULE = normal_rule(3)
_FAIR_RULE = normal_rule(5)
_FINE_RULE = stretched_rule(13, 0.9)


class SdRules(NamedTuple):
    """The quadrature rules for σ1, for σ2 and for each τ."""

    sd_1: Floats
    sd_2: Floats
    tau: Floats
    points: int  # in the grid that they make


@jit
def rules_for(terms: TrialTerms) -> SdRules:
    """The fewer the repeated trials or the people, the less normal the posterior is."""
    df_1, df_2 = terms.summary[0, WITHIN_DF], terms.summary[0, WITHIN_DF + 1]
    df = df_1 + df_2 if terms.is_common else min(df_1, df_2)
    people = (terms.observations[0] + terms.observations[1] - df_1 - df_2) / 2
    if df >= max(100, 3 * people):
        sd_1 = _ROUGH_RULE
    elif df >= max(30, people / 2):
        sd_1 = _FAIR_RULE
    else:
        sd_1 = _FINE_RULE
    sd_2 = _NO_RULE if terms.is_common else sd_1
    tau = _FINE_TAU_RULE if paired_moments(terms.summary).people < 20 else _TAU_RULE
    return SdRules(sd_1.copy(), sd_2.copy(), tau.copy(), sd_1.shape[1] * sd_2.shape[1] * tau.shape[1] ** 2)


@jit_sums
def _add_log_densities(terms: TrialTerms, taus: Floats, rho: float, noise: Pair, sums: Floats) -> None:
    """Add to `sums[0]` the log density, less σ's own terms, at each column of `taus`. Its other rows are for work."""
    summary = terms.summary
    tau_1, tau_2 = taus[TAU_1], taus[TAU_2]
    value = sums[0]
    a11, a22, a12 = sums[1], sums[2], sums[3]  # the means' information
    b1, b2 = sums[4], sums[5]  # and their score
    prior_1, prior_2 = terms.mean_precision
    unshared = (1 - rho) * (1 + rho)
    a11[:], a22[:], a12[:] = prior_1, prior_2, 0.0
    b1[:], b2[:] = prior_1 * terms.prior_mean[0], prior_2 * terms.prior_mean[1]
    for g in range(1, len(summary)):
        w1, w2 = summary[g, TRIALS] / noise[0], summary[g, TRIALS + 1] / noise[1]
        people = summary[g, PEOPLE]
        m1, m2 = summary[g, MEAN], summary[g, MEAN + 1]
        raw = Symmetric(
            summary[g, SQUARES] + people * m1 * m1,
            summary[g, SQUARES + 1] + people * m2 * m2,
            summary[g, PRODUCTS] + people * m1 * m2,
        )
        for i in range(len(value)):
            both = tau_1[i] * tau_2[i]
            true = Symmetric(tau_1[i] ** 2, tau_2[i] ** 2, rho * both)
            p, growth = precision(true, both * both * unshared, w1, w2)
            x, y = times(p, people * m1, people * m2)
            value[i] -= (people * log(growth) + trace(p, raw)) / 2
            a11[i], a22[i], a12[i] = a11[i] + people * p.xx, a22[i] + people * p.yy, a12[i] + people * p.xy
            b1[i], b2[i] = b1[i] + x, b2[i] + y
    sd_prior_1, sd_prior_2 = terms.sd_precision
    for i in range(len(value)):
        determinant = max(a11[i] * a22[i] - a12[i] ** 2, 1e-16 * a11[i] * a22[i])
        explained = (a22[i] * b1[i] ** 2 + a11[i] * b2[i] ** 2 - 2 * a12[i] * b1[i] * b2[i]) / determinant
        value[i] += (explained - log(determinant) - sd_prior_1 * tau_1[i] ** 2 - sd_prior_2 * tau_2[i] ** 2) / 2


# The loops over a grid's points are kernels of their own, so that a small job need compile nothing else.
@jit
def _place_grid(multiples: Floats, log_weights: Floats, centre: Pair, base: float, taus: Floats, logs: Floats) -> None:
    """Fill `taus` with the grid about this centre, and `logs` with its weights."""
    for i in range(len(logs)):
        taus[TAU_1, i] = centre[0] * multiples[TAU_1, i]
        taus[TAU_2, i] = centre[1] * multiples[TAU_2, i]
        logs[i] = base + log_weights[i]


@jit
def _highest(logs: Floats, so_far: float) -> float:
    highest = so_far
    for value in logs:
        highest = value if value > highest else highest
    return highest


@jit_sums
def _total(logs: Floats, ceiling: float) -> float:
    total = 0.0
    for i in range(len(logs)):
        total += decay(max(ceiling - logs[i], 0.0))
    return total


@jit
def _shape(hessian: Floats) -> tuple[Floats, float]:
    """A triangular L with L L' = -H⁻¹, in the order σ1, σ2, τ1, τ2; and the log of its determinant.

    Its elements are kept within ±1, for the curvature can vanish where either τ may be near 0.
    """
    order = LOG_SD_1, LOG_SD_2, LOG_TAU_1, LOG_TAU_2
    factor = np.zeros((4, 4))
    log_volume = 0.0
    for j in range(3, -1, -1):  # -H = U U', with U upper triangular
        for i in range(j, -1, -1):
            rest = -hessian[order[i], order[j]]
            for k in range(j + 1, 4):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(max(rest, 1.0)) if i == j else rest / factor[j, j]
        log_volume -= math.log(factor[j, j])
    shape = np.zeros((4, 4))
    for j in range(4):
        for i in range(j, 4):
            rest = 1.0 if i == j else 0.0
            for k in range(j, i):
                rest -= factor[k, i] * shape[k, j]
            shape[i, j] = max(-1.0, min(1.0, rest / factor[i, i]))
    return shape, log_volume


@jit
def log_marginal(terms: TrialTerms, point: Point, rho: float, rules: SdRules, grid: Floats) -> float:
    """The log density of ρ. Unless `grid` is empty, it gets a row for each point, with the log of its weight."""
    work = np.empty((PARAMETERS + 2, PARAMETERS))
    mode, gradient, hessian = work[0], work[1], work[2:]
    for j in range(Z):
        mode[j] = point.nuisance[j] + point.step[j]
    mode[Z] = point.z
    log_likelihood(terms, mode, gradient, hessian)
    shape, log_volume = _shape(hessian)

    # The grid of τ, as multiples of its centre, is the same at every σ.
    is_narrow = max(shape[_T1, _T1], math.hypot(shape[_T2, _T1], shape[_T2, _T2])) < _NARROW
    rule = _NARROW_TAU_RULE.copy() if is_narrow else rules.tau
    count = rule.shape[1]
    multiples = np.empty((2, count * count))
    log_weights = np.empty(count * count)
    along = np.empty(count)
    for k in range(count):
        along[k] = math.exp(shape[_T2, _T2] * rule[NODE, k])
    for j in range(count):
        node = rule[NODE, j]
        own = math.exp(shape[_T1, _T1] * node)
        shared = math.exp(shape[_T2, _T1] * node)
        for k in range(count):
            multiples[TAU_1, j * count + k] = own
            multiples[TAU_2, j * count + k] = shared * along[k]
            log_jacobian = (shape[_T1, _T1] + shape[_T2, _T1]) * node + shape[_T2, _T2] * rule[NODE, k]
            log_weights[j * count + k] = rule[LOG_WEIGHT, j] + rule[LOG_WEIGHT, k] + log_jacobian

    taus = np.empty((2, count * count))
    sums = np.empty((6, count * count))
    logs = sums[0]
    ceiling = -math.inf  # the highest of the logs so far, which is the unit of `total`
    total = 0.0
    filled = 0
    for j in range(rules.sd_1.shape[1]):
        for k in range(rules.sd_2.shape[1]):
            u, v = rules.sd_1[NODE, j], rules.sd_2[NODE, k]
            log_sd_1 = mode[LOG_SD_1] + shape[_S1, _S1] * u
            log_sd_2 = log_sd_1 if terms.is_common else mode[LOG_SD_2] + shape[_S2, _S1] * u + shape[_S2, _S2] * v
            log_tau_1 = mode[LOG_TAU_1] + shape[_T1, _S1] * u + shape[_T1, _S2] * v
            log_tau_2 = mode[LOG_TAU_2] + shape[_T2, _S1] * u + shape[_T2, _S2] * v
            tau_1, tau_2 = math.exp(log_tau_1), math.exp(log_tau_2)
            noise = math.exp(2 * log_sd_1), math.exp(2 * log_sd_2)
            log_weight = log_volume + rules.sd_1[LOG_WEIGHT, j] + rules.sd_2[LOG_WEIGHT, k]
            base = log_weight + log_tau_1 + log_tau_2 + residual_part(terms, log_sd_1, log_sd_2)
            _place_grid(multiples, log_weights, (tau_1, tau_2), base, taus, logs)
            _add_log_densities(terms, taus, rho, noise, sums)

            highest = _highest(logs, ceiling)
            total = total * math.exp(ceiling - highest) + _total(logs, highest)
            ceiling = highest
            if len(grid) > 0:
                for i in range(count * count):
                    grid[filled, TAU_1], grid[filled, TAU_2] = taus[TAU_1, i], taus[TAU_2, i]
                    grid[filled, NOISE_1], grid[filled, NOISE_2] = noise
                    grid[filled, WEIGHT] = logs[i]
                    filled += 1
    grid[filled:, WEIGHT] = -math.inf  # a narrow rule leaves rows over
    return ceiling + math.log(total)
