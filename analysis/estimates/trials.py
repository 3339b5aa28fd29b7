"""The correlation of two person-level measures that are each an average of noisy trials."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl

from rhosim.analysis.findings import Findings, check_level, check_range, row_of, status_notes, with_wald_test
from rhosim.analysis.given.groups import Columns, analysed
from rhosim.analysis.given.sources import GivenData, Reading
from rhosim.analysis.given.spellings import numbered_people
from rhosim.analysis.given.trials import Asked, TrialRows, long_trials, wide_trials
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.interpreter import small_job
from rhosim.estimators.jit import Flags, Floats, Integers
from rhosim.estimators.trials import scores as trials_scores
from rhosim.estimators.trials.data import WITHIN, WITHIN_DF, People, effects_of, paired_moments, people_of, summary_of
from rhosim.estimators.trials.items import people_less_items
from rhosim.experiments.methods import trials as methods
from rhosim.experiments.registry import REGISTRY

_FEW_TRIALS = 20_000  # so many are fitted sooner than the kernels are compiled


def trials(
    *data: Any,
    subject: Any = None,
    measure: Any = None,
    value: Any = None,
    measures: Sequence[str] | None = None,
    x: str | Sequence[str] | None = None,
    y: str | Sequence[str] | None = None,
    condition: Any = None,
    contrast: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
    log: bool = False,
    log_columns: Sequence[str] | None = None,
    residuals: methods.Residuals = "own",
    prior_sd: float | None = None,
    level: float = 0.95,
    **reading: Unpack[Reading],
) -> Findings:
    """Long data have a `subject`, a `measure` and a `value`, as arrays or columns; `measures` picks two of several.

    Wide data have the trials of the first measure in the columns `x`, and those of the second in `y`, and each
    column has a mean of its own; without `subject`, each row is a person. `table("scores")` gives people's scores.
    With a `contrast` of two labels of `condition`, the scores are effects: the first's mean less the second's.
    A mapping gives each measure a contrast of its own.
    """
    check_level(level)
    check_range("prior_sd", 1.0 if prior_sd is None else prior_sd, 0, np.inf, "()")
    if (x is None) != (y is None):
        raise InputError("wide data need both x and y")
    if residuals not in ("own", "common"):
        raise InputError("residuals is 'own' or 'common'")
    given, asked = GivenData(data, reading), Asked(subject, condition, contrast, log, log_columns)
    if x is None:
        rows = long_trials(given, asked, measure, value, measures)
    elif any(option is not None for option in (measure, value, measures)):
        raise InputError("--measure, --value and --measures are for long data, and --x and --y for wide data")
    else:
        rows = wide_trials(given, asked, x, y)
    fit = functools.partial(_fit, given=rows, residuals=residuals, prior_sd=prior_sd, level=level)
    findings = analysed(rows.table, given.by, rows.columns, fit, "bayes")
    if rows.effects:
        findings.quantity = "Correlation of the effects"
        each = ", and ".join(f"{effect} in {name}" for name, effect in zip(rows.names, rows.effects, strict=True))
        findings.notes.insert(
            0, f"Each person's score is an effect: {each if len({*rows.effects}) > 1 else rows.effects[0]}."
        )
    return findings


def _fit(
    table: Table, columns: Columns, given: TrialRows, residuals: methods.Residuals, prior_sd: float | None, level: float
) -> Findings:
    names, is_wanted = given.names, columns.get("sign", 1) != 0
    row, item = np.nonzero(np.isfinite(columns["values"]) & is_wanted)
    if not len(row):
        raise InputError(f"{table.name}: there are no values")
    measure, values = columns["measure"][row, item], columns["values"][row, item]
    labels, person, cautions = numbered_people(table, given.subject or "", columns["subject"].gather(row), measure)
    with small_job("trials", len(person) <= _FEW_TRIALS):
        if given.effects:
            is_first = columns["sign"][row, item] > 0
            cautions += _check_conditions(table, given, person, measure, is_first)
            people = effects_of(person, measure, is_first, values)
        elif given.has_items:
            people = people_less_items(person, measure, item, values)
        else:
            people = people_of(person, measure, values)
        summary = summary_of(people)
        _refuse_if_degenerate(table, summary, given)
        _, *variances, _, error_1, error_2 = paired_moments(summary)
        estimates = _estimates(people, summary, residuals, prior_sd, level)
    each = np.bincount(2 * person + measure, minlength=2 * len(labels)).reshape(-1, 2).T
    counts = [
        f"{name} has {trials.sum():,} trials ({trials.min()} to {trials.max()} a person)"
        for name, trials in zip(names, each, strict=True)
    ]
    lacking = f"{len(labels):,} people, of whom {np.sum(~people.trials.all(axis=1)):,} lack a measure"
    read = "; ".join([lacking, *counts, f"{np.sum(np.isnan(columns['values']) & is_wanted):,} values are missing"])
    reliabilities = [max(0.0, 1 - error / total) for error, total in zip((error_1, error_2), variances, strict=True)]
    rows = [row_of(name, e, measures=list(names), reliabilities=reliabilities) for name, e in estimates.items()]
    listed = ", ".join(f"{name} {share:.3f}" for name, share in zip(names, reliabilities, strict=True))
    notes = [*cautions, f"Reliability of people's {'effects' if given.effects else 'means'}: {listed}."]
    if not all(reliabilities):
        notes.append("A reliability of 0 means that people differ by no more than noise, so the data say little of ρ.")
    axes = [f"effect in {name}" if given.effects else f"mean {name}" for name in names]
    tables: dict[str, Callable[[], pl.DataFrame]] = {
        "scores": functools.partial(_scores, people, each.T, labels, names, residuals == "common", prior_sd or 0.0),
        "points": lambda: pl.DataFrame(people.means[people.trials.all(axis=1)], axes, orient="row"),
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


def _check_conditions(
    table: Table, given: TrialRows, person: Integers, measure: Integers, is_first: Flags
) -> list[str]:
    """Returns notes."""
    cells = np.bincount(4 * person + 2 * measure + is_first, minlength=4 * person.max() + 4).reshape(-1, 2, 2)
    notes = []
    for name, effect, counts in zip(given.names, given.effects, cells.swapaxes(0, 1), strict=True):
        if counts.any(axis=0).all() and not counts.all(axis=1).any():
            raise InputError(
                f"{table.name}: no one has both conditions of {name} ({effect}), so the condition varies between "
                "people, and an effect needs it to vary within them. For each group, use --by instead"
            )
        if (counts.max(axis=0) < 2).any():
            notes.append(
                f"No one has two trials in one condition of {name}, so it is taken to be as noisy as the other."
            )
    return notes


def _refuse_if_degenerate(table: Table, summary: Floats, given: TrialRows) -> None:
    people, *variances, _, _, _ = paired_moments(summary)
    if people < 3:
        raise InputError(
            f"{table.name}: a correlation takes at least 3 people with both measures, and there are {people:.0f}"
        )
    for k, name in enumerate(given.names):
        if variances[k] <= 1e-24 * summary[0, WITHIN + k] / people:
            raise InputError(
                f"{table.name}: {name} is constant: everyone has the same {'effect' if given.effects else 'mean'}"
            )
        if summary[0, WITHIN_DF + k] == 0:
            where = " in one condition" if given.effects else ""
            advice = "" if given.subject else "; if a person has several rows, say who is who with --subject COL"
            raise InputError(
                f"{table.name}: no one has two trials of {name}{where}, so its noise cannot be told from true "
                f"differences{advice}"
            )
        if summary[0, WITHIN + k] == 0:
            raise InputError(f"{table.name}: {name} is constant within each person, so these are not noisy trials")


def _scores(
    people: People, trials: Integers, labels: pl.Series, names: Sequence[str], common: bool, prior_sd: float
) -> pl.DataFrame:
    with small_job("trials", int(trials.sum()) <= _FEW_TRIALS):
        found = {
            "bayes": trials_scores.bayes_scores(people, common, prior_sd),
            "reml": trials_scores.reml_scores(people, common),
            "mv_shrinkage": trials_scores.moment_scores(people, True),
            "univariate_shrinkage": trials_scores.moment_scores(people, False),
            "mean": np.where(people.trials > 0, people.means, np.nan),
            "trials": trials,
        }
    columns = {f"{method}_{name}": scores[:, k] for method, scores in found.items() for k, name in enumerate(names)}
    return pl.DataFrame({"subject": labels} | columns).fill_nan(None)
