"""The commands of `rhosim estimate` that start from the results of studies."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rhosim.cli.estimate_options import Files, Json, Level, Plot, any_file, option, with_options_of
from rhosim.cli.estimate_output import report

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
    from rhosim.analysis.estimates.validity import validity

    findings = validity(r, n, ryy, sd_ratio, prior_mean, prior_sd, rxx=rxx, prior=prior, level=level)
    report(findings, [prior] if prior else [], as_json, plot)


@app.command()
@with_options_of(any_file)
def meta(
    files: Files,
    r: Annotated[str, option("COL", "The studies' correlations.", "--r")] = "r",
    n: Annotated[str, option("COL", "Their sample sizes.", "--n")] = "n",
    label: Annotated[str | None, option("COL", "Their names. [default: study, if it is there]")] = None,
    studies: Annotated[Path | None, option("FILE", "Write each study's empirical Bayes estimate as CSV.")] = None,
    level: Level = 0.95, as_json: Json = False, plot: Plot = None, **reading: Any,
) -> None:  # fmt: skip
    """A random-effects meta-analysis of correlations."""
    from rhosim.analysis.estimates.meta import meta

    report(meta(files, r=r, n=n, label=label, level=level, **reading), files, as_json, plot, studies=studies)
