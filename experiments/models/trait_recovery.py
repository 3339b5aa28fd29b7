"""Halpern & Gureckis's Fig. 7: do more people improve the trait estimates of those who were scanned?"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Model
from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.engine.steps.registry import gives
from rhosim.estimators.jit import Floats, jit_in_callers
from rhosim.experiments.models.parameters import MOST_ROWS
from rhosim.experiments.registry import REGISTRY


@dataclass
class Parameters:
    """Traits seen with known errors. The estimand is their recovery in the first n_xy people, and has no truth."""

    n_xy: Annotated[int, Ge(4), Le(MOST_ROWS)]
    n_x: Annotated[int, Ge(0), Le(MOST_ROWS)]


MODEL = REGISTRY.model(Model("trait_recovery", Parameters, block_size=250, rows=("x", "se", "trait")))


@gives(MODEL, "trait", "scanned_x", "scanned_se", form=COMPILED)
@jit_in_callers
def draw_scanned(rng: np.random.Generator, n_xy: int) -> tuple[Floats, Floats, Floats]:
    trait, noise = rng.standard_normal(n_xy), rng.standard_normal(n_xy)
    se = rng.uniform(math.exp(-2), 1.0, n_xy)
    return trait, trait + se * noise, se


@gives(MODEL, "x", "se", form=COMPILED)
def add_others(rng: np.random.Generator, n_x: int, scanned_x: Floats, scanned_se: Floats) -> tuple[Floats, Floats]:
    _, x, se = draw_scanned(rng, n_x)
    return np.concatenate((scanned_x, x)), np.concatenate((scanned_se, se))
