"""Haines: two correlated true scores for each person, each seen through noisy trials."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.registry import gives
from rhosim.estimators.correlation import mean, scatter
from rhosim.estimators.jit import Floats, Integers
from rhosim.estimators.numerics.symmetric import Pair
from rhosim.estimators.trials.data import (
    COLUMNS,
    MEAN,
    PEOPLE,
    PRODUCTS,
    SQUARES,
    TRIALS,
    WITHIN,
    WITHIN_DF,
    blended_noise,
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
    errors = sd_obs_1 / math.sqrt(trials), sd_obs_2 / math.sqrt(trials)
    summary, df = _of_means(draws, rho, subjects, (mu_1, mu_2), (sd_pop_1, sd_pop_2), errors), subjects * (trials - 1)
    for k, sd_obs in enumerate((sd_obs_1, sd_obs_2)):
        summary[:, 0, WITHIN + k], summary[:, 0, WITHIN_DF + k] = sd_obs**2 * draws.chi_square(f"within {k}", df), df
        summary[:, 1, TRIALS + k] = trials
    return summary


def _of_means(draws: Draws, rho: float, subjects: int, mus: Pair, sd_pops: Pair, sd_errors: Pair) -> Floats:
    """The part of a summary that holds people's means, whose scatter is Wishart."""
    sds = math.hypot(sd_pops[0], sd_errors[0]), math.hypot(sd_pops[1], sd_errors[1])
    observed_rho = rho * (sd_pops[0] / sds[0]) * (sd_pops[1] / sds[1])
    sxx = draws.chi_square("sxx", subjects - 1)
    r, syy = standard_scatter(observed_rho, sxx, draws.normal("slope"), draws.chi_square("residual", subjects - 2))
    means = draws.normal("mean 1"), correlated(observed_rho, draws.normal("mean 1"), draws.normal("mean 2"))
    summary = np.zeros((draws.size, 2, COLUMNS))
    for k, squares in enumerate((sxx, syy)):
        summary[:, 1, SQUARES + k] = sds[k] ** 2 * squares
        summary[:, 1, MEAN + k] = mus[k] + sds[k] / math.sqrt(subjects) * means[k]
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
    first_trials: Annotated[int, Ge(1), Le(MOST_PEOPLE)] | None = None
    first_noise_ratio: Annotated[float, Ge(1e-6), Le(1e6)] = 1.0


_CONTRAST_ROWS = "subject", "measure", "value", "contrast_sign"
CONTRASTS = REGISTRY.model(
    Model("contrasts", ContrastParameters, {"rho": "rho"}, 2000, _CONTRAST_ROWS, draws_any_number=True)
)


@gives(CONTRASTS, "condition_squares", form=VECTORISED)
def draw_condition_squares(
    draws: Draws, subjects: int, trials: int, first_trials: int | None, first_noise_ratio: float,
    sd_obs_1: float, sd_obs_2: float,
) -> Floats:  # fmt: skip
    """The sums of squares within people, by measure and condition."""
    counts, noise = _conditions(trials, first_trials, first_noise_ratio, sd_obs_1, sd_obs_2)
    squares = np.empty((draws.size, 2, 2))
    for k, c in np.ndindex(2, 2):
        squares[:, k, c] = noise[k, c] * draws.chi_square(f"within {k} {c}", subjects * (counts[c] - 1))
    return squares


def _conditions(
    trials: int, first_trials: int | None, first_noise_ratio: float, sd_obs_1: float, sd_obs_2: float
) -> tuple[tuple[int, int], Floats]:
    """The trials in each condition, and a trial's variance by measure and condition."""
    return (first_trials or trials, trials), np.outer((sd_obs_1, sd_obs_2), (first_noise_ratio, 1.0)) ** 2


@gives(CONTRASTS, "trial_summary", form=VECTORISED)
def draw_contrast_summary(
    draws: Draws, rho: float, subjects: int, trials: int, first_trials: int | None, first_noise_ratio: float,
    mu_1: float, mu_2: float, sd_pop_1: float, sd_pop_2: float, sd_obs_1: float, sd_obs_2: float,
    condition_squares: Floats,
) -> Floats:  # fmt: skip
    """As `effects_of` would give it. Where everyone has n₁ and n₂ trials, an effect is worth n₁ n₂ / (n₁ + n₂)."""
    (n_1, n_2), noise = _conditions(trials, first_trials, first_noise_ratio, sd_obs_1, sd_obs_2)
    errors = tuple(np.sqrt(noise[:, 0] / n_1 + noise[:, 1] / n_2))
    pooled = _of_means(draws, rho, subjects, (mu_1, mu_2), (sd_pop_1, sd_pop_2), errors)
    df_1, df_2 = subjects * (n_1 - 1.0), subjects * (n_2 - 1.0)
    first, second = condition_squares[..., 0], condition_squares[..., 1]
    pooled[:, 0, WITHIN : WITHIN + 2], pooled[:, 0, WITHIN_DF : WITHIN_DF + 2] = first + second, df_1 + df_2
    pooled[:, 1, TRIALS : TRIALS + 2] = n_1 * n_2 / (n_1 + n_2)
    own = pooled.copy()
    if df_1 > 0 and df_2 > 0:
        blend, df = blended_noise(first / df_1, second / df_2, n_2 / (n_1 + n_2), df_1, df_2)
        own[:, 0, WITHIN : WITHIN + 2], own[:, 0, WITHIN_DF : WITHIN_DF + 2] = blend * df, df
    return np.concatenate((own, pooled), axis=-1)


def _refuse_too_many_trials(cell: Mapping[str, Any]) -> None:
    refuse_too_many_rows(2 * cell["subjects"] * ((cell["first_trials"] or cell["trials"]) + cell["trials"]))


@gives(CONTRASTS, *_CONTRAST_ROWS, check=_refuse_too_many_trials)
def draw_contrast_rows(
    rng: np.random.Generator, subjects: int, trials: int, first_trials: int | None, first_noise_ratio: float,
    sd_level: float, sd_obs_1: float, sd_obs_2: float, trial_summary: Floats, condition_squares: Floats,
) -> tuple[Integers, Integers, Floats, Floats]:  # fmt: skip
    """A person's level is the mean of the two conditions, weighted by precision, and is independent of their effect."""
    counts, variances = _conditions(trials, first_trials, first_noise_ratio, sd_obs_1, sd_obs_2)
    refuse_too_many_rows(2 * subjects * sum(counts))
    group = trial_summary[1]
    sxx, syy = group[SQUARES : SQUARES + 2]
    centred = centred_rows(group[PRODUCTS] / math.sqrt(sxx * syy), sxx, syy, *rng.standard_normal((2, subjects)))
    effects = np.column_stack(centred) + group[MEAN : MEAN + 2]
    errors = variances / counts
    shares = errors / errors.sum(axis=1, keepdims=True)
    levels = rng.normal(0, np.sqrt(sd_level**2 + errors[:, 0] * shares[:, 1]), (subjects, 2))
    conditions = []
    for c, sign in enumerate((1, -1)):
        noise = rng.standard_normal((subjects, 2, counts[c]))
        noise -= noise.mean(axis=-1, keepdims=True)
        if counts[c] > 1:
            noise *= np.sqrt(condition_squares[:, c] / (noise**2).sum(axis=(0, 2)))[:, None]
        conditions.append((levels + sign * shares[:, c] * effects)[..., None] + noise)
    values = np.concatenate(conditions, axis=-1)
    person, measure, trial = np.indices(values.shape, np.int64).reshape(3, -1)
    return person + 1, measure + 1, values.ravel(), np.where(trial < counts[0], 1.0, -1.0)
