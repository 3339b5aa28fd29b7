"""Brannick, Hall & Liu: a validity study among the hired, with an unreliable criterion and a prior."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le
lazy from scipy.special import ndtri

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.registry import gives
from rhosim.estimators import meta, validity
from rhosim.estimators.jit import Floats, Numbers
from rhosim.experiments.models.normal_samples import centred_rows, standard_scatter
from rhosim.experiments.models.parameters import Correlation
from rhosim.experiments.registry import REGISTRY


@dataclass
class Parameters:
    """The n applicants highest on x are hired. With no earlier studies, the prior is known."""

    rho: Correlation
    n: Annotated[int, Ge(3), Le(20_000)]
    selection_ratio: Annotated[float, Ge(1e-6), Le(1)] = 1.0
    ryy: Annotated[float, Gt(0), Le(1)] = 1.0
    rho_sd: Annotated[float, Ge(0), Le(1)] = 0.0
    prior_studies: Annotated[int, Ge(0), Le(1000)] = 0


MODEL = REGISTRY.model(
    Model("selection", Parameters, {"rho": "local_rho"}, 500, rows=("x", "y", "sd_ratio", "restricted_ryy"))
)


def _hired(draws: Draws, study: str, n: int, selection_ratio: float) -> Floats:
    """Given the best score that was turned down, those of the hired are independent draws from above it."""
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


@gives(MODEL, "x", "pair_count", "pair_sxx", "sd_ratio", form=VECTORISED)
def draw_hired(draws: Draws, n: int, selection_ratio: float) -> tuple[Floats, float, Floats, Floats]:
    x = _hired(draws, "local", n, selection_ratio)
    variance = x.var(axis=1, ddof=1)
    return x, float(n), (n - 1) * variance, np.sqrt(variance)


@gives(MODEL, "local_rho", "pair_r", "pair_syy", "restricted_ryy", form=VECTORISED)
def draw_local(
    draws: Draws, pair_sxx: Floats, n: int, rho: float, rho_sd: float, ryy: float, selection_ratio: float
) -> tuple[Floats, ...]:
    true, r, syy = _study(draws, "local", pair_sxx, n, rho, rho_sd, ryy)
    return true, r, syy, _restricted_ryy(true, ryy, selection_ratio)


@gives(MODEL, "y", form=COMPILED)
def draw_y(
    rng: np.random.Generator, x: Floats, local_rho: float, ryy: float, pair_r: float, pair_sxx: float, pair_syy: float
) -> Floats:
    slope = local_rho * math.sqrt(ryy)
    mean = slope * x.mean() + math.sqrt((1 - slope**2) / len(x)) * rng.standard_normal()
    return centred_rows(pair_r, pair_sxx, pair_syy, x, rng.standard_normal(len(x)))[1] + mean


@gives(MODEL, "unattenuated_r", form=VECTORISED)
def draw_unattenuated(draws: Draws, local_rho: Floats, n: int) -> Floats:
    noise = draws.chi_square("ideal sxx", n - 1), draws.normal("ideal slope"), draws.chi_square("ideal residual", n - 2)
    return standard_scatter(local_rho, *noise)[0]


@gives(MODEL, "earlier_sxx", form=VECTORISED)
def draw_earlier_hired(draws: Draws, n: int, selection_ratio: float, prior_studies: int) -> Floats:
    variances = [_hired(draws, f"earlier {j}", n, selection_ratio).var(axis=1) for j in range(prior_studies)]
    return n * np.reshape(variances, (prior_studies, draws.size)).T


def _earlier_studies(
    draws: Draws, earlier_sxx: Floats, n: int, rho: float, rho_sd: float, ryy: float, selection_ratio: float
) -> validity.Study:
    """Studies like the local one, along the last axis."""
    drawn = [_study(draws, f"earlier {j}", sxx.copy(), n, rho, rho_sd, ryy) for j, sxx in enumerate(earlier_sxx.T)]
    true, r, _ = np.transpose(drawn, (1, 2, 0))
    return validity.Study(r, n, _restricted_ryy(true, ryy, selection_ratio), np.sqrt(earlier_sxx / (n - 1)))


@gives(MODEL, "prior_mean", "prior_sd", form=VECTORISED)
def draw_prior(
    draws: Draws, earlier_sxx: Floats, n: int, rho: float, rho_sd: float, ryy: float, selection_ratio: float
) -> tuple[Numbers, Numbers]:
    """The paper's meta-analysis of the earlier studies, each corrected. The mean's own error widens the prior."""
    if not earlier_sxx.size:
        return rho, rho_sd
    estimates, variances = validity.raju(*_earlier_studies(draws, earlier_sxx, n, rho, rho_sd, ryy, selection_ratio))
    pooled = meta.hunter_schmidt(
        estimates, np.ones(estimates.shape[1]), np.maximum(variances, 1e-12).mean(axis=1)[:, None]
    )
    return pooled.mean, np.sqrt(pooled.tau2 + pooled.variance)


@gives(MODEL, "predictive_mean", "predictive_sd", "predictive_df", form=VECTORISED)
def draw_predictive(
    draws: Draws, earlier_sxx: Floats, n: int, rho: float, rho_sd: float, ryy: float, selection_ratio: float
) -> tuple[Numbers, Numbers, Numbers]:
    """What the same studies say of a further one, with their mean and τ integrated out."""
    if not earlier_sxx.size:
        return rho, rho_sd, np.inf
    studies = _earlier_studies(draws, earlier_sxx, n, rho, rho_sd, ryy, selection_ratio)
    return meta.as_students_t(meta.next_study(*meta.posterior(*validity.linearised(studies))))
