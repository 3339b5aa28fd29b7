"""What a plugin's results depend on besides its own source: the files that it reads and the packages it imports."""

import contextlib
import functools
import importlib.metadata
import importlib.util
import os
import site
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rhosim.engine.files import read_bytes, sha256
from rhosim.engine.streams import digest

_watchers: list[set[Path]] = []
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


def package_version(name: str) -> str:
    """An installed package's version, or a hash of the sources of one that its author may be editing."""
    found = importlib.util.find_spec(name) if name != "__main__" else None
    if found and found.origin and not _is_installed(origin := Path(found.origin)) and origin.is_file():
        paths = sorted(origin.parent.rglob("*.py")) if found.submodule_search_locations else [origin]
        return digest([sha256(read_bytes(path)) for path in paths])
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return " ".join(map(importlib.metadata.version, importlib.metadata.packages_distributions().get(name, [])))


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
