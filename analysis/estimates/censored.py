"""The correlation of censored variables: of one pair, or a matrix of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rhosim.analysis.estimates.bounds import Censoring, read_bounds
from rhosim.analysis.estimates.pairwise import check_column_count, correlate
from rhosim.analysis.findings import Findings, check_level, check_range
from rhosim.analysis.sources import GivenData, refuse_one_column_twice, ties_hint, what_was_read
from rhosim.engine.datafiles.table import Format
from rhosim.engine.errors import InputError, nearest
from rhosim.estimators.jit import Floats

ByColumn = Mapping[str, Any] | None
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
    check_column_count(len(declared))
    table = given.table()
    refuse_one_column_twice(table, [name for name, censoring in declared.items() if not censoring.bounds])
    found = {name: read_bounds(table, name, censoring, log) for name, censoring in declared.items()}
    read = what_was_read(table, *(_counts(name, *ends) for name, ends in found.items()))
    hints = []
    for name, (low, high) in found.items():
        sides = [(np.isinf(low) & np.isfinite(high)).any(), (np.isinf(high) & np.isfinite(low)).any()]
        hints += ties_hint(name, np.exp(low[low == high]) if log else low[low == high], sides)
    findings = correlate(table, found, level, read, as_matrix=bool(columns), as_recorded=True)
    findings.notes += hints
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
