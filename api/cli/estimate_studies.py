"""The commands of `rhosim estimate` that start from the results of studies."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rhosim.cli.estimate_options import Files, Json, Level, Plot, all_names, any_file, number, option, with_options_of
from rhosim.cli.estimate_output import report
lazy from rhosim import estimate

app = typer.Typer()


@app.command()
def validity(
    r: Annotated[float, option("R", "The observed correlation.", "--r")],
    n: Annotated[int, option("N", "The number of people.", "--n")],
    ryy: Annotated[float, option("R", "The criterion's reliability in the study.")] = 1.0,
    rxx: Annotated[float, option("R", "The predictor's, if it is to be corrected for too.")] = 1.0,
    sd_ratio: Annotated[float, option("U", "The predictor's SD in the study over that in applicants.")] = 1.0,
    prior_mean: Annotated[float | None, option("M", "The mean true validity in earlier studies.")] = None,
    prior_sd: Annotated[float | None, option("S", "The SD of their true validities.")] = None,
    prior: Annotated[Path | None, option("FILE", "The JSON of `estimate meta`, as the prior.")] = None,
    level: Level = 0.95, as_json: Json = False, plot: Plot = None,
) -> None:  # fmt: skip
    """A local validity, corrected for range restriction and unreliability, and combined with a prior."""
    findings = estimate.validity(r, n, ryy, sd_ratio, prior_mean, prior_sd, rxx=rxx, prior=prior, level=level)
    report(findings, [prior] if prior else [], as_json, plot)


@app.command()
@with_options_of(any_file)
def meta(
    files: Files,
    r: Annotated[str, option("COL", "The studies' correlations.", "--r")] = "r",
    n: Annotated[str, option("COL", "Their sample sizes.", "--n")] = "n",
    label: Annotated[str | None, option("COL", "Their names. [default: as --study]")] = None,
    study: Annotated[
        list[str] | None,
        option("COL[,COL]", "Rows that agree in these are of the same people. [default: study, or else --label]"),
    ] = None,
    blank_names: Annotated[
        Literal["above", "alone"] | None, typer.Option(help="Whose a row with no name is, where that is unclear.")
    ] = None,
    within_r: Annotated[float | None, option("R", "The correlation of such rows' errors. [default: 1]")] = None,
    ryy: Annotated[str | None, option("COL", "The criterion's reliability in each study, or one number.")] = None,
    rxx: Annotated[str | None, option("COL", "The predictor's, likewise.")] = None,
    sd_ratio: Annotated[str | None, option("COL", "The predictor's SD over that in applicants, likewise.")] = None,
    studies: Annotated[Path | None, option("FILE", "Write each study's empirical Bayes estimate as CSV.")] = None,
    level: Level = 0.95, as_json: Json = False, plot: Plot = None, **reading: Any,
) -> None:  # fmt: skip
    """A random-effects meta-analysis of correlations, corrected for unreliability and range restriction if asked."""
    options: dict[str, Any] = reading | {
        "study": all_names(study),
        "blank_names": blank_names,
        "rxx": _column_or_number(rxx),
        "ryy": _column_or_number(ryy),
        "sd_ratio": _column_or_number(sd_ratio),
    }
    findings = estimate.meta(files, r=r, n=n, label=label, within_r=within_r, level=level, **options)
    report(findings, files, as_json, plot, studies=studies)


def _column_or_number(word: str | None) -> str | float | None:
    try:
        return None if word is None else number(word.removesuffix("%")) / (100 if word.endswith("%") else 1)
    except ValueError:
        return word
