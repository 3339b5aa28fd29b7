"""Random-effects meta-analysis of effects with known sampling variances."""

from typing import NamedTuple

import numpy as np

from rhosim.estimators.jit import Floats


class Pooled(NamedTuple):
    """The mean true effect, the variance of that estimate, and the variance of the true effects."""

    mean: Floats
    variance: Floats
    tau2: Floats


def hunter_schmidt(effects: Floats, sizes: Floats, variances: Floats) -> Pooled:
    """The mean weighted by sample size, and the observed variance less that of the errors (Hunter & Schmidt, 1990).

    As in metafor, those two variances are weighted by precision. Studies lie along the last axis.
    """
    weights = np.broadcast_to(1 / variances, effects.shape)
    centre = np.average(effects, axis=-1, weights=weights, keepdims=True)
    observed = np.average((effects - centre) ** 2, axis=-1, weights=weights)
    error = 1 / weights.mean(axis=-1)
    total = np.maximum(observed, error)
    return Pooled(np.average(effects, axis=-1, weights=sizes), total / effects.shape[-1], total - error)


def dersimonian_laird(effects: Floats, variances: Floats) -> Pooled:
    weights = 1 / variances
    q = weights @ (effects - np.average(effects, weights=weights)) ** 2
    tau2 = (q - len(effects) + 1) / (weights.sum() - weights @ weights / weights.sum())
    return _given(effects, variances, max(0.0, tau2))


def reml(effects: Floats, variances: Floats) -> Pooled:
    """The restricted likelihood can have more than one peak, so a grid finds the highest and bisection its top."""

    def height_and_slope(tau2: float) -> tuple[float, float]:
        weights = 1 / (variances + tau2)
        gaps = effects - np.average(effects, weights=weights)
        pulls = weights * gaps
        height = np.log(weights).sum() - np.log(weights.sum()) - pulls @ gaps
        slope = pulls @ pulls - weights.sum() + weights @ weights / weights.sum()
        return height, slope

    grid = np.append(0, np.geomspace(variances.min() / 1000, 2 * np.ptp(effects) ** 2 + variances.max(), 40))
    heights = [height for height, _ in map(height_and_slope, grid)]
    best = int(np.argmax(heights))
    low, high = grid[max(0, best - 1)], grid[min(len(grid) - 1, best + 1)]
    for _ in range(45):
        middle = (low + high) / 2
        _, slope = height_and_slope(middle)
        if slope > 0:
            low = middle
        else:
            high = middle
    return _given(effects, variances, low)


def _given(effects: Floats, variances: Floats, tau2: float) -> Pooled:
    weights = 1 / (variances + tau2)
    return Pooled(np.asarray(np.average(effects, weights=weights)), 1 / weights.sum(), np.asarray(tau2))
