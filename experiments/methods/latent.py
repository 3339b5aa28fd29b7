"""The correlation on the normal scale, of pairs known by their bounds `x_low x_high y_low y_high`."""

import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.censored import fit as censored
from rhosim.estimators.censored.data import CensoredTerms, terms_of
from rhosim.estimators.censored.scale_error import bias_of_scores, variance_from_scales
from rhosim.estimators.censored.scores import normal_scale
from rhosim.estimators.censored.table import Levels, levels_of, terms_of_table
from rhosim.estimators.jit import Flags, Floats
from rhosim.estimators.numerics.profile import Fit
from rhosim.estimators.status import BOUNDARY, OK
from rhosim.experiments.methods.censored import few_rows_factor, widened
from rhosim.experiments.methods.pairs import floats
from rhosim.experiments.registry import REGISTRY

Bounds = tuple[Floats, Floats]
_LOST_ROWS = 3.0  # in the small-sample factor
_ROWS_WORTH_SORTING = 5000


class OnNormalScale(NamedTuple):
    low: Floats
    high: Floats
    is_known: Flags
    levels: Levels | None


def on_normal_scale(low: Floats, high: Floats, scores: bool = True) -> OnNormalScale:
    low, high = normal_scale(floats(low), floats(high), scores)
    return OnNormalScale(low, high, np.isfinite(low) | np.isfinite(high), levels_of(low, high))


@REGISTRY.reduction("x_on_normal_scale", "y_on_normal_scale")
def on_normal_scales(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats) -> tuple[OnNormalScale, ...]:
    return on_normal_scale(x_low, x_high), on_normal_scale(y_low, y_high)


@REGISTRY.estimator()
def latent(
    x_low: Floats,
    x_high: Floats,
    y_low: Floats,
    y_high: Floats,
    x_on_normal_scale: OnNormalScale,
    y_on_normal_scale: OnNormalScale,
    critical_z_of_level: float,
    null_value: float,
) -> Estimate:
    """`penalized`, once each variable is put on the normal scale by its own distribution."""

    def without_scores() -> tuple[OnNormalScale, OnNormalScale]:
        return on_normal_scale(x_low, x_high, scores=False), on_normal_scale(y_low, y_high, scores=False)

    return latent_of(x_on_normal_scale, y_on_normal_scale, without_scores, 0, critical_z_of_level, null_value)


def latent_of(
    x: OnNormalScale,
    y: OnNormalScale,
    without_scores: Callable[[], tuple[OnNormalScale, OnNormalScale]],
    controls: int,
    critical: float,
    null_value: float,
) -> Estimate:
    """`controls` is the number of covariates that have been taken out of both."""
    terms, fit = _fitted(x, y)
    if fit.status == BOUNDARY:  # a few ranks may agree by chance, and their scores then lie on a line
        x, y = without_scores()
        terms, fit = _fitted(x, y)
    rows = int(np.count_nonzero(x.is_known & y.is_known))
    factor = few_rows_factor(rows, _LOST_ROWS + controls)
    bounds = x.low, x.high, y.low, y.high
    if fit.status == OK and terms.seen.any():
        from_scales = 1 + variance_from_scales(*bounds, fit.point) / fit.se_z**2
        factor = max(factor, from_scales * few_rows_factor(rows, controls))
    bias = 0.0
    for _ in range(2 if terms.both_seen_rows else 0):  # it depends on the true value
        bias = math.copysign(bias_of_scores(*bounds, _moved(fit.estimate, bias)), fit.estimate)
    if not bias:
        return widened(terms, fit, 1.0, critical, factor, null_value)
    # The interval's far end moves away from 0 by the bias; so a value out there is tested that much nearer.
    nearer = statistics.median([fit.estimate, null_value, _moved(null_value, -bias)])
    found = widened(terms, fit, 1.0, critical, factor, nearer)
    if bias > 0:
        return found._replace(ci_high=_moved(found.ci_high, bias))
    return found._replace(ci_low=_moved(found.ci_low, bias))


def _moved(rho: float, by_z: float) -> float:
    shift = math.tanh(by_z)
    return (rho + shift) / (1 + rho * shift)


def _fitted(x: OnNormalScale, y: OnNormalScale) -> tuple[CensoredTerms, Fit]:
    terms = terms_of_table(x.levels, y.levels) if x.levels and y.levels else _terms_of_rows(x, y)
    ml = censored.maximum_likelihood(terms)
    return terms, censored.penalized(terms, ml.status, ml.point, 1.0)


def _terms_of_rows(x: OnNormalScale, y: OnNormalScale) -> CensoredTerms:
    if len(x.low) <= _ROWS_WORTH_SORTING:
        return terms_of(x.low, x.high, y.low, y.high)
    in_boxes = np.flatnonzero((x.low < x.high) & (y.low < y.high))  # equal ones are counted only if they come together
    order = np.arange(len(x.low))
    order[in_boxes] = in_boxes[np.lexsort((y.low[in_boxes], x.low[in_boxes]))]
    return terms_of(x.low[order], x.high[order], y.low[order], y.high[order])
