"""The correlation on the normal scale, of pairs known by their bounds `x_low x_high y_low y_high`."""

import numpy as np

from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.censored import fit as censored
from rhosim.estimators.censored.data import CensoredTerms
from rhosim.estimators.censored.scores import normal_scale
from rhosim.estimators.jit import Floats
from rhosim.estimators.numerics.profile import Fit
from rhosim.estimators.status import BOUNDARY
from rhosim.experiments.methods.censored import few_rows_factor, fit_likelihood, widened
from rhosim.experiments.methods.pairs import floats
from rhosim.experiments.registry import REGISTRY

Bounds = tuple[Floats, Floats]
_LOST_ROWS = 3.0  # in the small-sample factor
_ROWS_WORTH_SORTING = 5000


@REGISTRY.reduction("x_on_normal_scale", "y_on_normal_scale")
def on_normal_scales(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats) -> tuple[Bounds, Bounds]:
    return normal_scale(floats(x_low), floats(x_high)), normal_scale(floats(y_low), floats(y_high))


@REGISTRY.estimator()
def latent(
    x_low: Floats,
    x_high: Floats,
    y_low: Floats,
    y_high: Floats,
    x_on_normal_scale: Bounds,
    y_on_normal_scale: Bounds,
    critical_z_of_level: float,
    null_value: float,
) -> Estimate:
    """`penalized`, once each variable is put on the normal scale by its own distribution."""
    terms, fit = _fitted(*x_on_normal_scale, *y_on_normal_scale)
    if fit.status == BOUNDARY:  # a few ranks may agree by chance, and their scores then lie on a line
        x, y = (
            normal_scale(floats(low), floats(high), scores=False) for low, high in ((x_low, x_high), (y_low, y_high))
        )
        terms, fit = _fitted(*x, *y)
    informative = [np.isfinite(low) | np.isfinite(high) for low, high in (x_on_normal_scale, y_on_normal_scale)]
    factor = few_rows_factor(int(np.sum(informative[0] & informative[1])), _LOST_ROWS)
    return widened(terms, fit, 1.0, critical_z_of_level, factor, null_value)


def _fitted(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats) -> tuple[CensoredTerms, Fit]:
    if len(x_low) > _ROWS_WORTH_SORTING:  # equal cells of a table are counted together only if they come together
        in_cells = np.flatnonzero((x_low < x_high) & (y_low < y_high))
        order = np.arange(len(x_low))
        order[in_cells] = in_cells[np.lexsort((y_low[in_cells], x_low[in_cells]))]
        x_low, x_high, y_low, y_high = x_low[order], x_high[order], y_low[order], y_high[order]
    terms, ml = fit_likelihood(x_low, x_high, y_low, y_high)
    return terms, censored.penalized(terms, ml.status, ml.point, 1.0)
