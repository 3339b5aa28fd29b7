"""Estimators for pairs whose values are known by their bounds `x_low x_high y_low y_high`."""

import math
from typing import Literal

from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.censored import data as censored_data
from rhosim.estimators.censored import fit as censored
from rhosim.estimators.censored.data import CensoredTerms
from rhosim.estimators.correlation import critical_z, pair_moments
from rhosim.estimators.jit import Floats
from rhosim.estimators.numerics.profile import Fit
from rhosim.estimators.status import STATUSES
from rhosim.experiments.methods.pairs import Interval, floats, pairs_pearson
from rhosim.experiments.registry import REGISTRY

Method = Literal["profile", "fisher", "wald", "none"]


@REGISTRY.reduction("likelihood_terms", "likelihood_fit")
def fit_likelihood(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats) -> tuple[CensoredTerms, Fit]:
    terms = censored_data.terms_of(floats(x_low), floats(x_high), floats(y_low), floats(y_high))
    return terms, censored.maximum_likelihood(terms)


@REGISTRY.reduction("uncensored_count", "uncensored_r")
def uncensored_statistics(x_true: Floats, y_true: Floats) -> tuple[float, float]:
    return float(len(x_true)), pair_moments(floats(x_true), floats(y_true))[0]


@REGISTRY.estimator(form=VECTORISED)
def uncensored(uncensored_r: Floats, uncensored_count: Floats, level: float, interval: Interval = "fisher") -> Estimate:
    """Pearson's r of the values before censoring: the best that a correction could do."""
    return pairs_pearson(uncensored_r, uncensored_count, level, interval)


@REGISTRY.estimator("ml")
def censored_ml(
    likelihood_terms: CensoredTerms, likelihood_fit: Fit, level: float, interval: Method = "profile"
) -> Estimate:
    """Maximum likelihood, with a Wald interval on ρ or on Fisher's z, or a profile interval."""
    return _with_interval(likelihood_terms, likelihood_fit, 0.0, level, interval)


@REGISTRY.estimator()
def penalized(
    likelihood_terms: CensoredTerms, likelihood_fit: Fit, level: float, interval: Method = "profile"
) -> Estimate:
    """Maximum likelihood with ½ log(1 - ρ²) added, which keeps heavy censoring from driving it to ±1."""
    fit = censored.penalized(likelihood_terms, likelihood_fit.status, likelihood_fit.point, 1.0)
    return _with_interval(likelihood_terms, fit, 1.0, level, interval)


def _with_interval(terms: CensoredTerms, fit: Fit, penalty: float, level: float, interval: Method) -> Estimate:
    estimate, se_z, status, point = fit
    se, critical = (1 - estimate * estimate) * se_z, critical_z(level)
    margin = math.tanh(critical * se_z)
    ends: tuple[float | None, float | None] = None, None
    if interval == "profile":
        ends = censored.profile_interval(terms, estimate, status, point, penalty, critical)
    elif interval == "wald":
        ends = estimate - critical * se, estimate + critical * se
    elif interval == "fisher":
        ends = (estimate - margin) / (1 - estimate * margin), (estimate + margin) / (1 + estimate * margin)
    return Estimate(estimate, se, *ends, None, str(STATUSES[status]) if status else None)
