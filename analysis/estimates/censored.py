"""The correlation of censored variables: of one pair, or a matrix of them."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from rhosim.analysis.estimates.pairwise import correlate
from rhosim.analysis.findings import Findings, check_level, check_range
from rhosim.analysis.given.bounds import Censoring
from rhosim.analysis.given.covariates import Covariates, Named
from rhosim.analysis.given.groups import analysed
from rhosim.analysis.given.measured import ties_hint
from rhosim.analysis.given.options import by_variable, logged_names, meanings_by_variable, numbers_by_variable
from rhosim.analysis.given.variables import Bounds, LongReading, Variables
from rhosim.engine.datafiles.format import as_typed
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Floats

ByColumn = Mapping[str, Any] | None


def censored(
    *data: Any,
    x: Any = None,
    y: Any = None,
    columns: Sequence[str] | None = None,
    floor: float | ByColumn = None,
    ceiling: float | ByColumn = None,
    step: float | ByColumn = None,
    left_flag: str | ByColumn = None,
    right_flag: str | ByColumn = None,
    detected: str | ByColumn = None,
    event: str | ByColumn = None,
    limit: str | ByColumn = None,
    bounds: ByColumn = None,
    words: ByColumn = None,
    qualifiers: ByColumn = None,
    control: Named = None,
    categorical: Sequence[str] | None = None,
    log: bool = False,
    log_columns: Sequence[str] | None = None,
    level: float = 0.95,
    **reading: Unpack[LongReading],
) -> Findings:
    """Give two arrays; or a frame or files, with the names of `x` and `y`, or of `columns` for a matrix.

    A cell may be text such as "<0.5" or "0.5 U". Otherwise, each by variable: `floor` and `ceiling` are a scale's
    ends, and with a `step` each of its values stands for half a step to either side. `left_flag` and `right_flag` are
    true where a value is only a limit; `detected` and `event` are false where it is, on the left and on the right.
    `limit` has the limits that the values lack, and `bounds` is a pair of lower and upper bounds. `words` says what
    text stands for, as in {"ND": "<0.5"}, and `qualifiers` what a mark means: "<", ">", "value" or "missing".

    `control` and `categorical` are as in `missing`, but rows that lack a covariate are left out.
    """
    check_level(level)
    variables = Variables(data, x, y, columns, reading, bounds if isinstance(bounds, Mapping) else ())
    names, logged = variables.names, logged_names(log, log_columns, variables.names)
    declared = {name: Censoring() for name in names}
    for name, pair in by_variable("bounds", bounds, names, may_be_for_all=variables.is_long).items():
        if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
            raise InputError(f"the bounds of {name} are a pair of columns: the lower, and the upper")
        declared[name].bounds = (
            variables.given.numeric(f"{name}_low", pair[0]),
            variables.given.numeric(f"{name}_high", pair[1]),
        )
    for option, given in {"floor": floor, "ceiling": ceiling, "step": step}.items():
        for name, number in numbers_by_variable(option, given, names).items():
            check_range(option, number, 0 if option == "step" else -np.inf, np.inf, "()")
            setattr(declared[name], option, number)
    for kind, flags in {"left-flag": left_flag, "right-flag": right_flag, "detected": detected, "event": event}.items():
        for name, column in by_variable(kind, flags, names, may_be_for_all=variables.is_long).items():
            declared[name].flags[kind] = variables.given.labels(f"{name}_{kind}", column)
    for name, column in by_variable("limit", limit, names, may_be_for_all=variables.is_long).items():
        declared[name].limit = variables.given.numeric(f"{name}_limit", column)
    for option, meanings in {"word": words, "qualifier": qualifiers}.items():
        for name, own in meanings_by_variable(option, meanings, names).items():
            setattr(declared[name], f"{option}s", own)
    _refuse_what_bounds_would_ignore(
        declared, [floor, ceiling, step, left_flag, right_flag, detected, event, limit, words, qualifiers]
    )
    covariates = Covariates(variables, control, None, categorical)
    variables.open()

    hints: list[str] = []

    def read(table: Table, name: str) -> Bounds:
        low, high = declared[name].read(table, name)
        hints.extend(_hints(name, declared[name], low, high))
        if name not in logged:
            return low, high
        table.refuse(high <= 0, name, high, "has no logarithm")
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(low, 0)), np.log(high)

    found = {name: variables.bounds(name, read) for name in names}
    fit = functools.partial(
        correlate,
        covariates=covariates,
        level=level,
        describe=_counts,
        logged=logged,
        as_matrix=variables.is_matrix,
        as_recorded=True,
    )
    findings = analysed(
        variables.samples, variables.given.by, found | covariates.columns(), fit, "latent", read_from=variables.table
    )
    findings.notes += hints
    findings.quantity = covariates.quantity
    return findings


def _refuse_what_bounds_would_ignore(declared: Mapping[str, Censoring], options: Sequence[object]) -> None:
    by_bounds = [name for name, censoring in declared.items() if censoring.bounds]
    for option in filter(lambda option: option is not None, options):
        named = [name for name in by_bounds if isinstance(option, Mapping) and name in option]
        if named or (len(by_bounds) == len(declared) and (not isinstance(option, Mapping) or option)):
            raise InputError(
                f"{(named or by_bounds)[0]} is given by its bounds, so it takes no other declaration of censoring"
            )


def _hints(name: str, declared: Censoring, low: Floats, high: Floats) -> list[str]:
    below, above, seen = np.isinf(low) & np.isfinite(high), np.isinf(high) & np.isfinite(low), low[low == high]
    hints = ties_hint(name, seen, [below.any(), above.any()])
    if (column := declared.flags.get("left-flag")) and len(np.unique(high[below])) > 3 * len(np.unique(seen)) > 0:
        hints.append(
            f"The limits of {name} vary far more than its values. "
            f"If '{column}' is 1 where it was detected, say {as_typed('detected', name, column)} instead."
        )
    return hints


def _counts(low: Floats, high: Floats) -> str:
    no_low, no_high = np.isinf(low), np.isinf(high)
    kinds = {
        "seen": low == high,
        "left-censored": no_low & ~no_high,
        "right-censored": no_high & ~no_low,
        "in intervals": (low < high) & ~no_low & ~no_high,
        "missing": no_low & no_high,
    }
    return ", ".join(f"{rows.sum():,} {kind}" for kind, rows in kinds.items() if rows.any())
