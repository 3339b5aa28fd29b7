"""The posterior of the true scores' correlation, under a flat prior on it (LKJ(1)), by quadrature.

Its density is found at values of ρ that are evenly spaced in atanh(κρ), where κ is the reliability: on that scale the
log density is smooth, however narrow it is or however close to ±1.
"""

import math
from typing import NamedTuple

import numpy as np

from rhosim.estimators.jit import Floats, jit
from rhosim.estimators.numerics.profile import EDGE, Point, move
from rhosim.estimators.trials.data import paired_moments
from rhosim.estimators.trials.likelihood import LOG_TAU_1, LOG_TAU_2, first_point
from rhosim.estimators.trials.marginal import GRID_COLUMNS, log_marginal, rules_for
from rhosim.estimators.trials.terms import TrialTerms

NODES = 25
_DEPTH = 15.0  # how far the log density falls at the ends of the range


class Posterior(NamedTuple):
    reliability: float  # κ
    positions: Floats  # the nodes, as atanh(κρ)
    logs: Floats  # the log density of ρ at each
    grids: Floats  # the grid of SDs at each; empty unless asked for


@jit
def _settle(terms: TrialTerms, point: Point, position: float, reliability: float) -> tuple[Point, float]:
    """The SDs' mode at a position on the scale of atanh(κρ), and the log density there."""
    rho = max(-math.tanh(EDGE), min(math.tanh(EDGE), math.tanh(position) / reliability))
    mode = move(terms, point, math.atanh(rho), 0.0, 0.02)
    if not mode.is_settled:
        return mode, math.nan
    return mode, mode.value - 2 * math.log(math.cosh(position))


@jit
def posterior(terms: TrialTerms, with_grid: bool) -> Posterior:
    point, rho = first_point(terms)
    moments = paired_moments(terms.summary)
    true_sds = math.exp(point.nuisance[LOG_TAU_1] + point.nuisance[LOG_TAU_2])
    reliability = max(0.3, min(1 - 1e-8, true_sds / math.sqrt(moments.s11 * moments.s22)))
    limit = math.atanh(reliability)
    start = math.atanh(reliability * rho)
    point, highest = _settle(terms, point, start, reliability)

    # Walk each way until the density is negligible.
    ends = np.empty(2)
    for index, side in enumerate((-1.0, 1.0)):
        walker, position, height = point, start, highest
        step = 2 / math.sqrt(moments.people)
        while height > highest - _DEPTH and position * side < limit:
            position = max(-limit, min(limit, position + side * step))
            before = height
            walker, height = _settle(terms, walker, position, reliability)
            if before - height < 1:
                step *= 1.5
            elif before - height > _DEPTH / 3:
                step *= 0.5
            highest = max(highest, height)
        ends[index] = position
    low, high = ends[0], ends[1]

    # Visit the nodes outwards from the start, so that each search begins beside its answer.
    rules = rules_for(terms)
    positions = np.empty(NODES)
    for node in range(NODES - 1):  # np.linspace is slow to compile
        positions[node] = low + node * ((high - low) / (NODES - 1))
    positions[-1] = high
    logs = np.empty(NODES)
    grids = np.empty((NODES, rules.points if with_grid else 0, GRID_COLUMNS))
    middle = round((start - low) / (high - low) * (NODES - 1)) if high > low else 0
    for nodes in (range(middle, NODES, 1), range(middle - 1, -1, -1)):
        walker = point
        for node in nodes:
            walker, height = _settle(terms, walker, positions[node], reliability)
            if math.isnan(height):
                logs[node] = math.nan
            else:
                rho = max(-1.0, min(1.0, math.tanh(positions[node]) / reliability))
                logs[node] = log_marginal(terms, walker, rho, rules, grids[node])
    return Posterior(reliability, positions, logs, grids)
