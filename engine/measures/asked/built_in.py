"""Ours. Each takes a series' successes as a user's would, and returns its value with its Monte Carlo error."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Lt

from rhosim.estimators.jit import Flags, Floats

Share = Annotated[float, Gt(0), Lt(1)]
WithError = tuple[float, float]


def median_bias(estimate: Floats, truth: Floats) -> WithError:
    """The median error."""
    return quantile(estimate - truth, 0.5)


def mae(estimate: Floats, truth: Floats) -> WithError:
    """The mean absolute error."""
    return _mean(abs(estimate - truth))


def quantile(estimate: Floats, p: Share = 0.5) -> WithError:
    """A quantile of the estimates. Its MCSE is from the order statistics around it (Woodruff, 1952)."""
    if len(known := estimate[np.isfinite(estimate)]) < 2:
        return math.nan, math.nan
    sd_of_share = math.sqrt(p * (1 - p) / len(known))
    shares = np.clip([p - 2 * sd_of_share, p, p + 2 * sd_of_share], 0, 1)
    low, value, high = np.quantile(known, shares)
    return value, (high - low) / (shares[2] - shares[0]) * sd_of_share


def trimmed_rmse(estimate: Floats, truth: Floats, trim: Annotated[float, Ge(0), Lt(1)] = 0.05) -> WithError:
    """The RMSE without this share of the errors: the largest in size."""
    squares = (estimate - truth) ** 2
    squares = np.sort(squares[np.isfinite(squares)])
    if (left := len(squares) - int(trim * len(squares) + 1e-9)) < 2:
        return math.nan, math.nan
    root, (_, winsorized_mcse) = math.sqrt(squares[:left].mean()), _mean(np.minimum(squares, squares[left - 1]))
    return root, winsorized_mcse * len(squares) / left / (2 * root) if root else 0.0


def rejection(p_value: Floats, alpha: Share) -> WithError:
    """The share of p-values that are at most alpha."""
    return _mean(np.where(np.isnan(p_value), np.nan, p_value <= alpha))


# These look across estimands. `selected` and `is_null` have a column for each, and `own` is that of the row.


def familywise_error(selected: Flags, is_null: Floats, alpha: Share | None = None) -> WithError:
    """The share of replicates in which some estimand whose truth is `null_value` is selected."""
    return _mean(np.minimum(_false_selections(selected, is_null), 1))


def false_discovery(selected: Flags, is_null: Floats, alpha: Share | None = None) -> WithError:
    """The mean share of the selected estimands whose truth is `null_value`, which is 0 where none is selected."""
    return _mean(_false_selections(selected, is_null) / np.maximum(selected.sum(axis=1), 1))


def selection(selected: Flags, own: int, alpha: Share | None = None) -> WithError:
    """The share of replicates in which this estimand is selected."""
    return _mean(selected[:, own].astype(float))


def _false_selections(selected: Flags, is_null: Floats) -> Floats:
    """NaN where a truth that matters is unknown, and throughout if all are."""
    return np.asarray(np.where(selected | np.isnan(is_null).all(), is_null, 0).sum(axis=1))


def _mean(values: Floats) -> WithError:
    if len(known := values[np.isfinite(values)]) < 2:
        return math.nan, math.nan
    return float(known.mean()), float(known.std(ddof=1)) / math.sqrt(len(known))


IN_UNITS = (median_bias, mae, quantile, trimmed_rmse)
SHARES = (rejection, familywise_error, false_discovery, selection)
