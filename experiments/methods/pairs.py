"""Pearson's r for every model that has pairs, and the reduction of rows `x` and `y` to what it needs."""

from typing import Any, Literal

import numpy as np

from rhosim.engine.steps.definitions import Estimate, Model
from rhosim.estimators.correlation import fisher_se_z, pair_moments, z_interval
from rhosim.estimators.jit import Floats, Numbers

PAIR_STATISTICS = ("pair_count", "pair_r", "pair_sxx", "pair_syy", "pair_mean_x", "pair_mean_y")
Interval = Literal["none", "fisher"]


def floats(values: Any) -> Floats:
    """Rows from any model, as kernels take them."""
    array = np.ascontiguousarray(values, dtype=np.float64)
    if array.ndim != 1:
        raise ValueError(f"the data must be one-dimensional, not of shape {array.shape}")
    return array


def pair_statistics(x: Floats, y: Floats) -> tuple[float, ...]:
    return float(len(x)), *pair_moments(floats(x), floats(y))


def pearson(pair_r: Floats, pair_count: Numbers, level: float, interval: Interval = "none") -> Estimate:
    """Pearson's r of the pairs, as recorded."""
    return Estimate(pair_r) if interval == "none" else fisher_estimate(pair_r, fisher_se_z(pair_count), level)


def fisher_estimate(r: Floats, se_z: Floats, level: float) -> Estimate:
    return Estimate(r, (1 - r**2) * se_z, *z_interval(r, se_z, level))


def add_pearson(model: Model) -> None:
    model.reduces(*PAIR_STATISTICS)(pair_statistics)
    model.estimator(block=True)(pearson)
