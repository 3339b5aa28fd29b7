"""The ways in which people write down censoring, all read as a pair of bounds for each value."""

from dataclasses import dataclass, field

import numpy as np

from rhosim.analysis.given.marks import (
    ABOVE,
    AT,
    BELOW,
    EMPTY,
    NO,
    NOWHERE,
    YES,
    Meanings,
    Sides,
    flags_in,
    marked_values,
)
from rhosim.analysis.given.measured import is_a_pile
from rhosim.analysis.given.variables import Bounds
from rhosim.engine.datafiles.cells import each_folded
from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.suspects import refuse_codes, refuse_total
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Flags, Floats

# For each kind of flag, the answer that marks censoring, and its side.
FLAGS = {"left-flag": (YES, BELOW), "right-flag": (YES, ABOVE), "detected": (NO, BELOW), "event": (NO, ABOVE)}


@dataclass
class Censoring:
    """What a user has declared of one variable. `flags`, by their kind, `limit` and `bounds` name other columns."""

    flags: dict[str, str] = field(default_factory=dict)
    limit: str | None = None
    bounds: tuple[str, str] | None = None
    floor: float | None = None
    ceiling: float | None = None
    step: float | None = None
    words: Meanings = field(default_factory=dict)
    qualifiers: Meanings = field(default_factory=dict)

    def read(self, table: Table, name: str) -> Bounds:
        if self.bounds is None:
            return self._from_values(table, name)
        low, high = (_end(table, column, end) for column, end in zip(self.bounds, (-np.inf, np.inf), strict=True))
        table.refuse(low > high, self.bounds[0], low, f"is above its upper bound in '{self.bounds[1]}'")
        return low, high

    def _from_values(self, table: Table, name: str) -> Bounds:
        values, sides = marked_values(table, name, self.words, self.qualifiers, self.limit is not None)
        for kind, column in self.flags.items():
            flagged = self._flagged(table, kind, column, np.isfinite(values))
            table.refuse(
                (flagged + sides == BELOW + ABOVE) & (sides != AT), name, values, "is marked as censored on both sides"
            )
            if self.limit:  # a laboratory may have written 0, or half the limit
                values[(flagged == BELOW) & (sides == AT) & np.isfinite(table.numbers(self.limit))] = np.nan
            sides = np.where(flagged == AT, sides, flagged)
        values[sides == NOWHERE] = np.nan
        if self.limit:
            values, sides = self._with_limits(table, name, values, sides)
        below, above, known = sides == BELOW, sides == ABOVE, np.isfinite(values)
        table.refuse(
            (below | above) & ~known,
            name,
            None,
            "is marked as censored, but has no limit; name its column with --limit",
        )
        if self.step:
            table.refuse(
                below | above, name, values, "is marked as censored, which does not go with a step; give bounds"
            )
        at_floor = _at_the_end(table, name, "floor", self.floor, values, below) & ~above
        at_ceiling = _at_the_end(table, name, "ceiling", self.ceiling, values, above) & ~below
        below, above = below | at_floor, above | at_ceiling
        table.refuse(below & above, name, values, "is marked as censored on both sides")
        refuse_codes(table, name, np.where(below | above, np.nan, values))
        refuse_total(table, name, values)
        half = (self.step or 0.0) / 2
        return np.where(below | ~known, -np.inf, values - half), np.where(above | ~known, np.inf, values + half)

    def _flagged(self, table: Table, kind: str, column: str, has_value: Flags) -> Sides:
        """Among flags that are only ever yes, and among remarks, an empty one means that the value stands."""
        flags, (answer, side) = flags_in(table, column, self.qualifiers), FLAGS[kind]
        if (flags == NO).any() or (answer == NO and (flags == YES).any()):
            table.refuse(
                (flags == EMPTY) & has_value, column, None, "is empty, so it is unclear whether the value is censored"
            )
        if kind == "event" and not self.limit:  # it is often 0 too for someone who was never followed
            flags[~has_value] = EMPTY
        sides = np.where(flags == answer, side, np.where(flags <= NOWHERE, flags, AT)).astype(np.int8)
        table.count(as_typed(kind, "", column), sides != AT)
        return sides

    def _with_limits(self, table: Table, name: str, values: Floats, sides: Sides) -> tuple[Floats, Sides]:
        """Without a flag to say so, a value is below its limit where its cell is empty."""
        assert self.limit
        limits = table.numbers(self.limit)
        if not self.flags:
            is_empty = (table.column(name).as_text().str.strip_chars() == "").fill_null(True).to_numpy()
            sides = np.where(is_empty & np.isfinite(limits), BELOW, sides)
        lacks_number = np.isnan(values) & ((sides == BELOW) | (sides == ABOVE))
        table.count(as_typed("limit", "", self.limit), lacks_number)
        return np.where(lacks_number, limits, values), sides


def _end(table: Table, name: str, open_end: float) -> Floats:
    values, words = table.numbers_and_words(name)
    is_open = each_folded(words.texts).str.contains(r"^[-+−]?∞$").to_numpy()
    table.refuse_words(name, words.only(~is_open), lambda _: "leave an open end empty")
    refuse_codes(table, name, values)
    return np.where(np.isfinite(values), values, open_end)


def _at_the_end(table: Table, name: str, option: str, end: float | None, values: Floats, is_past_it: Flags) -> Flags:
    """Which values are at a scale's floor or ceiling."""
    sign = 1 if option == "ceiling" else -1
    candidates = values[np.isfinite(values) & ~is_past_it]
    if end is not None and len(candidates) and end not in candidates:
        extreme = float(sign * (sign * candidates).max())
        gap, ties = abs(extreme - end) / max(abs(extreme), abs(end)), int(np.sum(candidates == extreme))
        is_near = gap < 0.05 if is_a_pile(ties, len(candidates)) else gap < 1e-3 and ties > 1
        if gap < 1e-6:
            return _at_the_end(table, name, option, extreme, values, is_past_it)
        if is_near and any(round(extreme, digits) == end or round(end, digits) == extreme for digits in range(16)):
            raise InputError(
                f"{as_typed(option, name, end)} misses {ties:,} values that are tied at {extreme:.10g}. If they are at "
                f"the {option}, say {as_typed(option, name, extreme)}; otherwise leave the option out"
            )
    if end is None:
        return np.zeros(len(values), bool)

    def problem(place: int) -> str:
        code = as_typed("na", name, float(values[place]))
        return (
            f"is beyond the {option} of {end:.10g}; correct the {option}, or if this is a code for no value, say {code}"
        )

    table.refuse((sign * values > sign * end) & ~is_past_it, name, values, problem)
    table.count(as_typed(option, name, end), values == end)
    return np.asarray(values == end)
