"""People's true scores: each estimator pulls their means towards the population's, as μ + B (means - μ)."""

import math

import numpy as np

from rhosim.estimators.jit import Floats, jit
from rhosim.estimators.numerics.profile import STEP, Z
from rhosim.estimators.status import BOUNDARY
from rhosim.estimators.trials.data import TRIALS, WITHIN, WITHIN_DF, People, group_of, paired_moments, summary_of
from rhosim.estimators.trials.likelihood import CENTRE, SCALE, Terms, population_mean, precision, terms_of, times
from rhosim.estimators.trials.moments import true_covariance
from rhosim.estimators.trials.posterior import NODES, posterior
from rhosim.estimators.trials.reml import fit


@jit
def _average_maps(terms: Terms, variances: Floats, centred: bool) -> Floats:
    """For each group, B and μ - Bμ as a 2 × 3 array, averaged over rows of (τ1, τ2, σ1², σ2², weight, ρ)."""
    summary = terms[0]
    maps = np.zeros((len(summary) - 1, 2, 3))
    for row in variances:
        tau_1, tau_2, noise, weight, rho = row[0], row[1], (row[2], row[3]), row[4], row[5]
        true, determinant = (tau_1**2, tau_2**2, rho * tau_1 * tau_2), (tau_1 * tau_2) ** 2 * (1 - rho * rho)
        mean_1, mean_2, _ = population_mean(terms, true, determinant, noise)
        mean_1, mean_2 = (0.0, 0.0) if centred else (mean_1, mean_2)
        for g in range(len(maps)):
            p, _ = precision(
                true, determinant, summary[g + 1, TRIALS] / noise[0], summary[g + 1, TRIALS + 1] / noise[1]
            )
            for k, (first, second) in enumerate((times(p, true[0], true[2]), times(p, true[2], true[1]))):
                for column, value in enumerate((first, second, (mean_1, mean_2)[k] - first * mean_1 - second * mean_2)):
                    maps[g, k, column] += weight * value
    return maps


def _scores(people: People, terms: Terms, variances: Floats, centre: Floats | None = None) -> Floats:
    """`centre` stands for the population's means; by default they are estimated given the variances."""
    scale, origin = terms[1][SCALE : SCALE + 2], terms[1][CENTRE : CENTRE + 2] if centre is None else centre
    maps = _average_maps(terms, variances, centre is not None)[group_of(people)]
    standard = np.where(people.trials > 0, (people.means - origin) / scale, 0.0)
    return origin + scale * (np.einsum("pkj,pj->pk", maps[:, :, :2], standard) + maps[:, :, 2])  # type: ignore[no-any-return]


def shrinkage_matrix(summary: Floats, floor: float = 0.0) -> Floats:
    """B = Σ (Σ + the errors' covariance)⁻¹, for a person with the average error."""
    a, b, c = true_covariance(summary, floor)
    true = np.array([[a, c], [c, b]])
    return np.asarray(true @ np.linalg.inv(true + np.diag(paired_moments(summary)[4:])))


def moment_scores(people: People, multivariate: bool, floor: float = 0.0) -> Floats:
    summary = summary_of(people)
    terms, (_, s11, s22, _, error_1, error_2) = terms_of(summary, False, False, 0.0), paired_moments(summary)
    a, b, c = (
        true_covariance(summary, floor) if multivariate else (max(s11 - error_1, floor), max(s22 - error_2, floor), 0)
    )
    noise = np.maximum(terms[0][0, WITHIN : WITHIN + 2] / summary[0, WITHIN_DF : WITHIN_DF + 2], 1e-30)
    row = [*np.sqrt([a, b]) / terms[1][SCALE : SCALE + 2], *noise, 1.0, c and c / math.sqrt(a) / math.sqrt(b)]
    return _scores(people, terms, np.array([row]), people.means[people.trials.all(axis=1)].mean(axis=0))


def reml_scores(people: People, common: bool) -> Floats:
    """The best linear unbiased predictions."""
    terms = terms_of(summary_of(people), common, False, 0.0)
    estimate, _, status, point = fit(terms, math.nan)
    tau_1, sd_1, tau_2, sd_2 = np.exp(point[:Z] + point[STEP : STEP + Z])
    rho = estimate if status <= BOUNDARY else 0.0
    return _scores(people, terms, np.array([[tau_1, tau_2, sd_1**2, (sd_1 if common else sd_2) ** 2, 1.0, rho]]))


def bayes_scores(people: People, common: bool, prior_sd: float) -> Floats:
    """The posterior means."""
    terms = terms_of(summary_of(people), common, True, prior_sd)
    reliability, positions, _, grids = posterior(terms, True)
    simpson = np.array([1, *(4 if node % 2 else 2 for node in range(1, NODES - 1)), 1]) / np.cosh(positions) ** 2
    grids[:, :, 4] = np.exp(grids[:, :, 4] - grids[:, :, 4].max()) * simpson[:, None]
    rhos = np.broadcast_to(np.clip(np.tanh(positions) / reliability, -1, 1)[:, None], grids.shape[:2])
    variances = np.column_stack([grids.reshape(-1, 5), rhos.ravel()])
    variances = variances[variances[:, 4] > 1e-6 * variances[:, 4].max()]
    variances[:, 4] /= variances[:, 4].sum()
    return _scores(people, terms, variances)
