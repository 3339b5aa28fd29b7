"""Correlations of variables that are known by their bounds: of one pair, or a matrix of them."""

import itertools
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from rhosim.analysis.findings import NOT_IDENTIFIED, Findings, Row, row_of, status_notes
from rhosim.analysis.given.covariates import Covariates, refuse_determined, refuse_too_few
from rhosim.analysis.given.measured import shown_name
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.estimators.censored.data import varies
from rhosim.estimators.covariates.linear import basis_of, is_in_order
from rhosim.estimators.interpreter import small_job
from rhosim.estimators.jit import Floats
from rhosim.estimators.numerics.nearest import nearest_correlation
from rhosim.experiments.methods.censored import censored_ml, penalized
from rhosim.experiments.methods.latent import Bounds, latent, on_normal_scale
from rhosim.experiments.methods.partial import partial_latent, partial_ml, partial_penalized, residual_on_normal_scale
from rhosim.experiments.registry import REGISTRY

_MOST_THREADS, _ROWS_AT_ONCE = 4, 100_000
FEW_ROWS = 2_000  # a pair of so many is fitted sooner than its likelihood is compiled
_WHAT_LATENT_IS = (
    "latent is the correlation that the variables would have if each were rescaled to be normal, keeping its order."
)
_WHAT_PARTIAL_LATENT_IS = (
    "latent is the partial correlation that the variables would have if each were rescaled to be normal "
    "given the covariates, keeping its order."
)


def correlate(
    table: Table,
    columns: Mapping[str, Any],
    *,
    covariates: Covariates,
    level: float,
    describe: Callable[[Floats, Floats], str],
    as_matrix: bool,
    as_recorded: bool,
    logged: Collection[str] = (),
) -> Findings:
    """With `as_recorded`, the estimators that take the values themselves as normal follow `latent`."""
    found: dict[str, Bounds] = {name: bounds for name, bounds in columns.items() if name not in covariates.names}
    read = "; ".join(f"{shown_name(name, logged)} has {describe(*bounds)}" for name, bounds in found.items())
    basis, notes, is_small = None, [], not as_matrix and len(table) <= FEW_ROWS
    if covariates.names:
        used = np.all([np.isfinite(columns[name]) for name in covariates.names], axis=0)
        if not used.any():
            raise InputError(f"{table.name}: no row has a value for every covariate")
        design = covariates.design(table, columns, used)
        found = {name: (low[used], high[used]) for name, (low, high) in found.items()}
        _check_controls(table, found, design.controls)
        basis, notes, read = np.ascontiguousarray(basis_of(design.controls)), design.notes, f"{read}; {design.read}"
        if not used.all():
            notes.append(f"Rows that lack a covariate are left out: {np.sum(~used):,} of {len(used):,}.")
        with small_job("censored", is_small):
            scaled = {name: residual_on_normal_scale(*bounds, basis) for name, bounds in found.items()}
    else:
        scaled = {name: on_normal_scale(*bounds) for name, bounds in found.items()}

    def data_of(x: str, y: str) -> Mapping[str, object]:
        bounds = {"x_low": found[x][0], "x_high": found[x][1], "y_low": found[y][0], "y_high": found[y][1]}
        if basis is not None:
            return bounds | {"control_basis": basis, "x_latent_residual": scaled[x], "y_latent_residual": scaled[y]}
        return bounds | {"x_on_normal_scale": scaled[x], "y_on_normal_scale": scaled[y]}

    def fit(pairs: list[tuple[str, str]]) -> list[list[Row]]:
        apply = REGISTRY.data_set([data_of(x, y) for x, y in pairs], level).apply_to_each
        estimates = {"latent": apply(latent if basis is None else partial_latent)}
        if as_recorded and basis is not None:
            estimates |= {"penalized": apply(partial_penalized), "ml": apply(partial_ml)}
        elif as_recorded:
            estimates |= {"penalized": apply(penalized, with_p_value=True), "ml": apply(censored_ml, with_p_value=True)}
        return [
            [row_of(name, each[place], **({"x": x, "y": y} if as_matrix else {})) for name, each in estimates.items()]
            for place, (x, y) in enumerate(pairs)
        ]

    pairs = list(itertools.combinations(found, 2))
    if as_matrix:
        together = 1 + _ROWS_AT_ONCE // len(table)
        batches = [pairs[start : start + together] for start in range(0, len(pairs), together)]
        with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads:  # kernels release Python's lock
            findings = _matrix(found, list(itertools.chain(*threads.map(fit, batches))), read)
    else:
        with small_job("censored", is_small):
            findings = _pair(
                table, {shown_name(name, logged): bounds for name, bounds in found.items()}, fit(pairs)[0], read
            )
    if covariates.names:
        findings.tables = {name: one for name, one in findings.tables.items() if name != "points"}  # they are raw
        if _is_not_identified(findings.rows):
            notes.append("Covariates that predict every value of a variable leave nothing of it to correlate.")
    findings.notes += [
        *notes,
        _WHAT_LATENT_IS if basis is None else _WHAT_PARTIAL_LATENT_IS,
        *status_notes(findings.rows),
    ]
    return findings


def _check_controls(table: Table, found: Mapping[str, Bounds], controls: Floats) -> None:
    known = {name: np.isfinite(low) | np.isfinite(high) for name, (low, high) in found.items()}
    for one, other in itertools.combinations(known.values(), 2):
        refuse_too_few(table, int(np.sum(one & other)), controls.shape[1])
    for name, (low, high) in found.items():
        recorded = np.where(np.isinf(low), high, low)[known[name]]
        if np.ptp(recorded) > 0 and (low == high).any():
            refuse_determined(table, name, recorded, controls[known[name]])
        if any(is_in_order(sign * control, low, high) for control in controls.T for sign in (1, -1)):
            raise InputError(f"{table.name}: a covariate gives the order of '{name}', so nothing is left to correlate")


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's (1979) adjustment, over those that are there."""
    ranked = sorted((p_value, place) for place, p_value in enumerate(p_values) if p_value is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p_value, place) in enumerate(ranked):
        adjusted[place] = highest = max(highest, min(1.0, (len(ranked) - rank) * p_value))
    return adjusted


def _is_not_identified(rows: list[Row]) -> bool:
    return any(row["status"] == NOT_IDENTIFIED for row in rows)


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


def _pair(table: Table, found: dict[str, Bounds], rows: list[Row], read: str) -> Findings:
    x, y = found.values()
    notes = [f"{table.name}: {_why_not_identified(found)}"] if _is_not_identified(rows) else []

    def points() -> pl.DataFrame:
        with np.errstate(invalid="ignore"):  # a missing value has no midpoint
            recorded = {
                name: np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2))
                for name, (low, high) in found.items()
            }
        return pl.DataFrame(recorded).with_columns(_censored=(x[0] != x[1]) | (y[0] != y[1]))

    return Findings(rows, read, notes, {"points": points})


def _matrix(found: Mapping[str, Bounds], fitted: list[list[Row]], read: str) -> Findings:
    """`fitted` has the rows of each pair."""
    names, matrix, notes = list(found), np.eye(len(found)), []
    pairs = dict(zip(itertools.combinations(range(len(names)), 2), fitted, strict=True))
    for (i, j), rows in pairs.items():
        x, y = names[i], names[j]
        matrix[i, j] = matrix[j, i] = np.nan if rows[0]["estimate"] is None else rows[0]["estimate"]
        if _is_not_identified(rows):
            notes.append(f"{x} with {y}: {_why_not_identified({x: found[x], y: found[y]})}")
    by_estimator = list(zip(*fitted, strict=True))
    for family in by_estimator:
        for row, adjusted in zip(family, holm([row["p_value"] for row in family]), strict=True):
            row["p_holm"] = adjusted

    def as_frame(values: Floats) -> pl.DataFrame:
        return pl.DataFrame({"": names} | dict(zip(names, values, strict=True))).fill_nan(None)

    tables = {"matrix": lambda: as_frame(matrix)}
    if np.isfinite(matrix).all() and (valid := nearest_correlation(matrix)) is not matrix:
        tables["nearest"] = lambda: as_frame(valid)
        notes.append(
            "Put together pair by pair, this is not a valid correlation matrix. "
            f"The nearest valid one differs by at most {abs(valid - matrix).max():.2g}."
        )
        for (i, j), (first_row, *_) in pairs.items():
            first_row["nearest"] = float(valid[i, j])
    return Findings([row for family in by_estimator for row in family], read, notes, tables)
