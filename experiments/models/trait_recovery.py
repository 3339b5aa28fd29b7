"""Halpern & Gureckis's Fig. 7: do more people improve the trait estimates of those who were scanned?"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Model
from rhosim.estimators.correlation import pair_moments
from rhosim.estimators.jit import Floats
from rhosim.estimators.traits import posterior_means
from rhosim.experiments.methods.pairs import floats
from rhosim.experiments.models.parameters import MOST_ROWS


@dataclass
class Parameters:
    """Traits seen with known errors. The estimand is their recovery in the first n_xy people, and has no truth."""

    n_xy: Annotated[int, Ge(4), Le(MOST_ROWS)]
    n_x: Annotated[int, Ge(0), Le(MOST_ROWS)]


MODEL = Model("trait_recovery", Parameters, block_size=250, rows=("x", "se", "trait"))


@MODEL.gives("trait", "scanned_x", "scanned_se")
def draw_scanned(rng: np.random.Generator, n_xy: int) -> tuple[Floats, Floats, Floats]:
    (trait, noise), se = rng.standard_normal((2, n_xy)), rng.uniform(math.exp(-2), 1, n_xy)
    return trait, trait + se * noise, se


@MODEL.gives("x", "se")
def add_others(rng: np.random.Generator, n_x: int, scanned_x: Floats, scanned_se: Floats) -> tuple[Floats, Floats]:
    _, x, se = draw_scanned(rng, n_x)
    return np.concatenate((scanned_x, x)), np.concatenate((scanned_se, se))


@MODEL.reduces("scanned_x", "scanned_se")
def first_people(x: Floats, se: Floats, trait: Floats) -> tuple[Floats, Floats]:
    return x[: len(trait)], se[: len(trait)]


@MODEL.estimator()
def hierarchical(x: Floats, se: Floats, trait: Floats) -> float:
    """The correlation of the scanned people's traits with their posterior means, given everyone."""
    if not len(trait) <= len(x) == len(se):
        raise ValueError("`x` and `se` must have the same length, and `trait` at most that")
    return pair_moments(posterior_means(floats(x), floats(se), len(trait)), floats(trait))[0]


@MODEL.estimator()
def scanned_only(scanned_x: Floats, scanned_se: Floats, trait: Floats) -> float:
    """The same, given only the scanned people."""
    return hierarchical(scanned_x, scanned_se, trait)


@MODEL.estimator()
def unpooled(scanned_x: Floats, trait: Floats) -> float:
    """The correlation of their traits with their own measures."""
    return pair_moments(floats(scanned_x), floats(trait))[0]
