"""Performance measures (Morris, White & Crowther, 2019), each with its Monte Carlo standard error.

Every MCSE is the delta method's, from the moments observed: none assumes that the estimates are normal.
"""

from collections.abc import Mapping

import numpy as np

from rhosim.engine.measures import moments
from rhosim.estimators.jit import Floats, Integers

WithError = tuple[Floats, Floats]  # the value and its MCSE
Influence = Mapping[tuple[int, int], Floats | float]  # the weight of (x - mean x)^i (y - mean y)^j, by (i, j)

_USUAL_KURTOSIS = 30  # at most


class Moments:
    """Accumulators of some x and y for each row of a table: `states[rows]`. A row of -1 has none, and is NaN."""

    def __init__(self, states: Floats, rows: Integers) -> None:
        self._present = np.flatnonzero(rows >= 0)
        self._states, self._rows, self._length = states, rows[self._present], len(rows)
        self._moments: dict[int, Floats] = {}
        self.count = np.nan_to_num(self._slot(moments.COUNT))
        self.x, self.y = self._slot(moments.MEAN_X), self._slot(moments.MEAN_Y)

    @property
    def lowest(self) -> Floats:
        return self._slot(moments.LOWEST)

    @property
    def highest(self) -> Floats:
        return self._slot(moments.HIGHEST)

    def moment(self, i: int, j: int) -> Floats:
        if i + j <= 1:
            return np.zeros(1)
        if not len(self._present):  # most studies lack most kinds of track
            return np.broadcast_to(np.nan, self._length)
        if (slot := moments.SLOT[i, j]) not in self._moments:
            self._moments[slot] = self._slot(slot) / self.count
        return self._moments[slot]

    def _slot(self, slot: int) -> Floats:
        values = np.full(self._length, np.nan)
        values[self._present] = self._states[self._rows, slot]
        return values

    def mcse(self, influence: Influence) -> Floats:
        variance = sum(
            first * second * (self.moment(i + k, j + m) - self.moment(i, j) * self.moment(k, m))
            for (i, j), first in influence.items()
            for (k, m), second in influence.items()
        )
        return np.where(self.count > 1, np.sqrt(np.maximum(variance, 0) / (self.count - 1)), np.nan)


def mean(values: Moments) -> WithError:
    return values.x, values.mcse({(1, 0): 1.0})


def sd(values: Moments) -> WithError:
    bessel = values.count / (values.count - 1)
    return _root((values.moment(2, 0) * bessel, values.mcse({(2, 0): bessel})))


def mse(errors: Moments) -> WithError:
    return errors.moment(2, 0) + errors.x**2, errors.mcse({(2, 0): 1.0, (1, 0): 2 * errors.x})


def rmse(errors: Moments) -> WithError:
    return _root(mse(errors))


def model_se(fits: Moments) -> WithError:
    """The root mean square of the standard errors. Here x is the error and y the squared standard error."""
    return _root((fits.y, fits.mcse({(0, 1): 1.0})))


def model_se_error(fits: Moments) -> WithError:
    """The model SE over the SD of the errors, less 1."""
    ratio = model_se(fits)[0] / sd(fits)[0]
    return ratio - 1, ratio / 2 * fits.mcse({(0, 1): 1 / fits.y, (2, 0): -1 / fits.moment(2, 0)})


def proportion(hits: Floats, count: Floats) -> WithError:
    share = np.round(hits) / count
    return share, np.sqrt(share * (1 - share) / count)


def mse_diff(pairs: Moments) -> WithError:
    """Here x is the estimate less the baseline's, and y the baseline's error."""
    value = pairs.moment(2, 0) + 2 * pairs.moment(1, 1) + pairs.x * (pairs.x + 2 * pairs.y)
    return value, pairs.mcse(_mse_diff_influence(pairs))


def rmse_diff(pairs: Moments) -> WithError:
    difference, baseline_mse = mse_diff(pairs)[0], pairs.moment(0, 2) + pairs.y**2
    baseline, own = np.sqrt(baseline_mse), np.sqrt(np.maximum(baseline_mse + difference, 0))
    value = _ratio(difference, own + baseline)
    influence = {power: _ratio(weight, 2 * own) for power, weight in _mse_diff_influence(pairs).items()}
    of_baseline = -_ratio(value, 2 * own * baseline)
    influence[0, 2], influence[0, 1] = of_baseline, influence[0, 1] + 2 * pairs.y * of_baseline
    exact = (own == 0) | (baseline == 0)  # then only the other RMSE varies
    return value, np.where(exact, _root((abs(difference), mse_diff(pairs)[1]))[1], pairs.mcse(influence))


def relative_precision(pairs: Moments) -> WithError:
    """The baseline's variance over this estimator's, less 1."""
    baseline, excess = pairs.moment(0, 2), pairs.moment(2, 0) + 2 * pairs.moment(1, 1)
    own = baseline + excess
    influence = {(2, 0): -baseline / own**2, (1, 1): -2 * baseline / own**2, (0, 2): excess / own**2}
    return 0.0 - excess / own, pairs.mcse(influence)


def behind_a_mean(values: Moments, power: tuple[int, int] = (1, 0)) -> Floats:
    """How many replicates the MCSE of a mean rests on: all if they deviate alike, and one if one outweighs the rest."""
    i, j = power
    second, fourth = values.moment(2 * i, 2 * j), values.moment(4 * i, 4 * j)
    return np.where(second == 0, values.count, values.count * second**2 / fourth)


def behind_a_variance(values: Moments) -> Floats:
    """The same for the MCSE of a variance: the sum of the fourth powers over the largest of them.

    Where blow-ups have been seen, rarer and larger ones are likely, so they count for up to ten times less.
    """
    farthest = np.maximum(values.highest - values.x, values.x - values.lowest)
    kurtosis = values.moment(4, 0) / values.moment(2, 0) ** 2
    carrying = values.count * values.moment(4, 0) / farthest**4 / np.clip(kurtosis / _USUAL_KURTOSIS, 1, 10)
    return np.where(values.highest == values.lowest, values.count, carrying)


def _mse_diff_influence(pairs: Moments) -> Influence:
    return {(2, 0): 1.0, (1, 1): 2.0, (1, 0): 2 * (pairs.x + pairs.y), (0, 1): 2 * pairs.x}


def _root(square: WithError) -> WithError:
    root = np.sqrt(square[0])
    return root, _ratio(square[1], 2 * root)


def _ratio(above: Floats | float, below: Floats) -> Floats:
    return np.where((below == 0) & np.isfinite(above), 0.0, above / below)
