"""Reading a table from a file as people save it: delimited text, Excel, Parquet, SPSS or Stata."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from rhosim.engine.datafiles.table import Format, Table, TableColumn, column_of, same_name
from rhosim.engine.errors import InputError, nearest
from rhosim.engine.files import read_bytes

MOST_TITLE_ROWS, MOST_COLUMNS = 100, 50_000
_SEPARATORS = "\t;,| "
_NUMERIC = re.compile(r"\s*[<>≤≥]?=?\s*[-+−]?[\d.,]+([eE][-+]?\d+)?\s*")
_FOOTER_ROWS, _TOTAL = 4, r"(?i)^\s*((?:grand )?(?:totals?|sum|mean|average):?)\s*$"
_PLAIN = Format()


def read_table(path: Path, wanted: Sequence[str] = (), format: Format = _PLAIN) -> Table:
    """The header is the first row that names the `wanted` columns; rows above it are titles."""
    content, kind = read_bytes(path), path.suffix.lower()
    if not content.strip():
        raise InputError(f"{path}: the file is empty")
    try:
        if content.startswith(b"PAR1") or kind == ".parquet":
            table = from_frame(str(path), pl.read_parquet(content))
        elif content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            table = _workbook(path, content, wanted, format.sheet)
        elif kind in (".sav", ".zsav", ".dta"):
            table = _spss_or_stata(path)
        else:
            table = _delimited(path, content, wanted, format.encoding)
    except InputError:
        raise
    except Exception as error:  # each library has its own kinds
        raise InputError(f"{path}: cannot be read as a table: {str(error).strip().splitlines()[0][:200]}") from None
    return finished(table, wanted, format)


def from_frame(name: str, frame: pl.DataFrame) -> Table:
    return Table(name, [column_of(cells.name, cells) for cells in frame], np.arange(1, len(frame) + 1))


def finished(table: Table, wanted: Sequence[str], format: Format) -> Table:
    """Without its empty rows, which are counted."""
    filled = np.zeros(len(table), dtype=bool)
    for _, values, text in table.columns:
        if not filled.all():
            filled |= (values.is_not_null() | (text.str.strip_chars() != "").fill_null(False)).to_numpy()
    columns = [TableColumn(name, values.filter(filled), text.filter(filled)) for name, values, text in table.columns]
    if not filled.any():
        raise InputError(f"{table.name}: there are no rows of data")
    for name, _, text in columns:
        word = text.tail(_FOOTER_ROWS).str.extract(_TOTAL).drop_nulls().first()
        if word and len(text) > 3 and (rows := text.str.strip_chars() == word).sum() == 1:
            row = table.rows[filled][rows.arg_max()]
            raise InputError(
                f"{table.name}: row {row}, column '{name}': {word!r} marks a summary, not data; delete that row"
            )
    empty = int((~filled[: np.flatnonzero(filled)[-1]]).sum())
    return Table(table.name, columns, table.rows[filled], format, wanted, empty, table.point_may_group)


def _header_row(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The position of the best header, after how many wanted columns it names and how many it has."""

    def merit(position: int) -> tuple[int, bool, int]:
        row, following = rows[position], next((row for row in rows[position + 1 :] if any(row)), ())
        named = sum(any(same_name(cell, name) for cell in row) for name in wanted)
        is_text = not all(_NUMERIC.fullmatch(cell) for cell in row if cell.strip())
        return named, named > 1 and len(row) == len(following), sum(bool(cell.strip()) for cell in row) * is_text

    merits = [merit(position) for position in range(len(rows))] or [(0, False, 0)]
    best = max(range(len(merits)), key=lambda i: (*merits[i][:2], merits[i][2] * (merits[i][0] < 2), -i))
    return (merits[best][0], merits[best][2]), best


def _delimited(path: Path, content: bytes, wanted: Sequence[str], encoding: str | None) -> Table:
    import ftfy

    text = content.decode(encoding) if encoding else ftfy.guess_bytes(content)[0]
    if "\0" in text:
        raise InputError(
            f"{path}: this is not a text, Excel, Parquet, SPSS or Stata file; for text, name its --encoding"
        )
    *lines, rest = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n", MOST_TITLE_ROWS)
    lines, rest = (lines, rest) if len(lines) == MOST_TITLE_ROWS else ([*lines, rest], "")
    separator, names, header_end = _layout(lines, wanted)
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{path}: it has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}")
    body = "\n".join(["", *lines[header_end:], rest])
    if separator == " ":
        body = re.sub(r"(?m)^ +| +$|(?<= ) +", "", body)
    elif f'{separator} "' in body:
        body = body.replace(f'{separator} "', f'{separator}"')
    quote = '"' if f'{separator}"' in body or '\n"' in body else None  # an inch mark within a cell opens nothing
    # Two columns to spare show up a row with too many cells, as when an unquoted number holds the separator.
    header = separator.join(f"c{index}" for index in range(len(names) + 2))
    frame = pl.read_csv(
        (header + body).encode(), separator=separator, quote_char=quote, infer_schema=False, truncate_ragged_lines=True
    )
    columns = [column_of(" ".join(name.split()), cells) for name, cells in zip(names, frame, strict=False)]
    table = Table(str(path), columns, np.arange(len(frame)) + header_end + 1, point_may_group=separator == ";")
    for spare in frame[:, len(names) :]:
        problem = f"lies beyond the header's {len(names)} columns; quote any value that holds {separator!r}"
        table.refuse(spare.str.strip_chars() != "", f"after {names[-1]}", spare, problem)
    if separator == " ":
        short = columns[0].text.is_not_null() & columns[-1].text.is_null()
        table.refuse(short, names[-1], None, "the row is short, so it is unclear which value is missing; write NA")
    for name, _, cells in columns if quote else ():
        whole_row = cells.str.contains(rf"^\n(.*[{separator}]){{{min(20, len(names) - 1)}}}")
        table.refuse(whole_row, name, cells, "a lone quotation mark has swallowed the rows below it")
    return table


def _layout(lines: list[str], wanted: Sequence[str]) -> tuple[str, list[str], int]:
    """The separator under which a header is best, its names, and the number of lines up to its end."""
    layouts = []
    for separator in _SEPARATORS:
        reader = csv.reader((f"{line.strip(' ')}\n" for line in lines), delimiter=separator, skipinitialspace=True)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        (named, width), position = _header_row(rows, wanted)
        names, widths = rows[position], [len(row) for row in rows[position + 1 :] if row]
        if (
            separator in " \t"
            and set(widths) == {len(names) + 1}
            and all(row[-1] for row in rows[position + 1 :] if row)
        ):
            names = ["", *names]  # R writes no name above its row names
        fitting = widths.count(len(names)) * (width > 1 and (separator != " " or named > 1))
        layouts.append(((named, fitting, width > 1), (separator, names, ends[position])))
    return max(layouts, key=lambda layout: layout[0])[1]


def _workbook(path: Path, content: bytes, wanted: Sequence[str], sheet: str | None) -> Table:
    import fastexcel

    book = fastexcel.read_excel(content)
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f"{path}: there is no sheet '{sheet}'; {nearest(sheet, book.sheet_names)}")
    sheets = {}
    for name in book.sheet_names if sheet is None else [sheet]:
        text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if text.width:
            top = [[cell or "" for cell in row] for row in text[:MOST_TITLE_ROWS].rows()]
            sheets[name] = (*_header_row(top, wanted), top, text)
    if not sheets:
        raise InputError(f"{path}: there are no rows of data")
    best, *rivals = _best(sheets, [merit[0] if wanted else merit[1] > 1 for merit, *_ in sheets.values()])
    if rivals and sheets[best][0][0] == len(wanted):
        raise InputError(f"{path}: several sheets could be meant ({', '.join([best, *rivals])}); name one with --sheet")
    _, position, top, text = sheets[best]
    # As text a number loses digits, so the numbers are read again as numbers.
    values = book.load_sheet(best, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for name, numbers, cells in zip(top[position], values[position + 1 :], text[position + 1 :], strict=True):
        is_number = numbers.is_not_null() & cells.cast(pl.Float64, strict=False).is_not_null()
        columns.append(TableColumn(name.strip(), numbers.set(~is_number, None), cells.set(is_number, None)))
    return Table(f"{path}", columns, np.arange(position + 2, len(text) + 1))


def _best(names: Iterable[str], merits: Sequence[int]) -> list[str]:
    return [name for name, merit in zip(names, merits, strict=True) if merit == max(merits)]


def _spss_or_stata(path: Path) -> Table:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(f"{path}: SPSS and Stata files need rhosim's extra `spss-stata`") from None
    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    return from_frame(str(path), read(str(path), output_format="polars")[0])
