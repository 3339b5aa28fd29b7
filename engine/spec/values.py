"""Checking one value of a spec against the annotation of the argument that takes it."""

import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

lazy import pydantic

from rhosim.engine.errors import InputError, nearest
from rhosim.engine.files import DataFile, read_bytes
from rhosim.engine.hashing import sha256
from rhosim.engine.spec.document import Document, Place
from rhosim.engine.steps.arguments import LARGEST_WHOLE, validated

BAD: Any = object()
_WORDING = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text (put it in quotes)",
    "bool_type": "true or false",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "a mapping",
    "greater_than": "above {gt:,.15g}",
    "greater_than_equal": "at least {ge:,.15g}",
    "less_than": "below {lt:,.15g}",
    "less_than_equal": "at most {le:,.15g}",
}


class Checker:
    """Checks values, notes their mistakes in the document, and reads the data files that they name."""

    def __init__(self, document: Document, locate: Callable[[str, Place], Path]) -> None:
        self.document, self.locate = document, locate
        self.files: dict[str, bytes] = {}
        self.paths: dict[Place, Path] = {}
        self.names_as_written: dict[str, str] = {}  # by absolute path, which is what a results folder stores
        self._read: dict[Path, str] = {}

    def check(self, value: object, annotation: object, place: Place) -> Any:
        """The value as its type, or BAD. One that YAML cannot hold, such as a tuple, is converted when it is used."""
        if Path in (annotation, *typing.get_args(annotation)) and annotation != list[Path] and isinstance(value, str):
            return self._data_file(value, place)
        if annotation == list[Path] and isinstance(value, list):
            return [self.check(item, Path, (*place, index)) for index, item in enumerate(value)]
        if isinstance(value, int) and abs(value) > LARGEST_WHOLE and place != ("seed",):
            return self.refuse(place, f"{value} is too large")
        try:
            converted = validated(value, annotation)
        except pydantic.ValidationError as error:
            return self.refuse(place, _complaint(value, error))
        return converted if _is_plain(converted) else value

    def scratch(self) -> Checker:
        """One whose complaints go nowhere."""
        return Checker(Document(""), self.locate)

    def refuse(self, place: Place, message: str) -> Any:
        self.document.complain(place, message)
        return BAD

    def _data_file(self, name: str, place: Place) -> object:
        path = self.paths[place] = self.locate(name, place)
        name = self.names_as_written.setdefault(str(path), name)
        if path not in self._read:
            try:
                content = read_bytes(path)
            except InputError as error:
                return self.refuse(place, str(error))
            self._read[path] = sha256(content)
            self.files[self._read[path]] = content
        return DataFile(name, self._read[path])


def shown(value: object) -> str:
    if value is None:
        return "nothing"
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _is_plain(value: object) -> bool:
    if type(value) is list:
        return all(map(_is_plain, value))
    if type(value) is dict:
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    return value is None or type(value) in (int, float, str, bool)


def _complaint(value: object, error: pydantic.ValidationError) -> str:
    first = error.errors()[0]
    context = first.get("ctx", {})
    if first["type"] == "literal_error":
        choices = [choice.strip("'") for choice in context["expected"].replace(" or ", ", ").split(", ")]
        return f"{shown(value)} is not known; {nearest(value, choices)}"
    if first["type"] not in _WORDING:
        return f"{shown(value)}: {first['msg'].removeprefix('Value error, ')}"
    culprit = value if isinstance(first["input"], list | dict) or not isinstance(value, list | dict) else first["input"]
    message = f"must be {_WORDING[first['type']].format_map(context)}, not {shown(culprit)}"
    if isinstance(value, str) and value.replace(",", "").replace(".", "").lstrip("-").isdigit():
        message += "; write numbers as 0.5 or 1000, with no quotes, comma or leading zero"
    return message
