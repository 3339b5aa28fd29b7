"""What a plugin's results depend on besides its own source: the files that it reads and the packages it imports."""

import ast
import contextlib
import functools
import importlib.metadata
import importlib.util
import os
import site
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rhosim.engine.files import read_bytes, sha256
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.steps.streams import digest
from rhosim.estimators.imports import imported_names

_watchers: list[set[Path]] = []
_DATA = (
    ".csv",
    ".tsv",
    ".parquet",
    ".feather",
    ".arrow",
    ".xlsx",
    ".xls",
    ".npy",
    ".npz",
    ".h5",
    ".sav",
    ".dta",
    ".py",
)
_NOT_DATA = (".py", ".pyc", ".nbi", ".nbc")


@contextlib.contextmanager
def files_read() -> Iterator[set[Path]]:
    """Collect the data files that Python opens for reading meanwhile, other than its own and its libraries'."""
    _install_audit_hook()
    opened: set[Path] = set()
    _watchers.append(opened)
    try:
        yield opened
    finally:
        _watchers.pop()
        opened -= {
            path
            for path in opened
            if path.suffix in _NOT_DATA
            or path.parent.suffix in (".egg-info", ".dist-info")
            or not path.is_file()
            or _is_installed(path)
        }


def input_digests(bundle: Bundle, opened: set[Path], values: Iterable[Any]) -> list[str]:
    """`opened` are the files seen to be read. Compiled code reads unseen, so a data file also counts if it is named,
    in the sources or among the `values` of arguments."""
    trees = [ast.parse(source.text) for source in bundle.sources.values()]
    literals = [node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    names = {
        v for v in (*literals, *values) if isinstance(v, Path) or (isinstance(v, str) and v.lower().endswith(_DATA))
    }
    folders = {Path.cwd(), *(Path(source.path).parent for source in bundle.sources.values())}
    named = {folder / name for name in names for folder in folders if os.path.isfile(folder / name)}  # noqa: PTH113
    files = sorted({sha256(read_bytes(path)) for path in opened | named})
    return [*files, *_package_versions(trees, {"rhosim", "__main__", *bundle.sources, *sys.stdlib_module_names})]


def _package_versions(trees: list[ast.Module], seen: set[str]) -> Iterator[str]:
    """An installed package's version. Of one that its author may be editing: its sources, and what they import."""
    for name in sorted({name.partition(".")[0] for tree in trees for name in imported_names(tree, "")} - seen):
        seen.add(name)
        found = importlib.util.find_spec(name)
        if found and found.origin and not _is_installed(origin := Path(found.origin)) and origin.is_file():
            paths = sorted(origin.parent.rglob("*.py")) if found.submodule_search_locations else [origin]
            yield digest([sha256(content) for content in map(read_bytes, paths)])
            with contextlib.suppress(SyntaxError, ValueError):
                yield from _package_versions([ast.parse(read_bytes(path)) for path in paths], seen)
        elif found:
            try:
                yield importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                yield from map(importlib.metadata.version, importlib.metadata.packages_distributions().get(name, []))


def _is_installed(path: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages(), Path(os.__file__).parent, Path.home() / ".cache"]
    folders += ["/proc", "/sys", "/etc", "/usr/share", "/usr/lib"]
    return any(path.is_relative_to(str(folder)) for folder in folders)


@functools.cache
def _install_audit_hook() -> None:
    def hook(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and _watchers:
            path, _, flags = details
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                _watchers[-1].add(Path(os.fsdecode(path)).absolute())

    sys.addaudithook(hook)
