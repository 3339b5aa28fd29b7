"""Estimators for pairs `x y` and further people who gave only `x_extra`."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators import missing
from rhosim.estimators.correlation import fisher_se_z, jackknife_factor, with_one_more
from rhosim.estimators.jit import Floats, Numbers
from rhosim.experiments.methods import censored
from rhosim.experiments.methods.pairs import Interval, fisher_estimate, floats
from rhosim.experiments.registry import REGISTRY


@REGISTRY.reduction("extra_count", "x_growth", form=COMPILED)
def extra_statistics(pair_count: float, pair_mean_x: float, pair_sxx: float, x_extra: Floats) -> tuple[float, float]:
    return float(len(x_extra)), missing.growth_of(int(pair_count), pair_mean_x, pair_sxx, floats(x_extra))


@REGISTRY.reduction("next_dx", "next_dy", form=VECTORISED)
def next_pair_statistics(
    pair_count: Numbers, pair_mean_x: Floats, pair_mean_y: Floats, x_next: Floats, y_next: Floats
) -> tuple[Floats, Floats]:
    weight = np.sqrt(pair_count / (pair_count + 1))
    return weight * (x_next - pair_mean_x), weight * (y_next - pair_mean_y)


@REGISTRY.estimator(form=VECTORISED)
def pearson_plus_one(pair_r: Floats, pair_sxx: Floats, pair_syy: Floats, next_dx: Floats, next_dy: Floats) -> Floats:
    """Pearson's r with one more pair: a baseline that shows what the extra people are worth."""
    return with_one_more(pair_r, pair_sxx, pair_syy, next_dx, next_dy)


@REGISTRY.estimator(form=VECTORISED)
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


@REGISTRY.estimator(form=VECTORISED)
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


@REGISTRY.estimator("ml", form=COMPILED)
def missing_ml(
    x: Floats, y: Floats, x_extra: Floats, critical_z_of_level: float, interval: censored.Method = "profile"
) -> Estimate:
    """Full-information maximum likelihood. It equals `anderson` with ddof 0, and adds a profile interval."""
    everyone, unknown = np.concatenate((floats(x), floats(x_extra))), np.full(len(x_extra), np.inf)
    y_low, y_high = np.concatenate((floats(y), -unknown)), np.concatenate((floats(y), unknown))
    terms, fit = censored.fit_likelihood(everyone, everyone, y_low, y_high)
    return censored.with_interval(terms, fit, 0.0, critical_z_of_level, interval)


@REGISTRY.estimator()
def full_information(
    x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats, critical_z_of_level: float, null_value: float
) -> Estimate:
    """`ml` for gaps in either variable, given as open bounds. Its interval allows for few pairs and heavy tails."""
    terms, fit = censored.fit_likelihood(x_low, x_high, y_low, y_high)
    both = (x_low == x_high) & (y_low == y_high)
    factor = np.fmax(censored.few_rows_factor(int(both.sum()), 2.5), jackknife_factor(x_low[both], y_low[both]))
    return censored.widened(terms, fit, 0.0, critical_z_of_level, float(factor), null_value)


def _with_interval(r: Floats, growth: Floats, n: Numbers, m: Numbers, level: float, interval: Interval) -> Estimate:
    if interval == "none":
        return Estimate(r)
    return fisher_estimate(
        r, fisher_se_z(n) * np.sqrt(missing.relative_variance(r, n, m, growth * (n - 1) / (n + m - 1))), level
    )
