"""Estimators of a validity from a study among the hired, and from a prior."""

from typing import Annotated

import numpy as np
from annotated_types import Gt, Le

from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.outcomes import BOUNDARY, OK
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators import validity
from rhosim.estimators.correlation import critical_z
from rhosim.estimators.jit import Floats, Numbers
from rhosim.estimators.numerics.grids import two_sided
from rhosim.experiments.registry import REGISTRY


@REGISTRY.estimator(form=VECTORISED)
def unattenuated(unattenuated_r: Floats) -> Floats:
    """Pearson's r in as many unselected people, with a perfect criterion."""
    return unattenuated_r


@REGISTRY.estimator(form=VECTORISED)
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


@REGISTRY.estimator(form=VECTORISED)
def prior_only(prior_mean: Numbers, prior_sd: Numbers, size: int, level: float) -> Estimate:
    """The meta-analytic mean, with the prior's interval."""
    return _wald(np.full(size, prior_mean), np.full(size, prior_sd) ** 2, level)


@REGISTRY.estimator(form=VECTORISED)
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


@REGISTRY.reduction("predictive_mean", "predictive_sd", "predictive_df", form=VECTORISED)
def known_prior(prior_mean: Numbers, prior_sd: Numbers) -> tuple[Numbers, Numbers, float]:
    return prior_mean, prior_sd, np.inf


@REGISTRY.estimator("posterior", form=VECTORISED)
def validity_posterior(
    pair_r: Floats,
    pair_count: Numbers,
    restricted_ryy: Numbers,
    sd_ratio: Numbers,
    predictive_mean: Numbers,
    predictive_sd: Numbers,
    predictive_df: Numbers,
    level: float,
    null_value: float,
    use_prior: bool = True,
    rxx: Annotated[float, Gt(0), Le(1)] = 1.0,
) -> Estimate:
    """The posterior mean, from the likelihood of the local r. Its `se` is the posterior SD."""
    study = validity.Study(pair_r, pair_count, restricted_ryy, sd_ratio, rxx)
    grid = validity.posterior(study, predictive_mean, predictive_sd if use_prior else np.inf, predictive_df)
    low, high = grid.quantile(0.5 - level / 2), grid.quantile(0.5 + level / 2)
    return Estimate(grid.mean(), grid.sd(), low, high, two_sided(grid.share_below(null_value)))


@np.errstate(invalid="ignore")
def _wald(estimate: Floats, variance: Floats, level: float) -> Estimate:
    """A correction can pass ±1 where r is higher than the reliabilities allow."""
    beyond = abs(estimate) >= 1
    se = np.where(beyond, np.nan, np.sqrt(variance))
    margin = se * critical_z(level)
    low, high = np.clip(estimate - margin, -1, 1), np.clip(estimate + margin, -1, 1)
    statuses = np.where(beyond, BOUNDARY, OK) if beyond.any() else None
    return Estimate(np.clip(estimate, -1, 1), se, low, high, None, statuses)
