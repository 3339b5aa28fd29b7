"""Haines: two correlated true scores for each person, each seen through noisy trials."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.registry import gives
from rhosim.estimators.correlation import mean, scatter
from rhosim.estimators.jit import Floats, Integers
from rhosim.estimators.trials.data import (
    COLUMNS,
    MEAN,
    PEOPLE,
    PRODUCTS,
    SQUARES,
    TRIALS,
    WITHIN,
    WITHIN_DF,
)
from rhosim.experiments.models.normal_samples import centred_rows, correlated, standard_scatter
from rhosim.experiments.models.parameters import MOST_PEOPLE, Correlation, Finite, Positive, refuse_too_many_rows
from rhosim.experiments.registry import REGISTRY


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


MODEL = REGISTRY.model(
    Model(
        "trials",
        Parameters,
        {"rho": "rho"},
        block_size=2000,
        rows=("subject", "measure", "value"),
        draws_any_number=True,
    )
)


@gives(MODEL, "trial_summary", form=VECTORISED)
def draw_summary(
    draws: Draws, rho: float, subjects: int, trials: int, mu_1: float, mu_2: float,
    sd_pop_1: float, sd_pop_2: float, sd_obs_1: float, sd_obs_2: float,
) -> Floats:  # fmt: skip
    df = subjects * (trials - 1)
    return _summary(draws, rho, subjects, trials, df, mu_1, mu_2, sd_pop_1, sd_pop_2, sd_obs_1, sd_obs_2)


def _summary(
    draws: Draws, rho: float, subjects: int, trials: float, df: int, mu_1: float, mu_2: float,
    sd_pop_1: float, sd_pop_2: float, sd_obs_1: float, sd_obs_2: float,
) -> Floats:  # fmt: skip
    """The scatter of people's means is Wishart, and the sums of squares within people are χ²."""
    sds = math.hypot(sd_pop_1, sd_obs_1 / math.sqrt(trials)), math.hypot(sd_pop_2, sd_obs_2 / math.sqrt(trials))
    observed_rho = rho * (sd_pop_1 / sds[0]) * (sd_pop_2 / sds[1])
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


@gives(
    MODEL,
    "subject",
    "measure",
    "value",
    form=COMPILED,
    check=lambda cell: refuse_too_many_rows(2 * cell["subjects"] * cell["trials"]),
)
def draw_rows(
    rng: np.random.Generator, subjects: int, trials: int, trial_summary: Floats
) -> tuple[Integers, Integers, Floats]:
    refuse_too_many_rows(2 * subjects * trials)
    within, group = trial_summary[0], trial_summary[1]
    sxx, syy = group[SQUARES], group[SQUARES + 1]
    normals = rng.standard_normal(subjects), rng.standard_normal(subjects)
    means = centred_rows(group[PRODUCTS] / math.sqrt(sxx * syy), sxx, syy, *normals)
    values = rng.standard_normal((subjects, 2, trials))
    subject, measure = np.empty(values.shape, np.int64), np.empty(values.shape, np.int64)
    for k in range(2):
        squares = 0.0
        for person in range(subjects):
            noise = values[person, k]
            noise -= mean(noise)
            squares += scatter(noise, noise, 0.0, 0.0)[0]
        stretch = math.sqrt(within[WITHIN + k] / squares) if trials > 1 else 0.0
        for person in range(subjects):
            for trial in range(trials):
                values[person, k, trial] = stretch * values[person, k, trial] + means[k][person] + group[MEAN + k]
                subject[person, k, trial], measure[person, k, trial] = person + 1, k + 1
    return subject.ravel(), measure.ravel(), values.ravel()


@dataclass
class ContrastParameters(Parameters):
    """As `trials`, but each true score is an effect: the difference of two conditions, with `trials` trials in each."""

    sd_level: Annotated[float, Ge(0), Le(1e50)] = 10.0


_CONTRAST_ROWS = "subject", "measure", "value", "contrast_sign"
CONTRASTS = REGISTRY.model(
    Model("contrasts", ContrastParameters, {"rho": "rho"}, 2000, _CONTRAST_ROWS, draws_any_number=True)
)


@gives(CONTRASTS, "trial_summary", form=VECTORISED)
def draw_contrast_summary(
    draws: Draws, rho: float, subjects: int, trials: int, mu_1: float, mu_2: float,
    sd_pop_1: float, sd_pop_2: float, sd_obs_1: float, sd_obs_2: float,
) -> Floats:  # fmt: skip
    """A difference of two means is as noisy as one mean of half as many trials."""
    df = 2 * subjects * (trials - 1)
    return _summary(draws, rho, subjects, trials / 2, df, mu_1, mu_2, sd_pop_1, sd_pop_2, sd_obs_1, sd_obs_2)


@gives(CONTRASTS, *_CONTRAST_ROWS, check=lambda cell: refuse_too_many_rows(4 * cell["subjects"] * cell["trials"]))
def draw_contrast_rows(
    rng: np.random.Generator, subjects: int, trials: int, sd_level: float, sd_obs_1: float, sd_obs_2: float,
    trial_summary: Floats,
) -> tuple[Integers, Integers, Floats, Floats]:  # fmt: skip
    """A person's level in a measure lies midway between the two conditions, and is independent of their effect."""
    refuse_too_many_rows(4 * subjects * trials)
    within, group = trial_summary
    sxx, syy = group[SQUARES : SQUARES + 2]
    centred = centred_rows(group[PRODUCTS] / math.sqrt(sxx * syy), sxx, syy, *rng.standard_normal((2, subjects)))
    effects = np.column_stack(centred) + group[MEAN : MEAN + 2]
    levels = rng.normal(0, np.hypot(sd_level, np.array([sd_obs_1, sd_obs_2]) / math.sqrt(2 * trials)), (subjects, 2))
    noise = rng.standard_normal((subjects, 2, 2, trials))
    noise -= noise.mean(axis=-1, keepdims=True)
    if trials > 1:
        noise *= np.sqrt(within[WITHIN : WITHIN + 2] / (noise**2).sum(axis=(0, 2, 3)))[:, None, None]
    person, measure, condition, _ = np.indices(noise.shape, np.int64).reshape(4, -1)
    sign = np.where(condition == 0, 1.0, -1.0)
    return person + 1, measure + 1, levels[person, measure] + sign * effects[person, measure] / 2 + noise.ravel(), sign
