"""Checking one value of a spec against the annotation of the argument that takes it."""

import functools
import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pydantic

from rhosim.engine.errors import InputError, nearest
from rhosim.engine.files import DataFile, read_bytes, sha256
from rhosim.engine.spec.document import Document, Place

BAD: Any = object()
_LARGEST_WHOLE = 2**53
_WORDING = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text (put it in quotes)",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "greater_than": "above {gt:,.15g}",
    "greater_than_equal": "at least {ge:,.15g}",
    "less_than": "below {lt:,.15g}",
    "less_than_equal": "at most {le:,.15g}",
}


class Checker:
    """Checks values, notes their mistakes in the document, and reads the data files that they name."""

    def __init__(self, document: Document, locate: Callable[[str, Place], Path]) -> None:
        self.document, self._locate = document, locate
        self.files: dict[str, bytes] = {}
        self.paths: dict[Place, Path] = {}
        self._read: dict[Path, str] = {}

    def check(self, value: Any, annotation: Any, place: Place) -> Any:
        """The value as its type, or BAD."""
        if Path in (annotation, *typing.get_args(annotation)) and annotation != list[Path] and isinstance(value, str):
            return self._data_file(value, place)
        if annotation == list[Path] and isinstance(value, list):
            return [self.check(item, Path, (*place, index)) for index, item in enumerate(value)]
        if isinstance(value, int) and abs(value) > _LARGEST_WHOLE and place != ("seed",):
            return self.refuse(place, f"{value} is too large")
        if (adapter := _adapter(annotation)) is None:
            return value
        try:
            return adapter.validate_python(_whole_numbers(value), strict=True)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            wanted = _WORDING.get(first["type"], "").format_map(first.get("ctx", {}))
            if first["type"] == "literal_error":
                choices = [choice.strip("'") for choice in first["ctx"]["expected"].replace(" or ", ", ").split(", ")]
                return self.refuse(place, f"{shown(value)} is not known; {nearest(value, choices)}")
            comma = isinstance(value, str) and value.replace(",", "").replace(".", "").lstrip("-").isdigit()
            hint = "; write numbers as 0.5 or 1000, with no quotes, comma or leading zero" if comma else ""
            message = f"must be {wanted}, not {shown(value)}" if wanted else f"{shown(value)}: {first['msg']}"
            return self.refuse(place, message + hint)

    def refuse(self, place: Place, message: str) -> Any:
        self.document.complain(place, message)
        return BAD

    def _data_file(self, name: str, place: Place) -> Any:
        path = self.paths[place] = self._locate(name, place)
        if path not in self._read:
            try:
                content = read_bytes(path)
            except InputError as error:
                return self.refuse(place, str(error))
            self._read[path] = sha256(content)
            self.files[self._read[path]] = content
        return DataFile(name, self._read[path])


def shown(value: Any) -> str:
    text = "nothing" if value is None else str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _whole_numbers(value: Any) -> Any:
    """1e6 is a whole number to anything that wants one; what wants a float takes it back."""
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_WHOLE else value


def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any] | None:
    """None where the annotation says nothing that a YAML value could be held to."""
    try:
        return _cached_adapter(annotation)
    except (pydantic.PydanticUserError, TypeError):
        return None


@functools.cache
def _cached_adapter(annotation: Any) -> pydantic.TypeAdapter[Any] | None:
    if annotation in (inspect.Parameter.empty, Any) or isinstance(annotation, str):
        return None
    if tuple in (annotation, typing.get_origin(annotation)):
        return None
    return pydantic.TypeAdapter(annotation)
