"""Partial correlations of pairs known by their bounds, given `controls`: a matrix with a row for each pair."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Ge

from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.censored.data import varies
from rhosim.estimators.correlation import jackknife_factor
from rhosim.estimators.covariates import censored
from rhosim.estimators.covariates.censored import ControlledTerms
from rhosim.estimators.covariates.gaps import partial_correlation
from rhosim.estimators.covariates.linear import basis_of, is_in_order, residuals
from rhosim.estimators.covariates.scale import residual_bounds
from rhosim.estimators.jit import Floats
from rhosim.estimators.numerics.profile import Point
from rhosim.estimators.status import BOUNDARY, NOT_IDENTIFIED, OK, STATUSES
from rhosim.experiments.methods.censored import few_rows_factor
from rhosim.experiments.methods.latent import OnNormalScale, latent_of, on_normal_scale
from rhosim.experiments.methods.pairs import floats
from rhosim.experiments.registry import REGISTRY

_LOST_ROWS = 3.0  # in the small-sample factor, and one more for each covariate
_ROWS_FOR_TAILS = 30  # so many complete rows may speak for the tails of all
_ON_A_LINE = 1 - 1e-9
_UNKNOWN = Estimate(math.nan, status=str(STATUSES[NOT_IDENTIFIED]))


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
        return _UNKNOWN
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
    critical_z_of_level: float,
    null_value: float,
    auxiliary_count: Annotated[int, Ge(0)] = 0,
) -> Estimate:
    """Full-information ML with gaps in any column. The last `auxiliary_count` controls only inform the gaps."""
    if auxiliary_count > controls.shape[1]:
        raise ValueError("auxiliary_count is more than there are covariates")
    controls, auxiliaries = np.hsplit(controls, [controls.shape[1] - auxiliary_count])
    lost = _LOST_ROWS + controls.shape[1] + auxiliaries.shape[1]
    pairs = np.count_nonzero((x_low == x_high) & (y_low == y_high))
    if pairs < lost:
        return _UNKNOWN
    x_residual, y_residual, _ = complete_residuals(x_low, x_high, y_low, y_high, controls)
    complete = len(x_residual)
    if complete >= lost and abs(complete_r := _pearson(x_residual, y_residual)) == 1:  # the likelihood has no bound
        return Estimate(complete_r, status=str(STATUSES[BOUNDARY]))
    x, y = np.where(x_low == x_high, x_low, np.nan), np.where(y_low == y_high, y_low, np.nan)
    columns = np.ascontiguousarray(np.vstack((controls.T, x, y, auxiliaries.T)))
    r, se, status = partial_correlation(columns, controls.shape[1])
    if status != OK:
        return Estimate(math.nan, status=str(STATUSES[status]))
    # A pair that lacks a control is worth part of a row: so many complete ones would give this standard error.
    rows = int(np.clip(((1 - r * r) / se) ** 2, complete, pairs))
    trust = np.clip((complete - lost) / np.clip(rows - lost, 1, _ROWS_FOR_TAILS), 0, 1)
    tails = 1 + trust * (jackknife_factor(x_residual, y_residual) - 1)
    factor = float(np.fmax(few_rows_factor(rows, lost), tails * few_rows_factor(rows, lost - _LOST_ROWS)))
    return _on_z(r, se, factor, critical_z_of_level, null_value)


@REGISTRY.reduction("control_basis")
def basis_of_controls(controls: Floats) -> Floats:
    if not np.isfinite(controls).all():
        raise ValueError("with censored values, the controls may have no gaps")
    return np.ascontiguousarray(basis_of(controls))


@REGISTRY.reduction("controlled_terms", "controlled_start")
def controlled_likelihood(
    x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats, control_basis: Floats
) -> tuple[ControlledTerms, Point]:
    bounds = floats(x_low), floats(x_high), floats(y_low), floats(y_high)
    terms = censored.controlled_terms(*bounds, np.array(control_basis))
    return terms, censored.uncorrelated(terms)


@REGISTRY.estimator()
def partial_ml(
    controlled_terms: ControlledTerms, controlled_start: Point, critical_z_of_level: float, null_value: float
) -> Estimate:
    """Maximum likelihood for censored pairs whose means are linear in the controls, with a profile interval."""
    return _profiled(controlled_terms, controlled_start, 0.0, critical_z_of_level, null_value)


@REGISTRY.estimator()
def partial_penalized(
    controlled_terms: ControlledTerms, controlled_start: Point, critical_z_of_level: float, null_value: float
) -> Estimate:
    """`partial_ml` with ½ log(1 - ρ²) added."""
    return _profiled(controlled_terms, controlled_start, 1.0, critical_z_of_level, null_value)


def residual_on_normal_scale(low: Floats, high: Floats, basis: Floats, scores: bool = True) -> OnNormalScale:
    """A yes-or-no variable stays as it is: the scale of its residuals is not identified."""
    overall = on_normal_scale(low, high, scores)
    if _is_yes_or_no(overall):
        return overall
    return OnNormalScale(*residual_bounds(overall.low, overall.high, basis), overall.is_known, None)


@REGISTRY.reduction("x_latent_residual", "y_latent_residual")
def latent_residuals(
    x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats, control_basis: Floats
) -> tuple[OnNormalScale, ...]:
    return tuple(residual_on_normal_scale(*bounds, control_basis) for bounds in ((x_low, x_high), (y_low, y_high)))


@REGISTRY.estimator()
def partial_latent(
    x_low: Floats,
    x_high: Floats,
    y_low: Floats,
    y_high: Floats,
    control_basis: Floats,
    x_latent_residual: OnNormalScale,
    y_latent_residual: OnNormalScale,
    critical_z_of_level: float,
    null_value: float,
) -> Estimate:
    """`latent` of the residuals, on the scales that make each variable normal given the controls."""
    x, y = (floats(x_low), floats(x_high)), (floats(y_low), floats(y_high))
    if not (varies(*x, *y) and varies(*y, *x)):  # the residuals of a constant do vary
        return _UNKNOWN
    one, other = x_latent_residual, y_latent_residual
    if _is_yes_or_no(one) or _is_yes_or_no(other):  # its regression is fitted together with the correlation
        terms, start = controlled_likelihood(one.low, one.high, other.low, other.high, control_basis)
        if _is_separated(terms, start):
            return _UNKNOWN
        return _profiled(terms, start, 1.0, critical_z_of_level, null_value, _LOST_ROWS)

    def without_scores() -> tuple[OnNormalScale, OnNormalScale]:
        return residual_on_normal_scale(*x, control_basis, False), residual_on_normal_scale(*y, control_basis, False)

    controls = control_basis.shape[1]
    return latent_of(one, other, without_scores, controls, critical_z_of_level, null_value)


def _is_yes_or_no(variable: OnNormalScale) -> bool:
    ends = np.append(variable.low, variable.high)
    cuts = ends[np.isfinite(ends)]
    return bool(len(cuts) and np.ptp(cuts) == 0)


def _is_separated(terms: ControlledTerms, start: Point) -> bool:
    """Whether either regression predicts every answer."""
    regressions, bounds = np.reshape(start.nuisance, (2, -1)), terms.bounds.T.reshape(2, 2, -1)
    return any(is_in_order(one[1:] @ terms.design, *ends) for one, ends in zip(regressions, bounds, strict=True))


def _profiled(
    terms: ControlledTerms, start: Point, penalty: float, critical: float, null_value: float, lost: float = 0.0
) -> Estimate:
    """Each control costs a row, beyond those `lost` anyway, and the χ² cut-off grows to match."""
    fit = censored.maximum(terms, start, penalty)
    x_low, x_high, y_low, y_high = np.isfinite(terms.bounds).T
    rows = np.count_nonzero((x_low | x_high) & (y_low | y_high))
    wider = math.sqrt(few_rows_factor(int(rows), lost + len(terms.design) - 1))
    low, high, root = censored.interval_and_root(terms, start, fit, penalty, critical * wider, float(null_value))
    se, p_value = (1 - fit.estimate**2) * fit.se_z, math.erfc(root / wider / math.sqrt(2))
    return Estimate(fit.estimate, se, low, high, p_value, str(STATUSES[fit.status]))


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
