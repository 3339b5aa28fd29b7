"""A spec's YAML as plain data, with the line of every value. No tag is honoured, so reading runs no code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from rhosim.engine.errors import NOT_IN_THE_LOCALE, InputError

MOST_BYTES = 2_000_000
MOST_VALUES = 500_000  # with aliases expanded
DEEPEST = 20

Place = tuple[str | int, ...]
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
# As in YAML 1.2, 1e6 is a number and `no` is text. A leading zero makes text too, so [1,000] is not 1 and 0.
_WHOLE = re.compile(r"[-+]?(0|[1-9](_?\d){0,30})", re.ASCII)
_DECIMAL = re.compile(r"[-+]?((0|[1-9](_?\d)*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_INFINITY = re.compile(r"[-+]?\.inf", re.IGNORECASE)


@dataclass
class Document:
    """Plain data, and the mistakes found in it so far."""

    source: str
    data: Any = None
    origins: dict[Place, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def complain(self, place: Place, message: str) -> None:
        self.problems.append(self.complaint(place, message))

    def complaint(self, place: Place, message: str) -> str:
        known = (self.origins[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.origins)
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")
        return ": ".join(filter(None, (next(known, self.source), path, message)))

    def refuse_if_wrong(self) -> None:
        if self.problems:
            raise InputError(*self.problems)

    def override(self, path: str, value: object, origin: str) -> None:
        """Set the value at a dotted path, as `--set` does."""
        place, parent = tuple(path.split(".")), self.data
        for depth, key in enumerate(place):
            if isinstance(parent, list) and place[:depth] == ("estimators",) and all(type(n) is str for n in parent):
                parent = self.data["estimators"] = dict.fromkeys(parent)
            if not isinstance(parent, dict):
                raise InputError(f"{origin}: {'.'.join(place[:depth]) or 'the spec'} is not a mapping")
            if depth < len(place) - 1:
                parent[key] = {} if parent.get(key) is None else parent[key]
                parent = parent[key]
        parent[place[-1]] = value
        self.origins = {known: line for known, line in self.origins.items() if known[: len(place)] != place}
        self.origins[place] = origin


def parse(content: bytes | str, source: str) -> Document:
    document = Document(source)
    try:
        events = yaml.parse(content, Loader=yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader)
        builder, documents = _Builder(document, events), 0
        for event in events:
            if isinstance(event, yaml.NodeEvent) and (value := builder.build(event, ())) is not None:
                document.data, documents = value, documents + 1
        if documents > 1:
            raise InputError(f"{source}: a spec is one YAML document, and this has {documents} (see its `---` lines)")
    except UnicodeEncodeError:  # an argument of the command that Python could not decode
        raise InputError(f"{source}: {NOT_IN_THE_LOCALE}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = _invisible_cause(content, line)
        raise InputError(
            *document.problems, f"{source}:{line}: this is not valid YAML: {error.problem}{hint}"
        ) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{source}: byte {error.position} is not text ({error.reason}); save it as UTF-8") from None
    return document


def _invisible_cause(content: bytes | str, line: int) -> str:
    lines = (content.encode() if isinstance(content, str) else content).splitlines()[:line]
    if spaced := [number for number, text in enumerate(lines, 1) if "\u00a0".encode() in text]:
        return f" (line {spaced[-1]} has a no-break space; type a plain one)"
    return " (indent with spaces, not tabs)" if b"\t" in b"".join(lines[-1:]) else ""


class _Builder:
    def __init__(self, document: Document, events: Iterator[yaml.Event]) -> None:
        self.document, self.events = document, events
        self.anchors: dict[str, tuple[object, int]] = {}
        self.values = 0

    def build(self, event: Any, place: Place) -> object:
        origin, before = self._origin(event), self.values
        self.document.origins.setdefault(place, origin)
        alias = isinstance(event, yaml.AliasEvent)
        if alias and event.anchor not in self.anchors:
            raise InputError(f"{origin}: the alias *{event.anchor} has no finished anchor before it")
        self.values += self.anchors[event.anchor][1] if alias else 1
        if self.values > MOST_VALUES:
            raise InputError(f"{origin}: the spec has over {MOST_VALUES:,} values, counting what its aliases expand to")
        if len(place) > DEEPEST:
            raise InputError(f"{origin}: the spec is nested more than {DEEPEST} deep")
        if alias:
            return self._copy(self.anchors[event.anchor][0], place, origin)
        if event.tag not in (None, "!"):
            raise InputError(f"{origin}: YAML tags such as {event.tag} are not allowed in a spec")
        value: object
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.build(item, (*place, index)) for index, item in enumerate(self._children())]
        else:
            value = self._mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def _mapping(self, place: Place) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise InputError(f"{self._origin(key)}: a key must be plain text")
            here = (*place, key.value)
            first, self.document.origins[here] = self.document.origins.get(here), self._origin(key)
            if key.value in mapping:
                self.document.complain(here, f"this key is repeated; it is first at {first}")
            mapping[key.value] = self.build(next(self.events), here)
        return _merged(mapping)

    def _copy(self, value: object, place: Place, origin: str) -> object:
        if len(place) > DEEPEST:
            raise InputError(f"{origin}: the spec is nested more than {DEEPEST} deep")
        if isinstance(value, dict):
            return {key: self._copy(item, (*place, key), origin) for key, item in value.items()}
        return [self._copy(item, (*place, 0), origin) for item in value] if isinstance(value, list) else value

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _origin(self, event: Any) -> str:
        return f"{self.document.source}:{event.start_mark.line + 1}"


def _merged(mapping: dict[str, object]) -> dict[str, object]:
    """With what `<<` brings in. As in YAML 1.1, its own keys come first, and then those of the earlier mappings."""
    given = mapping.get("<<")
    others: list[Any] = given if isinstance(given, list) else [given]
    if not all(isinstance(other, dict) for other in others):
        return mapping
    merged: dict[str, object] = {}
    for other in others:
        merged |= {key: value for key, value in other.items() if key not in merged}
    return merged | {key: value for key, value in mapping.items() if key != "<<"}


def _scalar(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number = text.replace("−", "-")  # the minus sign of a value pasted from a paper
    if _WHOLE.fullmatch(number):
        return int(number)
    if _INFINITY.fullmatch(number):
        return float(number.replace(".", ""))
    return float(number) if _DECIMAL.fullmatch(number) else text
