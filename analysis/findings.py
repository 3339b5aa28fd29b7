"""What an analysis of a user's data returns."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from rhosim.engine.errors import InputError
from rhosim.engine.steps.definitions import Estimate
from rhosim.engine.steps.outcomes import BOUNDARY, OK

Row = dict[str, Any]
NOT_IDENTIFIED = "not_identified"
_NUMBERS = ("estimate", "se", "ci_low", "ci_high")


@dataclass(repr=False)
class Findings:
    """`rows` has a mapping for each estimator, the recommended one first; `findings["ml"]` picks one by name.

    `read` says what was read, and `notes` what to beware of. `table(name)` gives one of the further `tables`.
    """

    rows: list[Row]
    read: str
    notes: list[str] = field(default_factory=list)
    tables: Mapping[str, Callable[[], pl.DataFrame]] = field(default_factory=dict)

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
        return {row["estimator"]: row for row in reversed(self.rows)}[estimator]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __repr__(self) -> str:
        return "\n".join([self.read, str(self.estimates), *self.notes])


def row_of(estimator: str, found: Estimate, **more: Any) -> Row:
    """One replicate's estimate, from an estimator in either form. What is missing is None."""
    numbers = {name: number(getattr(found, name)) for name in _NUMBERS}
    status = "" if found.status is None else str(np.ravel(found.status)[0])
    usual = NOT_IDENTIFIED if numbers["estimate"] is None else BOUNDARY if abs(numbers["estimate"]) == 1 else OK
    return {"estimator": estimator, **numbers, "status": usual if status in ("", OK) else status, **more}


def number(value: Any) -> float | None:
    return None if value is None or not math.isfinite(first := float(np.ravel(value)[0])) else first


def check_range(name: str, value: float, low: float, high: float, ends: str = "[]", why: str = "") -> None:
    """`ends` says, in brackets, whether each end is allowed."""
    if not (
        (low < value or (low == value and ends[0] == "[")) and (value < high or (value == high and ends[1] == "]"))
    ):
        lower = f"{'at least' if ends[0] == '[' else 'above'} {low:g}"
        upper = f" and {'at most' if ends[1] == ']' else 'below'} {high:,.15g}" if math.isfinite(high) else ""
        raise InputError(f"{name} must be {lower}{upper}, not {value:g}{why and ': '}{why}")


def check_level(level: float) -> None:
    check_range("level", level, 0, 1, "()")


def status_notes(rows: Sequence[Row]) -> list[str]:
    meanings = {
        BOUNDARY: "boundary: the data drive the estimate to ±1, so rely on its interval",
        NOT_IDENTIFIED: "not_identified: the data do not determine this estimate",
        "not_converged": "not_converged: the search found no maximum",
    }
    return [meaning for status, meaning in meanings.items() if any(row["status"] == status for row in rows)]
