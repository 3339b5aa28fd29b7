"""People's true scores: each estimator pulls their means towards the population's, as μ + B (means - μ)."""

import math

import numpy as np

from rhosim.estimators.jit import Floats, jit
from rhosim.estimators.numerics.symmetric import Symmetric, times
from rhosim.estimators.status import BOUNDARY, OK
from rhosim.estimators.trials.data import (
    TRIALS,
    WITHIN,
    WITHIN_DF,
    People,
    group_of,
    paired_moments,
    people_for,
    summary_of,
)
from rhosim.estimators.trials.likelihood import population_mean, precision
from rhosim.estimators.trials.marginal import GRID_COLUMNS, NOISE_1, NOISE_2, TAU_1, TAU_2, WEIGHT
from rhosim.estimators.trials.moments import true_covariance
from rhosim.estimators.trials.posterior import NODES, posterior
from rhosim.estimators.trials.reml import fit
from rhosim.estimators.trials.terms import TrialTerms, terms_of, with_priors

_RHO = GRID_COLUMNS  # `variances` has a grid's columns and then this one
_OFFSET = 2  # the column of a map that follows B


@jit
def _average_maps(terms: TrialTerms, variances: Floats, centred: bool) -> Floats:
    """For each group, B and μ - Bμ as a 2 × 3 array, averaged over rows of (τ1, τ2, σ1², σ2², weight, ρ)."""
    groups = terms.summary[1:]
    maps = np.zeros((len(groups), 2, 3))
    for row in variances:
        tau_1, tau_2, rho = row[TAU_1], row[TAU_2], row[_RHO]
        noise = row[NOISE_1], row[NOISE_2]
        weight = row[WEIGHT]
        true = Symmetric(tau_1**2, tau_2**2, rho * tau_1 * tau_2)
        determinant = (tau_1 * tau_2) ** 2 * (1 - rho * rho)
        mean_1 = mean_2 = 0.0
        if not centred:
            mean_1, mean_2, _ = population_mean(terms, true, determinant, noise)
        means = mean_1, mean_2
        for g in range(len(groups)):
            p, _ = precision(true, determinant, groups[g, TRIALS] / noise[0], groups[g, TRIALS + 1] / noise[1])
            shrinkage = times(p, true.xx, true.xy), times(p, true.xy, true.yy)
            for k in range(2):
                first, second = shrinkage[k]
                maps[g, k, 0] += weight * first
                maps[g, k, 1] += weight * second
                maps[g, k, _OFFSET] += weight * (means[k] - first * mean_1 - second * mean_2)
    return maps


def _scores(people: People, terms: TrialTerms, variances: Floats, centre: Floats | None = None) -> Floats:
    """`centre` stands for the population's means; by default they are estimated given the variances."""
    scale = np.array(terms.scale)
    origin = np.array(terms.centre) if centre is None else centre
    maps = _average_maps(terms, variances, centre is not None)[group_of(people)]
    standard = np.where(people.trials > 0, (people.means - origin) / scale, 0.0)
    shrunken = np.einsum("pkj,pj->pk", maps[:, :, :_OFFSET], standard) + maps[:, :, _OFFSET]
    return np.asarray(origin + scale * shrunken)


def shrinkage_matrix(summary: Floats, floor: float = 0.0) -> Floats:
    """B = Σ (Σ + the errors' covariance)⁻¹, for a person with the average error."""
    xx, yy, xy = true_covariance(summary, floor)
    true = np.array([[xx, xy], [xy, yy]])
    moments = paired_moments(summary)
    return np.asarray(true @ np.linalg.inv(true + np.diag([moments.error_1, moments.error_2])))


def moment_scores(people: People, multivariate: bool, floor: float = 0.0) -> Floats:
    summary = summary_of(people)
    terms = terms_of(summary, False)
    if multivariate:
        true = true_covariance(summary, floor)
    else:
        moments = paired_moments(summary)
        true = Symmetric(max(moments.s11 - moments.error_1, floor), max(moments.s22 - moments.error_2, floor), 0.0)
    taus = np.sqrt([true.xx, true.yy]) / terms.scale
    noise = np.maximum(terms.summary[0, WITHIN : WITHIN + 2] / summary[0, WITHIN_DF : WITHIN_DF + 2], 1e-30)
    rho = 0.0 if true.xy == 0 else true.xy / math.sqrt(true.xx) / math.sqrt(true.yy)
    has_both = people.trials.all(axis=1)
    return _scores(people, terms, np.array([[*taus, *noise, 1.0, rho]]), people.means[has_both].mean(axis=0))


def reml_scores(people: People, common: bool) -> Floats:
    """The best linear unbiased predictions."""
    people = people_for(people, common)
    terms = terms_of(summary_of(people), common)
    found = fit(terms, math.nan)
    tau_1, sd_1, tau_2, sd_2 = np.exp(np.add(found.point.nuisance, found.point.step))
    if common:
        sd_2 = sd_1
    rho = found.estimate if found.status in (OK, BOUNDARY) else 0.0
    return _scores(people, terms, np.array([[tau_1, tau_2, sd_1**2, sd_2**2, 1.0, rho]]))


def bayes_scores(people: People, common: bool, prior_sd: float) -> Floats:
    """The posterior means."""
    people = people_for(people, common)
    terms = with_priors(terms_of(summary_of(people), common), prior_sd)
    reliability, positions, logs, grids = posterior(terms, True)
    if np.isnan(logs).any():  # a node did not settle, and its grid was never filled
        return np.full(people.means.shape, math.nan)
    simpson = np.array([1, *(4 if node % 2 == 1 else 2 for node in range(1, NODES - 1)), 1])
    node_weights = simpson / np.cosh(positions) ** 2
    log_weights = grids[:, :, WEIGHT]
    grids[:, :, WEIGHT] = np.exp(log_weights - log_weights.max()) * node_weights[:, None]
    rhos = np.clip(np.tanh(positions) / reliability, -1, 1)
    variances = np.column_stack([grids.reshape(-1, GRID_COLUMNS), np.repeat(rhos, grids.shape[1])])
    variances = variances[variances[:, WEIGHT] > 1e-6 * variances[:, WEIGHT].max()]
    variances[:, WEIGHT] /= variances[:, WEIGHT].sum()
    return _scores(people, terms, variances)
