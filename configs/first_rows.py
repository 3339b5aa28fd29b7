"""The first row of each `rhosim estimate`, on data that are normal, skewed, heavy-tailed, ordinal or unbalanced."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import rhosim
from rhosim.engine.steps.draws.streams import Draws
from rhosim.estimators import meta, validity
from rhosim.experiments.methods.latent import latent
from rhosim.experiments.methods.meta import meta_posterior
from rhosim.experiments.methods.missing import full_information
from rhosim.experiments.methods.partial import partial_full_information, partial_latent
from rhosim.experiments.methods.trials import robust_bayes
from rhosim.experiments.methods.validity import validity_posterior
from rhosim.experiments.models.meta import CORRECTED, draw_corrected_studies
from rhosim.experiments.registry import REGISTRY

Kind = Literal["censored", "ordinal", "missing", "trials", "validity", "meta"]
Shape = Literal["normal", "skewed", "heavy-tailed"]
Role = Literal["control", "auxiliary"]
Values = NDArray[np.float64]
Data = dict[str, Any]
FIRST_ROWS: dict[str, Any] = {
    "censored": latent,
    "ordinal": latent,
    "missing": full_information,
    "trials": robust_bayes,
    "validity": validity_posterior,
    "meta": meta_posterior,
}
_UNEVEN_CUTS = [-1.6, -0.9, 0.8, 1.2]
_RYY, _SHARE_HIRED = 0.75, 0.3


@rhosim.model
def any_kind(
    rng: np.random.Generator,
    kind: Kind,
    rho: float,
    n: int,
    shape: Shape = "normal",
    unbalanced: bool = False,
    tau: float = 0.0,
    studies: int = 0,
    covariates: Role | None = None,
    corrected: bool = False,
    contrast: bool = False,
) -> Data:
    """Returns the data as `rhosim estimate` hands them to its estimators."""
    if kind == "validity":
        return _validity(rng, rho, n, tau, studies)
    if covariates:
        return {"data": _with_covariates(rng, kind, rho, n, shape, unbalanced, covariates), "truth": rho}
    if corrected:
        data = _corrected_studies(rng, rho, n, tau, studies)
    elif contrast:
        data = _effects(rng, rho, n, shape, unbalanced)
    elif kind == "meta":
        sizes = np.append(np.full(studies - 1, n), 40 * n if unbalanced else n)
        true = np.tanh(np.arctanh(rho) + tau * rng.standard_normal(studies))
        rs = [np.corrcoef(*pairs(rng, one, size, shape))[0, 1] for one, size in zip(true, sizes, strict=True)]
        data = {"study_r": np.array(rs), "study_n": sizes.astype(float)}
    elif kind == "trials":
        data = _trials(rng, rho, n, shape, unbalanced)
    elif kind == "missing":
        x, y = pairs(rng, rho, 4 * n, shape)
        place = np.arange(4 * n)
        lacks_x = unbalanced & (place >= 3 * n)
        data = _with_gaps("x", x, lacks_x) | _with_gaps("y", y, (place >= n) & ~lacks_x)
    else:
        x, y = pairs(rng, rho, n, "normal")
        data = _bounds(rng, "x", x, kind, shape, unbalanced) | _bounds(rng, "y", y, kind, shape, unbalanced)
    return {"data": data, "truth": rho}


@rhosim.estimator
def first_row(data: Data, kind: Kind, level: float, covariates: Role | None = None) -> rhosim.Estimate:
    apply = REGISTRY.data_set(data, level).apply
    if covariates == "auxiliary":
        return apply(partial_full_information, auxiliary_count=data["controls"].shape[1])
    if covariates:
        return apply(partial_full_information if kind == "missing" else partial_latent)
    return apply(FIRST_ROWS[kind])


def pairs(rng: np.random.Generator, rho: float, n: int, shape: Shape) -> tuple[Values, Values]:
    """Pairs with mean 0, variance 1 and correlation rho. Their copula is not normal, which is the harder case."""
    if shape == "skewed":  # y is linear in x, and both x and y's residual are gamma variables with a skewness of 1.4
        x, noise = (rng.gamma(2, size=(2, n)) - 2) / 2**0.5
    elif shape == "heavy-tailed":  # a bivariate t with 5 degrees of freedom
        x, noise = rng.standard_normal((2, n)) * np.sqrt(3 / rng.chisquare(5, n))
    else:
        x, noise = rng.standard_normal((2, n))
    return x, rho * x + (1 - rho**2) ** 0.5 * noise


def _with_gaps(name: str, values: Values, gaps: Any) -> Data:
    return {f"{name}_low": np.where(gaps, -np.inf, values), f"{name}_high": np.where(gaps, np.inf, values)}


def _bounds(rng: np.random.Generator, name: str, normal: Values, kind: Kind, shape: Shape, unbalanced: bool) -> Data:
    """Another shape is a monotone change of the normal values. Unbalanced data have three limits, or gaps."""
    if kind == "ordinal":
        gaps = unbalanced & (rng.random(len(normal)) < 0.25)
        return _with_gaps(name, np.searchsorted(_UNEVEN_CUTS, normal).astype(float), gaps)
    limits = rng.choice([-0.9, -0.25, 0.4] if unbalanced else [-0.25], len(normal))
    recorded = np.maximum(normal, limits)
    recorded = {"normal": recorded, "skewed": np.exp(1.5 * recorded), "heavy-tailed": np.sinh(2 * recorded)}[shape]
    return {f"{name}_low": np.where(normal < limits, -np.inf, recorded), f"{name}_high": recorded}


def _with_covariates(
    rng: np.random.Generator, kind: Kind, rho: float, n: int, shape: Shape, unbalanced: bool, role: Role
) -> Data:
    """There is a number and a group. In `missing` the number tells who lacks y; unbalanced, the group has gaps."""
    people = 3 * n if kind == "missing" else n
    x, y = pairs(rng, rho, people, shape if kind == "missing" else "normal")
    number, group = rng.standard_normal(people), rng.permutation(people) % 2 - 0.5
    if role == "control":
        x, y = 0.8 * x + 0.5 * number + 0.7 * group, 0.8 * y + 0.5 * number - 0.7 * group
    else:
        number = 0.7 * (number + y)
    if kind != "missing":
        data = _bounds(rng, "x", x, kind, shape, unbalanced) | _bounds(rng, "y", y, kind, shape, unbalanced)
    else:
        lacks_y = (number + rng.standard_normal(people)).argsort().argsort() >= n
        data = _with_gaps("x", x, False) | _with_gaps("y", y, lacks_y)
        group[unbalanced & (rng.random(people) < 0.2)] = np.nan
    return data | {"controls": np.column_stack((number, group))}


def _trials(rng: np.random.Generator, rho: float, n: int, shape: Shape, unbalanced: bool) -> Data:
    """The mean of ten trials has a reliability of .71."""
    counts = rng.integers(1, 20, 2 * n) if unbalanced else np.full(2 * n, 10)
    measure, subject = np.divmod(np.repeat(np.arange(2 * n), counts), n)
    noise, _ = pairs(rng, 0, len(subject), shape)
    true = np.array(pairs(rng, rho, n, shape))
    return {"subject": subject, "measure": measure, "value": true[measure, subject] + 2 * noise}


def _effects(rng: np.random.Generator, rho: float, n: int, shape: Shape, unbalanced: bool) -> Data:
    """People have their own levels. The first condition has a quarter of the trials, and twice the noise SD."""
    counts = np.repeat([10, 40], 2 * n)
    counts = rng.integers(2, 2 * counts - 1) if unbalanced else counts
    condition, measure, subject = np.unravel_index(np.repeat(np.arange(4 * n), counts), (2, 2, n))
    noise, _ = pairs(rng, 0, len(subject), shape)
    effects, levels, sign = np.array(pairs(rng, rho, n, shape)), rng.normal(0, 5, (2, n)), 1.0 - 2 * condition
    value = levels[measure, subject] + sign * effects[measure, subject] / 2 + (2 - condition) * noise
    return {"subject": subject, "measure": measure, "value": value, "contrast_sign": sign}


def _corrected_studies(rng: np.random.Generator, rho: float, n: int, tau: float, studies: int) -> Data:
    """One replicate of the model `corrected_studies`, with two criteria in each study, and with gaps."""
    draws = Draws(str(rng.integers(2**63)), block=0, size=1)
    artefacts = {"rxx": 0.85, "ryy": _RYY, "sd_ratio": 0.7, "spread": 0.3, "reported": 2 / 3}
    drawn = draw_corrected_studies(draws, rho, studies, n, tau, None, **artefacts, correlations=2, residual_r=0.5)
    return {name: values[0] for name, values in zip(CORRECTED.rows, drawn, strict=True)}


def _validity(rng: np.random.Generator, rho: float, n: int, tau: float, studies: int) -> Data:
    """There is no prior, or with `tau` known, or with `studies` what `meta`'s posterior makes of earlier ones."""
    truth, *earlier = np.clip(rho + tau * rng.standard_normal(1 + studies), -0.99, 0.99)
    prior: Any = rho, tau or np.inf, np.inf
    if studies:
        found = validity.Study(*np.transpose([_among_the_hired(rng, one, n) for one in earlier]))
        prior = meta.as_students_t(meta.next_study(*meta.posterior(*validity.linearised(found))))
    names = "pair_r", "pair_count", "restricted_ryy", "sd_ratio", "predictive_mean", "predictive_sd", "predictive_df"
    values = *_among_the_hired(rng, truth, n), *map(float, prior)
    return {"data": dict(zip(names, values, strict=True)), "truth": truth}


def _among_the_hired(rng: np.random.Generator, rho: float, n: int) -> tuple[float, float, float, float]:
    """Its r, its n, its criterion's reliability and its SD ratio."""
    x, y = pairs(rng, rho * _RYY**0.5, round(n / _SHARE_HIRED), "normal")
    hired = np.argsort(x)[-n:]
    variance_of_y = 1 - rho**2 * _RYY * (1 - x[hired].var(ddof=1))
    return np.corrcoef(x[hired], y[hired])[0, 1], n, 1 - (1 - _RYY) / variance_of_y, x[hired].std(ddof=1)
