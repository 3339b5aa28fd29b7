"""What an analysis of a user's data returns."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from rhosim.engine.errors import InputError
from rhosim.engine.steps.outcomes import BOUNDARY, NOT_FINITE, OK
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators import status

Row = dict[str, Any]
NOT_IDENTIFIED = str(status.STATUSES[status.NOT_IDENTIFIED])
_NUMBERS = ("estimate", "se", "ci_low", "ci_high", "p_value")


@dataclass(repr=False)
class Findings:
    """`rows` has a mapping for each estimator, the recommended one first; `findings["ml"]` picks one by name.

    `read` says what was read, and `notes` what to beware of. `table(name)` gives one of the further `tables`.
    With groups, `by` names the fields of the rows, and the columns of the tables, that hold their labels.
    """

    rows: list[Row]
    read: str
    notes: list[str] = field(default_factory=list)
    tables: Mapping[str, Callable[[], pl.DataFrame]] = field(default_factory=dict)
    by: Sequence[str] = ()
    quantity: str = "Correlation"  # as a plot's axis names it

    @property
    def estimates(self) -> pl.DataFrame:
        flat = [{name: value for name, value in row.items() if not isinstance(value, list)} for row in self.rows]
        return pl.DataFrame(flat, schema_overrides=dict.fromkeys(_NUMBERS, pl.Float64), infer_schema_length=None)

    def table(self, name: str) -> pl.DataFrame:
        if name not in self.tables:
            raise InputError(f"these findings have no table '{name}'; they have: {', '.join(self.tables) or 'none'}")
        return self.tables[name]()

    def __getitem__(self, estimator: str | int) -> Row:
        if isinstance(estimator, int):
            return self.rows[estimator]
        if self.by:
            raise InputError(f"there is a row '{estimator}' for each group; filter `estimates` instead")
        return {row["estimator"]: row for row in reversed(self.rows)}[estimator]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __repr__(self) -> str:
        return "\n".join([self.read, str(self.estimates), *self.notes])


def row_of(estimator: str, found: Estimate, **more: object) -> Row:
    """From what `apply` gives. What is missing is None."""
    numbers = {name: getattr(found, name) for name in _NUMBERS}
    said = found.status
    if said in (None, NOT_FINITE):
        said = NOT_IDENTIFIED
    elif said == OK and abs(found.estimate) == 1:
        said = BOUNDARY
    return {"estimator": estimator, **numbers, "status": said, **more}


def with_wald_test(found: Estimate, on_z: bool) -> Estimate:
    """With the p-value that goes with a Wald interval, on Fisher's z or on r."""
    r = found.estimate
    if r is None or not found.se or abs(r) == 1:
        return found
    distance = math.atanh(r) * (1 - r**2) if on_z else r
    return found._replace(p_value=math.erfc(abs(distance) / found.se / math.sqrt(2)))


def check_range(name: str, value: float, low: float, high: float, ends: str = "[]", why: str = "") -> None:
    """`ends` says, in brackets, whether each end is allowed."""
    is_high_enough = low <= value if ends[0] == "[" else low < value
    is_low_enough = value <= high if ends[1] == "]" else value < high
    if not (is_high_enough and is_low_enough):
        lower = f"{'at least' if ends[0] == '[' else 'above'} {low:g}"
        upper = f" and {'at most' if ends[1] == ']' else 'below'} {high:,.15g}" if math.isfinite(high) else ""
        raise InputError(f"{name} must be {lower}{upper}, not {value:g}" + (f": {why}" if why else ""))


def check_level(level: float) -> None:
    check_range("level", level, 0, 1, "()")


def status_notes(rows: Sequence[Row]) -> list[str]:
    met = {row["status"] for row in rows} - {OK}
    return [f"{name}: {meaning}" for name, meaning in status.MEANINGS.items() if name in met]
