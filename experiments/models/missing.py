"""Halpern & Gureckis: n_xy people give both measures, and n_x more give only x."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import CHEAP_BLOCK, Estimate, Model
from rhosim.engine.steps.streams import Draws
from rhosim.estimators import missing
from rhosim.estimators.correlation import fisher_se_z, with_one_more
from rhosim.estimators.jit import Floats, Numbers
from rhosim.experiments.methods.pairs import Interval, add_pearson, fisher_estimate, floats
from rhosim.experiments.models import censored
from rhosim.experiments.models.normal_samples import centred_rows, correlated, standard_scatter
from rhosim.experiments.models.parameters import MOST_PEOPLE, Correlation, refuse_too_many_rows


@dataclass
class Parameters:
    """Bivariate normal pairs, and further people who give only x."""

    rho: Correlation
    n_xy: Annotated[int, Ge(3), Le(MOST_PEOPLE)]
    n_x: Annotated[int, Ge(0), Le(MOST_PEOPLE)]


MODEL = Model("missing", Parameters, {"rho": "rho"}, CHEAP_BLOCK, rows=("x", "y", "x_extra"))
add_pearson(MODEL)


@MODEL.gives("pair_count", "pair_r", "pair_sxx", "pair_syy", block=True)
def draw_pairs(draws: Draws, rho: float, n_xy: int) -> tuple[float, Floats, Floats, Floats]:
    sxx = draws.chi_square("sxx", n_xy - 1)
    r, syy = standard_scatter(rho, sxx, draws.normal("slope"), draws.chi_square("residual", n_xy - 2))
    return float(n_xy), r, sxx, syy


@MODEL.gives("extra_count", "x_growth", block=True)
def draw_extra(draws: Draws, n_xy: int, n_x: int) -> tuple[float, Floats]:
    return float(n_x), 1 + draws.chi_square("extra", n_x) / draws.chi_square("sxx", n_xy - 1)


@MODEL.gives("next_dx", "next_dy", block=True)
def draw_next_pair(draws: Draws, rho: float) -> tuple[Floats, Floats]:
    return draws.normal("next x"), correlated(rho, draws.normal("next x"), draws.normal("next y"))


@MODEL.gives("x", "y", "x_extra")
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
        grand = (n_xy * mean_x + extra.sum()) / (n_xy + n_x)
        extra = extra - grand
        stretch = math.sqrt((x_growth - 1) * pair_sxx / (extra @ extra + n_xy * (mean_x - grand) ** 2))
        mean_x, extra = grand + stretch * (mean_x - grand), grand + stretch * extra
    return x + mean_x, y + (rho * mean_x + math.sqrt((1 - rho * rho) / n_xy) * noise), extra


@MODEL.reduces("extra_count", "x_growth")
def extra_statistics(pair_count: float, pair_mean_x: float, pair_sxx: float, x_extra: Floats) -> tuple[float, float]:
    return float(len(x_extra)), missing.growth_of(int(pair_count), pair_mean_x, pair_sxx, floats(x_extra))


@MODEL.reduces("next_dx", "next_dy", block=True)
def next_pair_statistics(
    pair_count: Numbers, pair_mean_x: Floats, pair_mean_y: Floats, x_next: Floats, y_next: Floats
) -> tuple[Floats, Floats]:
    weight = np.sqrt(pair_count / (pair_count + 1))
    return weight * (x_next - pair_mean_x), weight * (y_next - pair_mean_y)


@MODEL.estimator(block=True)
def pearson_plus_one(pair_r: Floats, pair_sxx: Floats, pair_syy: Floats, next_dx: Floats, next_dy: Floats) -> Floats:
    """Pearson's r with one more pair: the yardstick for what the extra people are worth."""
    return with_one_more(pair_r, pair_sxx, pair_syy, next_dx, next_dy)


@MODEL.estimator(block=True)
def anderson(
    pair_r: Floats,
    x_growth: Floats,
    pair_count: Numbers,
    extra_count: Numbers,
    level: float,
    ddof: Annotated[int, Ge(0), Le(2)] = 1,
    interval: Interval = "none",
) -> Estimate:
    """Anderson's (1957) estimate, which takes the variance of x from everyone. With ddof 0 it is the ML estimate."""
    found = missing.anderson(pair_r, x_growth, pair_count, extra_count, ddof)
    return _with_interval(found, x_growth, pair_count, extra_count, level, interval)


@MODEL.estimator(block=True)
def tempered(
    pair_r: Floats,
    x_growth: Floats,
    pair_count: Numbers,
    extra_count: Numbers,
    level: float,
    interval: Interval = "none",
) -> Estimate:
    """Anderson's estimate, shrunk a little where it would lose to Pearson's r."""
    found = missing.tempered(pair_r, x_growth, pair_count, extra_count)
    return _with_interval(found, x_growth, pair_count, extra_count, level, interval)


@MODEL.estimator()
def ml(x: Floats, y: Floats, x_extra: Floats, level: float, interval: censored.Method = "profile") -> Estimate:
    """Full-information maximum likelihood. It equals `anderson` with ddof 0, and adds a profile interval."""
    everyone, unknown = np.concatenate([x, x_extra]), np.full(len(x_extra), np.inf)
    fit = censored.fit_likelihood(everyone, everyone, np.concatenate([y, -unknown]), np.concatenate([y, unknown]))
    return censored.ml(*fit, level, interval)


def _with_interval(r: Floats, growth: Floats, n: Numbers, m: Numbers, level: float, interval: Interval) -> Estimate:
    if interval == "none":
        return Estimate(r)
    return fisher_estimate(
        r, fisher_se_z(n) * np.sqrt(missing.relative_variance(r, n, m, growth * (n - 1) / (n + m - 1))), level
    )
