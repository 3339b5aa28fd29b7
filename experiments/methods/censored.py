"""Estimators for pairs whose values are known by their bounds `x_low x_high y_low y_high`."""

import math
from typing import Literal

from rhosim.engine.steps.forms.compiled.estimates import NOT_GIVEN
from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.censored import data as censored_data
from rhosim.estimators.censored import fit as censored
from rhosim.estimators.censored.data import CensoredTerms
from rhosim.estimators.correlation import pair_moments, z_interval
from rhosim.estimators.jit import Floats, jit_in_callers
from rhosim.estimators.numerics.profile import Fit
from rhosim.estimators.status import STATUSES
from rhosim.experiments.methods.pairs import Interval, floats, pairs_pearson
from rhosim.experiments.registry import REGISTRY

Method = Literal["profile", "fisher", "wald", "none"]
_STATUSES = ("", *STATUSES[1:].tolist())  # no status says the same as `ok`, and costs nothing


@REGISTRY.reduction("likelihood_terms", "likelihood_fit", form=COMPILED)
@jit_in_callers
def fit_likelihood(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats) -> tuple[CensoredTerms, Fit]:
    terms = censored_data.terms_of(floats(x_low), floats(x_high), floats(y_low), floats(y_high))
    return terms, censored.maximum_likelihood(terms)


@REGISTRY.reduction("uncensored_count", "uncensored_r", form=COMPILED)
def uncensored_statistics(x_true: Floats, y_true: Floats) -> tuple[float, float]:
    return float(len(x_true)), pair_moments(floats(x_true), floats(y_true))[0]


@REGISTRY.estimator(form=VECTORISED)
def uncensored(uncensored_r: Floats, uncensored_count: Floats, level: float, interval: Interval = "fisher") -> Estimate:
    """Pearson's r of the values before censoring: the best that a correction could do."""
    return pairs_pearson(uncensored_r, uncensored_count, level, interval)


@REGISTRY.estimator("ml", form=COMPILED)
def censored_ml(
    likelihood_terms: CensoredTerms,
    likelihood_fit: Fit,
    critical_z_of_level: float,
    interval: Method = "profile",
    with_p_value: bool = False,
    null_value: float = 0.0,
) -> Estimate:
    """Maximum likelihood, with a Wald interval on ρ or on Fisher's z, or a profile interval."""
    found = with_interval(likelihood_terms, likelihood_fit, 0.0, critical_z_of_level, interval)
    return tested(found, likelihood_terms, likelihood_fit, 0.0, 1.0, null_value) if with_p_value else found


@REGISTRY.estimator(form=COMPILED)
def penalized(
    likelihood_terms: CensoredTerms,
    likelihood_fit: Fit,
    critical_z_of_level: float,
    interval: Method = "profile",
    with_p_value: bool = False,
    null_value: float = 0.0,
) -> Estimate:
    """Maximum likelihood with ½ log(1 - ρ²) added, which keeps heavy censoring from driving it to ±1."""
    fit = censored.penalized(likelihood_terms, likelihood_fit.status, likelihood_fit.point, 1.0)
    found = with_interval(likelihood_terms, fit, 1.0, critical_z_of_level, interval)
    return tested(found, likelihood_terms, fit, 1.0, 1.0, null_value) if with_p_value else found


@jit_in_callers
def tested(
    found: Estimate, terms: CensoredTerms, fit: Fit, penalty: float, wider: float, null_value: float
) -> Estimate:
    """With the p-value of the likelihood ratio, whose root is divided by `wider`."""
    root = censored.likelihood_root(terms, fit.status, fit.point, penalty, float(null_value))
    p_value = math.erfc(root / wider / math.sqrt(2))
    return Estimate(found.estimate, found.se, found.ci_low, found.ci_high, p_value, found.status)


def few_rows_factor(rows: int, lost: float) -> float:
    return max(rows, 1) / max(rows - lost, 0.5)


def widened(
    terms: CensoredTerms, fit: Fit, penalty: float, critical: float, factor: float, null_value: float
) -> Estimate:
    """The profile interval and its test, with the χ² cut-off times `factor`."""
    wider = math.sqrt(factor)
    return tested(
        with_interval(terms, fit, penalty, critical * wider, "profile"), terms, fit, penalty, wider, null_value
    )


@jit_in_callers
def with_interval(terms: CensoredTerms, fit: Fit, penalty: float, critical: float, interval: Method) -> Estimate:
    se = (1 - fit.estimate * fit.estimate) * fit.se_z
    low = high = NOT_GIVEN
    if interval == "profile":
        low, high = censored.profile_interval(terms, fit.estimate, fit.status, fit.point, penalty, critical)
    elif interval == "wald":
        low, high = fit.estimate - critical * se, fit.estimate + critical * se
    elif interval == "fisher":
        low, high = z_interval(fit.estimate, critical * fit.se_z)
    return Estimate(fit.estimate, se, low, high, NOT_GIVEN, _STATUSES[fit.status])
