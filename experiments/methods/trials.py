"""Estimators for noisy trials of two measures, given as `subject measure value`."""

import math
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.correlation import critical_z
from rhosim.estimators.jit import Floats
from rhosim.estimators.status import named
from rhosim.estimators.trials import bayes as trials_bayes
from rhosim.estimators.trials import moments as trials_moments
from rhosim.estimators.trials.data import (
    People,
    effects_of,
    paired_moments,
    people_of,
    summaries_for,
    summary_of,
)
from rhosim.estimators.trials.reml import likelihood_root, reml
from rhosim.estimators.trials.tails import tail_factor
from rhosim.experiments.methods import pairs
from rhosim.experiments.models.parameters import Positive
from rhosim.experiments.registry import REGISTRY

Floor = Annotated[float, Ge(0)]


Residuals = Literal["own", "common"]


@REGISTRY.reduction("trial_people")
def people_of_trials(
    subject: np.ndarray, measure: np.ndarray, value: Floats, contrast_sign: Floats | None = None
) -> People:
    """With a `contrast_sign`, the true scores are effects: the trials where it is 1 less those where it is -1."""
    measures, which = np.unique(measure, return_inverse=True)
    if len(measures) != 2 or not len(subject) == len(which) == len(value):
        raise ValueError("`measure` must have two levels, and be as long as `subject` and `value`")
    _, person = np.unique(subject, return_inverse=True)
    if contrast_sign is None:
        return people_of(person, which, pairs.floats(value))
    return effects_of(person, which, np.asarray(contrast_sign) > 0, pairs.floats(value))


@REGISTRY.reduction("trial_summary")
def summarise_trials(trial_people: People) -> Floats:
    return summary_of(trial_people)


@REGISTRY.estimator("pearson", form=VECTORISED)
def trials_pearson(trial_summary: Floats, level: float, interval: pairs.Interval = "none") -> Estimate:
    """Pearson's r of people's means."""
    found = _by_moments(trial_summary, trials_moments.PEARSON, 0.0)
    if interval == "none":
        return found
    people = np.array([paired_moments(summary).people for summary in trial_summary])
    return pairs.pairs_pearson(found.estimate, people, level, interval)._replace(status=found.status)


@REGISTRY.estimator(form=VECTORISED)
def univariate_shrinkage(trial_summary: Floats, floor: Floor = 0.0) -> Estimate:
    """Pearson's r of means that were each shrunk by their own reliability, which does not help."""
    return _by_moments(trial_summary, trials_moments.UNIVARIATE, floor)


@REGISTRY.estimator(form=VECTORISED)
def spearman_correction(trial_summary: Floats, floor: Floor = 0.0, clip: bool = True) -> Estimate:
    """Spearman's (1904) correction: r over the root of the two reliabilities."""
    return _by_moments(trial_summary, trials_moments.SPEARMAN if clip else trials_moments.UNCLIPPED_SPEARMAN, floor)


@REGISTRY.estimator(form=VECTORISED)
def mv_shrinkage(trial_summary: Floats, floor: Floor = 0.0) -> Estimate:
    """The correlation in the covariance of the means less that of their errors."""
    return _by_moments(trial_summary, trials_moments.MULTIVARIATE, floor)


@REGISTRY.estimator("reml", form=VECTORISED)
def trials_reml(
    trial_summary: Floats,
    level: float,
    residuals: Residuals = "own",
    interval: Literal["profile", "none"] = "profile",
    with_p_value: bool = False,
    null_value: float = 0.0,
) -> Estimate:
    """The hierarchical model by restricted maximum likelihood."""
    critical = 0.0 if interval == "none" else critical_z(level)
    summaries = summaries_for(trial_summary, residuals == "common")
    found, statuses = reml(summaries, residuals == "common", critical)
    fields = Estimate(*found)._replace(status=named(statuses))
    if not with_p_value:
        return fields
    roots = [
        likelihood_root(summary, residuals == "common", estimate, float(null_value))
        if np.isfinite(estimate)
        else np.nan
        for summary, estimate in zip(summaries, fields.estimate, strict=True)
    ]
    return fields._replace(p_value=np.array([math.erfc(root / math.sqrt(2)) for root in roots]))


@REGISTRY.estimator(form=VECTORISED)
def bayes(
    trial_summary: Floats,
    level: float,
    residuals: Residuals = "own",
    point: Literal["median", "mean", "mode", "smoothed_mode"] = "median",
    prior_sd: Positive | None = None,
    null_value: float = 0.0,
) -> Estimate:
    """The hierarchical model's posterior, by quadrature. Its `se` is the posterior SD."""
    options = residuals == "common", prior_sd or 0.0, trials_bayes.POINTS.index(point), level, float(null_value)
    found, statuses = trials_bayes.bayes(summaries_for(trial_summary, residuals == "common"), *options)
    return Estimate(*found)._replace(status=named(statuses))


@REGISTRY.estimator()
def robust_bayes(
    trial_people: People,
    trial_summary: Floats,
    level: float,
    residuals: Residuals = "own",
    prior_sd: Positive | None = None,
    null_value: float = 0.0,
) -> Estimate:
    """`bayes`, with its interval widened where people's means have heavier tails than normal ones."""
    wider = math.sqrt(tail_factor(trial_people, trial_summary))
    summaries = trial_summary[np.newaxis]
    *numbers, status = bayes(summaries, level, residuals, "median", prior_sd, null_value)
    estimate, se, low, high, p_value = (values[0] for values in numbers)
    if wider > 1 and abs(estimate) < 1:  # the posterior is stretched about its median, on Fisher's z
        low, high = (_stretched(end, estimate, wider) for end in (low, high))
        (p_value,) = bayes(
            summaries, level, residuals, "median", prior_sd, _stretched(null_value, estimate, 1 / wider)
        ).p_value
    return Estimate(estimate, se * wider, low, high, p_value, None if status is None else status[0])


@np.errstate(divide="ignore")
def _stretched(rho: float, centre: float, factor: float) -> float:
    return float(np.tanh(np.arctanh(centre) + factor * (np.arctanh(rho) - np.arctanh(centre))))


def _by_moments(summaries: Floats, method: int, floor: float) -> Estimate:
    estimates, statuses = trials_moments.correlations(summaries, method, floor)
    return Estimate(estimates, status=named(statuses))
