"""The files whose names can be spelled from the texts in a plugin's source and the values in a spec.

Compiled libraries and other programs read files unseen. A name may be put together in any way, as in
`HERE / "data" / f"{site}.csv"`, so each file near the plugin is asked whether its name is made of those pieces.
"""

import ast
import contextlib
import fnmatch
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.plugins.packages import is_installed

_LONGEST_TEXT, _DEEPEST, _PARENTS = 500, 6, 2
_BETWEEN_PIECES = re.compile(r"[/\\]|\{[^{}]*\}|%[-+0-9.]*[sdfgri]")
Route = tuple[str, ...]  # the names that lead to a file from a folder that needs no spelling


def texts_in_source(bundle: Bundle) -> set[str]:
    nodes = (node for source in bundle.sources.values() for node in ast.walk(ast.parse(source.text)))
    return set(texts_in(node.value for node in nodes if isinstance(node, ast.Constant)))


def texts_in(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, Mapping):
            yield from texts_in([*value.keys(), *value.values()])
        elif isinstance(value, list | tuple):
            yield from texts_in(value)
        elif isinstance(value, float):
            yield from (str(value), f"{value:g}")
        elif isinstance(value, str | int | Path) and len(text := str(value)) <= _LONGEST_TEXT:
            yield text


def pieces_of(texts: Iterable[str]) -> set[str]:
    """With a 0, for numbers that are padded, and each piece in lower case too."""
    words = {word for text in texts for word in (text, *text.split())}
    pieces = {piece for word in words for piece in _BETWEEN_PIECES.split(word)}
    return (pieces | {piece.lower() for piece in pieces} | {"0"}) - {""}


def is_spelled(route: Route, pieces: Collection[str]) -> bool:
    patterns = _patterns_among(pieces)
    return all(_is_spelled(name, pieces, patterns) for name in route)


def named_files(texts: Collection[str], folders: Iterable[Path]) -> dict[str, Route]:
    """By absolute path. The search starts from `folders`, their parents, and the folders that the texts name."""
    pieces, found = pieces_of(texts), dict[str, Route]()
    patterns = _patterns_among(pieces)
    near = {Path(folder) for given in folders for folder in (given, *given.parents[:_PARENTS])}
    named = {os.path.expanduser(os.path.dirname(text.partition("{")[0])) for text in texts}  # noqa: PTH111, PTH120
    named |= {text for text in texts if os.path.isabs(text)}  # noqa: PTH117
    starts = {os.path.normpath(folder / name) for folder in near for name in {"", *named} if name != os.sep}

    def search(folder: str, route: Route) -> None:
        with contextlib.suppress(OSError, ValueError), os.scandir(folder) as entries:
            for entry in entries:
                if not _is_spelled(entry.name, pieces, patterns) or is_installed(entry.path + os.sep):
                    continue
                if entry.is_file() and len(route) < len(found.get(entry.path, range(_DEEPEST + 1))):
                    found[entry.path] = (*route, entry.name)
                elif entry.is_dir() and len(route) < _DEEPEST:
                    search(entry.path, (*route, entry.name))

    for start in sorted(starts):
        search(start, ())
    return found


def _is_spelled(name: str, pieces: Collection[str], patterns: Iterable[str]) -> bool:
    ends = [0]  # of the beginnings of the name that can be spelled
    for end in range(1, len(name) + 1):
        if any(name[start:end] in pieces for start in ends):
            ends.append(end)
    return ends[-1] == len(name) or any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def _patterns_among(pieces: Iterable[str]) -> list[str]:
    """Such as `*.csv`."""
    return [piece for piece in pieces if "*" in piece and "." in piece and piece.strip("*.") and " " not in piece]
