"""The user's files on which a study's parts depend. They are stored with each part, and checked before it is reused."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from rhosim.engine.errors import RunError
from rhosim.engine.hashing import sha256
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.plugins.named import Route, SourceTexts, is_spelled, named_files, pieces_of, texts_in
from rhosim.engine.plugins.opened import ABSENT, Opened, file_digest

OUTPUT = "written by a step"
_EMPTY = sha256(b"")


class InputFiles:
    """`digests` has each file's hash, or OUTPUT, by its name: relative to the first plugin, so a study can be moved.

    `texts` are those of the steps' sources, and `values` those of all parameters and options.
    """

    def __init__(self, bundle: Bundle, texts: SourceTexts, values: Iterable[object]) -> None:
        paths = [Path(source.path) for source in bundle.sources.values()]
        self._folder = paths[0].parent if paths else Path.cwd()
        self._sources = {os.path.normpath(path) for path in paths}
        self._texts = texts
        self._named: dict[str, Route] = {}
        if paths:
            folders = {Path.cwd(), *(path.parent for path in paths)}
            found = named_files(self._texts, set(texts_in(values)), folders)
            self._named = {self._name(path): route for path, route in found.items() if path not in self._sources}
        self.digests = {name: file_digest(self._path(name)) for name in self._named}
        to_write = pieces_of(self._texts.of_writing)
        self._written = {name for name, route in self._named.items() if to_write and is_spelled(route[-1:], to_write)}

    def as_text(self) -> str:
        return json.dumps(self.digests, sort_keys=True)

    def changed_since(self, stored: Mapping[str, str]) -> list[str]:
        return [name for name, digest in stored.items() if digest not in (OUTPUT, file_digest(self._path(name)))]

    def new_since(self, stored: Mapping[str, str]) -> list[Route]:
        """The named files that were not there then, or were not named."""
        return [route for name, route in self._named.items() if name not in stored]

    def names_any(self, routes: Iterable[Route], values: Iterable[object]) -> bool:
        """Whether the texts of one series, in its sources, parameters and options, name one of the files."""
        pieces = pieces_of(texts_in(values))
        return any(is_spelled(route, pieces) for route in routes)

    def adopt(self, stored: Mapping[str, str]) -> None:
        """Take on what reused parts depend on, since this run's results will too."""
        self.digests |= {
            name: digest for name, digest in stored.items() if digest == OUTPUT or name not in self.digests
        }

    def meet(self, opened: Opened) -> None:
        """Take on what a worker has seen."""
        for path in opened.written:
            self._written.add(name := self._name(path))
            # One that is written only once, as a cache is, may be read by a later run.
            self.digests.setdefault(name, file_digest(path))
        self.digests |= dict.fromkeys(map(self._name, opened.appended), OUTPUT)
        for path, digest in opened.read.items():
            if path not in self._sources and self.digests.setdefault(name := self._name(path), digest) != digest:
                self._has_changed(name)

    def meet_in_rehearsal(self, opened: Opened) -> None:
        """A file that changes while steps are tried is theirs, though another program may have written it."""
        written = self._written | set(map(self._name, opened.written))
        self._written.update(map(self._name, opened.read), self.digests)
        self.meet(opened)
        self.check()
        self._written = written

    def check(self) -> None:
        """Raises RunError if a file has changed. One that was empty or has gone cannot have misled a step."""
        for name, digest in list(self.digests.items()):
            now = OUTPUT if digest == OUTPUT else file_digest(self._path(name))
            if now == ABSENT and name in self._written:
                del self.digests[name]
            elif now not in (digest, ABSENT) and (digest != _EMPTY or name in self._written):
                self._has_changed(name)

    def _has_changed(self, name: str) -> None:
        if name not in self._written and self.digests[name] != OUTPUT:
            raise RunError(f"{self._path(name)} changed during the run, or differs between machines; run it again")
        self.digests[name] = OUTPUT

    def _name(self, path: str) -> str:
        return Path(path).relative_to(self._folder).as_posix() if Path(path).is_relative_to(self._folder) else path

    def _path(self, name: str) -> str:
        return str(self._folder / name)
