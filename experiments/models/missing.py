"""Halpern & Gureckis: n_xy people give both measures, and n_x more give only x."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import CHEAP_BLOCK, Model
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.registry import gives
from rhosim.estimators.correlation import total
from rhosim.estimators.jit import Floats
from rhosim.experiments.models.normal_samples import centred_rows, correlated, standard_scatter
from rhosim.experiments.models.parameters import MOST_PEOPLE, Correlation, refuse_too_many_rows
from rhosim.experiments.registry import REGISTRY


@dataclass
class Parameters:
    """Bivariate normal pairs, and further people who give only x."""

    rho: Correlation
    n_xy: Annotated[int, Ge(3), Le(MOST_PEOPLE)]
    n_x: Annotated[int, Ge(0), Le(MOST_PEOPLE)]


MODEL = REGISTRY.model(
    Model("missing", Parameters, {"rho": "rho"}, CHEAP_BLOCK, rows=("x", "y", "x_extra"), draws_any_number=True)
)


@gives(MODEL, "pair_count", "pair_r", "pair_sxx", "pair_syy", form=VECTORISED)
def draw_pairs(draws: Draws, rho: float, n_xy: int) -> tuple[float, Floats, Floats, Floats]:
    sxx = draws.chi_square("sxx", n_xy - 1)
    r, syy = standard_scatter(rho, sxx, draws.normal("slope"), draws.chi_square("residual", n_xy - 2))
    return float(n_xy), r, sxx, syy


@gives(MODEL, "extra_count", "x_growth", form=VECTORISED)
def draw_extra(draws: Draws, n_xy: int, n_x: int) -> tuple[float, Floats]:
    growth = draws.chi_square("extra", n_x) / draws.chi_square("sxx", n_xy - 1)
    growth += 1
    return float(n_x), growth


@gives(MODEL, "next_dx", "next_dy", form=VECTORISED)
def draw_next_pair(draws: Draws, rho: float) -> tuple[Floats, Floats]:
    return draws.normal("next x"), correlated(rho, draws.normal("next x"), draws.normal("next y"))


@gives(MODEL, "x", "y", "x_extra", form=COMPILED, check=lambda cell: refuse_too_many_rows(cell["n_xy"] + cell["n_x"]))
def draw_rows(
    rng: np.random.Generator,
    rho: float,
    n_xy: int,
    n_x: int,
    pair_r: float,
    pair_sxx: float,
    pair_syy: float,
    x_growth: float,
) -> tuple[Floats, Floats, Floats]:
    refuse_too_many_rows(n_xy + n_x)
    normal = rng.standard_normal(2 * n_xy + 2 + n_x)
    x, y = centred_rows(pair_r, pair_sxx, pair_syy, normal[:n_xy], normal[n_xy : 2 * n_xy])
    mean_x, noise, extra = normal[2 * n_xy] / math.sqrt(n_xy), normal[2 * n_xy + 1], normal[2 * n_xy + 2 :]
    if n_x:
        # About the grand mean, the pairs' mean and the extra values are stretched to the sum of squares drawn.
        grand = (n_xy * mean_x + total(extra)) / (n_xy + n_x)
        extra = extra - grand
        stretch = math.sqrt((x_growth - 1) * pair_sxx / (total(extra * extra) + n_xy * (mean_x - grand) ** 2))
        mean_x, extra = grand + stretch * (mean_x - grand), grand + stretch * extra
    return x + mean_x, y + (rho * mean_x + math.sqrt((1 - rho * rho) / n_xy) * noise), extra
