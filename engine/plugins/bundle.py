"""Plugin files and their local imports, read once: these bytes are hashed, sent to the workers and run."""

import ast
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import linecache
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

lazy import ftfy

from rhosim.engine.errors import InputError
from rhosim.engine.files import read_bytes
from rhosim.estimators.scanning.imports import imported_names

MOST_SOURCE_BYTES = 10_000_000
PLUGIN_PREFIX = "rhosim_plugin_"


@dataclass(frozen=True)
class ModuleSource:
    path: str
    text: str
    is_package: bool = False

    @property
    def is_r(self) -> bool:
        return self.path.lower().endswith(".r")


@dataclass(frozen=True)
class Bundle(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Sources by module name. While it is active, importing one of them runs these bytes, not the file's."""

    sources: Mapping[str, ModuleSource]
    # Each run's bundle is its own, so that a worker runs the plugins afresh: the files that they read may have changed.
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def activate(self) -> None:
        """Replace the bundle that was active, and forget the modules of both."""
        for bundle in [self, *(finder for finder in sys.meta_path if isinstance(finder, Bundle))]:
            for name in bundle.sources:
                sys.modules.pop(name, None)
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if not isinstance(finder, Bundle))]

    def plugin_names(self) -> list[str]:
        return [name for name in self.sources if name.startswith(PLUGIN_PREFIX)]

    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if (source := self.sources.get(name)) is None:
            return None
        return importlib.machinery.ModuleSpec(name, self, origin=source.path, is_package=source.is_package)

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        module.__file__ = source.path
        linecache.cache[source.path] = (len(source.text), None, source.text.splitlines(keepends=True), source.path)
        exec(compile(source.text, source.path, "exec"), vars(module))


def read_bundle(plugins: Sequence[Path]) -> Bundle:
    sources: dict[str, ModuleSource] = {}

    def add(name: str, path: Path, root: Path) -> None:
        if name in sources:
            return
        if path.suffix.lower() == ".r":
            sources[name] = ModuleSource(str(path), _text_of(path))
            return
        sources[name], tree = _read_source(path)
        package = name if sources[name].is_package else name.rpartition(".")[0]
        for imported in imported_names(tree, package):
            if (found := _local_module(imported, root)) is not None:
                add(imported, found, root)

    for position, path in enumerate(plugins):
        add(f"{PLUGIN_PREFIX}{position}", path.resolve(), path.resolve().parent)
    return Bundle(sources)


def _text_of(path: Path) -> str:
    return (
        str(ftfy.guess_bytes(read_bytes(path, MOST_SOURCE_BYTES))[0])
        .removeprefix("\ufeff")
        .replace("\r\n", "\n")
        .replace("\r", "\n")
    )


def _read_source(path: Path) -> tuple[ModuleSource, ast.AST]:
    content = b"" if path.is_dir() and path.suffix != ".py" else read_bytes(path, MOST_SOURCE_BYTES)
    try:
        text = importlib.util.decode_source(content)
        return ModuleSource(str(path), text, path.is_dir() or path.stem == "__init__"), ast.parse(text, str(path))
    except (SyntaxError, ValueError) as error:
        line = f":{error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        raise InputError(f"{path}{line}: this is not valid Python: {getattr(error, 'msg', error)}") from None


def _local_module(name: str, root: Path) -> Path | None:
    top, path = name.partition(".")[0], root.joinpath(*name.split("."))
    if top in sys.stdlib_module_names or top == "rhosim":
        return None
    for candidate in (path / "__init__.py", path.with_suffix(".py")):
        if candidate.is_file():
            return candidate
    # A bare folder is a package only if no installed one has its name, as in Python itself.
    installed = importlib.machinery.PathFinder.find_spec(top)
    return path if path.is_dir() and not (installed and installed.origin) else None
