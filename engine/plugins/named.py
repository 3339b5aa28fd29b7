"""The files whose names can be spelled from the texts in a plugin's source and the values in a spec.

Compiled libraries and other programs read files unseen. A name may be put together in any way, as in
`HERE / "data" / f"{site}.csv"`, so each file near the plugin is asked whether its name is made of those pieces.
"""

import ast
import contextlib
import fnmatch
import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.plugins.packages import is_installed
from rhosim.estimators.scanning.reach import Reach

_LONGEST_TEXT, _DEEPEST, _PARENTS = 500, 6, 2
_BETWEEN_PIECES = re.compile(r"[/\\]|\{[^{}]*\}|%[-+0-9.]*[sdfgri]")
_DIGITS = set("0123456789")
_MOST_IN_A_FOLDER = 10_000
_WRITES = re.compile(r"write|to_|save|sink_|dump|tofile")
_READS = re.compile(r"read|scan|load|open|Path|join|glob|listdir")
Route = tuple[str, ...]  # the names that lead to a file from a folder that needs no spelling


class SourceTexts(NamedTuple):
    """Those of the sources, but for docstrings; and those that stand in a path, or in a call that writes."""

    every: set[str]
    of_paths: set[str]
    of_writing: set[str]


def texts_in_source(bundle: Bundle, reaches: Iterable[Reach]) -> SourceTexts:
    """Of the statements reached; with their files' stems, as in `Path(__file__).with_suffix(".csv")`."""
    texts = SourceTexts(set(), set(), set())
    reached: dict[str, set[int]] = defaultdict(set)
    for module, item in (pair for reach in reaches for pair in reach.items()):
        reached[module].add(item.statement)
        texts.every.update(item.mentions if bundle.sources[module].is_r else ())
    for module, positions in reached.items():
        texts.every.add(Path((source := bundle.sources[module]).path).stem)
        statements = [] if source.is_r else [_statements(source.text)[position] for position in positions]
        nodes = [node for statement in statements for node in ast.walk(statement)]
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts.every.update(texts_in(n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings))
        for node in nodes:
            called = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
            if _WRITES.match(called):
                texts.of_writing.update(_texts_under(node))
            elif _READS.match(called) or isinstance(getattr(node, "op", None), ast.Div):
                texts.of_paths.update(_texts_under(node))
    return texts


@functools.lru_cache(maxsize=64)
def _statements(text: str) -> list[ast.stmt]:
    return ast.parse(text).body


def _texts_under(node: ast.AST) -> Iterator[str]:
    return (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant) and isinstance(inner.value, str))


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
    """With the digits, for numbers that are counted or padded, and each piece in lower case too."""
    words = {word for text in texts for word in (text, *text.split())}
    pieces = {piece for word in words for piece in _BETWEEN_PIECES.split(word)}
    return (pieces | {piece.lower() for piece in pieces} | _DIGITS) - {""}


def is_spelled(route: Route, pieces: Collection[str]) -> bool:
    patterns = _patterns_among(pieces)
    return all(_is_spelled(name, pieces, patterns) for name in route)


def named_files(source: SourceTexts, values: set[str], folders: Collection[Path]) -> dict[str, Route]:
    """By absolute path. The search starts from `folders`, their parents, and the folders that the texts name."""
    texts = source.every | values
    search = _Search(pieces_of(texts), pieces_of(source.of_paths) - _DIGITS)
    parents = {parent for folder in folders for parent in folder.parents[:_PARENTS]}
    named = {os.path.expanduser(os.path.dirname(text.partition("{")[0])) for text in texts}  # noqa: PTH111, PTH120
    named |= {text for text in texts if os.path.isabs(text)}  # noqa: PTH117
    starts = {os.path.normpath(folder / name) for folder in {*folders, *parents} for name in {"", *named} - {os.sep}}
    for start in sorted(starts):
        search.look_in(start, (), takes_patterns=Path(start) not in parents - set(folders))
    return {path: route for path, route in search.found.items() if not _is_our_output(path)}


class _Search:
    """A folder that stands in a path, and in which no file is spelled, is taken to be read whole."""

    def __init__(self, pieces: set[str], folder_names: set[str]) -> None:
        self.found: dict[str, Route] = {}
        self._pieces, self._patterns, self._folder_names = pieces, _patterns_among(pieces), folder_names

    def look_in(self, folder: str, route: Route, takes_patterns: bool = True) -> bool:
        """Returns whether it has found any file."""
        try:
            entries = [entry for entry in os.scandir(folder) if not is_installed(entry.path + os.sep)]
        except OSError, ValueError:
            return False
        has_deeper = False
        for entry in entries:
            if len(route) < _DEEPEST and _is_spelled(entry.name, self._pieces, ()) and entry.is_dir():
                inner = (*route, entry.name)
                has_deeper |= self.look_in(entry.path, inner) or self._take_whole(entry, inner)
        # A pattern such as *.csv is meant for the deepest folder that is named.
        patterns = self._patterns if takes_patterns and not has_deeper else []
        files = [entry for entry in entries if _is_spelled(entry.name, self._pieces, patterns) and entry.is_file()]
        for entry in files:
            self._take(entry.path, (*route, entry.name))
        return has_deeper or bool(files)

    def _take_whole(self, folder: os.DirEntry[str], route: Route) -> bool:
        if folder.name not in self._folder_names:
            return False
        files = list(itertools.islice(filter(Path.is_file, Path(folder).rglob("[!.]*")), _MOST_IN_A_FOLDER + 1))
        if len(files) > _MOST_IN_A_FOLDER or any(file.name == "manifest.json" for file in files):  # results, say
            return False
        for file in files:
            if file.suffix != ".pyc":
                self._take(str(file), route)
        return bool(files)

    def _take(self, path: str, route: Route) -> None:
        self.found[path] = min(self.found.get(path, route), route, key=len)


def _is_our_output(path: str) -> bool:
    """Whether standard output or standard error goes there."""
    with contextlib.suppress(OSError):
        return any(os.path.samestat(Path(path).stat(), os.fstat(descriptor)) for descriptor in (1, 2))
    return False


def _is_spelled(name: str, pieces: Collection[str], patterns: Iterable[str]) -> bool:
    ends = {0}  # of the beginnings of the name that can be spelled
    for start in range(len(name)):
        if start in ends:
            ends.update([end for end in range(start + 1, len(name) + 1) if name[start:end] in pieces])
    return len(name) in ends or any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def _patterns_among(pieces: Iterable[str]) -> list[str]:
    """Such as `*.csv`."""
    return [piece for piece in pieces if "*" in piece and "." in piece and piece.strip("*.") and " " not in piece]
