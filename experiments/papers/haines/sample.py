"""The sample of Haines's post, under each of its methods with the post's own settings."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.jit import Floats
from rhosim.estimators.trials import scores as trials_scores
from rhosim.estimators.trials.data import People, people_of, summary_of
from rhosim.experiments.methods import trials
from rhosim.experiments.registry import REGISTRY

TRUE_RHO, FLOOR, PRIOR_SD = 0.7, 0.001, 10.0


class PostSample(NamedTuple):
    values: Floats  # by person, measure and trial
    true_scores: Floats
    people: People
    summary: Floats


@functools.cache
def sample() -> PostSample:
    folder = Path(__file__).parent / "data"
    rows = np.loadtxt(folder / "trials_post.csv", delimiter=",", skiprows=1, converters={1: lambda name: name[1]})
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    people = people_of(rows[:, 0].astype(int) - 1, rows[:, 1].astype(int) - 1, rows[:, 2].copy())
    true_scores = np.loadtxt(folder / "true_scores_post.csv", delimiter=",", skiprows=1)[:, 1:]
    return PostSample(rows[:, 2].reshape(len(true_scores), 2, -1), true_scores, people, summary_of(people))


def estimates() -> dict[str, Estimate]:
    apply = REGISTRY.data_set({"trial_summary": sample().summary}).apply
    return {
        "pearson": apply(trials.trials_pearson),
        "univariate_shrinkage": apply(trials.univariate_shrinkage, floor=FLOOR),
        "spearman_correction": apply(trials.spearman_correction, floor=FLOOR),
        "mv_shrinkage": apply(trials.mv_shrinkage, floor=FLOOR),
        "reml": apply(trials.trials_reml, residuals="common"),
        "bayes": apply(trials.bayes, residuals="common", point="smoothed_mode", prior_sd=PRIOR_SD),
    }


@functools.cache
def scores() -> dict[str, Floats]:
    people = sample().people
    return {
        "means": people.means,
        "univariate_shrinkage": trials_scores.moment_scores(people, False, FLOOR),
        "mv_shrinkage": trials_scores.moment_scores(people, True, FLOOR),
        "reml": trials_scores.reml_scores(people, True),
        "bayes": trials_scores.bayes_scores(people, True, PRIOR_SD),
    }


def score_rmse() -> dict[str, float]:
    return {name: float(np.sqrt(np.mean((found - sample().true_scores) ** 2))) for name, found in scores().items()}
