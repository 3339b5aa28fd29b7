"""The packages that plugins import, and which files are a user's own."""

import ast
import contextlib
import functools
import importlib.metadata
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from rhosim.engine.files import read_bytes
from rhosim.engine.hashing import digest, sha256
from rhosim.estimators.scanning.imports import imported_names
from rhosim.estimators.scanning.ours import PACKAGE_ROOT

_OF_THE_SYSTEM = ("/proc", "/sys", "/etc", "/bin", "/lib", "/usr/bin", "/usr/lib", "/usr/share", "/usr/local/bin")
_OUR_FOLDERS = ("analysis", "api", "engine", "estimators", "experiments", "scripts")


def package_versions(name: str) -> list[str]:
    return list(_versions({name}, {"rhosim", "__main__", *sys.stdlib_module_names}))


def is_installed(path: str) -> bool:
    """Whether a file belongs to the system, Python, a library or a cache."""
    return path.startswith(_installed_folders()) or ".egg-info" in path or ".dist-info" in path


def module_files() -> dict[str, str]:
    """The file of each loaded module that has one. Reading it with `getattr` could make a lazy module load."""
    modules = list(sys.modules.items())
    files = {name: vars(module).get("__file__") for name, module in modules if hasattr(module, "__dict__")}
    return {name: path for name, path in files.items() if isinstance(path, str)}


def _versions(names: set[str], seen: set[str]) -> Iterator[str]:
    """An installed package's version. Of one that its author may be editing: its sources, and what they import."""
    for name in sorted(names - seen):
        seen.add(name)
        found = importlib.util.find_spec(name)
        if found and found.origin and not is_installed(found.origin) and (origin := Path(found.origin)).is_file():
            paths = sorted(origin.parent.rglob("*.py")) if found.submodule_search_locations else [origin]
            yield digest([sha256(content) for content in map(read_bytes, paths)])
            with contextlib.suppress(SyntaxError, ValueError):
                imported = (one for path in paths for one in imported_names(ast.parse(read_bytes(path)), ""))
                yield from _versions({one.partition(".")[0] for one in imported}, seen)
        elif found:
            try:
                yield importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                yield from map(importlib.metadata.version, importlib.metadata.packages_distributions().get(name, []))


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    of_python = [
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(os.__file__).parent,
        sysconfig.get_path("scripts"),
    ]
    caches = [Path.home() / name for name in (".cache/matplotlib", ".cache/fontconfig", ".config/matplotlib")]
    ours = [PACKAGE_ROOT / name for name in _OUR_FOLDERS]
    return tuple(f"{folder}{os.sep}" for folder in (*of_python, *_OF_THE_SYSTEM, *caches, *ours))
