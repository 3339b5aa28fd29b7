"""`report.html`: one page that needs no other file."""

import base64
from collections.abc import Callable
from pathlib import Path

import jinja2
import polars as pl
import yaml

from rhosim.engine.output.asked import why_empty
from rhosim.engine.output.results import Results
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
        shown.append(figure.model_dump() | {"table": table, "image": source(first) if first and not table else None})
    return shown


def report_page(results: Results) -> str:
    def embedded(name: str) -> str:
        return f"data:image/{name[-3:]};base64,{base64.b64encode((results.folder / name).read_bytes()).decode()}"

    design = {}
    for column in results.columns:
        values = [with_error(value) for (value,) in levels(results.summary, [column])]
        design[column] = ", ".join(values if len(values) <= _MOST_LEVELS else [*values[:10], "…", values[-1]])
    tables = {"Summary": results.summary, "Contrasts with the baseline": results.contrasts}
    return page(
        "report.html",
        manifest=results.about,
        spec=results.spec,
        spec_text=yaml.safe_dump(results.spec, sort_keys=False, allow_unicode=True, default_flow_style=None),
        design=design,
        replicates=results.summary["replicates"].unique().sort().to_list(),
        overview=as_table(overview(results)),
        shares=as_table(shares_of_variance(results), decimals=2),
        notes=list(why_empty(results)),
        exhibits=exhibits(results, embedded),
        tables=[
            (title, len(frame), as_table(chosen_columns(results, frame)[:MOST_ROWS]))
            for title, frame in tables.items()
            if len(frame)
        ],
        times=as_table(results.times.select(*results.factors, "estimator", "seconds")[:MOST_ROWS], digits=2),
        mean_times=mean_times(results),
        failures=as_table(failures_with_commands(results, MOST_FAILURES)),
        failure_count=len(results.failures),
    )
