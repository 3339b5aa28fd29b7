"""Excel and OpenDocument workbooks."""

import html
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
lazy import fastexcel
lazy import openpyxl

from rhosim.engine.datafiles.cells import TableColumn
from rhosim.engine.datafiles.format import Format
from rhosim.engine.datafiles.header import MOST_TITLE_ROWS, find_header
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError, nearest

_SHOWS_A_SIGN = re.compile(r"[<>≤≥]")
_CONDITION = re.compile(r"\[.*?]")  # in a number format, as in [<100]


class _Sheet(NamedTuple):
    """`values` gives the cells that are stored as numbers."""

    text: pl.DataFrame
    values: Callable[[], pl.DataFrame]


def read_workbook(path: Path, content: bytes, wanted: Sequence[str], format: Format) -> Table:
    book = fastexcel.read_excel(content)
    if format.sheet is not None and format.sheet not in book.sheet_names:
        raise InputError(f"{path}: there is no sheet '{format.sheet}'; {nearest(format.sheet, book.sheet_names)}")
    found = {}
    for name in book.sheet_names if format.sheet is None else [format.sheet]:
        sheet = _sheet(book, content, name)
        top = [[cell or "" for cell in row] for row in sheet.text[:MOST_TITLE_ROWS].rows()]
        if top:
            header = find_header(top, wanted, format.skip_rows)
            found[name] = header, [" ".join(cell.split()) for cell in top[header.position]], sheet
    if not found:
        raise InputError(f"{path}: there are no rows of data")
    if len(rivals := [name for name, (header, _, _) in found.items() if header.names_all]) > 1:
        raise InputError(f"{path}: several sheets could be meant ({', '.join(rivals)}); name one with --sheet")
    header, names, sheet = max(found.values(), key=lambda one: one[0][:-1])
    text, values = sheet.text[header.position + 1 :], sheet.values()[header.position + 1 :]

    def load(position: int) -> TableColumn:
        return TableColumn(values[:, position].to_numpy(), text[:, position])

    return Table(str(path), names, load, np.arange(len(text)) + header.position + 2)


def _sheet(book: Any, content: bytes, name: str) -> _Sheet:
    """openpyxl is ten times as slow, but knows number formats, the newer errors, and dates out of range."""
    if _has_formats_with_signs(content):
        return _cell_by_cell(content, name)

    def as_type(kind: str) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()  # type: ignore[no-any-return]

    def values() -> pl.DataFrame:
        """As text, numbers lose digits. The text 1.234 is told from the number where that could matter."""
        is_number = text.select(pl.all().cast(pl.Float64, strict=False).is_not_null())
        if any(column.str.contains(r"\d,\d").any() for column in text):
            is_number = pl.DataFrame([a & b.is_not_null() for a, b in zip(is_number, as_type("boolean"), strict=True)])
        return pl.DataFrame([a.set(~b, None) for a, b in zip(as_type("float"), is_number, strict=True)])

    try:
        text = as_type("string")
    except BaseException as error:  # a panic is no Exception
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        return _cell_by_cell(content, name)
    return _Sheet(text, values)


def _has_formats_with_signs(content: bytes) -> bool:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return False
    styles = zipfile.Path(io.BytesIO(content), "xl/styles.xml")
    codes = re.findall(r'formatCode="(.*?)"', styles.read_text(encoding="utf-8")) if styles.exists() else []
    return any(_SHOWS_A_SIGN.search(_CONDITION.sub("", html.unescape(code))) for code in codes)


def _cell_by_cell(content: bytes, name: str) -> _Sheet:
    with warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[name]
        sheet.reset_dimensions()
        rows = [[_shown(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows()]
    width = max(map(len, rows), default=0)
    columns: list[list[Any]] = [[row[place] if place < len(row) else None for row in rows] for place in range(width)]
    text = [[None if cell is None else str(cell) for cell in column] for column in columns]
    values = [[float(cell) if type(cell) in (int, float) else None for cell in column] for column in columns]
    return _Sheet(
        pl.DataFrame(text, orient="col").cast(pl.String), lambda: pl.DataFrame(values, orient="col").cast(pl.Float64)
    )


def _shown(value: object, number_format: str | None) -> Any:
    """A number with the sign that its format shows. Where that depends on the value, text that is then refused."""
    sign = _SHOWS_A_SIGN.search(_CONDITION.sub("", number_format or ""))
    if not (sign and type(value) in (int, float)):
        return value
    if re.search(r"\[[<>=]", number_format or ""):
        return f"{value} in the number format {number_format}, so save the sheet as CSV"
    return f"{sign[0]}{value}"
