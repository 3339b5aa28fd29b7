"""A column of measurements, with the checks that every analysis makes of one."""

from collections.abc import Collection, Sequence

import numpy as np

from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.suspects import refuse_codes, refuse_total
from rhosim.engine.datafiles.table import Table
from rhosim.estimators.jit import Floats

_FEWEST_TIES, _LEAST_SHARE_TIED = 4, 0.05


def measurements(table: Table, name: str, log: bool = False) -> Floats:
    """NaN where one is missing."""
    values = table.numbers(name)
    refuse_codes(table, name, values)
    refuse_total(table, name, values)
    return logarithms(table, name, values) if log else values


def logarithms(table: Table, name: str, values: Floats) -> Floats:
    table.refuse(values <= 0, name, values, "has no logarithm")
    return np.log(values)


def shown_name(name: str, logged: Collection[str]) -> str:
    return f"log {name}" if name in logged else name


def is_a_pile(ties: int, values: int) -> bool:
    return values > ties >= max(_FEWEST_TIES, _LEAST_SHARE_TIED * values)


def ties_hint(name: str, values: Floats, declared: Sequence[bool | np.bool_] = (False, False)) -> list[str]:
    """A pile at a column's extreme is what undeclared censoring looks like."""
    values, hints = values[np.isfinite(values)], []
    ends = ("lowest", "floor", np.min), ("highest", "ceiling", np.max)
    for end, option, extreme in (end for end, known in zip(ends, declared, strict=True) if len(values) and not known):
        value = float(extreme(values))
        if is_a_pile(ties := int(np.sum(values == value)), len(values)):
            hints.append(
                f"{ties:,} of {len(values):,} values of {name} are tied at its {end}, {value:.10g}. "
                f"For a {option}, use `rhosim estimate censored` with {as_typed(option, name, value)}."
            )
    return hints
