"""A user's table, whatever file or frame it came from, and its cells as numbers. Nothing is guessed."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rhosim.engine.errors import InputError, nearest

MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", ".")
_MOST_CELLS_NAMED = 5
_AS_DECIMAL = {".": r"^[^,]*\d*\.\d+[^.,]*$|,\d{3}\.\d", ",": r"^[^.]*\d*,\d+[^.,]*$|\.\d{3},\d"}
_AS_THOUSANDS = {mark: rf"(^|[^\d.,])[1-9]\d{{0,2}}([{mark}]\d{{3}})+$" for mark in ".,"}


@dataclass(frozen=True)
class Format:
    """What a user may say of a file where it does not say so itself. `na` lists further words for a missing value."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    na: Sequence[str] = ()


class TableColumn(NamedTuple):
    """A cell is in `values` if its source stored it as a number, and else in `text`."""

    name: str
    values: pl.Series
    text: pl.Series

    def labels(self) -> pl.Series:
        """Every cell as text."""
        return self.text.fill_null(self.values.cast(pl.String).str.strip_suffix(".0"))


@dataclass
class Table:
    """`rows` holds each row's number as its user sees it. `wanted` names the columns that tell the decimal mark."""

    name: str
    columns: list[TableColumn]
    rows: NDArray[np.int64]
    format: Format = field(default_factory=Format)
    wanted: Sequence[str] = ()
    empty_rows: int = 0
    point_may_group: bool = False  # as where semicolons separate the cells

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns if column.name]

    def as_written(self, name: str) -> TableColumn:
        found = [c for c in self.columns if c.name == name] or [c for c in self.columns if same_name(c.name, name)]
        if not found:
            raise InputError(f"{self.name}: there is no column '{name}'; {nearest(name, self.names)}")
        if len(found) > 1:
            raise InputError(f"{self.name}: {len(found)} columns are called '{name}'; rename all but one")
        return found[0]

    def column(self, name: str) -> TableColumn:
        """The column, with null in every cell that says it is missing."""
        column, further = self.as_written(name), self.format.na
        is_missing = matching(column, [*MISSING_WORDS, *([further] if isinstance(further, str) else further)])
        return TableColumn(
            column.name,
            column.values.fill_nan(None).set(is_missing, None),
            column.text.str.strip_chars().set(is_missing, None),
        )

    def labels(self, name: str) -> pl.Series:
        return self.column(name).labels()

    def numbers(self, name: str) -> NDArray[np.float64]:
        """NaN where a value is missing."""
        return self.parse(self.column(name), "if it marks a missing value, say so with --na")

    def parse(self, column: TableColumn, advice: str, shown: pl.Series | None = None) -> NDArray[np.float64]:
        """`shown` holds the cells as written, where `column` holds only their numeric part."""
        text, shown = column.text, column.text if shown is None else shown
        numbers = text.cast(pl.Float64, strict=False)
        if self._may_have_grouped_digits or numbers.null_count() > text.null_count():
            group = "," if self._decimal_mark == "." else "."
            grouped = rf"^[-+]?[1-9]\d{{0,2}}([{group}\s'’]\d{{3}})+([{self._decimal_mark}]\d*)?$"
            text = text.str.replace_all("[−–]", "-")
            text = text.zip_with(
                ~text.str.contains(grouped).fill_null(False), text.str.replace_all(rf"[{group}\s'’]", "")
            )
            text = text.str.replace(group, "?", literal=True).str.replace(",", ".", literal=True)
            numbers = text.cast(pl.Float64, strict=False)
        if (unread := text.is_not_null() & numbers.is_null()).any():
            if not shown.filter(unread)[0].isascii():
                advice += "; if it is garbled, name the file's --encoding"
            self.refuse(unread, column.name, shown, f"is not a number; {advice}")
        numbers = numbers.fill_null(column.values)
        if (huge := numbers.abs() > 1e100).any():
            self.refuse(huge, column.name, shown.fill_null(numbers.cast(pl.String)), "is infinite or too large")
        return numbers.to_numpy(writable=True)

    def complete_rows(self) -> NDArray[np.bool_]:
        columns = [self.column(name) for name in self.names]
        filled = [(column.values.is_not_null() | column.text.is_not_null()).to_numpy() for column in columns]
        return np.asarray(np.all(filled, axis=0))

    def refuse(self, bad: pl.Series | NDArray[np.bool_], column: str, cells: pl.Series | None, problem: str) -> None:
        """Raise InputError, naming the first few of the bad cells, if there are any."""
        indices = np.flatnonzero(bad.fill_null(False).to_numpy() if isinstance(bad, pl.Series) else bad)
        problems = []
        for index in indices[:_MOST_CELLS_NAMED].tolist():
            cell = "" if cells is None else f"{cells[index]!r:.60} "
            problems.append(f"{self.name}: row {self.rows[index]}, column '{column}': {cell}{problem}")
        if problems:
            more = len(indices) - len(problems)
            raise InputError(*problems, *([f"... and {more:,} more in that column"] if more else []))

    @functools.cached_property
    def _may_have_grouped_digits(self) -> bool:
        commas = (self.as_written(name).text.str.contains(",", literal=True).any() for name in self.wanted)
        return self.point_may_group or self.format.decimal == "," or any(commas)

    @functools.cached_property
    def _decimal_mark(self) -> str:
        if self.format.decimal:
            return self.format.decimal
        columns = [self.column(name) for name in self.wanted or self.names]
        cells = [column.text.drop_nulls() for column in columns]
        cells = [text.filter(~text.str.contains(r"[a-zA-Z]{3}")) for text in cells]
        votes = {
            mark: sum(
                (text.str.contains(_AS_DECIMAL[mark]) & ~text.str.contains(_AS_THOUSANDS[mark])).sum() for text in cells
            )
            for mark in ".,"
        }
        if any(votes.values()):
            return max(votes, key=lambda mark: votes[mark])
        for column in columns:
            unclear = column.text.str.contains(_AS_THOUSANDS[","])
            unclear |= column.text.str.contains(_AS_THOUSANDS["."]) & self.point_may_group
            advice = "could have a decimal mark or a thousands mark; say which is the decimal mark with --decimal"
            self.refuse(unclear & (unclear.cum_sum() == 1), column.name, column.text, advice)
        return "."


def matching(column: TableColumn, words: Sequence[str]) -> pl.Series:
    """Which cells hold one of the words, in any case; or, if a word is a number, that number however it is written."""
    texts, cells = (
        pl.Series([str(word).strip().lower() for word in words], dtype=pl.String),
        column.text.str.strip_chars(),
    )
    found = cells.str.to_lowercase().is_in(texts.to_list()).fill_null(False)
    if codes := _as_numbers(texts).drop_nulls().drop_nans().to_list():
        found |= _as_numbers(cells).fill_null(column.values).is_in(codes).fill_null(False)
    return found


def _as_numbers(texts: pl.Series) -> pl.Series:
    return texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def same_name(first: str, second: str) -> bool:
    return " ".join(first.split()).casefold() == " ".join(second.split()).casefold()


def column_of(name: str, cells: pl.Series) -> TableColumn:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        cells = pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    if cells.dtype.is_temporal():
        cells = cells.dt.to_string()
    if cells.dtype == pl.Float32:  # as written, so that 0.7 still equals a ceiling of 0.7
        cells = cells.cast(pl.String).cast(pl.Float64)
    if (cells.dtype.is_numeric() or cells.dtype == pl.Boolean) and not (
        cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() > 2**53).any()  # long identifiers stay apart as text
    ):
        return TableColumn(name, cells.cast(pl.Float64), pl.repeat(None, len(cells), dtype=pl.String, eager=True))
    return TableColumn(name, pl.repeat(None, len(cells), dtype=pl.Float64, eager=True), cells.cast(pl.String))
