"""Halpern & Gureckis's Eqs. 20 to 23: each person's slope on an estimated regressor, then a t-test of the slopes."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Estimate, Model
from rhosim.engine.steps.streams import Draws
from rhosim.estimators.correlation import mean, scatter
from rhosim.estimators.jit import Floats, jit
from rhosim.experiments.models.parameters import MOST_PEOPLE, Correlation, Finite, Share


@dataclass
class Parameters:
    """Each person's signal is regressed on a regressor that correlates `fit` with the true one."""

    fit: Correlation
    cnr: Finite
    icc: Share
    n_xy: Annotated[int, Ge(2), Le(10_000)]
    trials: Annotated[int, Ge(3), Le(MOST_PEOPLE)]


def mean_slope(fit: float, cnr: float) -> float:
    return fit * cnr


MODEL = Model("group_regression", Parameters, {"slope": mean_slope}, block_size=1000, rows=("slopes",))


@MODEL.gives("standard_effects", "standard_errors", block=True)
def draw_standard(draws: Draws, n_xy: int, trials: int) -> tuple[Floats, Floats]:
    """With a normal regressor, a slope's error is the residual SD times a normal over the root of a χ²."""
    effects, noise = draws.generator("effects").standard_normal((2, draws.size, n_xy))
    return effects, noise / np.sqrt(draws.generator("regressor").chisquare(trials - 1, noise.shape))


@MODEL.gives("slopes", block=True)
def slopes_of(standard_effects: Floats, standard_errors: Floats, fit: float, cnr: float, icc: float) -> Floats:
    effects = cnr + math.sqrt(icc) * standard_effects
    return fit * effects + np.sqrt(effects**2 * (1 - fit**2) + (1 - icc)) * standard_errors


@jit
def _means_and_errors(samples: Floats) -> tuple[Floats, Floats]:
    means, errors, n = np.empty(len(samples)), np.empty(len(samples)), samples.shape[1]
    for i in range(len(samples)):
        means[i] = mean(samples[i])
        errors[i] = math.sqrt(scatter(samples[i], samples[i], means[i], means[i])[0] / (n * (n - 1)))
    return means, errors


@MODEL.estimator(block=True)
def t_test(slopes: Floats, level: float, null_value: float) -> Estimate:
    """The one-sample t-test of the mean slope."""
    from scipy import special

    (means, se), df = _means_and_errors(np.ascontiguousarray(slopes, dtype=float)), slopes.shape[1] - 1
    margin = special.stdtrit(df, 0.5 + level / 2) * se
    return Estimate(means, se, means - margin, means + margin, 2 * special.stdtr(df, -abs(means - null_value) / se))
