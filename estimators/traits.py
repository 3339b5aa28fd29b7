"""People's traits from one noisy measure each, with known standard errors (Gelman et al., 2013, section 5.4)."""

import math

import numpy as np

from rhosim.estimators.jit import Floats, jit, jit_sums
from rhosim.estimators.numerics.elementary import log
from rhosim.estimators.numerics.quadrature import LOG_WEIGHT, NODE, stretched_rule

_RULE, _RULE_FOR_FEW = stretched_rule(20, 0.7), stretched_rule(48, 0.35)


@jit_sums
def _given_spread(x: Floats, se: Floats, variance: float) -> tuple[float, float, float, float]:
    """For a population variance: the log likelihood with the mean integrated out, that mean, and the slope and
    information of the log SD."""
    total = first = second = logs = shares = share_squares = 0.0
    for i in range(len(x)):
        weight = 1 / (se[i] ** 2 + variance)
        gap = x[i] - x[0]
        total += weight
        first += weight * gap
        second += weight * gap * gap
        logs += log(weight)
    centre = x[0] + first / total
    slope = 0.0
    for i in range(len(x)):
        share = variance / (se[i] ** 2 + variance)
        shares += share
        share_squares += share**2
        slope += (share * (x[i] - centre)) ** 2
    height = (logs - math.log(total) - second + first * first / total) / 2
    return height, centre, slope / variance - shares, 2 * share_squares


@jit
def posterior_means(x: Floats, se: Floats, count: int) -> Floats:
    """Those of the first `count` people, under flat priors on the population's mean and SD."""
    log_sd = math.log(np.var(x) + np.mean(se) ** 2 / 4) / 2
    information = 1.0
    for _ in range(50):
        _, _, slope, information = _given_spread(x, se, math.exp(2 * log_sd))
        step = (slope + 1) / (information + 2)
        log_sd += max(-1.0, min(1.0, step))
        if step * step * (information + 2) < 0.1:
            break
    rule = _RULE if len(x) >= 20 else _RULE_FOR_FEW
    log_sds = log_sd + rule[NODE] / math.sqrt(information + 1)
    logs, centres = np.empty(len(log_sds)), np.empty(len(log_sds))
    for node in range(len(log_sds)):
        logs[node], centres[node], _, _ = _given_spread(x, se, math.exp(2 * log_sds[node]))
    logs += log_sds + rule[LOG_WEIGHT]
    weights = np.exp(logs - logs.max())
    means = np.zeros(count)
    for node, weight in enumerate(weights / weights.sum()):
        variance = math.exp(2 * log_sds[node])
        centre = centres[node]
        for i in range(count):
            means[i] += weight * (centre + variance / (variance + se[i] ** 2) * (x[i] - centre))
    return means
