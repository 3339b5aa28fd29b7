"""Trials of two measures, from a long table or a wide one."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rhosim.analysis.given.contrasts import contrasted
from rhosim.analysis.given.groups import Columns
from rhosim.analysis.given.measured import logarithms, measurements, shown_name
from rhosim.analysis.given.options import logged_names, names_in
from rhosim.analysis.given.sources import GivenData, refuse_one_column_twice
from rhosim.analysis.given.spellings import labelled
from rhosim.analysis.given.variables import identifiers, others_among
from rhosim.engine.datafiles.cells import distinct, plain
from rhosim.engine.datafiles.reading import FILE
from rhosim.engine.datafiles.suspects import refuse_codes, refuse_total
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError, nearest
from rhosim.estimators.jit import Flags, Floats, Integers


class TrialRows(NamedTuple):
    """`columns` has each row's `subject`, its `values` with the `measure` of each, and with a contrast their `sign`.

    A long table has one value in a row, and a wide one a value for each item.
    """

    table: Table
    columns: Columns
    names: list[str]  # of the measures
    has_items: bool
    subject: str | None  # the column, unless each row is a person
    effects: list[str]  # each measure's contrast, if they have them


class Asked(NamedTuple):
    subject: Any
    condition: Any
    contrast: Any
    log: Any
    log_columns: Any


def long_trials(given: GivenData, asked: Asked, measure: Any, value: Any, measures: Any) -> TrialRows:
    subject = _subject(given, asked.subject, None if len(given.paths) > 1 else "subject")
    measure, value = given.labels("measure", measure), given.numeric("value", value)
    condition = _condition(given, asked)
    table = given.table()
    table, which, names = _two_measures(table, measure, measures, _has_values(table, [value])[:, 0])
    columns, effects = {"measure": which[:, np.newaxis]}, list[str]()
    if condition:
        table, rows, signs, effects = contrasted(
            table, condition, asked.contrast, names, columns["measure"], _has_values(table, [value])
        )
        which, columns = which[rows], {"measure": which[rows, np.newaxis], "sign": signs}
    values, logged = table.numbers(value), logged_names(asked.log, asked.log_columns, [*names, value])
    logged = names if value in logged else logged
    refuse_total(table, value, values)
    for place, name in enumerate(names):
        own = np.where(which == place, values, np.nan)
        refuse_codes(table, value, own)
        if name in logged:
            values = np.where(which == place, logarithms(table, value, own), values)
    subject = subject or ("subject" if table.has("subject") else FILE)
    values = values[:, np.newaxis]
    found = columns | {"values": values, "subject": _subjects(table, subject, values)}
    return TrialRows(table, found, [shown_name(name, logged) for name in names], False, subject, effects)


def wide_trials(given: GivenData, asked: Asked, x: Any, y: Any) -> TrialRows:
    sides = [[given.numeric(name, name) for name in names_in(role, side)] for role, side in (("x", x), ("y", y))]
    if not all(sides):
        raise InputError("x and y each need at least one column")
    items = [*sides[0], *sides[1]]
    subject, condition = _subject(given, asked.subject, None), _condition(given, asked)
    if condition and len(items) > 2:
        raise InputError("for a contrast, give a row for each trial: one column for each measure, or a long file")
    table = given.table()
    refuse_one_column_twice(table, items)
    if subject is None and 1 < len(given.paths) < len(table):
        if len(items) > 2:
            raise InputError("say who is who with --subject: a column, or `--subject file` if each file is a person")
        subject = FILE
    names = [side[0] if len(side) == 1 else role for role, side in zip("xy", sides, strict=True)]
    measure = np.broadcast_to(np.repeat([0, 1], list(map(len, sides))), (len(table), len(items)))
    columns, effects = {"measure": measure}, list[str]()
    if condition:
        if subject is None:
            raise InputError("a contrast needs several rows for each person; say who is who with --subject COL")
        table, rows, signs, effects = contrasted(
            table, condition, asked.contrast, names, measure, _has_values(table, items)
        )
        columns = {"measure": measure[rows], "sign": signs}
    logged = logged_names(asked.log, asked.log_columns, items)
    if any(0 < len(set(side) & set(logged)) < len(side) for side in sides):
        raise InputError("take the logarithms of all the columns of a measure, or of none")
    values = np.column_stack([measurements(table, name, name in logged) for name in items])
    subjects = (
        _subjects(table, subject, values)
        if subject
        else pl.Series(np.arange(1, len(table) + 1) if given.paths[1:] else table.rows).cast(pl.String)
    )
    names = [f"log {name}" if side[0] in logged else name for name, side in zip(names, sides, strict=True)]
    return TrialRows(table, columns | {"values": values, "subject": subjects}, names, len(items) > 2, subject, effects)


def _subject(given: GivenData, subject: Any, default: str | None) -> str | None:
    if subject is None and default is None:
        return None
    return given.labels("subject", subject)


def _subjects(table: Table, name: str, values: Floats) -> pl.Series:
    """A row without a value needs none."""
    rows = np.flatnonzero(np.isfinite(values).any(axis=1))
    if len(rows) == len(table):
        return identifiers(table, name)
    return pl.Series(dtype=pl.String).clear(len(table)).scatter(rows, identifiers(table.take(rows), name))


def _condition(given: GivenData, asked: Asked) -> str | None:
    if (asked.condition is None) != (asked.contrast is None):
        raise InputError("a contrast needs both --condition COL and --contrast FIRST,SECOND")
    return None if asked.condition is None else given.labels("condition", asked.condition)


def _has_values(table: Table, names: list[str]) -> Flags:
    return np.column_stack([np.isfinite(table.numbers_and_words(name)[0]) for name in names])


def _two_measures(table: Table, name: str, chosen: Any, has_value: Flags) -> tuple[Table, Integers, list[str]]:
    """The rows that have one of two labels, which of them each has, and the labels."""
    kinds, codes = distinct(table.labels(name))
    table.refuse(kinds.is_null().to_numpy()[codes] & has_value, name, None, "is empty")
    present = kinds.gather(np.unique(codes[has_value]))
    present = present.filter(plain(present).is_first_distinct()) if len(present) > 2 else present
    names = sorted(present) if chosen is None else names_in("measures", chosen)
    if len(set(names)) != 2 or len(names) != 2:
        listed = f"{len(names):,} ({', '.join(names[:8])}{', ...' * (len(names) > 8)})"
        raise InputError(f"{table.name}: column '{name}' must give two labels, not {listed}; pick two with --measures")
    which = np.full(len(kinds), -1)
    for place, (label, is_it) in enumerate(zip(names, labelled(kinds, names), strict=True)):
        if not is_it.any():
            raise InputError(f"{table.name}: column '{name}' has no '{label}'; {nearest(label, sorted(present))}")
        which[is_it] = place
    others = which[codes] < 0
    if others.any():
        table = table.without(others, f"left out as {others_among(kinds, which < 0)}")
    return table, which[codes][~others], names
