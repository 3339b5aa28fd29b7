"""Pairs that both depend on covariates, with values that are censored or missing."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.registry import gives
from rhosim.estimators.censored.data import censor
from rhosim.estimators.jit import Floats
from rhosim.experiments.models.normal_samples import correlated
from rhosim.experiments.models.parameters import MOST_ROWS, Correlation, Share
from rhosim.experiments.registry import REGISTRY


@dataclass
class Parameters:
    """Pairs that share normal covariates. Only the `partial_` estimators aim at rho, their partial correlation."""

    rho: Correlation
    n: Annotated[int, Ge(3), Le(MOST_ROWS)]
    covariates: Annotated[int, Ge(1), Le(50)] = 2
    explained: Share = 0.3
    left_x: Share = 0.0
    left_y: Share = 0.0
    missing_y: Share = 0.0  # those who are lowest on the first covariate


ROWS = ("x", "y", "x_low", "x_high", "y_low", "y_high", "controls")
MODEL = REGISTRY.model(Model("covariates", Parameters, {"rho": "rho"}, rows=ROWS))


@gives(MODEL, "x_true", "y_true", "controls")
def draw_people(
    rng: np.random.Generator, rho: float, n: int, covariates: int, explained: float
) -> tuple[Floats, Floats, Floats]:
    x, noise, controls = rng.standard_normal(n), rng.standard_normal(n), rng.standard_normal((n, covariates))
    mean, spread = math.sqrt(explained / covariates) * controls.sum(axis=1), math.sqrt(1 - explained)
    return mean + spread * x, mean + spread * correlated(rho, x, noise), controls


@gives(MODEL, "x", "x_low", "x_high")
def record_x(x_true: Floats, left_x: float) -> tuple[Floats, Floats, Floats]:
    return censor(np.array(x_true), float(left_x), 0.0)


@gives(MODEL, "y", "y_low", "y_high")
def record_y(y_true: Floats, controls: Floats, left_y: float, missing_y: float) -> tuple[Floats, Floats, Floats]:
    y, low, high = censor(np.array(y_true), float(left_y), 0.0)
    gaps = np.argsort(controls[:, 0])[: round(missing_y * len(y))]
    y[gaps], low[gaps], high[gaps] = np.nan, -np.inf, np.inf
    return y, low, high
