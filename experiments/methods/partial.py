"""Partial correlations of pairs known by their bounds, given `controls`: a matrix with a row for each pair."""

import math

import numpy as np

from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.correlation import jackknife_factor
from rhosim.estimators.covariates.gaps import partial_correlation
from rhosim.estimators.covariates.linear import basis_of, residuals
from rhosim.estimators.jit import Floats
from rhosim.estimators.status import BOUNDARY, NOT_IDENTIFIED, OK, STATUSES
from rhosim.experiments.methods.censored import few_rows_factor
from rhosim.experiments.registry import REGISTRY

_LOST_ROWS = 3.0  # in the small-sample factor, and one more for each covariate
_ON_A_LINE = 1 - 1e-9


@REGISTRY.reduction("x_residual", "y_residual", "control_count")
def complete_residuals(
    x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats, controls: Floats
) -> tuple[Floats, Floats, int]:
    """By least squares, in the rows where both values and all the controls are seen."""
    rows = (x_low == x_high) & (y_low == y_high) & np.isfinite(controls).all(axis=1)
    if not rows.any():
        return np.empty(0), np.empty(0), 0
    basis = basis_of(controls[rows])
    return residuals(x_low[rows], basis), residuals(y_low[rows], basis), basis.shape[1]


@REGISTRY.estimator()
def partial_pearson(
    x_residual: Floats, y_residual: Floats, control_count: int, critical_z_of_level: float, null_value: float
) -> Estimate:
    """The partial correlation of the complete rows, with Fisher's interval."""
    spare = len(x_residual) - control_count - _LOST_ROWS
    if spare < 0:
        return Estimate(math.nan, status=str(STATUSES[NOT_IDENTIFIED]))
    r = _pearson(x_residual, y_residual)
    if spare == 0 or not abs(r) < 1:
        return Estimate(r)
    return _on_z(r, (1 - r * r) / math.sqrt(spare), 1.0, critical_z_of_level, null_value)


@REGISTRY.estimator()
def partial_full_information(
    x_low: Floats,
    x_high: Floats,
    y_low: Floats,
    y_high: Floats,
    controls: Floats,
    auxiliaries: Floats,
    x_residual: Floats,
    y_residual: Floats,
    critical_z_of_level: float,
    null_value: float,
) -> Estimate:
    """Full-information ML with gaps in any column. `auxiliaries` inform the gaps, and are not controlled for."""
    lost = _LOST_ROWS + controls.shape[1] + auxiliaries.shape[1]
    if len(x_residual) < lost:
        return Estimate(math.nan, status=str(STATUSES[NOT_IDENTIFIED]))
    if abs(complete_r := _pearson(x_residual, y_residual)) == 1:  # the likelihood has no bound there
        return Estimate(complete_r, status=str(STATUSES[BOUNDARY]))
    x, y = np.where(x_low == x_high, x_low, np.nan), np.where(y_low == y_high, y_low, np.nan)
    columns = np.ascontiguousarray(np.vstack((controls.T, x, y, auxiliaries.T)))
    r, se, status = partial_correlation(columns, controls.shape[1])
    if status != OK:
        return Estimate(math.nan, status=str(STATUSES[status]))
    heavy_tails = jackknife_factor(x_residual, y_residual) * few_rows_factor(len(x_residual), lost - _LOST_ROWS)
    factor = float(np.fmax(few_rows_factor(len(x_residual), lost), heavy_tails))
    return _on_z(r, se, factor, critical_z_of_level, null_value)


def _pearson(x: Floats, y: Floats) -> float:
    unit = float(np.linalg.norm(x) * np.linalg.norm(y))
    r = float(x @ y) / unit if unit else math.nan
    return math.copysign(1.0, r) if abs(r) > _ON_A_LINE else r


def _on_z(r: float, se: float, factor: float, critical: float, null_value: float) -> Estimate:
    """The Wald interval and test on Fisher's z, with its variance times `factor`."""
    z, se_z = math.atanh(r), se / (1 - r * r) * math.sqrt(factor)
    distance = abs(z - math.atanh(null_value)) if abs(null_value) < 1 else math.inf
    p_value = math.erfc(distance / se_z / math.sqrt(2))
    return Estimate(r, se, math.tanh(z - critical * se_z), math.tanh(z + critical * se_z), p_value)
