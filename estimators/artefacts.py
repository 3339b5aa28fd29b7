"""Studies' correlations, corrected for unreliability and range restriction, as one effect for each study.

A data set's rows lie along the last axis. The correction is that of Raju et al. (1991), as for a local validity.
"""

from typing import NamedTuple

import numpy as np

from rhosim.estimators import meta
from rhosim.estimators.jit import Floats, Numbers

LARGEST_Z = 3.0  # beyond a true correlation of .995 the observed one hardly moves, so a tangent says nothing
_USUAL_SD = 0.1  # of a reliability or SD ratio between studies
_ROUNDS, _NODES, _STEP, _SETTLED = 12, 5, 1e-6, 1e-6


class Studies:
    """Which rows come from the same people, and the correlation of those rows' sampling errors."""

    def __init__(self, shape: tuple[int, ...], ids: np.ndarray | None = None, within_r: Numbers = 1.0) -> None:
        ids = np.broadcast_to(np.arange(shape[-1]) if ids is None else ids, shape).reshape(-1, shape[-1])
        order = np.argsort(ids, axis=-1)
        in_order, codes = np.take_along_axis(ids, order, -1), np.zeros(ids.shape, np.int64)
        np.put_along_axis(codes, order[:, 1:], np.cumsum(in_order[:, 1:] != in_order[:, :-1], axis=-1), -1)
        counts = codes.max(axis=-1) + 1
        if np.ptp(counts):
            raise ValueError("`study_id` must name the same number of studies in every replicate")
        self._codes = (codes + counts[0] * np.arange(len(codes))[:, None]).reshape(shape)
        self._shape, self._within_r = (*shape[:-1], counts[0]), np.asarray(within_r)[..., None]

    def total(self, values: Numbers) -> Floats:
        return np.bincount(self._codes.ravel(), np.broadcast_to(values, self._codes.shape).ravel()).reshape(self._shape)

    def mean(self, values: Numbers, weights: Numbers = 1.0) -> Floats:
        return np.asarray(self.total(values * weights) / self.total(weights))

    def variance_of_mean(self, variances: Floats, weights: Floats) -> Floats:
        errors = weights * np.sqrt(variances)
        alone, together = self.total(errors**2), self.total(errors) ** 2
        return np.asarray((alone + self._within_r * (together - alone)) / self.total(weights) ** 2)

    def in_rows(self, of_studies: Floats) -> Floats:
        return np.asarray(of_studies.ravel()[self._codes])


class Filled(NamedTuple):
    """A reliability or SD ratio for every row."""

    values: Floats
    doubt: Floats  # the SD between studies, in the rows of a study that reports none; otherwise 0
    reporting: Floats  # the number of studies that report one


@np.errstate(invalid="ignore")
def filled(values: Floats | None, studies: Studies) -> Filled:
    """A gap takes the mean of its own study's other rows, or else the mean of the studies that report a value.

    One or two values cannot show how studies vary, so their variance has a prior that is worth one degree of freedom.
    """
    values = np.asarray(1.0 if values is None else values)
    own = studies.mean(np.nan_to_num(values), np.isfinite(values).astype(float))
    reporting = np.isfinite(own).sum(axis=-1, keepdims=True).astype(float)
    mean = np.nansum(own, axis=-1, keepdims=True) / reporting
    sd = np.sqrt((_USUAL_SD**2 + np.nansum((own - mean) ** 2, axis=-1, keepdims=True)) / reporting)
    own = studies.in_rows(own)
    guess = np.where(np.isnan(own), mean, own)
    return Filled(np.where(np.isnan(values), guess, values), np.where(np.isnan(own), sd, 0.0), reporting)


def observed_z(z: Floats, rxx: Floats, ryy: Floats, sd_ratio: Floats) -> Floats:
    """Fisher's z in a study, given that of the true correlation: Raju's formula, inverted."""
    reliability, odds = rxx * ryy, np.sinh(z)
    return np.asarray(np.arcsinh(odds * np.sqrt(reliability / (sd_ratio**-2 + (1 - reliability) * odds**2))))


def on_true_z(r: Floats, n: Floats, studies: Studies, artefacts: list[Filled]) -> tuple[Floats, Floats, Floats]:
    """Each study's Fisher's z and its variance; and the variance that filled gaps add to the mean of them all.

    `artefacts` are rxx, ryy and the SD ratio. Corrected one by one, extreme studies would look the most precise, and
    some would pass ±1. So each is corrected along the line that fits its curve where the true values lie.
    """
    nodes, masses = np.polynomial.hermite_e.hermegauss(_NODES)
    quadrature = list(zip(nodes, masses / masses.sum(), strict=True))
    seen, values = np.arctanh(r), [one.values for one in artefacts]
    centre = tau = np.zeros((*r.shape[:-1], 1))

    def expected(z: Floats, values: list[Floats]) -> Floats:
        return np.asarray(sum(observed_z(z + tau * node, *values) * share for node, share in quadrature))

    for _ in range(_ROUNDS):
        height = expected(centre, values)
        slope = (expected(centre + _STEP, values) - expected(centre - _STEP, values)) / (2 * _STEP)
        weights = (n - 3) * slope**2
        effects = studies.mean(centre + (seen - height) / slope, weights)
        errors = [  # how far a study's effect moves if a value that it lacks is one SD off
            studies.mean((expected(centre, _nudged(values, k)) - height) / _STEP * one.doubt / slope, weights)
            if one.doubt.any()
            else np.zeros_like(effects)
            for k, one in enumerate(artefacts)
        ]
        variances = studies.variance_of_mean(1 / weights, weights) + np.square(errors).sum(axis=0)
        pooled = meta.dersimonian_laird(effects, variances)
        fitted = np.array([np.clip(pooled.mean, -LARGEST_Z, LARGEST_Z), np.minimum(pooled.tau2, 1) ** 0.5])[..., None]
        moves = (abs(fitted - [centre, tau]) > _SETTLED).any(axis=0)  # each data set stops by itself
        if not moves.any():
            break
        centre, tau = np.where(moves, fitted, [centre, tau])
    shares = pooled.variance[..., None] / (variances + pooled.tau2[..., None])
    shared = [
        (shares * error).sum(axis=-1) ** 2 / one.reporting[..., 0] for error, one in zip(errors, artefacts, strict=True)
    ]
    return effects, variances, np.sum(shared, axis=0)


def _nudged(values: list[Floats], which: int) -> list[Floats]:
    return [one - _STEP * (k == which) for k, one in enumerate(values)]


def attenuation(r: Floats, rxx: Floats, ryy: Floats, sd_ratio: Floats) -> Floats:
    """r over its corrected value. One that is higher than the reliabilities allow is corrected to ±1."""
    return np.asarray(np.sqrt(np.maximum(rxx * ryy - r**2, 0) * sd_ratio**2 + r**2))


def on_true_r(r: Floats, n: Floats, studies: Studies, artefacts: list[Filled]) -> tuple[Floats, Floats, Floats]:
    """As Hunter & Schmidt (1990) do: each r corrected by itself, its weight n (r / corrected r)², and its variance."""
    rxx, ryy, sd_ratio = (one.values for one in artefacts)
    own, at_mean = (attenuation(one, rxx, ryy, sd_ratio) for one in (r, np.average(r, -1, n, keepdims=True)))
    weights, variances = n * own**2, meta.variances_of_r(r, n) * (rxx * ryy * sd_ratio**2 / at_mean**3) ** 2
    return studies.mean(r / own, weights), studies.mean(weights), studies.variance_of_mean(variances, weights)
