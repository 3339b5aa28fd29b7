"""A local validity corrected for range restriction and unreliability, and its empirical Bayes estimate."""

import numpy as np

from rhosim.estimators.jit import Floats, Numbers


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
