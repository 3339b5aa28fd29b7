"""Brannick, Hall & Liu: a validity study among the hired, with an unreliable criterion and a prior."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le

from rhosim.engine.steps.definitions import Estimate, Model
from rhosim.engine.steps.streams import Draws
from rhosim.estimators import validity
from rhosim.estimators.correlation import critical_z
from rhosim.estimators.jit import Floats, Numbers
from rhosim.estimators.meta import hunter_schmidt
from rhosim.experiments.methods.pairs import add_pearson
from rhosim.experiments.models.normal_samples import centred_rows, standard_scatter
from rhosim.experiments.models.parameters import Correlation


@dataclass
class Parameters:
    """The n applicants highest on x are hired. With no earlier studies, the prior is known."""

    rho: Correlation
    n: Annotated[int, Ge(3), Le(20_000)]
    selection_ratio: Annotated[float, Ge(1e-6), Le(1)] = 1.0
    ryy: Annotated[float, Gt(0), Le(1)] = 1.0
    rho_sd: Annotated[float, Ge(0), Le(1)] = 0.0
    prior_studies: Annotated[int, Ge(0), Le(1000)] = 0


MODEL = Model("selection", Parameters, {"rho": "local_rho"}, 500, rows=("x", "y", "sd_ratio", "restricted_ryy"))
add_pearson(MODEL)


def _hired(draws: Draws, study: str, n: int, selection_ratio: float) -> Floats:
    """Given the best score that was turned down, those of the hired are independent draws from above it."""
    from scipy.special import ndtri

    rng, rejected = draws.generator(f"{study} x"), round(n / selection_ratio) - n
    tail = rng.beta(n + 1, rejected, (draws.size, 1)) if rejected else 1.0
    return -ndtri(tail * (rng.random((draws.size, n)) + 2.0**-54))  # type: ignore[no-any-return]


def _study(
    draws: Draws, study: str, sxx: Floats, n: int, rho: float, rho_sd: float, ryy: float
) -> tuple[Floats, Floats, Floats]:
    """Its true validity, its observed r and its Syy."""
    true = np.clip(rho + rho_sd * draws.normal(f"{study} rho"), -1, 1)
    noise = draws.normal(f"{study} slope"), draws.chi_square(f"{study} residual", n - 2)
    return true, *standard_scatter(true * math.sqrt(ryy), sxx, *noise)


def _restricted_ryy(rho: Floats, ryy: float, selection_ratio: float) -> Floats:
    """Selection shrinks the criterion's true variance, and leaves its error variance as it was."""
    cut = -NormalDist().inv_cdf(selection_ratio) if selection_ratio < 1 else -40.0
    mean_x = NormalDist().pdf(cut) / selection_ratio
    return 1 - (1 - ryy) / (1 - rho**2 * ryy * mean_x * (mean_x - cut))


@MODEL.gives("x", "pair_count", "pair_sxx", "sd_ratio", block=True)
def draw_hired(draws: Draws, n: int, selection_ratio: float) -> tuple[Floats, float, Floats, Floats]:
    x = _hired(draws, "local", n, selection_ratio)
    variance = x.var(axis=1, ddof=1)
    return x, float(n), (n - 1) * variance, np.sqrt(variance)


@MODEL.gives("local_rho", "pair_r", "pair_syy", "restricted_ryy", block=True)
def draw_local(
    draws: Draws, pair_sxx: Floats, n: int, rho: float, rho_sd: float, ryy: float, selection_ratio: float
) -> tuple[Floats, ...]:
    true, r, syy = _study(draws, "local", pair_sxx, n, rho, rho_sd, ryy)
    return true, r, syy, _restricted_ryy(true, ryy, selection_ratio)


@MODEL.gives("y")
def draw_y(
    rng: np.random.Generator, x: Floats, local_rho: float, ryy: float, pair_r: float, pair_sxx: float, pair_syy: float
) -> Floats:
    slope = local_rho * math.sqrt(ryy)
    mean = slope * x.mean() + math.sqrt((1 - slope**2) / len(x)) * rng.standard_normal()
    return centred_rows(pair_r, pair_sxx, pair_syy, x, rng.standard_normal(len(x)))[1] + mean  # type: ignore[no-any-return]


@MODEL.gives("unattenuated_r", block=True)
def draw_unattenuated(draws: Draws, local_rho: Floats, n: int) -> Floats:
    noise = draws.chi_square("ideal sxx", n - 1), draws.normal("ideal slope"), draws.chi_square("ideal residual", n - 2)
    return standard_scatter(local_rho, *noise)[0]


@MODEL.gives("earlier_sxx", block=True)
def draw_earlier_hired(draws: Draws, n: int, selection_ratio: float, prior_studies: int) -> Floats:
    variances = [_hired(draws, f"earlier {j}", n, selection_ratio).var(axis=1) for j in range(prior_studies)]
    return n * np.reshape(variances, (prior_studies, draws.size)).T


@MODEL.gives("prior_mean", "prior_sd", block=True)
def draw_prior(
    draws: Draws, earlier_sxx: Floats, n: int, rho: float, rho_sd: float, ryy: float, selection_ratio: float
) -> tuple[Numbers, Numbers]:
    """A meta-analysis of earlier studies like the local one, each corrected. The mean's own error widens the prior."""
    corrected = []
    for j, sxx in enumerate(earlier_sxx.T):
        true, r, _ = _study(draws, f"earlier {j}", sxx.copy(), n, rho, rho_sd, ryy)
        corrected.append(validity.raju(r, n, _restricted_ryy(true, ryy, selection_ratio), np.sqrt(sxx / (n - 1))))
    if not corrected:
        return rho, rho_sd
    estimates, variances = np.transpose(corrected, (1, 2, 0))
    pooled = hunter_schmidt(estimates, np.ones(len(corrected)), np.maximum(variances, 1e-12).mean(axis=1)[:, None])
    return pooled.mean, np.sqrt(pooled.tau2 + pooled.variance)


@MODEL.estimator(block=True)
def unattenuated(unattenuated_r: Floats) -> Floats:
    """Pearson's r in as many unselected people, with a perfect criterion."""
    return unattenuated_r


@MODEL.estimator(block=True)
def raju(
    pair_r: Floats,
    pair_count: Numbers,
    restricted_ryy: Numbers,
    sd_ratio: Numbers,
    level: float,
    rxx: Annotated[float, Gt(0), Le(1)] = 1.0,
) -> Estimate:
    """The local r, corrected for range restriction and unreliability by Raju et al. (1991)."""
    return _wald(*validity.raju(pair_r, pair_count, restricted_ryy, sd_ratio, rxx), level)


@MODEL.estimator(block=True)
def prior_only(prior_mean: Numbers, prior_sd: Numbers, size: int, level: float) -> Estimate:
    """The meta-analytic mean, with the prior's interval."""
    return _wald(np.full(size, prior_mean), np.full(size, prior_sd) ** 2, level)


@MODEL.estimator(block=True)
def empirical_bayes(
    pair_r: Floats,
    pair_count: Numbers,
    restricted_ryy: Numbers,
    sd_ratio: Numbers,
    prior_mean: Numbers,
    prior_sd: Numbers,
    level: float,
    rxx: Annotated[float, Gt(0), Le(1)] = 1.0,
) -> Estimate:
    """The corrected local r and the prior, each weighted by its precision."""
    estimate, variance = validity.raju(pair_r, pair_count, restricted_ryy, sd_ratio, rxx)
    with np.errstate(invalid="ignore"):
        return _wald(*validity.empirical_bayes(estimate, np.maximum(variance, 0), prior_mean, prior_sd**2), level)


@np.errstate(invalid="ignore")
def _wald(estimate: Floats, variance: Floats, level: float) -> Estimate:
    """A correction can pass ±1 where r is higher than the reliabilities allow."""
    beyond = abs(estimate) >= 1
    se = np.where(beyond, np.nan, np.sqrt(variance))
    found, low, high = (np.clip(estimate + sign * np.nan_to_num(se) * critical_z(level), -1, 1) for sign in (0, -1, 1))
    return Estimate(
        found, se, low + 0 * se, high + 0 * se, None, np.where(beyond, "boundary", "") if beyond.any() else None
    )
