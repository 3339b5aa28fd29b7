"""Polychoric and polyserial correlations: of one pair, or a matrix of them."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl

from rhosim.analysis.estimates.pairwise import correlate
from rhosim.analysis.findings import Findings, check_level
from rhosim.analysis.given.covariates import Covariates, Named
from rhosim.analysis.given.groups import analysed
from rhosim.analysis.given.options import by_variable, names_in
from rhosim.analysis.given.variables import Bounds, LongReading, Variables, as_bounds
from rhosim.engine.datafiles.cells import distinct, each_folded, folded
from rhosim.engine.datafiles.format import EVERY, as_typed
from rhosim.engine.datafiles.suspects import refuse_codes
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Floats


def ordinal(
    *data: Any,
    x: Any = None,
    y: Any = None,
    columns: Sequence[str] | None = None,
    order: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    control: Named = None,
    categorical: Sequence[str] | None = None,
    level: float = 0.95,
    **reading: Unpack[LongReading],
) -> Findings:
    """Give two arrays; or a frame or files, with the names of `x` and `y`, or of `columns` for a matrix.

    Only the order of a column's values counts, so one may be continuous. `order` lists words from low to high: for
    every column that has one of them, or by column, where the key "" stands for the rest. Ordered categoricals and
    Enums bring their own.

    `control` and `categorical` are as in `missing`, but rows that lack a covariate are left out.
    """
    check_level(level)
    variables = Variables(data, x, y, columns, reading)
    orders = by_variable("order", order, variables.names, may_be_for_all=True)
    covariates = Covariates(variables, control, None, categorical)
    variables.open()

    def read(table: Table, name: str) -> Bounds:
        words = names_in("order", orders.get(name, []))
        if name in orders and not 1 < len(set(map(folded, words))) == len(words):
            raise InputError("an order is a list of different words, from low to high")
        ranks, is_ordered = _ranks(table, name, words or table.column(name).order)
        if words:
            column = name if isinstance(order, Mapping) and name in order else EVERY
            table.count(as_typed("order", column, ",".join(words)), np.isfinite(ranks) & is_ordered)
        return as_bounds(ranks)

    found = {name: variables.bounds(name, read) for name in variables.names}
    fit = functools.partial(
        correlate,
        covariates=covariates,
        level=level,
        describe=_counts,
        as_matrix=variables.is_matrix,
        as_recorded=False,
    )
    findings = analysed(
        variables.samples, variables.given.by, found | covariates.columns(), fit, "latent", read_from=variables.table
    )
    findings.quantity = covariates.quantity
    return findings


def _ranks(table: Table, name: str, order: Sequence[str]) -> tuple[Floats, bool]:
    """Numbers in the order of the column's values, and NaN for a missing one; and whether `order` gave them."""
    values, words = table.numbers_and_words(name, keeping=order)  # in an order, "None" is an answer, not a gap
    has_value = np.isfinite(values)
    has_value[words.places] = True
    if order:
        kinds, codes = distinct(cells := table.column(name).as_text())
        places = {folded(word): float(place) for place, word in enumerate(order)}
        ranks = each_folded(kinds).replace_strict(places, default=None, return_dtype=pl.Float64).to_numpy()[codes]
        if np.isfinite(ranks).any():
            table.refuse(
                has_value & np.isnan(ranks), name, cells, lambda at: f"is not in the order; {_advice(name, cells[at])}"
            )
            return np.where(has_value, ranks, np.nan), True
    table.refuse_words(name, words, functools.partial(_advice, name))
    table.refuse_huge(name, values)
    refuse_codes(table, name, values)
    return values, False


def _advice(name: str, word: str) -> str:
    return (
        f"give all answers from low to high with --order, or if this one is no answer, say {as_typed('na', name, word)}"
    )


def _counts(low: Floats, high: Floats) -> str:
    gaps = np.count_nonzero(low < high)
    return f"{len(np.unique(low)) - bool(gaps):,} levels" + (f" and {gaps:,} missing" if gaps else "")
