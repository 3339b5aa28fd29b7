"""`rhosim estimate`."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rhosim.engine.errors import InputError

if TYPE_CHECKING:
    from rhosim.analysis.findings import Findings
    from rhosim.engine.datafiles.table import Format

app = typer.Typer(help="Apply the estimators to your own data.", no_args_is_help=True)


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


File = Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet, SPSS or Stata.")]
X = Annotated[str, _option("COL", "The first variable.", "--x")]
Y = Annotated[str, _option("COL", "The second variable.", "--y")]
Columns = Annotated[str | None, _option("A,B,C", "Several columns, for a matrix.")]
Matrix = Annotated[Path | None, _option("FILE", "Write the matrix as CSV, made valid if it is not.")]
Log = Annotated[bool, typer.Option("--log", help="Correlate the logarithms.")]
Level = Annotated[float, typer.Option(help="The level of the intervals.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON list.")]
Plot = Annotated[Path | None, _option("FILE", "Draw the estimates, as PNG, PDF or SVG.")]
Sheet = Annotated[str | None, _option("NAME", "The sheet of a workbook.")]
Encoding = Annotated[str | None, _option("NAME", "The text's encoding, such as cp1250.")]
Decimal = Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark, where the file leaves it unclear.")]
Na = Annotated[list[str] | None, _option("TEXT", "A further word or code for a missing value.", "--na")]


def _format(
    sheet: str | None, encoding: str | None, decimal: Literal[".", ","] | None, na: list[str] | None
) -> "Format":
    from rhosim.engine.datafiles.table import Format

    return Format(sheet, encoding, decimal, na or ())


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]


def _by_column(option: str, settings: list[str] | None, form: str) -> dict[str, str]:
    if bad := [setting for setting in settings or [] if "=" not in setting]:
        raise InputError(f"{option} {bad[0]}: write it as {form}")
    return {name.strip(): value.strip() for name, _, value in (setting.partition("=") for setting in settings or [])}


def _limits(option: str, settings: list[str] | None) -> dict[str, float]:
    try:
        return {
            name.strip(): float(value.replace(",", "."))
            for name, _, value in (s.rpartition("=") for s in settings or [])
        }
    except ValueError:
        raise InputError(f"{option}: write it as a number, or as COL=NUMBER") from None


def _report(
    findings: "Findings", source: Path | None, as_json: bool, plot: Path | None, **outputs: Path | None
) -> None:
    from rhosim import estimate
    from rhosim.cli.terminal import describe_findings
    from rhosim.engine.files import write_for_user

    for path in filter(None, (plot, *outputs.values())):
        if source and path.exists() and path.samefile(source):
            raise InputError(f"{path} is the data file; choose another name")
    if plot:
        estimate.plot(findings, plot)
    for name, target in outputs.items():
        if target:
            table = findings.table("nearest" if name == "matrix" and "nearest" in findings.tables else name)
            write_for_user(target, table.write_csv().encode())
    describe_findings(findings, as_json)


@app.command()
def missing(
    file: File, x: X = "x", y: Y = "y", log: Log = False, level: Level = 0.95, as_json: Json = False, plot: Plot = None,
    sheet: Sheet = None, encoding: Encoding = None, decimal: Decimal = None, na: Na = None,
) -> None:  # fmt: skip
    """A correlation where some people lack a measure."""
    from rhosim.analysis.estimates.missing import missing

    _report(
        missing(file, x=x, y=y, log=log, level=level, format=_format(sheet, encoding, decimal, na)), file, as_json, plot
    )


@app.command()
def censored(
    file: File, x: X = "x", y: Y = "y",
    columns: Columns = None,
    floor: Annotated[list[str] | None, _option("[COL=]N", "The lowest value that a scale can give.")] = None,
    ceiling: Annotated[list[str] | None, _option("[COL=]N", "The highest value that a scale can give.")] = None,
    step: Annotated[list[str] | None, _option("[COL=]N", "The step of an ordinal or rounded scale.")] = None,
    left_flag: Annotated[list[str] | None, _option("COL=FLAG", "FLAG is 1 where the value is below COL's.")] = None,
    right_flag: Annotated[list[str] | None, _option("COL=FLAG", "FLAG is 1 where the value is above COL's.")] = None,
    event: Annotated[list[str] | None, _option("COL=FLAG", "FLAG is 0 where the value is above COL's.")] = None,
    bounds: Annotated[list[str] | None, _option("NAME=LOW,HIGH", "A variable given by two columns of bounds.")] = None,
    word: Annotated[list[str] | None, _option("[COL:]WORD=<N", "What a word stands for, as in 'ND=<0.5'.")] = None,
    matrix: Matrix = None,
    log: Log = False, level: Level = 0.95, as_json: Json = False, plot: Plot = None,
    sheet: Sheet = None, encoding: Encoding = None, decimal: Decimal = None, na: Na = None,
) -> None:  # fmt: skip
    """A correlation, or a matrix of them, where values such as <0.5 are only limits."""
    from rhosim.analysis.estimates.censored import censored

    if matrix and not columns:
        raise InputError("--matrix needs --columns")
    words: dict[str, Any] = {}
    for key, meaning in _by_column("--word", word, "WORD=<NUMBER or COL:WORD=<NUMBER").items():
        column, _, text = key.rpartition(":")
        (words.setdefault(column, {}) if column else words)[text] = meaning
    pairs = {name: _names(ends) or [] for name, ends in _by_column("--bounds", bounds, "NAME=LOW,HIGH").items()}
    if any(len(ends) != 2 for ends in pairs.values()):
        raise InputError("--bounds: write it as NAME=LOW,HIGH")
    findings = censored(
        file, x=x, y=y, columns=_names(columns), floor=_limits("--floor", floor), ceiling=_limits("--ceiling", ceiling),
        step=_limits("--step", step), left_flag=_by_column("--left-flag", left_flag, "COL=FLAG"),
        right_flag=_by_column("--right-flag", right_flag, "COL=FLAG"),
        event=_by_column("--event", event, "COL=FLAG"), bounds=pairs, words=words, log=log, level=level,
        format=_format(sheet, encoding, decimal, na),
    )  # fmt: skip
    _report(findings, file, as_json, plot, matrix=matrix)


@app.command()
def ordinal(
    file: File, x: X = "x", y: Y = "y", columns: Columns = None,
    order: Annotated[list[str] | None, _option("[COL=]A,B,C", "A scale's words, from low to high.")] = None,
    matrix: Matrix = None, level: Level = 0.95, as_json: Json = False, plot: Plot = None,
    sheet: Sheet = None, encoding: Encoding = None, decimal: Decimal = None, na: Na = None,
) -> None:  # fmt: skip
    """A polychoric or polyserial correlation, or a matrix of them."""
    from rhosim.analysis.estimates.ordinal import ordinal

    if matrix and not columns:
        raise InputError("--matrix needs --columns")
    orders: dict[str, list[str]] = {}
    for setting in order or []:
        column, _, words = setting.partition("=")
        column, words = (column, words) if column in (_names(columns) or (x, y)) else ("", setting)
        if column in orders:
            raise InputError("--order is given twice for the same columns; name each one, as in --order COL=A,B,C")
        orders[column] = _names(words) or []
    findings = ordinal(
        file, x=x, y=y, columns=_names(columns), order=orders, level=level, format=_format(sheet, encoding, decimal, na)
    )
    _report(findings, file, as_json, plot, matrix=matrix)


@app.command()
def trials(
    file: File,
    subject: Annotated[str | None, _option("COL", "Who gave the trial. [default: subject]")] = None,
    measure: Annotated[str, _option("COL", "In a long file, which measure it is of.")] = "measure",
    value: Annotated[str, _option("COL", "In a long file, its value.")] = "value",
    measures: Annotated[str | None, _option("A,B", "In a long file, the two measures to use.")] = None,
    x: Annotated[str | None, _option("A1,A2", "In a wide file, the columns of the first measure.", "--x")] = None,
    y: Annotated[str | None, _option("B1,B2", "In a wide file, the columns of the second.", "--y")] = None,
    residuals: Annotated[Literal["own", "common"], typer.Option(help="Noise variances: two, or one.")] = "own",
    prior_sd: Annotated[float | None, _option("SD", "Normal priors of this SD, in the data's units.")] = None,
    scores: Annotated[Path | None, _option("FILE", "Write each person's scores as CSV.")] = None,
    level: Level = 0.95, as_json: Json = False, plot: Plot = None,
    sheet: Sheet = None, encoding: Encoding = None, decimal: Decimal = None, na: Na = None,
) -> None:  # fmt: skip
    """The correlation of two measures that are each an average of noisy trials."""
    from rhosim.analysis.estimates.trials import trials

    findings = trials(
        file, subject=subject, measure=measure, value=value, measures=_names(measures), x=_names(x), y=_names(y),
        residuals=residuals, prior_sd=prior_sd, level=level, format=_format(sheet, encoding, decimal, na),
    )  # fmt: skip
    _report(findings, file, as_json, plot, scores=scores)


@app.command()
def validity(
    r: Annotated[float, _option("R", "The observed correlation.", "--r")],
    n: Annotated[int, _option("N", "The number of people.", "--n")],
    ryy: Annotated[float, _option("R", "The criterion's reliability in the study.")] = 1.0,
    rxx: Annotated[float, _option("R", "The predictor's, if it is to be corrected for too.")] = 1.0,
    sd_ratio: Annotated[float, _option("U", "The predictor's SD in the study over that in applicants.")] = 1.0,
    prior_mean: Annotated[float | None, _option("M", "The mean true validity in earlier studies.")] = None,
    prior_sd: Annotated[float | None, _option("S", "The SD of their true validities.")] = None,
    prior: Annotated[Path | None, _option("FILE", "The JSON of `estimate meta`, as the prior.")] = None,
    level: Level = 0.95, as_json: Json = False, plot: Plot = None,
) -> None:  # fmt: skip
    """A local validity, corrected for range restriction and unreliability, and combined with a prior."""
    from rhosim.analysis.estimates.validity import validity

    _report(
        validity(r, n, ryy, sd_ratio, prior_mean, prior_sd, rxx=rxx, prior=prior, level=level), prior, as_json, plot
    )


@app.command()
def meta(
    file: File,
    r: Annotated[str, _option("COL", "The studies' correlations.", "--r")] = "r",
    n: Annotated[str, _option("COL", "Their sample sizes.", "--n")] = "n",
    label: Annotated[str | None, _option("COL", "Their names. [default: study, if it is there]")] = None,
    studies: Annotated[Path | None, _option("FILE", "Write each study's empirical Bayes estimate as CSV.")] = None,
    level: Level = 0.95, as_json: Json = False, plot: Plot = None,
    sheet: Sheet = None, encoding: Encoding = None, decimal: Decimal = None, na: Na = None,
) -> None:  # fmt: skip
    """A random-effects meta-analysis of correlations."""
    from rhosim.analysis.estimates.meta import meta

    _report(
        meta(file, r=r, n=n, label=label, level=level, format=_format(sheet, encoding, decimal, na)),
        file,
        as_json,
        plot,
        studies=studies,
    )
