"""The options that the commands of `rhosim estimate` share, and the forms that their values take."""

import csv
import functools
import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rhosim.engine.errors import InputError
lazy from rhosim.engine.datafiles.format import Format, split_at_name

_MOST_SKIPPED = 1_000_000
Command = Callable[..., None]


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Text, Excel, Parquet, SPSS, Stata or SAS.")]
X = Annotated[str | None, option("COL", "The first variable. [default: x]", "--x")]
Y = Annotated[str | None, option("COL", "The second variable. [default: y]", "--y")]
Columns = Annotated[str | None, option("A,B,C", "Several columns, for a matrix.")]
Matrix = Annotated[Path | None, option("FILE", "Write the matrix as CSV, made valid if it is not.")]
Log = Annotated[bool, typer.Option("--log", help="Take the logarithms of all variables.")]
LogColumns = Annotated[str | None, option("A,B", "Take the logarithms of these.")]
Control = Annotated[list[str] | None, option("A,B", "Give the partial correlation, controlling for these columns.")]
Auxiliary = Annotated[list[str] | None, option("A,B", "Columns that inform the gaps, and are not controlled for.")]
Categorical = Annotated[list[str] | None, option("A,B", "Covariates whose numbers stand for categories.")]
Level = Annotated[float, typer.Option(help="The level of the intervals.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON list.")]
Plot = Annotated[Path | None, option("FILE", "Draw the estimates, as PNG, PDF or SVG.")]


def long_file(
    name: Annotated[str | None, option("COL", "In a long file, the column that names each row's variable.")] = None,
    value: Annotated[str | None, option("COL", "In a long file, its value.")] = None,
    id: Annotated[str | None, option("COL[,COL]", "In a long file, what tells its sample.")] = None,
    unit: Annotated[str | None, option("COL", "In a long file, its unit. [default: any column so called]")] = None,
) -> dict[str, Any]:
    return {"name": name, "value": value, "id": names(id), "unit": unit}


def any_file(
    where: Annotated[
        list[str] | None, option("SQL", "Use the rows that meet this, as in 'rt > 0.1 and correct = 1'.")
    ] = None,
    by: Annotated[list[str] | None, option("COL", "Estimate for each of this column's groups.")] = None,
    skip_rows: Annotated[list[str] | None, option("2,3,7-9", "Leave out these rows of the file.")] = None,
    na: Annotated[list[str] | None, option("[COL=]CODE", "A further word or code for a missing value.", "--na")] = None,
    keep: Annotated[list[str] | None, option("[COL=]TEXT", "Data that only look like a code or a total.")] = None,
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, option("NAME", "The text's encoding, such as cp1250.")] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark, where it is unclear.")] = None,
) -> dict[str, Any]:
    condition = " and ".join(f"({one})" for one in where) if where and where[1:] else where[0] if where else None
    format = Format(sheet, encoding, decimal, na or (), keep or (), _rows(",".join(skip_rows or [])))
    return {"where": condition, "by": by, "format": format}


def with_options_of(*groups: Callable[..., dict[str, Any]]) -> Callable[[Command], Command]:
    """Give a command their options too. What they return reaches it as `**reading`."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command)
        of_group = {group: inspect.signature(group).parameters for group in groups}

        @functools.wraps(command)
        def with_them(**given: Any) -> None:
            for group, parameters in of_group.items():
                given |= group(**{name: given.pop(name) for name in parameters})
            command(**given)

        parameters = [
            *list(own.parameters.values())[:-1],
            *(one for each in of_group.values() for one in each.values()),
        ]
        with_them.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        with_them.__annotations__ = {one.name: one.annotation for one in parameters}
        return with_them

    return decorate


def names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]


def all_names(texts: Sequence[str] | None) -> list[str] | None:
    """Of a list that may be given in several parts."""
    return [name for text in texts for name in names(text) or [text]] if texts else None


def by_column(
    name: str, settings: Sequence[str] | None, variables: Sequence[str], read: Callable[[str], Any] = str
) -> dict[str, Any] | None:
    """From each [COL=]TEXT."""
    found: dict[str, Any] = {}
    for setting in settings or []:
        column, text = split_at_name(name, setting, variables)
        if column in found:
            raise InputError(f"--{name} is given twice for {column or 'all variables'}")
        try:
            found[column] = read(text)
        except ValueError:
            raise InputError(f"--{name} {setting}: write it as a number, or as COL=NUMBER") from None
    return found or None


def number(text: str) -> float:
    return float(text.replace(",", ".").replace("−", "-"))


def meanings(name: str, settings: Sequence[str] | None, variables: Sequence[str]) -> dict[str, Any] | None:
    """From each [COL:]WORD=MEANING."""
    found: dict[str, dict[str, str]] = {}
    for setting in settings or []:
        column, rest = split_at_name(name, setting, variables, ":")
        if not (match := re.fullmatch(r"(.+?)=(=|(?:=?[<>]=?)?[^=]*)", rest)):
            raise InputError(f"--{name} {setting}: write it as WORD=MEANING or COL:WORD=MEANING")
        if found.setdefault(column, {}).setdefault(match[1].strip(), match[2]) != match[2]:
            raise InputError(f"--{name} gives '{match[1]}' two meanings")
    return found or None


def _rows(text: str) -> list[int]:
    rows: list[int] = []
    for part in text.split(",") if text else ():
        ends = re.fullmatch(r"\s*(\d{1,12})(?:-(\d{1,12}))?\s*", part)
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not 0 < len(span) <= _MOST_SKIPPED - len(rows):
            raise InputError(f"--skip-rows {text[:60]}: give up to a million rows by number, as in 2,3 or 7-9")
        rows += span
    return rows
