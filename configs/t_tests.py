"""Student's and Welch's tests, in the block form: each array holds many replicates along its first axis."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

import rhosim

Values = NDArray[np.float64]


@rhosim.model(truth="difference", block=True)
def two_groups(
    rng: np.random.Generator, size: int, difference: float, n_a: int, n_b: int, sd_a: float
) -> dict[str, Values]:
    return {"a": rng.normal(difference, sd_a, (size, n_a)), "b": rng.normal(0, 1, (size, n_b))}


@rhosim.estimator(block=True)
def two_sample(a: Values, b: Values, level: float, equal_var: bool = True) -> rhosim.Estimate:
    test = stats.ttest_ind(a, b, axis=1, equal_var=equal_var)
    low, high = test.confidence_interval(level)
    return rhosim.Estimate(a.mean(axis=1) - b.mean(axis=1), ci_low=low, ci_high=high, p_value=test.pvalue)
