"""Python's values in R's binary serialization, version 2, as "R Internals" describes it."""

import enum
import os
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

SYMBOL, PAIRS, TEXT, LOGICAL, INTEGER, REAL, STRINGS, LIST, RAW, NULL, REFERENCE = (
    1,
    2,
    9,
    10,
    13,
    14,
    16,
    19,
    24,
    254,
    255,
)
IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG = 1 << 8, 1 << 9, 1 << 10
IS_LATIN_1, IS_UTF_8 = 1 << 14, 1 << 15
MISSING_INTEGER = -(2**31)
HEADER = b"B\n" + struct.pack("=3i", 2, 0x040000, 0x020300)
_one, _two = struct.Struct("=i").pack, struct.Struct("=2i").pack


def serialized(value: object) -> bytes:
    """Raises TypeError for what R has nothing like."""
    return HEADER + _encoded(value)


def _encoded(value: Any) -> bytes:
    if type(value) is np.ndarray and value.dtype.kind != "O":
        return _array(value)
    if value is None:
        return _one(NULL)
    if isinstance(value, bytes):
        return _two(RAW, len(value)) + value
    if isinstance(value, enum.Enum):
        return _encoded(value.value)
    if isinstance(value, str | os.PathLike):
        return _strings([os.fspath(value)])
    if isinstance(value, int | float | np.number | np.bool_):
        return _array(np.array([value], bool if isinstance(value, bool | np.bool_) else float))
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        named = value if isinstance(value, Mapping) else value._asdict()
        return _list(list(map(_encoded, named.values())), names=_strings(list(map(str, named))))
    if hasattr(value, "columns"):
        names, rows = (
            _strings(list(map(str, value.columns))),
            _array(np.array([MISSING_INTEGER, -len(value)], np.int32)),
        )
        attributes = {"names": names, "class": _strings(["data.frame"]), "row.names": rows}
        return _list([_column(value[name]) for name in value.columns], **attributes)
    if hasattr(value, "to_list"):
        return _column(value)
    if np.ma.isMA(value):
        return _array(np.ma.filled(value.astype(float), np.nan))
    if isinstance(value, list | tuple | range | np.ndarray):
        return _sequence(list(value))
    raise TypeError(f"a {type(value).__name__} cannot be given to R")


def _sequence(items: list[Any]) -> bytes:
    """A vector if they are all of a kind, with NA for None."""
    known = [item for item in items if item is not None]
    if known and all(isinstance(item, str) for item in known):
        return _strings(items)
    if known and all(isinstance(item, bool | np.bool_) for item in known):
        return _vector(LOGICAL, np.array([MISSING_INTEGER if item is None else item for item in items], np.int32))
    if all(isinstance(item, int | float | np.number) for item in known):
        return _array(np.array(items, float))
    return _list(list(map(_encoded, items)))


def _column(series: Any) -> bytes:
    """Of pandas or polars. Categories become a factor."""
    kind = series.dtype
    if (
        not (hasattr(kind, "categories") or str(kind) == "Categorical")
        and (array := series.to_numpy()).dtype.kind in "fiub"
    ):
        return _array(array)
    items = series.astype(object).where(series.notna(), None).tolist() if hasattr(series, "notna") else series.to_list()
    if not str(kind).lower().startswith(("categor", "enum")):
        return _sequence(items)
    levels = sorted(set(items) - {None}) if str(kind).startswith("Categorical") else list(kind.categories)
    codes = {level: code for code, level in enumerate(levels, 1)}
    kinds = ["ordered", "factor"] if getattr(kind, "ordered", False) else ["factor"]
    attributes = {"levels": _strings(list(map(str, levels))), "class": _strings(kinds)}
    return _vector(INTEGER, np.array([codes.get(item, MISSING_INTEGER) for item in items], np.int32), **attributes)


def _array(array: np.ndarray) -> bytes:
    attributes = {"dim": _array(np.array(array.shape, np.int32))} if array.ndim > 1 else {}
    flat, kind = array.ravel("F"), array.dtype.kind
    if kind == "U":
        return _strings(flat.tolist(), **attributes)
    if kind not in "fiub":
        raise TypeError(f"an array of {array.dtype} cannot be given to R")
    if kind == "b" or array.dtype == np.int32:
        return _vector(LOGICAL if kind == "b" else INTEGER, flat.astype(np.int32), **attributes)
    return _vector(REAL, flat.astype(float, copy=False), **attributes)  # R's integers would overflow


def _vector(kind: int, values: np.ndarray, **attributes: bytes) -> bytes:
    return _with_attributes(kind, len(values), values.tobytes(), attributes)


def _strings(texts: Sequence[str | None], **attributes: bytes) -> bytes:
    return _with_attributes(STRINGS, len(texts), b"".join(map(_text, texts)), attributes)


def _text(text: str | None) -> bytes:
    if text is None:
        return _two(TEXT, -1)
    return _two(TEXT | IS_UTF_8, len(content := text.encode())) + content


def _list(items: Sequence[bytes], **attributes: bytes) -> bytes:
    return _with_attributes(LIST, len(items), b"".join(items), attributes)


def _with_attributes(kind: int, length: int, content: bytes, attributes: Mapping[str, bytes]) -> bytes:
    if not attributes:
        return _two(kind, length) + content
    pairs = (_two(PAIRS | HAS_TAG, SYMBOL) + _text(name) + value for name, value in attributes.items())
    return (
        _two(kind | HAS_ATTRIBUTES | IS_OBJECT * ("class" in attributes), length)
        + content
        + b"".join(pairs)
        + _one(NULL)
    )
