"""The correlation of censored variables: of one pair, or a matrix of them."""

import itertools
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.estimates.bounds import Censoring, read_bounds
from rhosim.analysis.findings import NOT_IDENTIFIED, Findings, Row, check_level, check_range, row_of, status_notes
from rhosim.analysis.sources import GivenData, refuse_one_column_twice, ties_hint, what_was_read
from rhosim.engine.datafiles.table import Format, Table
from rhosim.engine.errors import InputError, nearest
from rhosim.estimators.censored.data import varies
from rhosim.estimators.interpreter import small_job
from rhosim.estimators.jit import Floats
from rhosim.estimators.numerics.nearest import nearest_correlation
from rhosim.experiments.methods.censored import censored_ml, penalized
from rhosim.experiments.registry import REGISTRY

Bounds = tuple[Floats, Floats]
ByColumn = Mapping[str, Any] | None
MOST_COLUMNS, _MOST_THREADS = 500, 4
FEW_ROWS = 2_000  # a pair of so many is fitted sooner than its likelihood is compiled
EVERY = ""  # as a key, stands for every column


def censored(
    *data: Any,
    x: Any = None,
    y: Any = None,
    columns: Sequence[str] | None = None,
    floor: float | ByColumn = None,
    ceiling: float | ByColumn = None,
    step: float | ByColumn = None,
    left_flag: ByColumn = None,
    right_flag: ByColumn = None,
    event: ByColumn = None,
    bounds: ByColumn = None,
    words: ByColumn = None,
    log: bool = False,
    level: float = 0.95,
    format: Format | None = None,
) -> Findings:
    """Give two arrays; or a frame or file, with the names of `x` and `y`, or of `columns` for a matrix.

    A cell may be text such as "<0.5". Otherwise, each by variable: `floor` and `ceiling` are a scale's ends, and
    with a `step` each of its values stands for half a step to either side;
    `left_flag` and `right_flag` are true where a value is only a limit, and `event` is false where it is
    right-censored; `bounds` is a pair of lower and upper bounds. `words` says what text stands for: {"ND": "<0.5"}.
    """
    check_level(level)
    given, declared = GivenData(data, format), dict[str, Censoring]()
    roles = [(name, name) for name in columns] if columns else [("x", x), ("y", y)]
    for role, column in roles:
        name = column if isinstance(column, str) else role
        pair = (bounds or {}).get(name)
        name = name if pair is not None else given.take(role, column)
        if name in declared:
            raise InputError(f"the column '{name}' is given twice")
        declared[name] = Censoring(
            floor=_setting(floor, name),
            ceiling=_setting(ceiling, name),
            step=_setting(step, name),
            words=_words(words, name),
        )
        if (own_step := declared[name].step) is not None:
            check_range("step", own_step, 0, np.inf, "()")
        if pair is not None:
            declared[name].bounds = given.take(f"{name}_low", pair[0]), given.take(f"{name}_high", pair[1])
        for kind, flags in (("left_flag", left_flag), ("right_flag", right_flag), ("event", event)):
            if name in (flags or {}):
                setattr(declared[name], kind, given.take(f"{name}_{kind}", (flags or {})[name]))
    nested = {name: None for name, meaning in (words or {}).items() if isinstance(meaning, Mapping)}
    for option in (floor, ceiling, step, left_flag, right_flag, event, bounds, nested):
        if stray := [
            name for name in (option if isinstance(option, Mapping) else ()) if name not in (*declared, EVERY)
        ]:
            raise InputError(
                f"censoring is declared for '{stray[0]}', which is not a variable here; {nearest(stray[0], declared)}"
            )
    if not 2 <= len(declared) <= MOST_COLUMNS:
        raise InputError(f"give from 2 to {MOST_COLUMNS} columns, not {len(declared):,}")
    table = given.table()
    refuse_one_column_twice(table, [name for name, censoring in declared.items() if not censoring.bounds])
    found = {name: read_bounds(table, name, censoring, log) for name, censoring in declared.items()}
    read = what_was_read(table, *(_counts(name, *ends) for name, ends in found.items()))
    hints = []
    for name, (low, high) in found.items():
        sides = [(np.isinf(low) & np.isfinite(high)).any(), (np.isinf(high) & np.isfinite(low)).any()]
        hints += ties_hint(name, np.exp(low[low == high]) if log else low[low == high], sides)
    if columns:
        findings = _matrix(found, level, read)
    else:
        with small_job("censored", len(table) <= FEW_ROWS):
            findings = _pair(table, found, level, read)
    findings.notes += hints + status_notes(findings.rows)
    return findings


def _setting(option: float | ByColumn, name: str) -> float | None:
    value = option.get(name, option.get(EVERY)) if isinstance(option, Mapping) else option
    if value is not None and not np.isfinite(value):
        raise InputError(f"a floor, ceiling or step must be a finite number, not {value}")
    return value


def _words(words: ByColumn, name: str) -> dict[str, str]:
    shared = {word: str(meaning) for word, meaning in (words or {}).items() if not isinstance(meaning, Mapping)}
    own = (words or {}).get(name)
    return shared | ({word: str(meaning) for word, meaning in own.items()} if isinstance(own, Mapping) else {})


def _counts(name: str, low: Floats, high: Floats) -> str:
    no_low, no_high = np.isinf(low), np.isinf(high)
    kinds = {
        "seen": low == high,
        "left-censored": no_low & ~no_high,
        "right-censored": no_high & ~no_low,
        "in intervals": (low < high) & ~no_low & ~no_high,
        "missing": no_low & no_high,
    }
    return f"{name} has " + ", ".join(f"{rows.sum():,} {kind}" for kind, rows in kinds.items() if rows.any())


def _rows(x: Bounds, y: Bounds, level: float, /, **more: Any) -> list[Row]:
    data = REGISTRY.data_set({"x_low": x[0], "x_high": x[1], "y_low": y[0], "y_high": y[1]}, level)
    return [row_of("penalized", data.apply(penalized), **more), row_of("ml", data.apply(censored_ml), **more)]


def _why_not_identified(variables: Mapping[str, Bounds]) -> str:
    used = np.all([np.isfinite(low) | np.isfinite(high) for low, high in variables.values()], axis=0)
    if used.sum() < 3:
        return f"a correlation takes at least 3 rows that say something of both variables, and there are {used.sum()}"
    for (name, (low, high)), (_, other) in itertools.permutations(variables.items()):
        if np.isinf(low[used]).all() or np.isinf(high[used]).all():
            return f"every value of '{name}' is censored on the same side"
        if not varies(low, high, *other):
            return f"'{name}' is constant, or its bounds allow it to be"
    return "every correlation fits these data equally well"


def _pair(table: Table, found: dict[str, Bounds], level: float, read: str) -> Findings:
    x, y = found.values()
    rows = _rows(x, y, level)
    notes = [f"{table.name}: {_why_not_identified(found)}"] if rows[1]["status"] == NOT_IDENTIFIED else []

    def points() -> pl.DataFrame:
        recorded = {
            name: np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2))
            for name, (low, high) in found.items()
        }
        return pl.DataFrame(recorded).with_columns(_censored=(x[0] != x[1]) | (y[0] != y[1]))

    return Findings(rows, read, notes, {"points": points})


def _matrix(found: dict[str, Bounds], level: float, read: str) -> Findings:
    names, matrix, notes = list(found), np.eye(len(found)), []
    places = list(itertools.combinations(range(len(names)), 2))

    def fit(place: tuple[int, int]) -> list[Row]:
        x, y = names[place[0]], names[place[1]]
        return _rows(found[x], found[y], level, x=x, y=y)

    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads:  # the kernels release Python's lock
        pairs = dict(zip(places, threads.map(fit, places), strict=True))
    for i, j in places:
        x, y = names[i], names[j]
        matrix[i, j] = matrix[j, i] = np.nan if (estimate := pairs[i, j][0]["estimate"]) is None else estimate
        if pairs[i, j][1]["status"] == NOT_IDENTIFIED:
            notes.append(f"{x} with {y}: {_why_not_identified({x: found[x], y: found[y]})}")

    def as_frame(values: Floats) -> pl.DataFrame:
        return pl.DataFrame({"": names} | dict(zip(names, values, strict=True))).fill_nan(None)

    tables = {"matrix": lambda: as_frame(matrix)}
    if np.isfinite(matrix).all() and (valid := nearest_correlation(matrix)) is not matrix:
        tables["nearest"] = lambda: as_frame(valid)
        notes.append(
            "Put together pair by pair, this is not a valid correlation matrix. "
            f"The nearest valid one differs by at most {abs(valid - matrix).max():.2g}."
        )
        for (i, j), (first_row, _) in pairs.items():
            first_row["nearest"] = float(valid[i, j])
    return Findings([rows[which] for which in (0, 1) for rows in pairs.values()], read, notes, tables)
