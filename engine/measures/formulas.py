"""Performance measures (Morris, White & Crowther, 2019), each with its Monte Carlo standard error.

Every MCSE is the delta method's, from the moments observed: none assumes that the estimates are normal.
"""

from collections.abc import Mapping

import numpy as np

from rhosim.engine.measures import moments
from rhosim.estimators.jit import Floats

Measure = tuple[Floats, Floats]  # the value and its MCSE
Influence = Mapping[tuple[int, int], Floats | float]  # the weight of (x - mean x)^i (y - mean y)^j, by (i, j)

SUMMARY_MEASURES = (
    *("mean", "bias", "relative_bias", "sd", "mse", "rmse", "model_se", "model_se_error"),
    *("coverage", "coverage_all", "coverage_unbiased", "width", "rejection"),
)
CONTRAST_MEASURES = ("mean_diff", "mse_diff", "rmse_diff", "relative_precision")
COUNTS = ("replicates", "failed", "boundary", "with_se", "intervals", "tested")
MCSE_COLUMNS = tuple(f"{name}_mcse" for name in (*SUMMARY_MEASURES, *CONTRAST_MEASURES) if name != "coverage_unbiased")
RESULT_COLUMNS = frozenset(
    {*SUMMARY_MEASURES, *CONTRAST_MEASURES, *COUNTS, *MCSE_COLUMNS, "coverage_unbiased_mcse", "min", "max", "reason"}
    | {"replicate", "estimator", "estimand", "truth", "estimate", "se", "ci_low", "ci_high", "p_value", "status"}
)


class Sample:
    """Accumulators of some x and y, one for each row of a table. A row with no replicates is NaN."""

    def __init__(self, states: Floats) -> None:
        self.states = states
        self.count = np.nan_to_num(states[:, moments.COUNT])
        self.x, self.y = states[:, moments.MEAN_X], states[:, moments.MEAN_Y]

    def moment(self, i: int, j: int) -> Floats:
        return self.states[:, moments.SLOT[i, j]] / self.count if i + j > 1 else 0 * self.x

    def mcse(self, influence: Influence) -> Floats:
        variance = sum(
            first * second * (self.moment(i + k, j + m) - self.moment(i, j) * self.moment(k, m))
            for (i, j), first in influence.items()
            for (k, m), second in influence.items()
        )
        return np.where(self.count > 1, np.sqrt(np.maximum(variance, 0) / (self.count - 1)), np.nan)


def mean(values: Sample) -> Measure:
    return values.x, values.mcse({(1, 0): 1.0})


def sd(values: Sample) -> Measure:
    bessel = values.count / (values.count - 1)
    return _root((values.moment(2, 0) * bessel, values.mcse({(2, 0): bessel})))


def mse(errors: Sample) -> Measure:
    return errors.moment(2, 0) + errors.x**2, errors.mcse({(2, 0): 1.0, (1, 0): 2 * errors.x})


def rmse(errors: Sample) -> Measure:
    return _root(mse(errors))


def model_se(fits: Sample) -> Measure:
    """The root mean square of the standard errors. Here x is the error and y the squared standard error."""
    return _root((fits.y, fits.mcse({(0, 1): 1.0})))


def model_se_error(fits: Sample) -> Measure:
    """The model SE over the SD of the errors, less 1."""
    ratio = model_se(fits)[0] / sd(fits)[0]
    return ratio - 1, ratio / 2 * fits.mcse({(0, 1): 1 / fits.y, (2, 0): -1 / fits.moment(2, 0)})


def proportion(hits: Floats, count: Floats) -> Measure:
    share = np.round(hits) / count
    return share, np.sqrt(share * (1 - share) / count)


def mse_diff(pairs: Sample) -> Measure:
    """Here x is the estimate less the baseline's, and y the baseline's error."""
    value = pairs.moment(2, 0) + 2 * pairs.moment(1, 1) + pairs.x * (pairs.x + 2 * pairs.y)
    return value, pairs.mcse(_mse_diff_influence(pairs))


def rmse_diff(pairs: Sample) -> Measure:
    difference, baseline_mse = mse_diff(pairs)[0], pairs.moment(0, 2) + pairs.y**2
    baseline, own = np.sqrt(baseline_mse), np.sqrt(np.maximum(baseline_mse + difference, 0))
    value = _ratio(difference, own + baseline)
    influence = {power: _ratio(weight, 2 * own) for power, weight in _mse_diff_influence(pairs).items()}
    of_baseline = -_ratio(value, 2 * own * baseline)
    influence[0, 2], influence[0, 1] = of_baseline, influence[0, 1] + 2 * pairs.y * of_baseline
    exact = (own == 0) | (baseline == 0)  # then only the other RMSE varies
    return value, np.where(exact, _root((abs(difference), mse_diff(pairs)[1]))[1], pairs.mcse(influence))


def relative_precision(pairs: Sample) -> Measure:
    """The baseline's variance over this estimator's, less 1."""
    baseline, excess = pairs.moment(0, 2), pairs.moment(2, 0) + 2 * pairs.moment(1, 1)
    own = baseline + excess
    influence = {(2, 0): -baseline / own**2, (1, 1): -2 * baseline / own**2, (0, 2): excess / own**2}
    return 0.0 - excess / own, pairs.mcse(influence)


def _mse_diff_influence(pairs: Sample) -> Influence:
    return {(2, 0): 1.0, (1, 1): 2.0, (1, 0): 2 * (pairs.x + pairs.y), (0, 1): 2 * pairs.x}


def _root(square: Measure) -> Measure:
    root = np.sqrt(square[0])
    return root, _ratio(square[1], 2 * root)


def _ratio(above: Floats | float, below: Floats) -> Floats:
    return np.where(below == 0, 0 * above, above / below)
