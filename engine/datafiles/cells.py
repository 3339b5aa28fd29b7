"""One column of a user's table, with each cell of the type that its source gave it."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rhosim.engine.errors import InputError
from rhosim.estimators.jit import Floats, Integers

_PLAIN_NUMBERS = {float, int, bool, type(None), np.float64, np.int64}
_LARGEST_WHOLE = 2**53  # longer identifiers stay apart as text


class TableColumn(NamedTuple):
    """`values` has the cells that were stored as numbers, and NaN for the rest. Either field may be absent.

    A workbook gives both for a number. `order` lists the categories of a column that has ordered ones.
    """

    values: Floats | None
    text: pl.Series | None
    order: Sequence[str] = ()
    is_categorical: bool = False  # by its type, even if the categories are numbers

    def take(self, places: Integers) -> TableColumn:
        values = None if self.values is None else self.values[places]
        return self._replace(values=values, text=None if self.text is None else self.text.gather(places))

    def as_text(self) -> pl.Series:
        if self.values is None and self.text is not None:
            return self.text
        written = pl.Series(self.values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
        return written if self.text is None else self.text.fill_null(written)


def column_of(name: str, cells: Any) -> TableColumn:
    """From a list, an array, or a series of pandas or polars."""
    if isinstance(cells, pl.Series):
        return _of_polars(cells)
    if hasattr(cells, "isna"):
        return _of_pandas(name, cells)
    array = np.asarray(cells) if hasattr(cells, "dtype") else np.array(cells, dtype=object)
    if array.ndim != 1:
        raise InputError(f"{name} must be one-dimensional, not of shape {array.shape}")
    if np.ma.isMA(cells):
        return _of_polars(_series_of(array).set(pl.Series(np.ma.getmaskarray(cells)), None))
    return _of_polars(_series_of(array))


def _of_pandas(name: str, cells: Any) -> TableColumn:
    if cells.ndim != 1:
        raise InputError(f"{name} must be one column, not {cells.shape[1]}")
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiub":
        return _of_polars(pl.Series(np.asarray(cells)))
    if cells.dtype.kind == "f":
        return _of_polars(pl.Series(cells.to_numpy(f"f{cells.dtype.itemsize}", na_value=np.nan)))
    items = np.where(cells.isna(), np.array(None), cells.astype(object))
    order = list(map(str, cells.dtype.categories)) if getattr(cells.dtype, "ordered", False) else ()
    return _of_polars(_series_of(items))._replace(order=order, is_categorical=cells.dtype.name == "category")


def _series_of(array: np.ndarray) -> pl.Series:
    if array.dtype.kind in "fiub":
        return pl.Series(array)
    items = array.tolist()
    kinds = set(map(type, items))
    if kinds <= _PLAIN_NUMBERS and not any(type(item) is int and abs(item) > _LARGEST_WHOLE for item in items):
        return pl.Series(np.array(items, dtype=float))
    if not kinds <= {str, type(None)}:
        items = [None if item is None or (type(item) is float and np.isnan(item)) else str(item) for item in items]
    return pl.Series(items, dtype=pl.String)


def _of_polars(cells: pl.Series) -> TableColumn:
    kind = cells.dtype
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        return TableColumn(None, pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String))
    if kind.is_temporal():
        return TableColumn(None, cells.dt.to_string())
    if kind == pl.Float32:  # as it was typed, so that 0.7 still equals a ceiling of 0.7
        return TableColumn(cells.cast(pl.String).cast(pl.Float64).to_numpy(), None)
    if kind.is_numeric() or kind == pl.Boolean:
        values = cells.cast(pl.Float64).to_numpy()
        if not (kind.is_integer() and (abs(values) >= _LARGEST_WHOLE).any()):
            return TableColumn(values, None)
    order = kind.categories.to_list() if isinstance(kind, pl.Enum) else ()
    return TableColumn(None, cells.cast(pl.String), order, isinstance(kind, pl.Enum | pl.Categorical))


def joined(columns: Sequence[TableColumn], lengths: Sequence[int]) -> TableColumn:
    """One below another."""
    values, texts = [], []
    for column, length in zip(columns, lengths, strict=True):
        values.append(np.full(length, np.nan) if column.values is None else column.values)
        texts.append(pl.Series([], dtype=pl.String).clear(length) if column.text is None else column.text)
    has_values = any(column.values is not None for column in columns)
    whole = TableColumn(np.concatenate(values) if has_values else None, pl.concat(texts, rechunk=True))
    return whole._replace(is_categorical=all(column.is_categorical for column in columns))


def folded(text: object) -> str:
    """The same whatever its case, its spacing, and the way that its accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).lower().split())


def is_ascii(texts: pl.Series) -> bool:
    return bool(texts.str.len_bytes().sum() == texts.str.len_chars().sum())


def each_folded(texts: pl.Series) -> pl.Series:
    texts = texts if is_ascii(texts) else texts.str.normalize("NFKC")
    return texts.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()


def plain(labels: pl.Series) -> pl.Series:
    """Without case or spaces, and with a whole number written in one way. 1.1 and 1.10 may be different names."""
    return each_folded(labels).str.replace_all(" ", "").str.replace(r"^(-?)\+?0*(\d+)(\.0+|,0{1,2})?$", "${1}${2}")


def distinct(texts: pl.Series) -> tuple[pl.Series, Integers]:
    """The different texts in the order of their first use, and which of them each one is. A gap counts as one."""
    kinds = texts.unique(maintain_order=True)
    if len(kinds) < 2:
        return kinds, np.zeros(len(texts), np.int64)
    codes = texts.replace_strict(kinds, pl.Series(np.arange(len(kinds))), return_dtype=pl.Int64)
    return kinds, codes.to_numpy(writable=True)
