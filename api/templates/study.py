"""A model draws one data set, and an estimator analyses one. Their arguments are matched by name."""

import numpy as np
from numpy.typing import NDArray

import rhosim


@rhosim.model(truth="mu")
def heavy_tails(rng: np.random.Generator, mu: float, n: int, df: float) -> dict[str, NDArray[np.float64]]:
    return {"x": mu + rng.standard_t(df, n)}


@rhosim.estimator
def sample_mean(x: NDArray[np.float64]) -> rhosim.Estimate:
    mean, se = x.mean(), x.std(ddof=1) / len(x) ** 0.5
    return rhosim.Estimate(mean, se=se, ci_low=mean - 1.96 * se, ci_high=mean + 1.96 * se)


@rhosim.estimator
def trimmed_mean(x: NDArray[np.float64], trim: float = 0.1) -> float:
    cut = int(trim * len(x))
    return float(np.sort(x)[cut : len(x) - cut].mean())
