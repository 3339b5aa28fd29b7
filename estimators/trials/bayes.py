"""Summaries of the posterior of the true scores' correlation."""

import math

import numpy as np

from rhosim.estimators.jit import Floats, Integers, jit, jit_sums
from rhosim.estimators.numerics.elementary import decay
from rhosim.estimators.status import BOUNDARY, NOT_CONVERGED, NOT_IDENTIFIED, OK
from rhosim.estimators.trials.posterior import NODES, posterior
from rhosim.estimators.trials.reml import CI_HIGH, CI_LOW, ESTIMATE, SE, is_identified
from rhosim.estimators.trials.terms import terms_of, with_priors

POINTS = ("median", "mean", "mode", "smoothed_mode")
_MEDIAN, _MEAN, _MODE, _SMOOTHED_MODE = range(len(POINTS))
P_VALUE = CI_HIGH + 1
_FINER = 16  # fine points to a node
_NEIGHBOURS = 6  # the nodes from which each is interpolated
_DRAWS_IN_THE_POST = 10_400


def _interpolation() -> tuple[Integers, Floats]:
    """For each fine point, the first of its neighbouring nodes, and their Lagrange weights."""
    fine = np.arange((NODES - 1) * _FINER + 1) / _FINER
    nodes = range(_NEIGHBOURS)
    first = np.clip(fine.astype(np.int64) - _NEIGHBOURS // 2 + 1, 0, NODES - _NEIGHBOURS)
    weights = [np.prod([(fine - first - k) / (j - k) for k in nodes if k != j], axis=0) for j in nodes]
    return first, np.array(weights).T.copy()


_FIRST, _WEIGHTS = _interpolation()


@jit
def density(reliability: float, positions: Floats, logs: Floats) -> tuple[Floats, Floats, Floats]:
    """Closely spaced values of ρ, the density at each, and the probability that Simpson's rule gives each."""
    count = len(_FIRST)
    highest = logs.max()
    total = 0.0
    rhos, heights, masses = np.empty(count), np.empty(count), np.empty(count)
    spacing = (positions[-1] - positions[0]) / (count - 1)
    odds = math.exp(2 * positions[0])
    growth = math.exp(2 * spacing)
    for i in range(count):
        height = 0.0
        for k in range(_NEIGHBOURS):
            height += _WEIGHTS[i, k] * (logs[_FIRST[i] + k] - highest)
        rhos[i] = max(-1.0, min(1.0, (odds - 1) / (odds + 1) / reliability))
        heights[i] = math.exp(height)
        if i == 0 or i == count - 1:
            weight = 1
        elif i % 2 == 1:
            weight = 4
        else:
            weight = 2
        masses[i] = weight * spacing / 3 * heights[i] * 4 * odds / (odds + 1) ** 2 / reliability
        total += masses[i]
        odds *= growth
    for i in range(count):
        heights[i] /= total
        masses[i] /= total
    return rhos, heights, masses


@jit
def _quantile(rhos: Floats, heights: Floats, masses: Floats, share: float) -> float:
    below = 0.0
    i = 0
    while True:
        left = masses[i] * (0.5 if i > 0 else 1.0)
        panel = left + masses[i + 1] + masses[i + 2] * (0.5 if i + 3 < len(rhos) else 1.0)
        if below + panel >= share or i + 3 == len(rhos):
            break
        below += panel
        i += 2
    part = min(1.0, (share - below) / panel)
    first, last = heights[i], heights[i + 2]  # the density is straight here
    along = part * (first + last) / (first + math.sqrt(first**2 + part * (last**2 - first**2)))
    return float(rhos[i] + (rhos[i + 2] - rhos[i]) * along)


@jit
def _two_tails(rhos: Floats, heights: Floats, value: float) -> float:
    """Twice the probability on the far side of a value, with the density straight between the points."""
    below = above = 0.0
    for i in range(len(rhos) - 1):
        if rhos[i] < rhos[i + 1]:
            cut = max(rhos[i], min(rhos[i + 1], value))
            height = heights[i] + (heights[i + 1] - heights[i]) * (cut - rhos[i]) / (rhos[i + 1] - rhos[i])
            below += (cut - rhos[i]) * (heights[i] + height)
            above += (rhos[i + 1] - cut) * (heights[i + 1] + height)
    return 2 * min(below, above) / (below + above)


@jit
def _mode(rhos: Floats, heights: Floats) -> float:
    i = heights.argmax()
    if i == 0 or i == len(rhos) - 1:
        return math.copysign(1.0, rhos[i]) if abs(rhos[i]) > 1 - 1e-9 else rhos[i]
    before = (heights[i] - heights[i - 1]) / (rhos[i] - rhos[i - 1])
    after = (heights[i + 1] - heights[i]) / (rhos[i + 1] - rhos[i])
    return float((rhos[i - 1] + rhos[i]) / 2 + (rhos[i + 1] - rhos[i - 1]) / 2 * before / (before - after))


@jit_sums
def _smoothed(rhos: Floats, masses: Floats, at: float, bandwidth: float) -> tuple[float, float, float]:
    """The smoothed density, and its first two derivatives in bandwidths."""
    height = slope = bend = 0.0
    for i in range(len(rhos)):
        distance = (rhos[i] - at) * (1 / bandwidth)
        weight = masses[i] * decay(distance * distance / 2)
        height += weight
        slope += weight * distance
        bend += weight * (distance * distance - 1)
    return height, slope, bend


@jit
def _smoothed_mode(rhos: Floats, heights: Floats, masses: Floats, sd: float) -> float:
    """The peak of R's `density` of as many draws as the post takes: a normal kernel with Silverman's bandwidth."""
    quartiles = _quantile(rhos, heights, masses, 0.75) - _quantile(rhos, heights, masses, 0.25)
    bandwidth = 0.9 * min(sd, quartiles / 1.34) * _DRAWS_IN_THE_POST**-0.2
    peak = _mode(rhos, heights)
    for _ in range(100):
        _, slope, bend = _smoothed(rhos, masses, peak, bandwidth)
        step = max(-1.0, min(1.0, -slope / bend)) if bend < 0 else math.copysign(0.5, slope)
        peak += step * bandwidth
        if abs(step) < 1e-5:
            break
    return peak


@jit
def bayes(
    summaries: Floats, common: bool, prior_sd: float, point: int, level: float, null_value: float
) -> tuple[Floats, Integers]:
    """Rows of estimates (`point` indexes POINTS), SDs, the ends of central intervals and p-values; and the statuses."""
    found = np.full((5, len(summaries)), math.nan)
    statuses = np.empty(len(summaries), np.int64)
    for i in range(len(summaries)):
        if not is_identified(summaries[i], common):
            statuses[i] = NOT_IDENTIFIED
            continue
        terms = with_priors(terms_of(summaries[i], common), prior_sd)
        reliability, positions, logs, _ = posterior(terms, False)
        if not math.isfinite(logs.sum()):
            statuses[i] = NOT_CONVERGED
            continue
        rhos, heights, masses = density(reliability, positions, logs)
        mean = variance = 0.0
        for j in range(len(rhos)):
            mean += masses[j] * rhos[j]
        for j in range(len(rhos)):
            variance += masses[j] * (rhos[j] - mean) ** 2
        sd = math.sqrt(variance)
        if point == _MEDIAN:
            estimate = _quantile(rhos, heights, masses, 0.5)
        elif point == _MEAN:
            estimate = mean
        elif point == _MODE:
            estimate = _mode(rhos, heights)
        else:
            estimate = _smoothed_mode(rhos, heights, masses, sd)
        found[ESTIMATE, i] = estimate
        found[SE, i] = sd
        found[CI_LOW, i] = _quantile(rhos, heights, masses, 0.5 - level / 2)
        found[CI_HIGH, i] = _quantile(rhos, heights, masses, 0.5 + level / 2)
        found[P_VALUE, i] = _two_tails(rhos, heights, null_value)
        statuses[i] = BOUNDARY if abs(estimate) == 1 else OK
    return found, statuses
