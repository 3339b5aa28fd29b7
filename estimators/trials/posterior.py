"""The posterior of the true scores' correlation, under a flat prior on it (LKJ(1)), by quadrature.

At each of some values of ρ, the SDs are integrated out on a grid that is placed at their mode and shaped by the
curvature there. The values of ρ are evenly spaced in atanh(κρ), where κ is the reliability: on that scale the log
density is smooth, however narrow it is or however close to ±1.
"""

import math

import numpy as np

from rhosim.estimators.jit import Floats, jit, jit_sums
from rhosim.estimators.numerics.elementary import decay, log
from rhosim.estimators.numerics.profile import EDGE, STEP, VALUE, Z, move
from rhosim.estimators.numerics.quadrature import normal_rule, stretched_rule
from rhosim.estimators.trials.data import MEAN, PEOPLE, PRODUCTS, SQUARES, TRIALS, WITHIN_DF, paired_moments
from rhosim.estimators.trials.likelihood import (
    IS_COMMON,
    MEAN_PRECISION,
    OBSERVATIONS,
    PRIOR_MEAN,
    SD_PRECISION,
    Terms,
    log_likelihood,
    precision,
    residual_part,
    times,
    trace,
)
from rhosim.estimators.trials.reml import first_point

NODES = 25
_DEPTH = 15.0  # how far the log density falls at the ends of the range


_TAU_RULE, _FINE_TAU_RULE = stretched_rule(16, 0.8), stretched_rule(32, 0.5)
_NO_RULE, _ROUGH_RULE, _FAIR_RULE, _FINE_RULE = (
    normal_rule(1),
    normal_rule(3),
    normal_rule(5),
    stretched_rule(13, 0.9),
)


@jit_sums
def _log_densities(terms: Terms, taus: Floats, rho: float, noise: tuple[float, float], sums: Floats) -> None:
    """Add to `sums[0]` the log density, less σ's own terms, at each column of `taus`."""
    summary, settings = terms
    tau_1, tau_2, value, a11, a22, a12, b1, b2 = taus[0], taus[1], sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    prior_1, prior_2, unshared = settings[MEAN_PRECISION], settings[MEAN_PRECISION + 1], (1 - rho) * (1 + rho)
    a11[:], a22[:], a12[:] = prior_1, prior_2, 0.0
    b1[:], b2[:] = prior_1 * settings[PRIOR_MEAN], prior_2 * settings[PRIOR_MEAN + 1]
    for g in range(1, len(summary)):
        w1, w2, people = summary[g, TRIALS] / noise[0], summary[g, TRIALS + 1] / noise[1], summary[g, PEOPLE]
        m1, m2 = summary[g, MEAN], summary[g, MEAN + 1]
        raw = (
            summary[g, SQUARES] + people * m1 * m1,
            summary[g, SQUARES + 1] + people * m2 * m2,
            summary[g, PRODUCTS] + people * m1 * m2,
        )
        for i in range(len(value)):
            both = tau_1[i] * tau_2[i]
            p, growth = precision((tau_1[i] ** 2, tau_2[i] ** 2, rho * both), both * both * unshared, w1, w2)
            x, y = times(p, people * m1, people * m2)
            value[i] -= (people * log(growth) + trace(p, raw)) / 2
            a11[i], a22[i], a12[i] = a11[i] + people * p[0], a22[i] + people * p[1], a12[i] + people * p[2]
            b1[i], b2[i] = b1[i] + x, b2[i] + y
    sd_prior_1, sd_prior_2 = settings[SD_PRECISION], settings[SD_PRECISION + 1]
    for i in range(len(value)):
        determinant = max(a11[i] * a22[i] - a12[i] ** 2, 1e-16 * a11[i] * a22[i])
        explained = (a22[i] * b1[i] ** 2 + a11[i] * b2[i] ** 2 - 2 * a12[i] * b1[i] * b2[i]) / determinant
        value[i] += (explained - log(determinant) - sd_prior_1 * tau_1[i] ** 2 - sd_prior_2 * tau_2[i] ** 2) / 2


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
    order, shape, factor, log_volume = (1, 3, 0, 2), np.zeros((4, 4)), np.zeros((4, 4)), 0.0
    for j in range(3, -1, -1):  # -H = U U', with U upper triangular
        for i in range(j, -1, -1):
            rest = -hessian[order[i], order[j]]
            for k in range(j + 1, 4):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(max(rest, 1.0)) if i == j else rest / factor[j, j]
        log_volume -= math.log(factor[j, j])
    for j in range(4):
        for i in range(j, 4):
            rest = 1.0 if i == j else 0.0
            for k in range(j, i):
                rest -= factor[k, i] * shape[k, j]
            shape[i, j] = max(-1.0, min(1.0, rest / factor[i, i]))
    return shape, log_volume


@jit
def _rules(terms: Terms) -> tuple[Floats, Floats, Floats]:
    """For σ1, σ2 and each τ. The fewer the repeated trials or the people, the less normal the posterior is."""
    summary, settings = terms
    df_1, df_2 = summary[0, WITHIN_DF], summary[0, WITHIN_DF + 1]
    df = df_1 + df_2 if settings[IS_COMMON] else min(df_1, df_2)
    people = (settings[OBSERVATIONS] + settings[OBSERVATIONS + 1] - df_1 - df_2) / 2
    rule = _ROUGH_RULE if df >= max(100, 3 * people) else _FAIR_RULE if df >= max(30, people / 2) else _FINE_RULE
    few = paired_moments(summary)[0] < 20
    return (
        rule.copy(),
        (_NO_RULE if settings[IS_COMMON] else rule).copy(),
        (_FINE_TAU_RULE if few else _TAU_RULE).copy(),
    )


@jit
def _log_marginal(terms: Terms, point: Floats, rho: float, rules: tuple[Floats, Floats, Floats], grid: Floats) -> float:
    """The log density of ρ. Unless `grid` is empty, its rows get τ1, τ2, σ1², σ2² and the log weight of each point."""
    (first, second, taus), work = rules, np.empty((7, 5))
    theta, count = work[5], taus.shape[1]
    for j in range(5):
        theta[j] = point[j] + (point[STEP + j] if j < Z else 0.0)
    log_likelihood(terms, theta, work[6], work[:5])
    shape, log_volume = _shape(work)
    unit, scaled, sums = np.empty((3, count * count)), np.empty((2, count * count)), np.empty((6, count * count))
    along = np.exp(shape[3, 3] * taus[0])
    for j in range(count):
        own, shared = math.exp(shape[2, 2] * taus[0, j]), math.exp(shape[3, 2] * taus[0, j])
        for k in range(count):
            unit[0, j * count + k], unit[1, j * count + k] = own, shared * along[k]
            logs = (shape[2, 2] + shape[3, 2]) * taus[0, j] + shape[3, 3] * taus[0, k]
            unit[2, j * count + k] = taus[1, j] + taus[1, k] + logs
    ceiling, total, filled = -math.inf, 0.0, 0
    for j in range(first.shape[1]):
        for k in range(second.shape[1]):
            u, v = first[0, j], second[0, k]
            log_sd_1 = theta[1] + shape[0, 0] * u
            log_sd_2 = log_sd_1 if terms[1][IS_COMMON] else theta[3] + shape[1, 0] * u + shape[1, 1] * v
            log_tau_1, log_tau_2 = (
                theta[0] + shape[2, 0] * u + shape[2, 1] * v,
                theta[2] + shape[3, 0] * u + shape[3, 1] * v,
            )
            tau_1, tau_2, noise = (
                math.exp(log_tau_1),
                math.exp(log_tau_2),
                (math.exp(2 * log_sd_1), math.exp(2 * log_sd_2)),
            )
            base = (
                log_volume
                + first[1, j]
                + second[1, k]
                + log_tau_1
                + log_tau_2
                + residual_part(terms, log_sd_1, log_sd_2)
            )
            for i in range(count * count):
                scaled[0, i], scaled[1, i], sums[0, i] = tau_1 * unit[0, i], tau_2 * unit[1, i], base + unit[2, i]
            _log_densities(terms, scaled, rho, noise, sums)
            highest = ceiling
            for value in sums[0]:
                highest = value if value > highest else highest
            total, ceiling = total * math.exp(ceiling - highest) + _total(sums[0], highest), highest
            for i in range(count * count if len(grid) else 0):
                for column, value in enumerate((scaled[0, i], scaled[1, i], noise[0], noise[1], sums[0, i])):
                    grid[filled, column] = value
                filled += 1
    return ceiling + math.log(total)


@jit
def _settle(terms: Terms, point: Floats, position: float, reliability: float) -> float:
    """Move the point to the SDs' mode at a position on the scale of atanh(κρ). Returns the log density there."""
    rho = max(-math.tanh(EDGE), min(math.tanh(EDGE), math.tanh(position) / reliability))
    settled = move(terms, point, math.atanh(rho), 0.0, 0.02)
    return point[VALUE] - 2 * math.log(math.cosh(position)) if settled else math.nan


@jit
def posterior(terms: Terms, with_grid: bool) -> tuple[float, Floats, Floats, Floats]:
    """κ, the positions, the log density of ρ at each, and if asked for the grid of SDs at each."""
    (point, rho), rules = first_point(terms), _rules(terms)
    people, s11, s22, _, _, _ = paired_moments(terms[0])
    reliability = max(0.3, min(1 - 1e-8, math.exp(point[0] + point[2]) / math.sqrt(s11 * s22)))
    limit, start = math.atanh(reliability), math.atanh(reliability * rho)
    ends, highest = np.empty(2), _settle(terms, point, start, reliability)
    for index in range(2):
        walker, position, step, height = point.copy(), start, 2 / math.sqrt(people), highest
        while height > highest - _DEPTH and position * (2 * index - 1) < limit:
            position = max(-limit, min(limit, position + (2 * index - 1) * step))
            before, height = height, _settle(terms, walker, position, reliability)
            step *= 1.5 if before - height < 1 else 0.5 if before - height > _DEPTH / 3 else 1.0
            highest = max(highest, height)
        ends[index] = position
    positions, logs = np.linspace(ends[0], ends[1], NODES), np.empty(NODES)
    grids = np.empty((NODES, with_grid * rules[0].shape[1] * rules[1].shape[1] * rules[2].shape[1] ** 2, 5))
    middle = round((start - ends[0]) / (ends[1] - ends[0]) * (NODES - 1)) if ends[1] > ends[0] else 0
    for nodes in (range(middle, NODES, 1), range(middle - 1, -1, -1)):
        walker = point.copy()
        for node in nodes:
            failed = math.isnan(_settle(terms, walker, positions[node], reliability))
            rho = max(-1.0, min(1.0, math.tanh(positions[node]) / reliability))
            logs[node] = math.nan if failed else _log_marginal(terms, walker, rho, rules, grids[node])
    return reliability, positions, logs, grids
