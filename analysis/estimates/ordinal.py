"""Polychoric and polyserial correlations: of one pair, or a matrix of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.estimates.pairwise import check_column_count, correlate
from rhosim.analysis.findings import Findings, check_level
from rhosim.analysis.sources import GivenData, refuse_one_column_twice, what_was_read
from rhosim.engine.datafiles.table import Format, Table
from rhosim.engine.errors import InputError, nearest
from rhosim.estimators.jit import Floats

_ADVICE = "give the words from low to high with --order, or say with --na that it marks a missing value"


def ordinal(
    *data: Any,
    x: Any = None,
    y: Any = None,
    columns: Sequence[str] | None = None,
    order: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    level: float = 0.95,
    format: Format | None = None,
) -> Findings:
    """Give two arrays; or a frame or file, with the names of `x` and `y`, or of `columns` for a matrix.

    Only the order of a column's values counts, so one may be continuous. `order` lists words from low to high: for
    every column that has one of them, or by column, where the key "" stands for the rest.
    """
    check_level(level)
    given = GivenData(data, format)
    names = [given.take(name, name) for name in columns] if columns else [given.take("x", x), given.take("y", y)]
    check_column_count(len(names))
    orders = dict(order) if isinstance(order, Mapping) else {"": order or ()}
    if stray := [name for name in orders if name and name not in names]:
        raise InputError(
            f"an order is given for '{stray[0]}', which is not a variable here; {nearest(stray[0], names)}"
        )
    table = given.table()
    refuse_one_column_twice(table, names)
    values = {name: _ranks(table, name, orders.get(name, orders.get("", ()))) for name in names}
    read = what_was_read(table, *(_counts(name, column) for name, column in values.items()))
    bounds = {
        name: (np.nan_to_num(column, nan=-np.inf), np.nan_to_num(column, nan=np.inf)) for name, column in values.items()
    }
    return correlate(table, bounds, level, read, as_matrix=bool(columns), as_recorded=False)


def _ranks(table: Table, name: str, order: Sequence[str]) -> Floats:
    """Numbers in the order of the column's values, and NaN for a missing one."""
    words = [str(word).strip().lower() for word in order]
    if isinstance(order, str) or len(set(words)) < len(words):
        raise InputError("an order is a list of different words, from low to high")
    if words:
        cells = table.as_written(name).labels().str.strip_chars()  # in an order, "None" is an answer, not a gap
        ranks = cells.str.to_lowercase().replace_strict(words, range(len(words)), default=None, return_dtype=pl.Float64)
        if ranks.is_not_null().any():
            unlisted = ranks.is_null() & table.labels(name).is_not_null()
            table.refuse(unlisted, name, cells, f"is not in the order; {_ADVICE}")
            return ranks.fill_null(np.nan).to_numpy()
    return table.parse(table.column(name), _ADVICE)


def _counts(name: str, values: Floats) -> str:
    gaps = np.isnan(values)
    return f"{name} has {len(np.unique(values[~gaps])):,} levels" + (
        f" and {gaps.sum():,} missing" if gaps.any() else ""
    )
