"""A correlation where some people lack one of the two measures."""

from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.findings import Findings, check_level, row_of, status_notes
from rhosim.analysis.sources import Source, refuse_one_column_twice, ties_hint, what_was_read
from rhosim.engine.datafiles.table import Format
from rhosim.engine.errors import InputError
from rhosim.engine.steps.definitions import Estimate
from rhosim.estimators.censored.data import ROUNDING
from rhosim.estimators.jit import Floats
from rhosim.experiments.methods import pairs
from rhosim.experiments.models import censored
from rhosim.experiments.models import missing as model


def missing(
    *data: Any, x: Any = None, y: Any = None, log: bool = False, level: float = 0.95, format: Format | None = None
) -> Findings:
    """Give two arrays, or a frame or file and the names of `x` and `y`. NaN, None and empty cells are missing."""
    check_level(level)
    source = Source(data, format)
    names = source.take("x", x), source.take("y", y)
    table = source.table()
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
    bounds = [
        np.where(known, values, end) for values, known in zip(columns, seen, strict=True) for end in (-np.inf, np.inf)
    ]
    rows = [row_of("ml", censored.ml(*censored.fit_likelihood(*bounds), level))]
    fuller = int(alone[1] > alone[0])
    rows += _closed_forms(
        columns[fuller][both], columns[1 - fuller][both], columns[fuller][seen[fuller] & ~both], level
    )
    if all(alone):
        hints.append(
            "anderson and tempered take gaps in one variable, "
            f"so they leave out the {alone[1 - fuller]:,} rows with only {names[1 - fuller]}."
        )
    return Findings(rows, read, hints + status_notes(rows), tables)


def _closed_forms(x: Floats, y: Floats, x_extra: Floats, level: float) -> list[dict[str, Any]]:
    n, r, sxx, _, mean_x, _ = pairs.pair_statistics(x, y)
    m, growth = model.extra_statistics(n, mean_x, sxx, x_extra)
    statistics = np.array([r]), np.array([growth]), n, m, level
    return [
        row_of("anderson", model.anderson(*statistics, interval="fisher")),
        row_of("tempered", model.tempered(*statistics, interval="fisher")),
        row_of("pearson", pairs.pearson(np.array([r]), n, level, "fisher")),
    ]
