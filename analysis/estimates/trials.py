"""The correlation of two person-level measures that are each an average of noisy trials."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rhosim.analysis.findings import Findings, check_level, check_range, row_of, status_notes, with_wald_test
from rhosim.analysis.sources import GivenData, refuse_one_column_twice, what_was_read
from rhosim.engine.datafiles.table import Format, Table
from rhosim.engine.errors import InputError, nearest
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.interpreter import small_job
from rhosim.estimators.jit import Floats, Integers
from rhosim.estimators.trials import scores as trials_scores
from rhosim.estimators.trials.data import WITHIN, WITHIN_DF, People, paired_moments, people_of, summary_of
from rhosim.estimators.trials.items import people_less_items
from rhosim.experiments.methods import trials as methods
from rhosim.experiments.registry import REGISTRY

_FEW_TRIALS = 20_000  # so many are fitted sooner than the kernels are compiled


class Trials(NamedTuple):
    """In long form. `row` is each trial's row of the table, and `measure` is 0 or 1."""

    row: Integers
    measure: Integers
    values: Floats
    names: Sequence[str]
    left_out: str = ""
    item: Integers | None = None  # in a wide file, the column that it is from


def trials(
    *data: Any,
    subject: Any = None,
    measure: Any = None,
    value: Any = None,
    measures: Sequence[str] | None = None,
    x: str | Sequence[str] | None = None,
    y: str | Sequence[str] | None = None,
    residuals: methods.Residuals = "own",
    prior_sd: float | None = None,
    level: float = 0.95,
    format: Format | None = None,
) -> Findings:
    """Long data have a `subject`, a `measure` and a `value`, as arrays or columns; `measures` picks two of several.

    Wide data have the trials of the first measure in the columns `x`, and those of the second in `y`, and each
    column has a mean of its own; without `subject`, each row is a person. `table("scores")` gives people's scores.
    """
    check_level(level)
    check_range("prior_sd", 1.0 if prior_sd is None else prior_sd, 0, np.inf, "()")
    if (x is None) != (y is None):
        raise InputError("wide data need both x and y")
    if residuals not in ("own", "common"):
        raise InputError("residuals is 'own' or 'common'")
    given = GivenData(data, format)
    subject_column = given.take("subject", subject) if x is None or subject is not None else None
    if x is None or y is None:
        columns = given.take("measure", measure), given.take("value", value)
        found = _long(table := given.table(), *columns, measures)
    else:
        sides = [[given.take(name, name) for name in ([side] if isinstance(side, str) else side)] for side in (x, y)]
        found = _wide(table := given.table(), sides)
    has_value = np.isfinite(found.values)
    subjects = table.labels(subject_column) if subject_column else pl.Series(table.rows).cast(pl.String)
    table.refuse(
        subjects.is_null().to_numpy() & (np.bincount(found.row[has_value], minlength=len(table)) > 0),
        subject_column or "",
        None,
        "is empty",
    )
    if not has_value.any():
        raise InputError(f"{table.name}: there are no values")
    labels = (of_trial := subjects.gather(found.row[has_value])).unique(maintain_order=True)
    person = of_trial.replace_strict(labels, pl.int_range(len(labels), eager=True)).to_numpy(writable=True)
    with small_job("trials", len(person) <= _FEW_TRIALS):
        measures_seen, values_seen = found.measure[has_value], found.values[has_value]
        if found.item is None:
            people = people_of(person, measures_seen, values_seen)
        else:
            people = people_less_items(person, measures_seen, found.item[has_value], values_seen)
        summary = summary_of(people)
        _refuse_if_degenerate(table, summary, found.names)
        _, *variances, _, error_1, error_2 = paired_moments(summary)
        estimates = _estimates(people, summary, residuals, prior_sd, level)
    counts = [
        f"{name} has {trials.sum():,.0f} trials ({trials.min():.0f} to {trials.max():.0f} a person)"
        for name, trials in zip(found.names, people.trials.T, strict=True)
    ]
    lacking = f"{len(labels):,} people, of whom {np.sum(~people.trials.all(axis=1)):,} lack a measure"
    read = what_was_read(table, lacking, *counts, f"{np.sum(~has_value):,} values are missing{found.left_out}")
    reliabilities = [max(0.0, 1 - error / total) for error, total in zip((error_1, error_2), variances, strict=True)]
    rows = [row_of(name, e, measures=list(found.names), reliabilities=reliabilities) for name, e in estimates.items()]
    listed = ", ".join(f"{name} {share:.3f}" for name, share in zip(found.names, reliabilities, strict=True))
    notes = [f"Reliability of people's means: {listed}."]
    if not all(reliabilities):
        notes.append("A reliability of 0 means that people differ by no more than noise, so the data say little of ρ.")
    tables: dict[str, Callable[[], pl.DataFrame]] = {
        "scores": functools.partial(_scores, people, labels, found.names, residuals == "common", prior_sd or 0.0),
        "points": lambda: pl.DataFrame(
            people.means[people.trials.all(axis=1)], [f"mean {n}" for n in found.names], orient="row"
        ),
    }
    return Findings(rows, read, notes + status_notes(rows), tables)


def _estimates(
    people: People, summary: Floats, residuals: methods.Residuals, prior_sd: float | None, level: float
) -> dict[str, Estimate]:
    apply = REGISTRY.data_set({"trial_people": people, "trial_summary": summary}, level).apply
    return {
        "bayes": apply(methods.robust_bayes, residuals=residuals, prior_sd=prior_sd),
        "reml": apply(methods.trials_reml, residuals=residuals, with_p_value=True),
        "mv_shrinkage": apply(methods.mv_shrinkage),
        "spearman_correction": apply(methods.spearman_correction),
        "univariate_shrinkage": apply(methods.univariate_shrinkage),
        "pearson": with_wald_test(apply(methods.trials_pearson, interval="fisher"), on_z=True),
    }


def _long(table: Table, measure: str, value: str, chosen: Sequence[str] | None) -> Trials:
    labels, values = table.labels(measure), table.numbers(value)
    table.refuse(labels.is_null().to_numpy() & np.isfinite(values), measure, None, "is empty")
    present = labels.drop_nulls().unique().sort().to_list()
    names = present if chosen is None else [str(name) for name in chosen]
    if len(set(names)) != 2 or len(names) != 2:
        listed = f"{len(names):,} ({', '.join(names[:8])}{', ...' * (len(names) > 8)})"
        raise InputError(
            f"{table.name}: column '{measure}' must give two measures, not {listed}; pick two with --measures"
        )
    if absent := [name for name in names if name not in present]:
        raise InputError(
            f"{table.name}: column '{measure}' has no measure '{absent[0]}'; {nearest(absent[0], present)}"
        )
    rows = np.flatnonzero(labels.is_in(names).fill_null(False).to_numpy())
    left_out = f"; {len(table) - len(rows):,} rows of other measures are left out" if len(rows) < len(table) else ""
    return Trials(
        rows, (labels == names[1]).gather(rows).cast(pl.Int64).to_numpy(writable=True), values[rows], names, left_out
    )


def _wide(table: Table, sides: list[list[str]]) -> Trials:
    columns = [(side, name) for side, names in enumerate(sides) for name in names]
    refuse_one_column_twice(table, [name for _, name in columns])
    if not all(sides):
        raise InputError("x and y each need at least one column")
    values = np.concatenate([table.numbers(name) for _, name in columns])
    names = [names[0] if len(names) == 1 else role for role, names in zip("xy", sides, strict=True)]
    return Trials(
        np.tile(np.arange(len(table)), len(columns)),
        np.repeat([side for side, _ in columns], len(table)),
        values,
        names,
        item=np.repeat(np.arange(len(columns)), len(table)),
    )


def _refuse_if_degenerate(table: Table, summary: Floats, names: Sequence[str]) -> None:
    people, *variances, _, _, _ = paired_moments(summary)
    if people < 3:
        raise InputError(
            f"{table.name}: a correlation takes at least 3 people with both measures, and there are {people:.0f}"
        )
    for k, name in enumerate(names):
        if variances[k] <= 1e-24 * summary[0, WITHIN + k] / people:
            raise InputError(f"{table.name}: {name} is constant: everyone has the same mean")
        if summary[0, WITHIN_DF + k] == 0:
            raise InputError(
                f"{table.name}: no one has two trials of {name}, so its noise cannot be told from true differences"
            )
        if summary[0, WITHIN + k] == 0:
            raise InputError(f"{table.name}: {name} is constant within each person, so these are not noisy trials")


def _scores(people: People, labels: pl.Series, names: Sequence[str], common: bool, prior_sd: float) -> pl.DataFrame:
    with small_job("trials", people.trials.sum() <= _FEW_TRIALS):
        found = {
            "bayes": trials_scores.bayes_scores(people, common, prior_sd),
            "reml": trials_scores.reml_scores(people, common),
            "mv_shrinkage": trials_scores.moment_scores(people, True),
            "univariate_shrinkage": trials_scores.moment_scores(people, False),
            "mean": np.where(people.trials > 0, people.means, np.nan),
            "trials": people.trials.astype(np.int64),
        }
    columns = {f"{method}_{name}": scores[:, k] for method, scores in found.items() for k, name in enumerate(names)}
    return pl.DataFrame({"subject": labels} | columns).fill_nan(None)
