"""The t-test of people's `slopes`."""

import math

import numpy as np
lazy from scipy import special

from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.correlation import mean, scatter
from rhosim.estimators.jit import Floats, jit
from rhosim.experiments.registry import REGISTRY


@jit
def _means_and_errors(samples: Floats) -> tuple[Floats, Floats]:
    means, errors, n = np.empty(len(samples)), np.empty(len(samples)), samples.shape[1]
    for i in range(len(samples)):
        means[i] = mean(samples[i])
        errors[i] = math.sqrt(scatter(samples[i], samples[i], means[i], means[i])[0] / (n * (n - 1)))
    return means, errors


@REGISTRY.estimator(form=VECTORISED)
def t_test(slopes: Floats, level: float, null_value: float) -> Estimate:
    """The one-sample t-test of the mean slope."""
    (means, se), df = _means_and_errors(np.ascontiguousarray(slopes, dtype=float)), slopes.shape[1] - 1
    margin = special.stdtrit(df, 0.5 + level / 2) * se
    return Estimate(means, se, means - margin, means + margin, 2 * special.stdtr(df, -abs(means - null_value) / se))
