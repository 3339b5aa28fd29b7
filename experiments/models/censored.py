"""Barchard & Russell: bivariate normal pairs, censored at percentiles of the sample."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from rhosim.engine.steps.definitions import Estimate, Model
from rhosim.estimators.censored import data as censored_data
from rhosim.estimators.censored import fit as censored
from rhosim.estimators.censored.data import Terms
from rhosim.estimators.censored.population import check_shares
from rhosim.estimators.correlation import critical_z, pair_moments
from rhosim.estimators.jit import Floats
from rhosim.estimators.numerics.profile import Fit
from rhosim.estimators.status import STATUSES
from rhosim.experiments.methods.pairs import Interval, add_pearson, floats, pearson
from rhosim.experiments.models.normal_samples import correlated
from rhosim.experiments.models.parameters import MOST_ROWS, Correlation, Share

Method = Literal["profile", "fisher", "wald", "none"]


@dataclass
class Parameters:
    """Bivariate normal pairs, of which the given shares are censored on the left and right."""

    rho: Correlation
    n: Annotated[int, Ge(3), Le(MOST_ROWS)]
    left_x: Share = 0.0
    right_x: Share = 0.0
    left_y: Share = 0.0
    right_y: Share = 0.0

    def check(self) -> None:
        check_shares(self.left_x, self.right_x)
        check_shares(self.left_y, self.right_y)


ROWS = ("x", "y", "x_low", "x_high", "y_low", "y_high", "x_true", "y_true")
MODEL = Model("censored", Parameters, {"rho": "rho"}, rows=ROWS, check=Parameters.check)
add_pearson(MODEL)


def censor(values: Floats, left: float = 0.0, right: float = 0.0) -> tuple[Floats, Floats, Floats]:
    """Censor these shares at the sample's percentiles. Returns the values as recorded, and their two bounds."""
    check_shares(left, right)
    if not (len(values) and np.isfinite(values).all()):
        raise ValueError("only finite values can be censored")
    return censored_data.censor(floats(values), float(left), float(right))


@MODEL.gives("x_true", "y_true")
def draw_pairs(rng: np.random.Generator, rho: float, n: int) -> tuple[Floats, Floats]:
    x, noise = rng.standard_normal((2, n))
    return x, correlated(rho, x, noise)


@MODEL.gives("x", "x_low", "x_high")
def censor_x(x_true: Floats, left_x: float, right_x: float) -> tuple[Floats, Floats, Floats]:
    return censored_data.censor(x_true, left_x, right_x)


@MODEL.gives("y", "y_low", "y_high")
def censor_y(y_true: Floats, left_y: float, right_y: float) -> tuple[Floats, Floats, Floats]:
    return censored_data.censor(y_true, left_y, right_y)


@MODEL.reduces("likelihood_terms", "likelihood_fit")
def fit_likelihood(x_low: Floats, x_high: Floats, y_low: Floats, y_high: Floats) -> tuple[Terms, Fit]:
    terms = censored_data.terms_of(floats(x_low), floats(x_high), floats(y_low), floats(y_high))
    return terms, censored.maximum_likelihood(terms)


@MODEL.reduces("uncensored_count", "uncensored_r")
def uncensored_statistics(x_true: Floats, y_true: Floats) -> tuple[float, float]:
    return float(len(x_true)), pair_moments(floats(x_true), floats(y_true))[0]


@MODEL.estimator(block=True)
def uncensored(uncensored_r: Floats, uncensored_count: Floats, level: float, interval: Interval = "fisher") -> Estimate:
    """Pearson's r of the values before censoring: the best that a correction could do."""
    return pearson(uncensored_r, uncensored_count, level, interval)


@MODEL.estimator()
def ml(likelihood_terms: Terms, likelihood_fit: Fit, level: float, interval: Method = "profile") -> Estimate:
    """Maximum likelihood, with a Wald interval on ρ or on Fisher's z, or a profile interval."""
    return _with_interval(likelihood_terms, likelihood_fit, 0.0, level, interval)


@MODEL.estimator()
def penalized(likelihood_terms: Terms, likelihood_fit: Fit, level: float, interval: Method = "profile") -> Estimate:
    """Maximum likelihood with ½ log(1 - ρ²) added, which keeps heavy censoring from driving it to ±1."""
    fit = censored.penalized(likelihood_terms, likelihood_fit[2], likelihood_fit[3], 1.0)
    return _with_interval(likelihood_terms, fit, 1.0, level, interval)


def _with_interval(terms: Terms, fit: Fit, penalty: float, level: float, interval: Method) -> Estimate:
    estimate, se_z, status, point = fit
    se, critical, margin = (1 - estimate * estimate) * se_z, critical_z(level), math.tanh(critical_z(level) * se_z)
    ends: tuple[float | None, float | None] = None, None
    if interval == "profile":
        ends = censored.profile_interval(terms, estimate, status, point, penalty, critical)
    elif interval == "wald":
        ends = estimate - critical * se, estimate + critical * se
    elif interval == "fisher":
        ends = (estimate - margin) / (1 - estimate * margin), (estimate + margin) / (1 + estimate * margin)
    return Estimate(estimate, se, *ends, None, str(STATUSES[status]) if status else None)
