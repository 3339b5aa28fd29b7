"""Reading a table from files as people save them: delimited text, workbooks, Parquet, SPSS, Stata or SAS."""

import contextlib
import dataclasses
import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from rhosim.engine.datafiles.cells import TableColumn, column_of, folded, joined
from rhosim.engine.datafiles.delimited import read_delimited
from rhosim.engine.datafiles.format import Format, as_typed, declared_words
from rhosim.engine.datafiles.table import Table
from rhosim.engine.datafiles.workbook import read_workbook
from rhosim.engine.errors import InputError
from rhosim.engine.files import read_bytes

FILE = "file"  # the column that several files gain, with their names
_READSTAT = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_ROWS_SEARCHED = 1000  # for the name of a column that is not there


class Wanted(NamedTuple):
    """The columns that must be there. `variables` are further names that `na` and `keep` may be for."""

    numeric: Sequence[str]
    labels: Sequence[str] = ()
    variables: Sequence[str] = ()


def read_table(paths: Sequence[Path], wanted: Wanted, format: Format) -> Table:
    """The header is the first row that names the wanted columns; rows above it are titles."""
    if repeated := [path for path, count in Counter(path.resolve() for path in paths).items() if count > 1]:
        raise InputError(f"{repeated[0]} is given twice")
    needed = [name for name in (*wanted.numeric, *wanted.labels) if folded(name) != FILE or name in wanted.numeric]
    tables = [_read_file(path, needed, format) for path in paths]
    _refuse_rows_beyond(tables, format)
    tables = [_rows_of_data(table, needed, format) for table in tables]
    table = tables[0] if len(tables) == 1 else _one_below_another(tables)
    if not table.has(FILE) and (len(paths) > 1 or FILE in map(folded, wanted.labels)):
        stems = [path.stem for path in paths]
        names = pl.Series(stems if len(set(stems)) == len(stems) else list(map(str, paths)))
        of_row = np.repeat(np.arange(len(paths)), list(map(len, tables)))
        table = table.with_column(FILE, TableColumn(None, names.gather(of_row)))
    return _declared(table, wanted, format)


def table_of_columns(columns: Sequence[tuple[str, Any]], wanted: Wanted, format: Format) -> Table:
    """From named lists, arrays or series."""
    for option in ("sheet", "encoding"):
        if getattr(format, option):
            raise InputError(f"{option} is for files, and these data are not in one")
    needed = [*wanted.numeric, *wanted.labels]
    sized = {name: len(cells) for name, cells in columns if hasattr(cells, "__len__") and not isinstance(cells, str)}
    if single := [name for name, _ in columns if name in needed and name not in sized]:
        raise InputError(f"{single[0]} must be a list or array of values")
    lengths = {name: length for name, length in sized.items() if folded(name) in map(folded, needed)}
    if len(set(lengths.values())) > 1:
        raise InputError(f"the lengths differ: {', '.join(f'{name} has {n:,}' for name, n in lengths.items())}")
    count = max((lengths or sized).values(), default=0)
    columns = [(name, cells) for name, cells in columns if sized.get(name) == count]
    names = [name for name, _ in columns]
    table = Table("the data", names, lambda position: column_of(*columns[position]), np.arange(1, count + 1))
    _refuse_rows_beyond([table], format)
    return _declared(_rows_of_data(table, needed, format), wanted, format)


def _read_file(path: Path, wanted: Sequence[str], format: Format) -> Table:
    content, kind = read_bytes(path), path.suffix.lower()
    if not content or content.isspace():
        raise InputError(f"{path}: the file is empty")
    with _reading(path):
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _without_empty_rows(read_workbook(path, content, wanted, format))
        if format.sheet is not None:
            raise InputError(f"{path}: this is not a workbook, so it has no sheet '{format.sheet}'")
        if content.startswith(b"PAR1") or kind == ".parquet":
            return _parquet(path, content)
        if kind in _READSTAT:
            return _statistical_package(path, _READSTAT[kind], format.encoding)
        return _without_empty_rows(read_delimited(path, content, wanted, format))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # each library has its own kinds
        cause = str(error).strip().partition("\n")[0][:200]
        advice = "; name its --encoding" if isinstance(error, UnicodeError) or "encoding" in cause else ""
        raise InputError(f"{path}: cannot be read as a table: {cause}{advice}") from None


def _parquet(path: Path, content: bytes) -> Table:
    file = pq.ParquetFile(io.BytesIO(content))
    names = file.schema_arrow.names

    def load(position: int) -> TableColumn:
        with _reading(path):
            cells = file.read([names[position]]).column(0).combine_chunks()
            cells = cells.storage if isinstance(cells, pa.ExtensionArray) else cells
            order = cells.dictionary.cast("string").to_pylist() if getattr(cells.type, "ordered", False) else ()
            return column_of(names[position], pl.Series(cells))._replace(order=order)

    return Table(str(path), names, load, np.arange(1, file.metadata.num_rows + 1))


def _statistical_package(path: Path, kind: str, encoding: str | None) -> Table:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(f"{path}: SPSS, Stata and SAS files need rhosim's extra `spss-stata`") from None
    read = getattr(pyreadstat, f"read_{kind}")
    options = {"output_format": "dict", "encoding": encoding}
    try:
        columns, about = read(str(path), **options)
    except OverflowError, ValueError:  # a date out of range
        columns, about = read(str(path), disable_datetime_conversion=True, **options)
    types: Mapping[str, str] = about.readstat_variable_types
    names = list(columns)

    def load(position: int) -> TableColumn:
        column = column_of(name := names[position], columns[name])
        is_32_bits = types[name] == "float" and column.values is not None
        return column_of(name, np.asarray(column.values, np.float32)) if is_32_bits else column

    return Table(str(path), names, load, np.arange(1, len(columns[names[0]]) + 1))


def _without_empty_rows(table: Table) -> Table:
    """Those at the end are not counted."""
    empty = np.arange(len(table))
    for position in range(len(table.names)):
        if len(empty):
            cells = table.load(position).as_text().gather(empty)
            empty = empty[(cells.str.strip_chars() == "").fill_null(True).to_numpy()]
    is_empty = np.zeros(len(table), bool)
    is_empty[empty] = True
    table = table.without(is_empty, "empty")
    table.left_out["empty"] = int(np.sum(empty < np.flatnonzero(~is_empty).max(initial=0)))
    table.left_out = +table.left_out
    return table


def _refuse_rows_beyond(tables: Sequence[Table], format: Format) -> None:
    last = max(table.rows.max(initial=0) for table in tables)
    if beyond := [row for row in format.skip_rows if row > last > 0]:
        raise InputError(f"{tables[0].name}: there is no row {beyond[0]} to skip; the last is {last}")


def _rows_of_data(table: Table, wanted: Sequence[str], format: Format) -> Table:
    for name in wanted:
        if not table.has(name):
            _refuse_if_long(table, name)
        table.position(name)
    if len(format.skip_rows):
        table = table.without(np.isin(table.rows, list(format.skip_rows)), "skipped")
    if not len(table):
        raise InputError(f"{table.name}: there are no rows of data")
    return table


def _refuse_if_long(table: Table, name: str) -> None:
    for position, column in enumerate(table.names[:100]):
        text = table.load(position).text
        if text is not None and sum(folded(cell) == folded(name) for cell in text.head(_ROWS_SEARCHED)) > 1:
            raise InputError(
                f"{table.name}: there is no column '{name}', but the column '{column}' holds that name. For a long "
                f"file, say {as_typed('name', '', column)}, and name its columns of --value and of the samples' --id"
            )


def _one_below_another(tables: Sequence[Table]) -> Table:
    """With the columns that all have."""
    known = [set(map(folded, table.names)) for table in tables]
    names = [name for name in tables[0].names if name and all(folded(name) in one for one in known)]
    lengths = list(map(len, tables))
    return Table(
        f"{len(tables):,} files",
        names,
        lambda position: joined([table.column(names[position]) for table in tables], lengths),
        np.concatenate([table.rows for table in tables]),
        any(table.point_may_group for table in tables),
        pl.Series([table.name for table in tables]).gather(np.repeat(np.arange(len(tables)), lengths)),
        left_out=sum((table.left_out for table in tables), Counter()),
    )


def _declared(table: Table, wanted: Wanted, format: Format) -> Table:
    names = [*filter(None, table.names), *wanted.variables]
    declared = [*declared_words("na", format.na, names), *declared_words("keep", format.keep, names)]
    return dataclasses.replace(
        table,
        decimal=format.decimal,
        numeric=wanted.numeric,
        declared=declared,
        matches=dict.fromkeys(map(str, declared), 0),
        whole=None,
    )
