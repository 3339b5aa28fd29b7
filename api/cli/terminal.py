"""What the commands print."""

import json
import re
import sys

import polars as pl
from rich.cells import cell_len

from rhosim.engine.output.results import Results
from rhosim.engine.steps.outputs import IN_THE_MODEL, IN_THE_STEP
from rhosim.scripts.report.arranging import overview
from rhosim.scripts.report.tables import TextTable, as_table, chosen_columns, duration, failures_with_commands
lazy from rhosim.analysis.findings import Findings
lazy from rhosim.engine.output.cleaning import Sweep
lazy from rhosim.engine.run.forecast import Forecast
lazy from rhosim.engine.run.run import Run
lazy from rhosim.engine.run.solving.solve import Solved

_OF_THE_SPREAD = ("prediction_low", "prediction_high", "tau2", "q", "i2", "prior_mean", "prior_sd", "prior_df")
_MOST_ROWS_AFTER_A_RUN, _MOST_NAMED, _MOST_STUDIES = 24, 5, 20
_VERBS = {"failure": "failed", "lost": "could not be judged in full", "warning": "warned"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", *, aside: bool = False) -> None:
    """Asides go to standard error. Control characters in users' text never reach the terminal."""
    print(_CONTROL.sub("?", text), file=sys.stderr if aside else sys.stdout)


def aligned(table: TextTable) -> str:
    widths = [max(map(cell_len, column)) for column in zip(table.header, *table.rows, strict=True)]

    def line(cells: list[str]) -> str:
        padding = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        padded = (p + cell if right else cell + p for cell, p, right in zip(cells, padding, table.numeric, strict=True))
        return "  ".join(padded).rstrip()

    return "\n".join(map(line, [table.header, ["-" * width for width in widths], *table.rows]))


def describe_run(run: Run) -> None:
    for path in run.damaged:
        say(f"{path} is damaged, so it was not used; `rhosim clean` removes it", aside=True)
    if (results := run.results) is None:
        say(f"This shard is done ({run.computed:,} new estimates). Once all are, run the spec without --shard.")
        return
    if cells := results.about.cells:
        fewest, most = results.summary["replicates"].min(), results.summary["replicates"].max()
        count = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"  # type: ignore[str-bytes-safe]
        reused = f", {run.reused / (run.reused + run.computed):.0%} reused" if run.reused else ""
        size = study_size(cells, count, len(results.estimators))
        say(f"{results.name}: {size} in {results.about.seconds:.1f} s{reused}\n")
        if len(results.summary) <= _MOST_ROWS_AFTER_A_RUN:
            say(aligned(as_table(chosen_columns(results, results.summary))) + "\n")
        else:
            say(f"Averages over the cells:\n{aligned(as_table(overview(results), digits=3))}\n")
    _describe_troubles(results)
    describe_files(results)


def describe_forecast(forecast: Forecast, workers: int) -> None:
    if not any(need.to_compute for need in forecast.needs):
        say("A run would reuse all its replicates, and compute nothing.")
        return
    rows = [[label, f"{reused:,}", f"{to_compute:,}", why] for label, reused, to_compute, why in forecast.needs]
    say(f"\n{aligned(TextTable(['estimator', 'to reuse', 'to compute', 'why'], rows, [False, True, True, False]))}\n")
    time = duration(max(1.0, forecast.seconds / workers))
    about = "at least" if forecast.is_at_least else "about"
    say(f"Computing would take {about} {time} on {workers} worker{'s' * (workers > 1)}.")


def describe_solutions(solved: Solved, as_json: bool) -> None:
    table = solved.table
    if as_json:
        print(json.dumps(table.to_dicts(), allow_nan=False))
    else:
        always = ("estimator", "solution", "low", "high", "replicates")
        shown = [
            name
            for name in table.columns
            if name in always or table[name].n_unique() > 1 or (name == "note" and table[name][0])
        ]
        say(aligned(as_table(table[shown], digits=4)))
    say(
        "\nlow and high are the ends of a 95% interval. "
        f"{solved.computed:,} replicates were computed, and {solved.reused:,} reused.",
        aside=as_json,
    )


def describe_files(results: Results) -> None:
    figures = results.about.figures
    for figure in figures:
        if figure.skipped:
            say(f"Skipped {figure.name}: {figure.skipped}.")
        elif (
            figure.files[0].startswith("tables/")
            and len(text := (results.folder / figure.files[0]).read_bytes()) < 1500
        ):
            say(f"{figure.caption}\n{aligned(as_table(pl.read_csv(text)))}\n")
    if results.about.cells:
        say(f"Results  {results.folder / 'summary.parquet'}  (print them with `rhosim show`)")
    for kind in ("figures", "tables"):
        if names := [figure.name for figure in figures if figure.files and figure.files[0].startswith(kind)]:
            say(f"{kind.capitalize():8} {results.folder / kind}  ({', '.join(names)})")
    if "report.html" in results.about.files:
        say(f"Report   {results.folder / 'report.html'}")


def describe_sweep(sweep: Sweep, is_dry_run: bool) -> None:
    verb = "Would remove" if is_dry_run else "Removing"
    for path in sweep.rubbish:
        say(f"{verb} {path}, which is damaged or was never finished.")
    for label, cells, parts in sweep.parts.rows():
        say(f"{verb} {parts:,} parts of {label}, in {cells:,} cells.")
    for path in sweep.unread:
        say(f"{path} could not be read just now, so it stays.")
    say(f"{sweep.parts['parts'].sum():,} parts go, and {sweep.staying:,} stay.")


def describe_findings(findings: Findings, as_json: bool) -> None:
    """With JSON, the rest goes to standard error."""
    say(findings.read, aside=as_json)
    by, estimates = findings.by, findings.estimates
    if as_json:
        print(json.dumps(_with_studies(findings), allow_nan=False))
    elif "matrix" in findings.tables:
        for name, title in (("matrix", "Latent correlations"), ("nearest", "The nearest valid matrix")):
            if name in findings.tables:
                say(f"\n{title}:\n{_rounded(findings.table(name), 3)}")
        pairs = estimates.filter(estimator="latent").select(
            pl.selectors.by_name(*by, "x", "y"), pl.exclude(*by, "x", "y")
        )
        say(f"\n{_rounded(pairs, 4)}")
    else:
        say(f"\n{_rounded(estimates.select(pl.exclude(_OF_THE_SPREAD)), 4)}")
        if "studies" in findings.tables:
            say(f"\nThe spread of the studies:\n{_rounded(estimates[[*by, 'estimator', *_OF_THE_SPREAD]], 4)}")
            studies = findings.table("studies").drop("z", "se_z")
            cut = f", the first {_MOST_STUDIES} (--studies FILE writes all)" if len(studies) > _MOST_STUDIES else ""
            say(f"\nEach study's empirical Bayes estimate{cut}:\n{_rounded(studies[:_MOST_STUDIES], 4)}")
    if findings.notes:
        say("\n".join(findings.notes if as_json else ["", *findings.notes]), aside=as_json)


def _with_studies(findings: Findings) -> list[dict[str, object]]:
    """A meta-analysis's first row lists them."""
    if "studies" not in findings.tables:
        return findings.rows
    studies = findings.table("studies")
    groups = studies.partition_by(findings.by, as_dict=True, include_key=False) if findings.by else {(): studies}
    rows = []
    for row in findings.rows:
        own = groups.pop(tuple(row[name] for name in findings.by), None)
        rows.append(row if own is None else row | {"studies": own.to_dicts()})
    return rows


def _rounded(frame: pl.DataFrame, decimals: int) -> str:
    p_values = [
        pl.Series(name, [_p_value_text(p_value) for p_value in frame[name]], pl.String)
        for name in ("p_value", "p_holm")
        if name in frame.columns and "estimator" in frame.columns
    ]
    return aligned(as_table(frame.with_columns(pl.selectors.float().round(decimals)).with_columns(p_values), digits=10))


def _p_value_text(p_value: float | None) -> str | None:
    if p_value is None:
        return None
    return f"{p_value:.4f}" if p_value >= 1e-4 else "<.0001"


def _describe_troubles(results: Results) -> None:
    if at_max := results.about.at_max:
        more = f"; and {len(at_max) - 20:,} more, listed in manifest.json" if len(at_max) > 20 else ""
        say(f"{len(at_max):,} cells stopped at `max` and are unsettled: {'; '.join(at_max[:20])}{more}\n")
    for row in failures_with_commands(results, _MOST_NAMED).iter_rows(named=True):
        who = row["estimator"] + (f" ({row['estimand']})" if row.get("estimand") else "")
        if row["reason"].startswith((IN_THE_MODEL, IN_THE_STEP)):
            say(f"{who} met this in {row['replicates']:,} replicates of a cell, {row['reason']}")
        else:
            say(f"{who} {_VERBS[row['status']]} in {row['replicates']:,} replicates of a cell: {row['reason']}")
        if row["to reproduce one"]:
            say(f"    {row['to reproduce one']}")
    if len(results.failures):
        unnamed = len(results.failures) - _MOST_NAMED
        say(f"... and {unnamed:,} more: see `rhosim show --failures`\n" if unnamed > 0 else "")


def study_size(cells: int, replicates: str, estimators: int) -> str:
    methods = "1 estimator" if estimators == 1 else f"{estimators} estimators"
    return f"{'1 cell' if cells == 1 else f'{cells:,} cells'} × {replicates} replicates × {methods}"
