"""Text with commas, semicolons, tabs, bars or spaces between its cells."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
lazy import ftfy

from rhosim.engine.datafiles.cells import TableColumn
from rhosim.engine.datafiles.format import Format
from rhosim.engine.datafiles.header import MOST_TITLE_ROWS, Header, find_header
from rhosim.engine.datafiles.table import Table
from rhosim.engine.errors import InputError

MOST_COLUMNS = 50_000
_SEPARATORS = "\t;,| "


class _Layout(NamedTuple):
    header: Header
    separator: str
    names: list[str]
    first_line: int  # of those below the header
    has_a_cell_more: bool  # in every row below it


def read_delimited(path: Path, content: bytes, wanted: Sequence[str], format: Format) -> Table:
    text = content.decode(format.encoding) if format.encoding else ftfy.guess_bytes(content)[0]
    if "\0" in text:
        raise InputError(
            f"{path}: this is not a text file, or another kind that can be read; for text, name its --encoding"
        )
    *lines, rest = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n", MOST_TITLE_ROWS)
    lines, rest = (lines, rest) if len(lines) == MOST_TITLE_ROWS else ([*lines, rest], "")
    layouts = [_layout(lines, separator, wanted, format) for separator in _SEPARATORS]
    header, separator, names, first_line, has_a_cell_more = max(layouts, key=lambda layout: layout.header[:-1])
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{path}: it has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}")
    body = "\n".join(["", *lines[first_line:], rest])
    # Two columns to spare show up a row with too many cells, as when an unquoted number holds the separator.
    frame = _cells(body, separator, len(names) + 2)
    is_quoted_number = re.match(r'\n"\d+"', body) is not None
    if has_a_cell_more and (is_quoted_number or (separator in " \t" and frame[:, len(names)].is_not_null().any())):
        names = ["", *names]  # R writes no name above its row names
    rows = np.arange(len(frame)) + header.position + 2
    columns = frame.get_columns()
    table = Table(str(path), names, lambda position: TableColumn(None, columns[position]), rows, separator == ";")
    if header.names_all or not wanted:
        _refuse_shifted_cells(table, columns, separator, ~np.isin(rows, list(format.skip_rows)), '"' in body)
    return table


def _layout(lines: list[str], separator: str, wanted: Sequence[str], format: Format) -> _Layout:
    reader = csv.reader((f"{line.strip(' ')}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    header = find_header(rows, wanted, format.skip_rows)
    names = [" ".join(name.split()) for name in rows[header.position]]
    lengths = [len(row) for row in rows[header.position + 1 :] if row]
    has_a_cell_more = set(lengths) == {len(names) + 1}
    if header.merit > 1:  # Any title has many spaces. Commas in numbers and lists cut rows wide, but not the header.
        header = header._replace(merit=1.5 if separator == " " else 2 + lengths.count(len(names) + has_a_cell_more))
    return _Layout(header, separator, names, ends[header.position], has_a_cell_more)


def _cells(body: str, separator: str, count: int) -> pl.DataFrame:
    if separator == " ":
        body = re.sub(r"(?m)^ +| +$|(?<= ) +", "", body)
    elif f'{separator} "' in body:
        body = body.replace(f'{separator} "', f'{separator}"')
    quote = '"' if f'{separator}"' in body or '\n"' in body else None  # an inch mark within a cell opens nothing
    header = separator.join(f"c{index}" for index in range(count))
    return pl.read_csv(
        (header + body).encode(), separator=separator, quote_char=quote, infer_schema=False, truncate_ragged_lines=True
    )


def _refuse_shifted_cells(
    table: Table, columns: list[pl.Series], separator: str, is_used: np.ndarray, has_quotes: bool
) -> None:
    names = table.names
    for spare in columns[len(names) :]:
        problem = f"lies beyond the header's {len(names)} columns; quote any value that holds {separator!r}"
        table.refuse(
            is_used & (spare.str.strip_chars() != "").fill_null(False).to_numpy(), f"after {names[-1]}", spare, problem
        )
    if separator == " ":
        short = (columns[0].is_not_null() & columns[len(names) - 1].is_null()).to_numpy()
        problem = "the row is short, so it is unclear which value is missing; write NA"
        table.refuse(is_used & short, names[-1], None, problem)
    for name, cells in zip(names, columns, strict=False) if has_quotes else ():
        whole_row = cells.str.contains(rf"^\n(.*[{separator}]){{{min(20, len(names) - 1)}}}").fill_null(False)
        table.refuse(whole_row.to_numpy(), name, cells, "a lone quotation mark has swallowed the rows below it")
