"""Pearson's r, and the reduction of rows `x` and `y` to what it needs."""

from typing import Literal

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import ArrayLike

from rhosim.engine.steps.forms.compiled.form import COMPILED
from rhosim.engine.steps.forms.vectorised import VECTORISED
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.correlation import critical_z, fisher_se_z, pair_moments, z_interval
from rhosim.estimators.jit import Floats, Numbers
from rhosim.experiments.registry import REGISTRY

PAIR_STATISTICS = ("pair_count", "pair_r", "pair_sxx", "pair_syy", "pair_mean_x", "pair_mean_y")
Interval = Literal["none", "fisher"]


def floats(values: ArrayLike) -> Floats:
    """Rows from any model, as kernels take them."""
    array = np.ascontiguousarray(values, dtype=np.float64)
    if array.ndim != 1:
        raise ValueError(f"the data must be one-dimensional, not of shape {array.shape}")
    return array


@overload(floats)
def _compiled_floats(values):  # type: ignore[no-untyped-def]
    """A compiled loop is fed floats already."""
    return (lambda values: values) if isinstance(values, types.Array) and values.ndim == 1 else None


@REGISTRY.reduction("critical_z_of_level", form=VECTORISED)
def critical_value(level: float) -> float:
    return critical_z(level)


@REGISTRY.reduction(*PAIR_STATISTICS, form=COMPILED)
def pair_statistics(x: Floats, y: Floats) -> tuple[float, ...]:
    return (float(len(x)),) + pair_moments(floats(x), floats(y))  # noqa: RUF005


@REGISTRY.estimator("pearson", form=VECTORISED)
def pairs_pearson(pair_r: Floats, pair_count: Numbers, level: float, interval: Interval = "none") -> Estimate:
    """Pearson's r of the pairs, as recorded."""
    return Estimate(pair_r) if interval == "none" else fisher_estimate(pair_r, fisher_se_z(pair_count), level)


@np.errstate(divide="ignore", invalid="ignore")
def fisher_estimate(r: Floats, se_z: Floats, level: float) -> Estimate:
    return Estimate(r, (1 - r**2) * se_z, *z_interval(r, critical_z(level) * se_z))
