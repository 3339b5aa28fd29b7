"""A correlation where some people lack one of the two measures."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl

from rhosim.analysis.estimates.pairwise import FEW_ROWS
from rhosim.analysis.findings import Findings, Row, check_level, row_of, status_notes, with_wald_test
from rhosim.analysis.given.covariates import Covariates, Design, Named, refuse_determined, refuse_too_few
from rhosim.analysis.given.groups import analysed
from rhosim.analysis.given.measured import logarithms, measurements, shown_name, ties_hint
from rhosim.analysis.given.options import logged_names
from rhosim.analysis.given.variables import Bounds, LongReading, Variables, as_bounds
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.censored.data import ROUNDING
from rhosim.estimators.interpreter import small_job
from rhosim.estimators.jit import Flags, Floats
from rhosim.experiments.methods.missing import anderson, full_information, tempered
from rhosim.experiments.methods.pairs import pairs_pearson
from rhosim.experiments.methods.partial import partial_full_information, partial_pearson
from rhosim.experiments.registry import REGISTRY

_MOST_PATTERNS = 20_000


def missing(
    *data: Any,
    x: Any = None,
    y: Any = None,
    control: Named = None,
    auxiliary: Named = None,
    categorical: Sequence[str] | None = None,
    log: bool = False,
    log_columns: Sequence[str] | None = None,
    level: float = 0.95,
    **reading: Unpack[LongReading],
) -> Findings:
    """Give two arrays, or a frame or files and the names of `x` and `y`. NaN, None and empty cells are missing.

    `control` gives the partial correlation, and `auxiliary` columns only inform the gaps. Each is a list of names, or
    arrays by name, and may have gaps. Words are categories, and so are the numbers of those named in `categorical`.
    """
    check_level(level)
    variables = Variables(data, x, y, None, reading)
    logged = logged_names(log, log_columns, variables.names)
    covariates = Covariates(variables, control, auxiliary, categorical)
    variables.open()
    hints: list[str] = []

    def read(table: Table, name: str) -> Bounds:
        values = measurements(table, name)
        hints.extend(ties_hint(name, values))
        return as_bounds(logarithms(table, name, values) if name in logged else values)

    found = {shown_name(name, logged): variables.bounds(name, read) for name in variables.names}
    fit = functools.partial(_fit, level=level, covariates=covariates)
    columns = {**found, **covariates.columns()}
    findings = analysed(variables.samples, variables.given.by, columns, fit, "ml", read_from=variables.table)
    findings.notes[:0] = hints
    findings.quantity = covariates.quantity
    return findings


def _fit(table: Table, given: Mapping[str, Any], level: float, covariates: Covariates) -> Findings:
    found: dict[str, Bounds] = {name: bounds for name, bounds in given.items() if name not in covariates.names}
    names, columns = list(found), [np.where(low == high, low, np.nan) for low, high in found.values()]
    notes = []
    seen = [np.isfinite(values) for values in columns]
    both, alone = seen[0] & seen[1], [int(np.sum(one & ~other)) for one, other in (seen, seen[::-1])]
    facts = [
        f"{both.sum():,} with both {names[0]} and {names[1]}",
        *(f"{n:,} with only {name}" for n, name in zip(alone, names, strict=True)),
    ]
    read = "; ".join([*facts, f"{np.sum(~seen[0] & ~seen[1]):,} with neither"])
    tables = {"points": lambda: pl.DataFrame(dict(zip(names, columns, strict=True)))}
    if not both.any():
        estimators = ("ml", "pearson") if covariates.names else ("ml", "anderson", "tempered", "pearson")
        rows = [row_of(name, Estimate()) for name in estimators]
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
    for role, (low, high) in zip("xy", found.values(), strict=True):
        known |= {f"{role}_low": low, f"{role}_high": high}
    if covariates.names:
        design = covariates.design(table, given, np.ones(len(table), bool))
        rows = _with_covariates(table, dict(zip(names, columns, strict=True)), known, design, level)
        if rows[0]["estimate"] is None:
            notes = _why_no_estimate(covariates, given, dict(zip(names, seen, strict=True)))
        notes = [*design.notes, *notes, *status_notes(rows)]
        return Findings(rows, f"{read}; {design.read}", notes, {} if covariates.controls else tables)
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
        notes.append(
            "anderson and tempered take gaps in one variable, "
            f"so they leave out the {alone[1 - fuller]:,} rows with only {names[1 - fuller]}."
        )
    return Findings(rows, read, notes + status_notes(rows), tables)


def _with_covariates(
    table: Table, columns: Mapping[str, Floats], bounds: Mapping[str, object], design: Design, level: float
) -> list[Row]:
    covariates = np.column_stack((design.controls, design.auxiliaries))
    known = np.isfinite(np.column_stack((covariates, *columns.values())))
    refuse_too_few(table, int(known[:, -2:].all(axis=1).sum()), covariates.shape[1])
    if (patterns := pl.Series(known @ (1 << np.arange(known.shape[1]))).n_unique()) > _MOST_PATTERNS:
        raise InputError(
            f"{table.name}: the gaps fall in {patterns:,} different patterns, and the limit is {_MOST_PATTERNS:,}; "
            "use fewer covariates that have gaps"
        )
    if (complete := known.all(axis=1)).sum() >= covariates.shape[1] + 3:
        for name, values in columns.items():
            refuse_determined(table, name, values[complete], covariates[complete])
    with_all, with_controls = (
        REGISTRY.data_set({**bounds, "controls": one}, level) for one in (covariates, design.controls)
    )
    with small_job("missing", len(table) <= FEW_ROWS):
        return [
            row_of("ml", with_all.apply(partial_full_information, auxiliary_count=design.auxiliaries.shape[1])),
            row_of("pearson", with_controls.apply(partial_pearson)),
        ]


def _why_no_estimate(covariates: Covariates, columns: Mapping[str, Any], seen: Mapping[str, Flags]) -> list[str]:
    notes = [
        f"In the rows that have {name}, {covariate} is constant or lacks a category; leave it out, or merge categories."
        for name, rows in seen.items()
        for covariate in covariates.unvaried(columns, rows)
    ]
    return notes or ["These rows are too few, or have too many gaps, for so many covariates; leave some out."]
