"""Haines: two correlated true scores for each person, each seen through noisy trials."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Estimate, Model
from rhosim.engine.steps.streams import Draws
from rhosim.estimators.correlation import critical_z
from rhosim.estimators.jit import Floats, Integers
from rhosim.estimators.status import named
from rhosim.estimators.trials import bayes as trials_bayes
from rhosim.estimators.trials import moments as trials_moments
from rhosim.estimators.trials import reml as trials_reml
from rhosim.estimators.trials.data import (
    COLUMNS,
    MEAN,
    PEOPLE,
    PRODUCTS,
    SQUARES,
    TRIALS,
    WITHIN,
    WITHIN_DF,
    paired_moments,
    people_of,
    summary_of,
)
from rhosim.experiments.methods import pairs
from rhosim.experiments.models.normal_samples import centred_rows, correlated, standard_scatter
from rhosim.experiments.models.parameters import MOST_PEOPLE, Correlation, Finite, Positive, refuse_too_many_rows

Floor = Annotated[float, Ge(0)]
Residuals = Literal["own", "common"]


@dataclass
class Parameters:
    """Each person has two correlated true scores, and gives noisy trials of each."""

    rho: Correlation
    subjects: Annotated[int, Ge(3), Le(MOST_PEOPLE)]
    trials: Annotated[int, Ge(1), Le(MOST_PEOPLE)]
    mu_1: Finite = 5.0
    mu_2: Finite = 3.0
    sd_pop_1: Positive = 2.0
    sd_pop_2: Positive = 2.0
    sd_obs_1: Positive = 6.0
    sd_obs_2: Positive = 6.0


MODEL = Model("trials", Parameters, {"rho": "rho"}, block_size=2000, rows=("subject", "measure", "value"))


@MODEL.gives("trial_summary", block=True)
def draw_summary(
    draws: Draws, rho: float, subjects: int, trials: int, mu_1: float, mu_2: float,
    sd_pop_1: float, sd_pop_2: float, sd_obs_1: float, sd_obs_2: float,
) -> Floats:  # fmt: skip
    """The scatter of people's means is Wishart, and the sums of squares within people are χ²."""
    sds = math.hypot(sd_pop_1, sd_obs_1 / math.sqrt(trials)), math.hypot(sd_pop_2, sd_obs_2 / math.sqrt(trials))
    observed_rho, df = rho * (sd_pop_1 / sds[0]) * (sd_pop_2 / sds[1]), subjects * (trials - 1)
    sxx = draws.chi_square("sxx", subjects - 1)
    r, syy = standard_scatter(observed_rho, sxx, draws.normal("slope"), draws.chi_square("residual", subjects - 2))
    means = draws.normal("mean 1"), correlated(observed_rho, draws.normal("mean 1"), draws.normal("mean 2"))
    summary = np.zeros((draws.size, 2, COLUMNS))
    for k, (mu, sd_obs, squares) in enumerate(((mu_1, sd_obs_1, sxx), (mu_2, sd_obs_2, syy))):
        summary[:, 0, WITHIN + k], summary[:, 0, WITHIN_DF + k] = sd_obs**2 * draws.chi_square(f"within {k}", df), df
        summary[:, 1, TRIALS + k], summary[:, 1, SQUARES + k] = trials, sds[k] ** 2 * squares
        summary[:, 1, MEAN + k] = mu + sds[k] / math.sqrt(subjects) * means[k]
    summary[:, 1, PEOPLE], summary[:, 1, PRODUCTS] = subjects, sds[0] * sds[1] * r * np.sqrt(sxx * syy)
    return summary


@MODEL.gives("subject", "measure", "value")
def draw_rows(
    rng: np.random.Generator, subjects: int, trials: int, trial_summary: Floats
) -> tuple[Integers, Integers, Floats]:
    refuse_too_many_rows(2 * subjects * trials)
    within, group = trial_summary
    sxx, syy = group[SQUARES : SQUARES + 2]
    means = centred_rows(group[PRODUCTS] / math.sqrt(sxx * syy), sxx, syy, *rng.standard_normal((2, subjects)))
    values = rng.standard_normal((subjects, 2, trials))
    values -= values.mean(axis=2, keepdims=True)
    if trials > 1:
        values *= np.sqrt(within[WITHIN : WITHIN + 2] / (values**2).sum(axis=(0, 2)))[:, None]
    values += (np.transpose(means) + group[MEAN : MEAN + 2])[:, :, None]
    subject, measure, _ = np.indices(values.shape) + 1
    return subject.ravel(), measure.ravel(), values.ravel()


@MODEL.reduces("trial_summary")
def summarise_trials(subject: Any, measure: Any, value: Floats) -> Floats:
    measures, which = np.unique(measure, return_inverse=True)
    if len(measures) != 2 or not len(subject) == len(which) == len(value):
        raise ValueError("`measure` must have two levels, and be as long as `subject` and `value`")
    return summary_of(people_of(np.unique(subject, return_inverse=True)[1], which, pairs.floats(value)))


@MODEL.estimator(block=True)
def pearson(trial_summary: Floats, level: float, interval: pairs.Interval = "none") -> Estimate:
    """Pearson's r of people's means."""
    found = _by_moments(trial_summary, trials_moments.PEARSON, 0.0)
    if interval == "none":
        return found
    people = np.array([paired_moments(summary)[0] for summary in trial_summary])
    return pairs.pearson(found.estimate, people, level, interval)._replace(status=found.status)


@MODEL.estimator(block=True)
def univariate_shrinkage(trial_summary: Floats, floor: Floor = 0.0) -> Estimate:
    """Pearson's r of means that were each shrunk by their own reliability, which does not help."""
    return _by_moments(trial_summary, trials_moments.UNIVARIATE, floor)


@MODEL.estimator(block=True)
def spearman_correction(trial_summary: Floats, floor: Floor = 0.0, clip: bool = True) -> Estimate:
    """Spearman's (1904) correction: r over the root of the two reliabilities."""
    return _by_moments(trial_summary, trials_moments.SPEARMAN if clip else trials_moments.UNCLIPPED_SPEARMAN, floor)


@MODEL.estimator(block=True)
def mv_shrinkage(trial_summary: Floats, floor: Floor = 0.0) -> Estimate:
    """The correlation in the covariance of the means less that of their errors."""
    return _by_moments(trial_summary, trials_moments.MULTIVARIATE, floor)


@MODEL.estimator(block=True)
def reml(
    trial_summary: Floats, level: float, residuals: Residuals = "own", interval: Literal["profile", "none"] = "profile"
) -> Estimate:
    """The hierarchical model by restricted maximum likelihood."""
    found, statuses = trials_reml.reml(trial_summary, residuals == "common", critical_z(level) * (interval != "none"))
    return Estimate(*found)._replace(status=named(statuses))


@MODEL.estimator(block=True)
def bayes(
    trial_summary: Floats,
    level: float,
    residuals: Residuals = "own",
    point: Literal["median", "mean", "mode", "smoothed_mode"] = "median",
    prior_sd: Positive | None = None,
) -> Estimate:
    """The hierarchical model's posterior, by quadrature. Its `se` is the posterior SD."""
    options = residuals == "common", prior_sd or 0.0, trials_bayes.POINTS.index(point), level
    found, statuses = trials_bayes.bayes(trial_summary, *options)
    return Estimate(*found)._replace(status=named(statuses))


def _by_moments(summaries: Floats, method: int, floor: float) -> Estimate:
    estimates, statuses = trials_moments.correlations(summaries, method, floor)
    return Estimate(estimates, status=named(statuses))
