"""The top-level functions of a plugin in R."""

import contextlib
import inspect
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from rhosim.engine.hashing import digest
from rhosim.engine.steps.forms.r.session import Session
from rhosim.engine.steps.watch import watch
from rhosim.estimators.scanning.outline import Item


class DefaultInR(str):
    """The text of a default that R is left to work out."""


@dataclass(eq=False)
class RFile:
    """`versions` are those of R and of the packages that it names. `run` is new each time that a spec is read."""

    path: str
    text: str
    outline: list[Item]
    versions: Mapping[str, str]
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def versions_behind(self, packages: Collection[str]) -> dict[str, str]:
        return {"R": self.versions["R"]} | {f"the package {name}": self.versions[name] for name in packages}

    def session(self) -> Session:
        """Each run has a new R, and each copy of the study a newly loaded plugin."""
        loaded, session = _sessions.get(self.path, (None, None))
        if session is None or loaded is not self or not session.is_alive:
            with watch.paused():
                if session and loaded and loaded.run != self.run:
                    session.close()
                session = session if session and session.is_alive else Session(self.path)
                _sessions.pop(self.path, None)
                packages = [name for name in self.versions if name != "R"]
                session.ask("load", path=self.path, text=self.text, packages=packages)
                _sessions[self.path] = self, session
                while len(_sessions) > _MOST_SESSIONS:
                    _sessions.pop(next(iter(_sessions)))[1].close()
        return session


_MOST_SESSIONS = 8
_sessions: dict[str, tuple[RFile, Session]] = {}


class RFunction:
    """It stands where a Python function would, but only its form can call it."""

    def __init__(self, file: RFile, name: str, arguments: dict[str, inspect.Parameter]) -> None:
        self.file, self.__name__, self.declared_arguments = file, name, arguments

    def __call__(self) -> None:
        raise TypeError(f"{self.__name__} is a function in R")


def functions_in(path: str, text: str) -> dict[str, RFunction]:
    """Raises InputError if R is not there, or the file does not run."""
    with contextlib.closing(Session(path)) as session:
        described = session.ask("describe", path=path, text=text)
    items = [_item(position, **item) for position, item in enumerate(described["items"] or ())]
    file = RFile(path, text, items, described["versions"])
    return {name: RFunction(file, name, _arguments(formals)) for name, formals in dict(described["functions"]).items()}


def undotted(name: str) -> str:
    """In an outline a dot leads into a module, and in R it is a letter."""
    return name.replace(".", "·")


def _item(
    position: int, name: str, text: str, is_optional: bool, names: list[str], texts: list[str], packages: list[str]
) -> Item:
    return Item(
        undotted(name), digest(text), is_optional, list(map(undotted, names + texts)), position, packages, "", texts
    )


def _arguments(formals: Mapping[str, Any] | list[Any]) -> dict[str, inspect.Parameter]:
    def default(kind: str, value: Any = None) -> object:
        return {"none": inspect.Parameter.empty, "value": value, "text": DefaultInR(value)}[kind]

    return {
        name: inspect.Parameter("in_r", inspect.Parameter.KEYWORD_ONLY, default=default(**described))
        for name, described in dict(formals).items()
        if name != "..."
    }
