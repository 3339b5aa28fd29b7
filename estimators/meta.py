"""Random-effects meta-analysis of effects with known sampling variances. Studies lie along the last axis."""

from typing import NamedTuple

import numpy as np

from rhosim.estimators.jit import Flags, Floats
from rhosim.estimators.numerics.grids import Mixture, grid_over

TAU_SCALE = 0.2  # of the half-normal prior on τ
_TAUS = 40


class Pooled(NamedTuple):
    """The mean true effect, the variance of that estimate, and the variance of the true effects."""

    mean: Floats
    variance: Floats
    tau2: Floats


def variances_of_r(rs: Floats, sizes: Floats) -> Floats:
    """Taken at the mean r, or extreme studies would look the most precise."""
    return np.asarray((1 - np.average(rs, axis=-1, weights=sizes, keepdims=True) ** 2) ** 2 / (sizes - 1))


def hunter_schmidt(effects: Floats, sizes: Floats, variances: Floats) -> Pooled:
    """The mean weighted by sample size, and the observed variance less that of the errors (Hunter & Schmidt, 1990).

    As in metafor, those two variances are weighted by precision.
    """
    weights = np.broadcast_to(1 / variances, effects.shape)
    centre = np.average(effects, axis=-1, weights=weights, keepdims=True)
    observed = np.average((effects - centre) ** 2, axis=-1, weights=weights)
    error = 1 / weights.mean(axis=-1)
    tau2 = np.maximum(observed - error, 0)
    shares = sizes / sizes.sum(axis=-1, keepdims=True)
    variance = (shares**2 * (variances + tau2[..., None])).sum(axis=-1)
    return Pooled(np.average(effects, axis=-1, weights=sizes), variance, tau2)


def dersimonian_laird(effects: Floats, variances: Floats) -> Pooled:
    weights = 1 / variances
    tau2 = (misfit(effects, variances) - effects.shape[-1] + 1) / _spare_weight(weights)
    return _given(effects, variances, np.maximum(0.0, tau2))


def reml(effects: Floats, variances: Floats) -> Pooled:
    """The restricted likelihood can have more than one peak, so a grid finds the highest and bisection its top."""

    def is_rising(tau2: Floats) -> Flags:
        weights = 1 / (variances + tau2[..., None])
        pulls = _gaps(effects, weights) * weights
        return np.asarray(_dot(pulls, pulls) > _spare_weight(weights))

    largest = 2 * np.ptp(effects, axis=-1) ** 2 + variances.max(axis=-1)
    grid = np.insert(np.geomspace(variances.min(axis=-1) / 1000, largest, 40), 0, 0.0, axis=0)
    best = np.argmax(
        [_restricted_likelihood(effects, variances, np.asarray(tau2)) for tau2 in grid], axis=0, keepdims=True
    )
    low, high = (np.take_along_axis(grid, np.clip(best + step, 0, len(grid) - 1), axis=0)[0] for step in (-1, 1))
    for _ in range(45):
        middle = np.asarray((low + high) / 2)
        rising = is_rising(middle)
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return _given(effects, variances, low)


def misfit(effects: Floats, variances: Floats) -> Floats:
    """The weighted sum of squares. With the sampling variances alone it is Cochran's Q."""
    weights = 1 / variances
    return np.asarray((weights * _gaps(effects, weights) ** 2).sum(axis=-1))


def share_between(variances: Floats, tau2: float) -> float:
    """I², with the typical sampling variance of Higgins & Thompson (2002)."""
    return float(tau2 / (tau2 + (variances.shape[-1] - 1) / _spare_weight(1 / variances)))


def posterior(effects: Floats, variances: Floats) -> tuple[Mixture, Floats]:
    """The mean's posterior, with a flat prior on it and a half-normal one on τ; and each component's τ²."""

    def log_density(taus: Floats) -> Floats:
        heights = [_restricted_likelihood(effects, variances, tau**2) for tau in _along_the_grid(taus)]
        return np.asarray(np.stack(heights, axis=-1) - (taus / TAU_SCALE) ** 2 / 2)

    largest = np.asarray(7 * TAU_SCALE + np.ptp(effects, axis=-1))
    taus, weights = grid_over(log_density, np.zeros_like(largest), largest, _TAUS)
    given = [_given(effects, variances, tau**2)[:2] for tau in _along_the_grid(taus)]
    means, mean_variances = (np.stack(values, axis=-1) for values in zip(*given, strict=True))
    return Mixture(weights, means, mean_variances), taus**2


def next_study(of_the_mean: Mixture, tau2: Floats) -> Mixture:
    """The posterior of a further study's true effect."""
    return of_the_mean._replace(variances=of_the_mean.variances + tau2)


def as_students_t(mixture: Mixture) -> tuple[Floats, Floats, Floats]:
    """The mean, SD and degrees of freedom of the t distribution with the same moments."""
    mean, variance, kurtosis = mixture.moments()
    return mean, np.sqrt(variance), 4 + 6 / np.maximum(kurtosis - 3, 1e-6)


def _along_the_grid(points: Floats) -> list[Floats]:
    return [points[..., place] for place in range(points.shape[-1])]


def _restricted_likelihood(effects: Floats, variances: Floats, tau2: Floats) -> Floats:
    """Its logarithm, but for a constant."""
    weights = 1 / (variances + np.asarray(tau2)[..., None])
    gaps = _gaps(effects, weights)
    spent = np.log(weights.sum(axis=-1)) + _dot(weights, gaps, gaps)
    return np.asarray((np.log(weights, out=weights).sum(axis=-1) - spent) / 2)


def _dot(*factors: Floats) -> Floats:
    """The sum of their product over the studies, without an array to hold it."""
    return np.asarray(np.einsum(",".join(["...k"] * len(factors)) + "->...", *factors))


def _gaps(effects: Floats, weights: Floats) -> Floats:
    return np.asarray(effects - (_dot(weights, effects) / weights.sum(axis=-1))[..., None])


def _spare_weight(weights: Floats) -> Floats:
    """The total weight, less what estimating the mean uses up."""
    return np.asarray(weights.sum(axis=-1) - _dot(weights, weights) / weights.sum(axis=-1))


def _given(effects: Floats, variances: Floats, tau2: Floats) -> Pooled:
    weights = 1 / (variances + np.asarray(tau2)[..., None])
    total = weights.sum(axis=-1)
    return Pooled(_dot(weights, effects) / total, 1 / total, tau2)
