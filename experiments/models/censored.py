"""Barchard & Russell: bivariate normal pairs, censored at percentiles of the sample."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.engine.steps.registry import gives
from rhosim.estimators.censored import data as censored_data
from rhosim.estimators.censored.population import check_shares
from rhosim.estimators.jit import Floats
from rhosim.experiments.methods.pairs import floats
from rhosim.experiments.models.normal_samples import correlated
from rhosim.experiments.models.parameters import MOST_ROWS, Correlation, Share
from rhosim.experiments.registry import REGISTRY


@dataclass
class Parameters:
    """Bivariate normal pairs, of which the given shares are censored on the left and right."""

    rho: Correlation
    n: Annotated[int, Ge(3), Le(MOST_ROWS)]
    left_x: Share = 0.0
    right_x: Share = 0.0
    left_y: Share = 0.0
    right_y: Share = 0.0

    def check(self) -> None:
        check_shares(self.left_x, self.right_x)
        check_shares(self.left_y, self.right_y)


ROWS = ("x", "y", "x_low", "x_high", "y_low", "y_high", "x_true", "y_true")
MODEL = REGISTRY.model(Model("censored", Parameters, {"rho": "rho"}, rows=ROWS, check=Parameters.check))


def censor(values: Floats, left: float = 0.0, right: float = 0.0) -> tuple[Floats, Floats, Floats]:
    """Censor these shares at the sample's percentiles. Returns the values as recorded, and their two bounds."""
    check_shares(left, right)
    if not (len(values) and np.isfinite(values).all()):
        raise ValueError("only finite values can be censored")
    return censored_data.censor(floats(values), float(left), float(right))


@gives(MODEL, "x_true", "y_true", form=COMPILED)
def draw_pairs(rng: np.random.Generator, rho: float, n: int) -> tuple[Floats, Floats]:
    x, noise = rng.standard_normal(n), rng.standard_normal(n)
    return x, correlated(rho, x, noise)


@gives(MODEL, "x", "x_low", "x_high", form=COMPILED)
def censor_x(x_true: Floats, left_x: float, right_x: float) -> tuple[Floats, Floats, Floats]:
    return censored_data.censor(x_true, left_x, right_x)


@gives(MODEL, "y", "y_low", "y_high", form=COMPILED)
def censor_y(y_true: Floats, left_y: float, right_y: float) -> tuple[Floats, Floats, Floats]:
    return censored_data.censor(y_true, left_y, right_y)
