"""R's serialized values as Python's: numbers, arrays, lists, mappings and polars frames."""

import struct
from typing import Any

import numpy as np
lazy import polars as pl

from rhosim.engine.steps.forms.r import encoding as r

_whole = struct.Struct("=i").unpack_from
_LIST_START, _LONE_NUMBER = len(r.HEADER) + 8, struct.pack("=ii", r.REAL, 1)


class NotPlain(TypeError):
    """It holds a function, a formula or some other thing that only R can use."""


def unserialized(content: bytes, with_names: bool = False) -> Any:
    """With `with_names`, a vector that has names becomes a mapping too."""
    return _Reader(content, with_names).value()


class Layouts:
    """Reads many values with names. A list of lone numbers is parsed once, and others like it are only unpacked."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[struct.Struct, tuple[bytes, ...], list[str]]] = {}

    def unserialized(self, content: bytes) -> Any:
        if known := self._known.get(len(content)):
            layout, frames, names = known
            if (parts := layout.unpack(content))[::2] == frames:
                return dict(zip(names, parts[1::2], strict=True))
        value = unserialized(content, with_names=True)
        if isinstance(value, dict) and value and len(content) >= _LIST_START + 16 * len(value):
            rest = len(content) - _LIST_START - 16 * len(value)
            layout = struct.Struct(f"={_LIST_START + 8}sd{'8sd' * (len(value) - 1)}{rest}s")
            frames = layout.unpack(content)[::2]
            flags, count = struct.unpack_from("=ii", content, len(r.HEADER))
            is_list = flags & 0xFF == r.LIST and count == len(value)
            if is_list and all(frame.endswith(_LONE_NUMBER) for frame in frames[:-1]):
                self._known[len(content)] = layout, frames, list(value)
        return value


class _Reader:
    def __init__(self, content: bytes, with_names: bool) -> None:
        self._content, self._at, self._with_names = content, len(r.HEADER), with_names
        self._symbols: list[str | None] = []

    def value(self) -> Any:
        return self._converted(*self._vector())

    def _converted(self, values: Any, attributes: dict[str, Any]) -> Any:
        names = attributes.get("names")
        if values is None or isinstance(values, bytes):
            return values
        if isinstance(values, list):
            if "data.frame" in attributes.get("class", ()):
                return _frame(attributes["names"], values)
            items = [self._converted(*item) for item in values]
            return items if names is None else dict(zip(names, items, strict=True))
        values = _labelled(values, attributes)
        if "dim" in attributes:
            return np.ascontiguousarray(values.reshape(attributes["dim"], order="F"))
        if names is not None and self._with_names:
            return dict(zip(names, values.tolist(), strict=True))
        return values.item() if len(values) == 1 else values.copy()

    def _vector(self) -> tuple[Any, dict[str, Any]]:
        """Its array, bytes, or list of such pairs; and its attributes."""
        kind = (flags := self._integer()) & 0xFF
        if kind == r.NULL:
            return None, {}
        if kind not in (r.REAL, r.INTEGER, r.LOGICAL, r.STRINGS, r.LIST, r.RAW):
            raise NotPlain("it is an R object that Python has nothing like")
        length = self._integer()
        values: Any
        if kind == r.RAW:
            values = self._bytes(length)
        elif kind == r.REAL:
            values = np.frombuffer(self._bytes(8 * length))
        elif kind == r.LIST:
            values = [self._vector() for _ in range(length)]
        elif kind == r.STRINGS:
            values = np.array([self._text() for _ in range(length)], dtype=object)
        else:
            values = np.frombuffer(self._bytes(4 * length), np.int32)
            if (gaps := values == r.MISSING_INTEGER).any():
                values = np.where(gaps, np.nan, values)
            else:
                values = values.astype(bool if kind == r.LOGICAL else np.int64)
        return values, self._attributes() if flags & r.HAS_ATTRIBUTES else {}

    def _attributes(self) -> dict[str, Any]:
        attributes = {}
        while self._integer() & 0xFF == r.PAIRS:
            if (tag := self._integer()) == r.SYMBOL:
                self._symbols.append(self._text())
            name = self._symbols[(tag >> 8) - 1]  # a later use of a symbol has its number
            attributes[str(name)] = self._vector()[0]
        return attributes

    def _text(self) -> str | None:
        flags, length = self._integer(), self._integer()
        return (
            None
            if length < 0
            else self._bytes(length).decode("latin-1" if flags & r.IS_LATIN_1 else "utf-8", "replace")
        )

    def _integer(self) -> int:
        self._at += 4
        return int(_whole(self._content, self._at - 4)[0])

    def _bytes(self, count: int) -> bytes:
        self._at += count
        return self._content[self._at - count : self._at]


def _labelled(values: np.ndarray, attributes: dict[str, Any]) -> np.ndarray:
    """A factor's labels in place of its codes."""
    if "levels" not in attributes:
        return values
    return np.asarray(np.array([None, *attributes["levels"]], dtype=object)[np.nan_to_num(values).astype(int)])


def _frame(names: np.ndarray, columns: list[tuple[Any, dict[str, Any]]]) -> object:
    def series(name: str, values: Any, attributes: dict[str, Any]) -> pl.Series:
        if not isinstance(values, np.ndarray) or (len(attributes.get("dim", ())) > 1 and attributes["dim"][1] > 1):
            raise NotPlain(f"its column '{name}' is a list or a matrix")
        if values.dtype != object and "levels" not in attributes:
            return pl.Series(name, values, nan_to_null=True)
        kind = pl.Enum(attributes["levels"].tolist()) if "levels" in attributes else pl.String
        return pl.Series(name, _labelled(values, attributes).tolist(), kind)

    return pl.DataFrame([series(name, *column) for name, column in zip(names, columns, strict=True)])
