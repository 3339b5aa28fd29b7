"""A correlation where some people lack one of the two measures."""

from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.estimates.pairwise import FEW_ROWS
from rhosim.analysis.findings import Findings, check_level, row_of, status_notes, with_wald_test
from rhosim.analysis.sources import GivenData, refuse_one_column_twice, ties_hint, what_was_read
from rhosim.engine.datafiles.table import Format
from rhosim.engine.errors import InputError
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.censored.data import ROUNDING
from rhosim.estimators.interpreter import small_job
from rhosim.experiments.methods.missing import anderson, full_information, tempered
from rhosim.experiments.methods.pairs import pairs_pearson
from rhosim.experiments.registry import REGISTRY


def missing(
    *data: Any, x: Any = None, y: Any = None, log: bool = False, level: float = 0.95, format: Format | None = None
) -> Findings:
    """Give two arrays, or a frame or file and the names of `x` and `y`. NaN, None and empty cells are missing."""
    check_level(level)
    given = GivenData(data, format)
    names = given.take("x", x), given.take("y", y)
    table = given.table()
    refuse_one_column_twice(table, names)
    advice = "if it marks a missing value, say so with --na; for limits such as <0.5, use `rhosim estimate censored`"
    columns = [table.parse(table.column(name), advice) for name in names]
    hints = [hint for name, values in zip(names, columns, strict=True) for hint in ties_hint(name, values)]
    for name, values in zip(names, columns, strict=True) if log else ():
        table.refuse(values <= 0, name, pl.Series(values), "has no logarithm")
        np.log(values, out=values)
    seen = [np.isfinite(values) for values in columns]
    both, alone = seen[0] & seen[1], [int(np.sum(one & ~other)) for one, other in (seen, seen[::-1])]
    facts = [
        f"{both.sum():,} with both {names[0]} and {names[1]}",
        *(f"{n:,} with only {name}" for n, name in zip(alone, names, strict=True)),
    ]
    read = what_was_read(table, *facts, f"{np.sum(~seen[0] & ~seen[1]):,} with neither")
    tables = {"points": lambda: pl.DataFrame([*map(pl.Series, names, columns)])}
    if not both.any():
        rows = [row_of(name, Estimate()) for name in ("ml", "anderson", "tempered", "pearson")]
        return Findings(
            rows,
            read,
            [f"{names[0]} and {names[1]} are never observed together, so nothing tells their correlation."],
            tables,
        )
    if both.sum() < 3:
        raise InputError(
            f"{table.name}: a correlation takes at least 3 rows with both values, and there are {both.sum()}"
        )
    for name, values in zip(names, columns, strict=True):
        if np.ptp(values[both]) <= ROUNDING * abs(values[both]).max():
            raise InputError(f"{table.name}: column '{name}' is constant in the rows that have both values")
    known: dict[str, object] = {}
    for role, values, is_seen in zip("xy", columns, seen, strict=True):
        known |= {f"{role}_low": np.where(is_seen, values, -np.inf), f"{role}_high": np.where(is_seen, values, np.inf)}
    fuller = 1 if alone[1] > alone[0] else 0
    known |= {
        "x": columns[fuller][both],
        "y": columns[1 - fuller][both],
        "x_extra": columns[fuller][seen[fuller] & ~both],
    }
    data_set = REGISTRY.data_set(known, level)
    with small_job("missing", len(table) <= FEW_ROWS):
        rows = [row_of("ml", data_set.apply(full_information))]
        for name, estimator in (("anderson", anderson), ("tempered", tempered), ("pearson", pairs_pearson)):
            rows.append(row_of(name, with_wald_test(data_set.apply(estimator, interval="fisher"), on_z=True)))
    if all(alone):
        hints.append(
            "anderson and tempered take gaps in one variable, "
            f"so they leave out the {alone[1 - fuller]:,} rows with only {names[1 - fuller]}."
        )
    return Findings(rows, read, hints + status_notes(rows), tables)
