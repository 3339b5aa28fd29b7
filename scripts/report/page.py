"""`report.html`: one page that needs no other file."""

import base64
from collections.abc import Callable
from pathlib import Path

import jinja2
import polars as pl
import yaml

from rhosim.engine.output.asked import why_empty
from rhosim.engine.output.results import Results
from rhosim.engine.spec.design import column_name
from rhosim.scripts.plots.catalogue import PAPER_FIGURES
from rhosim.scripts.plots.lookup import levels
from rhosim.scripts.report.arranging import overview, shares_of_variance
from rhosim.scripts.report.tables import (
    as_table,
    chosen_columns,
    failures_with_commands,
    mean_times,
    with_error,
)

MOST_ROWS = 2000
MOST_FAILURES = 100
_MOST_LEVELS = 40


def page(template: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return pages.get_template(template).render(**values)


def exhibits(results: Results, source: Callable[[str], str]) -> list[dict[str, object]]:
    """Each figure and table as a template shows it. `source` gives the address of an image file."""
    shown = []
    for figure in results.about.figures:
        first = next(iter(figure.files), "")
        table = as_table(pl.read_csv((results.folder / first).read_bytes())) if first.endswith(".csv") else None
        image = source(first) if first and not table else None
        is_titled = image and figure.name not in PAPER_FIGURES  # a general plot's caption is the title drawn in it
        shown.append(figure.model_dump() | {"table": table, "image": image, "is_titled": is_titled})
    return shown


def report_page(results: Results) -> str:
    def embedded(name: str) -> str:
        return f"data:image/{name[-3:]};base64,{base64.b64encode((results.folder / name).read_bytes()).decode()}"

    labelled = _labelled_factors(results)
    design = {}
    for column in results.columns:
        if column in labelled:
            design[column] = "see its table below"
        elif not any(column in frame.columns for frame in labelled.values()):
            values = [with_error(value) for (value,) in levels(results.summary, [column])]
            design[column] = ", ".join(values if len(values) <= _MOST_LEVELS else [*values[:10], "…", values[-1]])
    tables = {"Summary": chosen_columns(results, results.summary), "Contrasts with the baseline": _contrasts(results)}
    return page(
        "report.html",
        manifest=results.about,
        spec=results.spec,
        spec_text=yaml.safe_dump(results.spec, sort_keys=False, allow_unicode=True, default_flow_style=None),
        design=design,
        labelled=[as_table(frame[:MOST_ROWS]) for frame in labelled.values()],
        failed=results.summary["failed"].sum(),
        estimates=results.summary["replicates"].sum(),
        replicates=results.summary["replicates"].unique().sort().to_list(),
        overview=as_table(overview(results), digits=3),
        shares=as_table(shares_of_variance(results), decimals=2),
        notes=list(why_empty(results)),
        exhibits=exhibits(results, embedded),
        tables=[(title, len(frame), as_table(frame[:MOST_ROWS])) for title, frame in tables.items() if len(frame)],
        times=as_table(results.times.select(*results.factors, "estimator", "seconds")[:MOST_ROWS], digits=2),
        mean_times=mean_times(results),
        failures=as_table(failures_with_commands(results, MOST_FAILURES)),
        failure_count=len(results.failures),
    )


def _labelled_factors(results: Results) -> dict[str, pl.DataFrame]:
    """What each label stands for. A factor's parameters follow it among the design's columns."""
    factors = set(map(column_name, results.spec.get("design") or ()))
    groups: list[list[str]] = []
    for column in results.columns:
        if column in factors or not groups:
            groups.append([])
        groups[-1].append(column)
    return {group[0]: results.summary.select(group).unique(maintain_order=True) for group in groups if len(group) > 1}


def _contrasts(results: Results) -> pl.DataFrame:
    """Without the baseline against itself, and the columns that only it fills."""
    baseline = results.spec.get("baseline") or ""
    frame = chosen_columns(results, results.contrasts).filter(pl.col("estimator") != baseline)
    return frame.select(column for column in frame if column.is_not_null().any())
