"""An entry of a spec's `measures`, and the Monte Carlo error of a user's function."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rhosim.engine.measures.asked import built_in
from rhosim.engine.measures.kept import KEPT_NUMBERS
from rhosim.engine.measures.table import Measure
from rhosim.engine.steps.definitions import Arguments, Parameters, StepFunction, named_arguments
from rhosim.estimators.jit import Floats

Over = Literal["own", "common", "unflagged"]
BUILT_IN: dict[str, StepFunction] = {one.__name__: one for one in (*built_in.IN_UNITS, *built_in.SHARES)}
ACROSS_ESTIMANDS = ("selected", "is_null", "own")
SUPPLIED = (*KEPT_NUMBERS, "level", "null_value")
_RESAMPLES, _SECTIONS, _LEAST_IN_A_SECTION = 200, 200, 200


@dataclass(frozen=True, eq=False)
class AskedMeasure:
    """It is a function of arrays, or one of the summary's own measures `over` other replicates."""

    label: str
    use: StepFunction | Measure
    options: Parameters
    over: Over

    @functools.cached_property
    def arguments(self) -> Arguments:
        return {} if isinstance(self.use, Measure) else named_arguments(self.use)

    @property
    def is_ours(self) -> bool:
        return self.use in BUILT_IN.values()

    @property
    def columns(self) -> tuple[str, str, str]:
        return self.label, f"{self.label}_mcse", f"{self.label}_count"

    def ideal(self, level: float) -> float | None:
        """Where a figure draws its reference line."""
        if isinstance(self.use, Measure):
            return self.use.ideal(level) if self.use.ideal else None
        if self.use in (built_in.rejection, built_in.familywise_error, built_in.false_discovery):
            return float(self.options.get("alpha") or 1 - level)
        return 0.0 if self.use is built_in.median_bias else None

    @property
    def is_in_units(self) -> bool:
        """A user's own is taken to be, for nothing says that it is a share."""
        return self.use.is_in_units if isinstance(self.use, Measure) else self.use not in built_in.SHARES


def with_resampled_error(
    function: Callable[..., float], arrays: Mapping[str, Floats], count: int
) -> tuple[float, float]:
    """By a seeded bootstrap of the replicates; or where they are many, from its spread over sections of them."""

    def of(rows: np.ndarray) -> float:
        return float(function(**{name: values[rows] for name, values in arrays.items()}))

    value = of(everyone := np.arange(count))
    if count >= _SECTIONS * _LEAST_IN_A_SECTION:
        centre, spread = _centre_and_spread(map(of, np.array_split(everyone, _SECTIONS)))
        if abs(centre - value) <= spread:  # a count or a maximum is another thing in a section
            return value, spread / math.sqrt(_SECTIONS)
    rng = np.random.default_rng(count)
    _, spread = _centre_and_spread(of(rng.integers(count, size=count)) for _ in range(_RESAMPLES))
    return value, spread if count > 1 else math.nan


def _centre_and_spread(values: Iterable[float]) -> tuple[float, float]:
    known = np.array(list(filter(math.isfinite, values)))
    return (float(known.mean()), float(known.std(ddof=1))) if len(known) > 1 else (math.nan, math.nan)
