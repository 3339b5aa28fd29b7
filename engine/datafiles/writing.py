"""Tables as CSV, in which a spreadsheet finds no formula."""

import polars as pl

_LIKE_A_FORMULA = r"^\s*[=+@-]|^[\t\r]"
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def csv_of(frame: pl.DataFrame, header: bool = True) -> bytes:
    """Text that begins as a formula would gains an apostrophe, which marks it as text."""
    lists = pl.selectors.list().list.eval(pl.element().cast(pl.String)).list.join(" ")
    frame = frame.with_columns(lists).cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})
    names = _as_text(pl.Series(frame.columns, dtype=pl.String))
    columns = (_as_text(column) if column.dtype == pl.String else column for column in frame)
    return pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(include_header=header).encode()


def _as_text(cells: pl.Series) -> pl.Series:
    is_risky = cells.str.contains(_LIKE_A_FORMULA) & ~cells.str.contains(f"^{_NUMBER}( {_NUMBER})*$")
    return ("'" + cells).zip_with(is_risky.fill_null(False), cells) if is_risky.any() else cells
