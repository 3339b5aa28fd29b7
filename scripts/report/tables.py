"""Results as tables for people: rounded to their Monte Carlo error, in Markdown or LaTeX too."""

import json
import math
import re
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from rhosim.engine.errors import InputError, nearest
from rhosim.engine.measures.table import MEASURES
from rhosim.engine.output.results import Results

_USUAL_MEASURES = [name for name, measure in MEASURES.items() if measure.is_usual]
_PLAIN_DECIMAL = re.compile(r"(-?\d+(\.\d{1,4})?)?")
_UNITS = (
    ("days", 86400, 172800),
    ("h", 3600, 7200),
    ("min", 60, 120),
    ("s", 1, 1),
    ("ms", 1e-3, 1e-3),
    ("µs", 1e-6, 1e-6),
)
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"} | {sign: f"\\{sign}" for sign in "&%$#_{}"}


class TextTable(NamedTuple):
    """Text only. `numeric` says which columns are aligned to the right."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]


def as_table(
    frame: pl.DataFrame, digits: int = 5, decimals: int | None = None, but_for: Collection[str] = ()
) -> TextTable:
    """A measure and its MCSE share a column, as in 0.2023 (0.0001). `decimals` is for all columns `but_for` some."""
    header = [name for name in frame.columns if name.removesuffix("_mcse") not in set(frame.columns) - {name}]
    rows = [
        [
            with_error(row[name], row.get(f"{name}_mcse"), digits, None if name in but_for else decimals)
            for name in header
        ]
        for row in frame.iter_rows(named=True)
    ]
    for position, name in enumerate(header):  # so that 0.73 lines up under 0.437
        texts = [row[position] for row in rows]
        if frame[name].dtype.is_float() and all(_PLAIN_DECIMAL.fullmatch(text) for text in texts):
            longest = max((len(text.partition(".")[2]) for text in texts), default=0)
            for row, text in zip(rows, texts, strict=True):
                row[position] = text and f"{float(text):.{longest}f}"
    return TextTable(header, rows, [frame[name].dtype.is_numeric() for name in header])


def with_error(value: object, mcse: float | None = None, digits: int = 5, decimals: int | None = None) -> str:
    if not isinstance(value, float):
        return "" if value is None else " ".join(str(value).split())
    if decimals is not None:
        return f"{value:z.{decimals}f}" + ("" if mcse is None else f" ({mcse:.{decimals}f})")
    if not mcse or not math.isfinite(mcse):
        return f"{value:.0f}" if 10**digits <= abs(value) + 0.5 < 1e12 else f"{value:.{digits}g}"
    decimals = max(0, 1 - math.floor(math.log10(float(f"{mcse:.2g}"))))  # 0.00998 rounds up to 0.010
    return f"{value:z.{decimals}f} ({mcse:.{decimals}f})" if decimals <= 9 else f"{value:.5g} ({mcse:.2g})"


def chosen_columns(results: Results, frame: pl.DataFrame, measures: Sequence[str] = ()) -> pl.DataFrame:
    """What varies in the design, and the measures asked for; else the usual ones that have values."""
    keys = [*results.factors, "estimator"]
    if frame["estimand"].n_unique() > 1:
        keys.append("estimand")
    if unknown := [name for name in measures if name not in frame.columns]:
        raise InputError(*(f"there is no column '{name}'; {nearest(name, frame.columns)}" for name in unknown))
    if not measures:
        measures = [name for name in _USUAL_MEASURES if name in frame.columns and frame[name].is_not_null().any()]
        if {"mean", "bias"} <= set(measures) and frame["bias"].null_count() == frame["mean"].null_count():
            measures.remove("mean")
        measures += [name for name in results.about.measures if name in frame.columns]
        measures += [name for name in ("failed", "boundary") if name in frame.columns and frame[name].sum()]
    wanted = (column for name in measures for column in (name, f"{name}_mcse", *_thinned_count(results, frame, name)))
    return frame.select(*dict.fromkeys([*keys, *(column for column in wanted if column in frame.columns)]))


def _thinned_count(results: Results, frame: pl.DataFrame, measure: str) -> list[str]:
    """A measure's denominator, where it rests on fewer replicates than succeeded."""
    count = MEASURES[measure].out_of.name if measure in MEASURES else f"{measure}_count"
    if count not in frame.columns:
        return []
    successes = frame["replicates"] - frame["failed"] if "failed" in frame.columns else frame["replicates"]
    if "failed" not in frame.columns and count == "replicates" and len(frame) == len(results.summary):
        successes = results.summary["replicates"] - results.summary["failed"]
    return [count] if ((frame[count] < successes) & frame[measure].is_not_null()).any() else []


def mean_times(results: Results) -> str:
    means = results.times.group_by("estimator", maintain_order=True).agg(pl.col("seconds").mean()).drop_nulls()
    return ", ".join(f"{label} {duration(seconds)}" for label, seconds in means.rows())


def duration(seconds: float) -> str:
    """To two digits."""
    unit, size = next(((unit, size) for unit, size, least in _UNITS if seconds >= least), ("ns", 1e-9))
    return f"{float(f'{seconds / size:.2g}'):,g} {unit}"


def failures_with_commands(results: Results, most: int | None = None) -> pl.DataFrame:
    """Failures, losses and warnings, the commonest of each first, each with the command that reproduces one.

    The `most` are chosen so that one estimator's trouble in many cells does not hide another's.
    """
    frame = results.failures.sort("status", -pl.col("replicates"), maintain_order=True).with_row_index("_row")
    frame = frame.sort(pl.int_range(pl.len()).over("estimator", "status"), "_row")[:most].sort("_row")
    commands = []
    for row in frame.iter_rows(named=True):
        cell = ",".join(f"{name}={_as_typed(row[name])}" for name in results.factors)
        cell_option = ["--cell", cell] if cell else []
        words = [str(results.folder), *cell_option, "--replicate", str(row["replicate"])]
        commands.append(None if row["replicate"] is None else f"rhosim replay {shlex.join(words)}")
    estimand = ["estimand"] if results.summary["estimand"].n_unique() > 1 else []
    shown = frame.select(*results.factors, "estimator", *estimand, "status", "reason", "replicates")
    return shown.with_columns(pl.Series("to reproduce one", commands, pl.String))


def markdown(table: TextTable) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"[\\`*\[\]<>|$&~]|\b_|_\b", r"\\\g<0>", cell) for cell in cells) + " |"

    rule = "|" + "|".join("---:" if right else "---" for right in table.numeric) + "|"
    return "\n".join([line(table.header), rule, *map(line, table.rows)])


def latex(table: TextTable) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    alignment = "".join("r" if right else "l" for right in table.numeric)
    body = [line(table.header), r"\hline", *map(line, table.rows)]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", r"\hline", *body, r"\hline", r"\end{tabular}"])


def _as_typed(value: object) -> str:
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
