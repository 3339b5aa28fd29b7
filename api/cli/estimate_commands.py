"""`rhosim estimate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rhosim.cli.estimate_options import (
    Auxiliary,
    Categorical,
    Columns,
    Control,
    Files,
    Json,
    Level,
    Log,
    LogColumns,
    Matrix,
    Plot,
    X,
    Y,
    all_names,
    any_file,
    by_column,
    long_file,
    meanings,
    names,
    number,
    option,
    with_options_of,
)
from rhosim.cli.estimate_output import report
from rhosim.engine.errors import InputError
lazy from rhosim import estimate

app = typer.Typer(help="Apply the estimators to your own data.", no_args_is_help=True)
Many = list[str] | None


def _variables(x: str | None, y: str | None, columns: str | None, matrix: Path | None) -> list[str]:
    if matrix and not columns:
        raise InputError("--matrix needs --columns")
    return names(columns) or [x or "x", y or "y"]


@app.command()
@with_options_of(long_file, any_file)
def missing(
    files: Files, x: X = None, y: Y = None,
    control: Control = None, auxiliary: Auxiliary = None, categorical: Categorical = None,
    log: Log = False, log_columns: LogColumns = None,
    level: Level = 0.95, as_json: Json = False, plot: Plot = None, **reading: Any,
) -> None:  # fmt: skip
    """A correlation where some people lack a measure."""
    findings = estimate.missing(
        files, x=x, y=y, control=all_names(control), auxiliary=all_names(auxiliary),
        categorical=all_names(categorical), log=log, log_columns=names(log_columns), level=level, **reading,
    )  # fmt: skip
    report(findings, files, as_json, plot)


@app.command()
@with_options_of(long_file, any_file)
def censored(
    files: Files, x: X = None, y: Y = None, columns: Columns = None,
    floor: Annotated[Many, option("[COL=]N", "The lowest value that a scale can give.")] = None,
    ceiling: Annotated[Many, option("[COL=]N", "The highest value that a scale can give.")] = None,
    step: Annotated[Many, option("[COL=]N", "The step of an ordinal or rounded scale.")] = None,
    left_flag: Annotated[Many, option("COL=FLAG", "FLAG is 1 or < where the value is below COL's.")] = None,
    right_flag: Annotated[Many, option("COL=FLAG", "FLAG is 1 or > where the value is above COL's.")] = None,
    detected: Annotated[Many, option("COL=FLAG", "FLAG is 0 where the value is below COL's.")] = None,
    event: Annotated[Many, option("COL=FLAG", "FLAG is 0 where the value is above COL's.")] = None,
    limit: Annotated[Many, option("COL=LIMIT", "LIMIT has the limit where COL is empty, flagged or ND.")] = None,
    bounds: Annotated[Many, option("NAME=LOW,HIGH", "A variable given by two columns of bounds.")] = None,
    word: Annotated[Many, option("[COL:]WORD=<N", "What a word stands for, as in 'ND=<0.5'.")] = None,
    qualifier: Annotated[Many, option("[COL:]MARK=<", "What a mark means: <, >, value or missing.")] = None,
    control: Control = None, categorical: Categorical = None,
    matrix: Matrix = None, log: Log = False, log_columns: LogColumns = None,
    level: Level = 0.95, as_json: Json = False, plot: Plot = None, **reading: Any,
) -> None:  # fmt: skip
    """A correlation, or a matrix of them, where values such as <0.5 are only limits."""
    variables = _variables(x, y, columns, matrix)
    findings = estimate.censored(
        files,
        x=x,
        y=y,
        columns=names(columns),
        floor=by_column("floor", floor, variables, number),
        ceiling=by_column("ceiling", ceiling, variables, number),
        step=by_column("step", step, variables, number),
        left_flag=by_column("left-flag", left_flag, variables),
        right_flag=by_column("right-flag", right_flag, variables),
        detected=by_column("detected", detected, variables),
        event=by_column("event", event, variables),
        limit=by_column("limit", limit, variables),
        bounds=by_column("bounds", bounds, variables, names),
        words=meanings("word", word, variables),
        qualifiers=meanings("qualifier", qualifier, variables),
        control=all_names(control),
        categorical=all_names(categorical),
        log=log,
        log_columns=names(log_columns),
        level=level,
        **reading,
    )
    report(findings, files, as_json, plot, matrix=matrix)


@app.command()
@with_options_of(long_file, any_file)
def ordinal(
    files: Files, x: X = None, y: Y = None, columns: Columns = None,
    order: Annotated[Many, option("[COL=]A,B,C", "A scale's words, from low to high.")] = None,
    control: Control = None, categorical: Categorical = None,
    matrix: Matrix = None, level: Level = 0.95, as_json: Json = False, plot: Plot = None, **reading: Any,
) -> None:  # fmt: skip
    """A polychoric or polyserial correlation, or a matrix of them."""
    orders = by_column("order", order, _variables(x, y, columns, matrix), names)
    findings = estimate.ordinal(
        files, x=x, y=y, columns=names(columns), order=orders, control=all_names(control),
        categorical=all_names(categorical), level=level, **reading,
    )  # fmt: skip
    report(findings, files, as_json, plot, matrix=matrix)


@app.command()
@with_options_of(any_file)
def trials(
    files: Files,
    subject: Annotated[str | None, option("COL", "Who gave the trial. [default: subject, or else file]")] = None,
    measure: Annotated[str | None, option("COL", "In a long file, its measure. [default: measure]")] = None,
    value: Annotated[str | None, option("COL", "In a long file, its value. [default: value]")] = None,
    measures: Annotated[str | None, option("A,B", "In a long file, the two measures to use.")] = None,
    x: Annotated[str | None, option("A1,A2", "In a wide file, the columns of the first measure.", "--x")] = None,
    y: Annotated[str | None, option("B1,B2", "In a wide file, the columns of the second.", "--y")] = None,
    condition: Annotated[str | None, option("COL", "The trial's condition, for a contrast.")] = None,
    contrast: Annotated[Many, option("[MEASURE=]A,B", "Correlate the effects: condition A less condition B.")] = None,
    log: Log = False, log_columns: LogColumns = None,
    residuals: Annotated[Literal["own", "common"], typer.Option(help="Noise variances: two, or one.")] = "own",
    prior_sd: Annotated[float | None, option("SD", "Normal priors of this SD, in the data's units.")] = None,
    scores: Annotated[Path | None, option("FILE", "Write each person's scores as CSV.")] = None,
    level: Level = 0.95, as_json: Json = False, plot: Plot = None, **reading: Any,
) -> None:  # fmt: skip
    """The correlation of two measures, or effects, that are each an average of noisy trials."""
    # Only the file knows the measures. A condition that has = in its name is quoted.
    named = [setting.partition("=")[0] for setting in contrast or [] if not setting.startswith('"')]
    contrasts = by_column("contrast", contrast, named, names)
    findings = estimate.trials(
        files, subject=subject, measure=measure, value=value, measures=names(measures), x=names(x), y=names(y),
        condition=condition, contrast=contrasts, log=log, log_columns=names(log_columns),
        residuals=residuals, prior_sd=prior_sd, level=level, **reading,
    )  # fmt: skip
    report(findings, files, as_json, plot, scores=scores)
