"""A local validity corrected for range restriction and unreliability, alone or with a prior."""

from typing import NamedTuple

import numpy as np

from rhosim.estimators.jit import Floats, Numbers
from rhosim.estimators.numerics.grids import Grid, grid_over

_CELLS = 160


@np.errstate(invalid="ignore", divide="ignore")
def raju(r: Numbers, n: Numbers, ryy: Numbers, sd_ratio: Numbers, rxx: Numbers = 1.0) -> tuple[Floats, Floats]:
    """Raju, Burke, Normand & Langlois (1991): the corrected correlation and its sampling variance.

    `sd_ratio` is the restricted over the unrestricted SD of x, and the reliabilities are the restricted sample's.
    """
    k = 1 / np.asarray(sd_ratio)
    squared = np.square(r)
    w = rxx * ryy + (k * k - 1) * squared
    return k * r / np.sqrt(w), k * k * rxx * ryy * (rxx - squared) * (ryy - squared) / (n * w**3)


def empirical_bayes(
    estimate: Numbers, variance: Numbers, prior_mean: Numbers, prior_variance: Numbers
) -> tuple[Floats, Floats]:
    """The average of a local estimate and a prior, each weighted by its precision; and its variance."""
    weight = np.divide(prior_variance, prior_variance + variance)
    return prior_mean + weight * (estimate - prior_mean), weight * variance


class Study(NamedTuple):
    """As `raju` takes it."""

    r: Numbers
    n: Numbers
    ryy: Numbers
    sd_ratio: Numbers
    rxx: Numbers = 1.0

    def noncentrality(self, rho: Numbers) -> Floats:
        """Of the study's t if the validity is `rho`: √(n - 1) s / √(1 - s²), where s is Raju's formula inverted."""
        return np.asarray(rho * np.sqrt((self.n - 1) * self.rxx * self.ryy / self._room(rho)))

    def slope(self, rho: Numbers) -> Floats:
        """Of the noncentrality in `rho`."""
        return np.asarray(np.sqrt((self.n - 1) * self.rxx * self.ryy / self._room(rho) ** 3) / np.square(self.sd_ratio))

    def _room(self, rho: Numbers) -> Numbers:
        k2 = 1 / np.square(self.sd_ratio)
        return k2 - (k2 - 1 + self.rxx * self.ryy) * np.square(rho)

    def observed(self) -> tuple[Floats, Floats]:
        """The noncentrality that it saw and its SD, by the normal approximation to the noncentral t."""
        df = self.n - 2
        t = self.r * np.sqrt(df / (1 - np.square(self.r)))
        return np.asarray(t * (1 - 1 / (4 * df))), np.asarray(np.sqrt(1 + t**2 / (2 * df)))


@np.errstate(invalid="ignore", divide="ignore")
def posterior(study: Study, prior_mean: Numbers, prior_sd: Numbers, prior_df: Numbers) -> Grid:
    """The prior is Student's t with this SD, within ±1. Infinite df make it normal.

    An infinite SD makes it flat on the noncentrality, so that the interval is a confidence interval too.
    """
    *fields, mean, sd, df = (one[..., None] for one in np.broadcast_arrays(*study, prior_mean, prior_sd, prior_df))
    study, sd, df = Study(*fields), np.maximum(sd, 1e-9), np.minimum(df, 1e9)
    seen, error = study.observed()

    def log_density(rho: Floats) -> Floats:
        prior = -(df + 1) / 2 * np.log1p(((rho - mean) / sd) ** 2 / (df - 2))
        if np.isinf(sd).any():
            prior = prior + np.where(np.isinf(sd), np.log(study.slope(rho)), 0.0)
        return np.asarray(prior - ((study.noncentrality(rho) - seen) / error) ** 2 / 2)

    ends = np.ones(seen.shape[:-1])
    return grid_over(log_density, -ends, ends, _CELLS)


def linearised(studies: Study) -> tuple[Floats, Floats]:
    """The validities of studies, along the last axis, and their variances: each on its tangent at their common value.

    Corrected one by one they are biased towards 0, and the most extreme look the most precise.
    """
    seen, error = studies.observed()
    common = np.zeros((*seen.shape[:-1], 1))
    for _ in range(6):
        slope = studies.slope(common)
        effects, variances = common + (seen - studies.noncentrality(common)) / slope, (error / slope) ** 2
        common = np.clip(np.average(effects, axis=-1, weights=1 / variances, keepdims=True), -0.95, 0.95)
    return effects, variances
