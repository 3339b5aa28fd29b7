"""Halpern & Gureckis's Eqs. 20 to 23: each person's slope on an estimated regressor, then a t-test of the slopes."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.registry import gives
from rhosim.estimators.jit import Floats
from rhosim.experiments.models.parameters import MOST_PEOPLE, Correlation, Finite, Share
from rhosim.experiments.registry import REGISTRY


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


MODEL = REGISTRY.model(Model("group_regression", Parameters, {"slope": mean_slope}, block_size=1000, rows=("slopes",)))


@gives(MODEL, "standard_effects", "standard_errors", form=VECTORISED)
def draw_standard(draws: Draws, n_xy: int, trials: int) -> tuple[Floats, Floats]:
    """With a normal regressor, a slope's error is the residual SD times a normal over the root of a χ²."""
    effects, noise = draws.generator("effects").standard_normal((2, draws.size, n_xy))
    return effects, noise / np.sqrt(draws.generator("regressor").chisquare(trials - 1, noise.shape))


@gives(MODEL, "slopes", form=VECTORISED)
def slopes_of(standard_effects: Floats, standard_errors: Floats, fit: float, cnr: float, icc: float) -> Floats:
    effects = cnr + math.sqrt(icc) * standard_effects
    return fit * effects + np.sqrt(effects**2 * (1 - fit**2) + (1 - icc)) * standard_errors
