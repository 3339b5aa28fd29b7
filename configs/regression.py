"""Several estimands from one fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

import rhosim

COEFFICIENTS = {"intercept": 1.0, "strong": 0.8, "null": 0.0}


@rhosim.model
def linear(rng: np.random.Generator, n: int, overlap: float) -> dict[str, Any]:
    """Two standard normal predictors that correlate `overlap`, and standard normal errors."""
    first, other, error = rng.standard_normal((3, n))
    predictors = np.column_stack([np.ones(n), first, overlap * first + (1 - overlap**2) ** 0.5 * other])
    return {"predictors": predictors, "y": predictors @ list(COEFFICIENTS.values()) + error, "truth": COEFFICIENTS}


@rhosim.estimator
def least_squares(predictors: NDArray[np.float64], y: NDArray[np.float64], level: float) -> dict[str, rhosim.Estimate]:
    inverse, df = np.linalg.inv(predictors.T @ predictors), len(y) - predictors.shape[1]
    slopes = inverse @ predictors.T @ y
    se = np.sqrt(inverse.diagonal() * np.sum((y - predictors @ slopes) ** 2) / df)
    reach = special.stdtrit(df, (1 + level) / 2) * se
    columns = slopes, se, slopes - reach, slopes + reach, 2 * special.stdtr(df, -abs(slopes / se))
    return {name: rhosim.Estimate(*row) for name, *row in zip(COEFFICIENTS, *columns, strict=True)}
