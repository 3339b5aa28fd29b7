"""Random-effects meta-analysis of effects with known sampling variances. Studies lie along the last axis."""

from typing import NamedTuple

import numpy as np

from rhosim.estimators.jit import Flags, Floats


class Pooled(NamedTuple):
    """The mean true effect, the variance of that estimate, and the variance of the true effects."""

    mean: Floats
    variance: Floats
    tau2: Floats


def hunter_schmidt(effects: Floats, sizes: Floats, variances: Floats) -> Pooled:
    """The mean weighted by sample size, and the observed variance less that of the errors (Hunter & Schmidt, 1990).

    As in metafor, those two variances are weighted by precision.
    """
    weights = np.broadcast_to(1 / variances, effects.shape)
    centre = np.average(effects, axis=-1, weights=weights, keepdims=True)
    observed = np.average((effects - centre) ** 2, axis=-1, weights=weights)
    error = 1 / weights.mean(axis=-1)
    total = np.maximum(observed, error)
    return Pooled(np.average(effects, axis=-1, weights=sizes), total / effects.shape[-1], total - error)


def dersimonian_laird(effects: Floats, variances: Floats) -> Pooled:
    weights = 1 / variances
    q = (weights * _gaps(effects, weights) ** 2).sum(axis=-1)
    tau2 = (q - effects.shape[-1] + 1) / _spare_weight(weights)
    return _given(effects, variances, np.maximum(0.0, tau2))


def reml(effects: Floats, variances: Floats) -> Pooled:
    """The restricted likelihood can have more than one peak, so a grid finds the highest and bisection its top."""

    def height(tau2: Floats) -> Floats:
        weights = 1 / (variances + tau2[..., None])
        misfit = (weights * _gaps(effects, weights) ** 2).sum(axis=-1)
        return np.asarray(np.log(weights).sum(axis=-1) - np.log(weights.sum(axis=-1)) - misfit)

    def is_rising(tau2: Floats) -> Flags:
        weights = 1 / (variances + tau2[..., None])
        return np.asarray(((weights * _gaps(effects, weights)) ** 2).sum(axis=-1) > _spare_weight(weights))

    largest = 2 * np.ptp(effects, axis=-1) ** 2 + variances.max(axis=-1)
    grid = np.insert(np.geomspace(variances.min(axis=-1) / 1000, largest, 40), 0, 0.0, axis=0)
    best = np.argmax([height(np.asarray(tau2)) for tau2 in grid], axis=0, keepdims=True)
    low, high = (np.take_along_axis(grid, np.clip(best + step, 0, len(grid) - 1), axis=0)[0] for step in (-1, 1))
    for _ in range(45):
        middle = np.asarray((low + high) / 2)
        rising = is_rising(middle)
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return _given(effects, variances, low)


def _gaps(effects: Floats, weights: Floats) -> Floats:
    mean = (weights * effects).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
    return np.asarray(effects - mean)


def _spare_weight(weights: Floats) -> Floats:
    """The total weight, less what estimating the mean uses up."""
    return np.asarray(weights.sum(axis=-1) - (weights**2).sum(axis=-1) / weights.sum(axis=-1))


def _given(effects: Floats, variances: Floats, tau2: Floats) -> Pooled:
    weights = 1 / (variances + tau2[..., None])
    return Pooled(np.average(effects, axis=-1, weights=weights), 1 / weights.sum(axis=-1), tau2)
