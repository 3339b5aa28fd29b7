"""The commands that run studies and look at their results."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from rhosim.engine.errors import InputError, Terminated
lazy from rhosim import studies
lazy from rhosim.analysis.given.conditions import Condition
lazy from rhosim.cli.papers import check_published, reproduce
lazy from rhosim.cli.slurm import SUFFIX, Submission, submit
lazy from rhosim.cli.starter import write_starter
lazy from rhosim.cli.terminal import (
    aligned,
    describe_files,
    describe_forecast,
    describe_run,
    describe_solutions,
    describe_sweep,
    say,
    study_size,
)
lazy from rhosim.engine.datafiles.writing import csv_of
lazy from rhosim.engine.files import write_for_user
lazy from rhosim.engine.measures.asked.definitions import BUILT_IN
lazy from rhosim.engine.output.cleaning import sweeping
lazy from rhosim.engine.output.results import Results
lazy from rhosim.engine.run.forecast import forecast
lazy from rhosim.engine.run.run import rehearse_here
lazy from rhosim.engine.run.workers.pools import worker_count
lazy from rhosim.engine.spec.document import parse
lazy from rhosim.engine.spec.opening import Spec
lazy from rhosim.engine.spec.study import Study
lazy from rhosim.engine.steps.definitions import first_line
lazy from rhosim.engine.steps.supply import Supply
lazy from rhosim.experiments.catalogue import full_registry
lazy from rhosim.scripts.report import arranging, tables
lazy from rhosim.solving import solved
lazy from rhosim.studies import bundled_specs, execute, open_spec, resolved

app = typer.Typer()
SpecName = Annotated[str, typer.Argument(metavar="SPEC", help="A YAML file, or the name of a bundled study.")]
ResultsFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Worker processes. [default: all cores]")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The results folder. [default: results/NAME]")]
Replicates = Annotated[str | None, typer.Option(metavar="N", help="Replicates a cell, in place of the spec's.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change the spec, as in 'design.rho=[0.2,0.4]'.")
]


def _study(spec: str, changes: list[str] | None, replicates: str | None = None) -> Study:
    return resolved(_opened(spec, changes, replicates))


def _opened(spec: str, changes: list[str] | None, replicates: str | None = None) -> Spec:
    opened = open_spec(spec)
    for change in changes or []:
        opened.set_from_text(change, "--set")
    if replicates is not None:
        opened.set_from_text(f"replicates={replicates}", "--replicates")
    return opened


@app.command()
def run(
    spec: SpecName,
    out: Out = None,
    jobs: Jobs = None,
    replicates: Replicates = None,
    changes: Changes = None,
    figures: Annotated[bool, typer.Option(help="Draw the figures and write the report.")] = True,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Compute only share I of N.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard its stored parts, and compute them again.")] = False,
) -> None:
    """Run a study, or what is missing of it."""
    submission = Submission(Path(spec)) if spec.endswith(SUFFIX) else None
    if submission and not shard:
        submission.refuse_unless_mostly_done()
    study = submission.study() if submission else _study(spec, changes, replicates)
    try:
        finished = execute(study, out, jobs=jobs, figures=figures, shard=shard, scheduler=scheduler, fresh=fresh)
    except KeyboardInterrupt, Terminated:
        say("Stopped. Finished parts are kept: the same command goes on from here.", aside=True)
        raise
    if submission and shard:
        submission.mark_done(shard)
    describe_run(finished)


@app.command()
def solve(
    spec: SpecName,
    vary: Annotated[str | None, typer.Option(metavar="NAME", help="The parameter to solve for.")] = None,
    between: Annotated[str | None, typer.Option(metavar="LOW,HIGH", help="Where to search.")] = None,
    target: Annotated[str | None, typer.Option(metavar="MEASURE=VALUE", help="As in rejection=0.8.")] = None,
    precision: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The relative margin of error. [default: 0.01]"),
    ] = None,
    max: Annotated[
        float | None, typer.Option(metavar="N", help="The most replicates at one value. [default: 2e5]")
    ] = None,
    out: Out = None,
    jobs: Jobs = None,
    changes: Changes = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON list.")] = False,
) -> None:
    """Find the n, or other parameter, at which a measure meets its target."""
    measure, _, value = (target or "").partition("=")
    ends = between and [parse(end, "--between").data for end in between.split(",")]
    aim = target and {measure.strip(): parse(value, "--target").data}
    given = {"vary": vary, "between": ends, "target": aim, "precision": precision, "max": max}
    describe_solutions(solved(_opened(spec, changes), given, out, jobs, progress=True), as_json)


@app.command("list")
def list_() -> None:
    """List the bundled studies, the models, their estimators, and the measures."""
    say("Studies (rhosim run NAME)")
    for name, path in bundled_specs().items():
        say(f"  {name:22} {open_spec(path).document.data.get('description', '')}")
    registry = full_registry()
    for name, model in registry.models.items():
        say(f"\nModel {name}: {first_line(model.parameters)}")
        described = (n if a.default is a.empty else f"{n}={a.default}" for n, a in model.arguments.items())
        say(f"  parameters: {' '.join(described)}\n  rows: {' '.join(model.rows)}")
        supply = Supply(model.drawn, model.arguments, registry.reductions)
        for step in (step for step in registry.estimators.values() if not supply.lacking(step)):
            options = ", ".join(f"{n}={a.default}" for n, a in step.arguments.items() if a.default is not a.empty)
            say(f"  {step.name:22} {first_line(step.function)}" + (f" [{options}]" if options else ""))
    say("\nMeasures that a spec may ask for, beyond the summary's own")
    for name, measure in BUILT_IN.items():
        say(f"  {name:22} {first_line(measure)}")


@app.command()
def check(
    spec: SpecName, out: Out = None, jobs: Jobs = None, replicates: Replicates = None, changes: Changes = None
) -> None:
    """Check a spec, and say what a run would reuse and compute, without running it."""
    study = _study(spec, changes, replicates)
    rehearse_here(study)
    count = f"{'at most ' if study.settings.until else ''}{study.settings.replicates:,}"
    size = f"{study_size(len(study.design), count, len(study.labels))} ({', '.join(study.labels)})"
    say(f"{study.name} is valid: {size if study.labels else 'closed-form figures only'}")
    if study.labels:
        describe_forecast(forecast(study, out or Path("results", study.name)), worker_count(jobs))


@app.command()
def plot(
    folder: ResultsFolder,
    spec: Annotated[str | None, typer.Option(metavar="SPEC", help="Take the list of figures from this spec.")] = None,
    jobs: Jobs = None,
) -> None:
    """Draw a finished run's figures and report again."""
    describe_files(studies.plot(folder, spec, jobs=jobs))


@app.command()
def show(
    folder: ResultsFolder,
    format: Annotated[
        Literal["table", "csv", "markdown", "latex"], typer.Option(help="CSV has every digit.")
    ] = "table",
    columns: Annotated[str, typer.Option(metavar="A,B", help="The measures to show.")] = "",
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Show the rows that meet this, as in 'n >= 50'.")
    ] = None,
    across: Annotated[
        str | None, typer.Option(metavar="FACTOR", help="Put its levels, or `estimator`, in columns.")
    ] = None,
    digits: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=15, help="Decimals. [default: by the MCSE]")
    ] = None,
    percent: Annotated[bool, typer.Option("--percent", help="Give built-in shares and ratios as percentages.")] = False,
    mcse: Annotated[bool, typer.Option(help="Give the Monte Carlo standard errors.")] = True,
    contrasts: Annotated[bool, typer.Option("--contrasts", help="Show the paired contrasts.")] = False,
    failures: Annotated[bool, typer.Option("--failures", help="Show the failures and warnings.")] = False,
    times: Annotated[bool, typer.Option("--times", help="Show the seconds that one replicate took.")] = False,
    replicates: Annotated[bool, typer.Option("--replicates", help="Write the kept replicates as CSV.")] = False,
) -> None:
    """Print a finished run's summary."""
    results = Results(folder)
    if [contrasts, failures, times, replicates].count(True) > 1:
        raise InputError("choose one of --contrasts, --failures, --times and --replicates")
    if contrasts and not results.spec.get("baseline"):
        raise InputError(f"{folder} has no contrasts, because its spec has no `baseline`")
    if replicates and (where or across or digits is not None or percent):
        raise InputError("--replicates writes them all, as they are")
    if failures and across:
        raise InputError("--failures has a row for each reason, so it cannot go --across; try --columns failed")
    if replicates:
        for index, batch in enumerate(results.scan_replicates().collect_batches()):
            sys.stdout.buffer.write(csv_of(batch, header=index == 0))
        return
    frame = results.contrasts if contrasts else results.summary
    if failures or times:
        frame = tables.failures_with_commands(results) if failures else results.times
    frame = arranging.meeting(results, frame, Condition(where).filtered) if where else frame
    if times:
        frame = frame.select(*results.factors, "estimator", "seconds")
    elif not failures and (columns or across or format != "csv"):
        frame = tables.chosen_columns(results, frame, columns.replace(",", " ").split())
    frame = arranging.in_percent(results, frame) if percent else frame
    frame = frame if mcse else frame.drop(name for name in frame.columns if name.endswith("_mcse"))
    frame = arranging.across(results, frame, across) if across else frame
    if format == "csv":
        rounded = (
            (one.round(digits) for one in frame if one.dtype.is_float() and one.name not in results.columns)
            if digits is not None
            else ()
        )
        sys.stdout.buffer.write(csv_of(frame.with_columns(rounded)))
        return
    table = tables.as_table(frame, 3 if times else 5, digits, but_for=results.columns)
    say({"table": aligned, "markdown": tables.markdown, "latex": tables.latex}[format](table))
    if format == "table" and not (contrasts or failures or times or columns or across or where) and len(results.times):
        say(f"\nTime for one replicate (--times has each cell): {tables.mean_times(results)}")


@app.command()
def replay(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A results folder, or a spec.")],
    cell: Annotated[str, typer.Option(metavar="A=1,B=2", help="The level of each factor.")] = "",
    replicate: Annotated[int, typer.Option(metavar="N", help="Its number, from 0.")] = 0,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write its data to this file.")] = None,
) -> None:
    """Give the data and estimates of one replicate."""
    found = studies.replay(folder, cell, replicate)
    rows, estimates = found.rows(), found.estimates
    say(aligned(tables.as_table(estimates.select(c for c in estimates if c.is_not_null().any()), digits=12)))
    for name, note in found.notes.items():
        say(f"\n{name}:\n{note}")
    if csv:
        write_for_user(csv, csv_of(rows))
        say(f"\nIts {len(rows):,} rows of data are in {csv}")
    elif len(rows):
        say(f"\nThe first of {len(rows):,} rows of data (--csv FILE writes all):\n{aligned(tables.as_table(rows[:6]))}")


@app.command()
def clean(
    folder: ResultsFolder,
    unused: Annotated[
        bool, typer.Option("--unused", help="Also remove all parts but those of the latest runs.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
) -> None:
    """Remove what no spec could use again: damaged files, and parts from a notebook's functions."""
    with sweeping(folder, unused, dry_run) as sweep:
        describe_sweep(sweep, dry_run)


@app.command()
def new(name: Annotated[Path, typer.Argument(metavar="NAME", help="The name of the study.")]) -> None:
    """Write a small working spec and plugin to start from."""
    spec, plugin = write_starter(name)
    print(f"Wrote {spec} and {plugin}. Run them with: rhosim run {shlex.quote(str(spec))}")


@app.command()
def papers(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for all the studies' folders.")] = Path(
        "results"
    ),
    jobs: Jobs = None,
    hcp: Annotated[Path | None, typer.Option(metavar="FILE", help="Your copy of the data for Fig. S1.")] = None,
    published: Annotated[bool, typer.Option("--published", help="Check two published simulations instead.")] = False,
) -> None:
    """Reproduce all four papers, and write index.html."""
    if published:
        check_published(out, jobs)
    else:
        reproduce(out, jobs, hcp)


@app.command()
def slurm(
    spec: SpecName,
    shards: Annotated[int, typer.Option(metavar="N", help="The number of jobs in the array.")],
    out: Out = None,
    replicates: Replicates = None,
    changes: Changes = None,
    sbatch: Annotated[str, typer.Option(metavar="OPTIONS", help="For sbatch, as in --sbatch='-c 8 -t 2:00:00'.")] = "",
) -> None:
    """Submit a study to Slurm, as an array job and a final merge."""
    study = _study(spec, changes, replicates)
    out = out or Path("results", study.name)
    rehearse_here(study)
    array, merge = submit(study, out, shards, sbatch)
    print(f"Submitted {shards} shards as job {array}, and their merge as job {merge}. Results and logs go to {out}")
