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
from rhosim.engine.plugins.bundle import Bundle
from rhosim.estimators.imports import imported_names
from rhosim.estimators.kernel_cache import PACKAGE_ROOT

_OF_THE_SYSTEM = ("/proc", "/sys", "/etc", "/bin", "/lib", "/usr/bin", "/usr/lib", "/usr/share", "/usr/local/bin")
_OUR_FOLDERS = ("analysis", "api", "engine", "estimators", "experiments", "scripts")


def package_versions(bundle: Bundle) -> list[str]:
    trees = [ast.parse(source.text) for source in bundle.sources.values()]
    return list(_versions(trees, {"rhosim", "__main__", *bundle.sources, *sys.stdlib_module_names}))


def is_installed(path: str) -> bool:
    """Whether a file belongs to the system, Python, a library or a cache."""
    return path.startswith(_installed_folders()) or ".egg-info" in path or ".dist-info" in path


def _versions(trees: list[ast.Module], seen: set[str]) -> Iterator[str]:
    """An installed package's version. Of one that its author may be editing: its sources, and what they import."""
    for name in sorted({name.partition(".")[0] for tree in trees for name in imported_names(tree, "")} - seen):
        seen.add(name)
        found = importlib.util.find_spec(name)
        if found and found.origin and not is_installed(found.origin) and (origin := Path(found.origin)).is_file():
            paths = sorted(origin.parent.rglob("*.py")) if found.submodule_search_locations else [origin]
            yield digest([sha256(content) for content in map(read_bytes, paths)])
            with contextlib.suppress(SyntaxError, ValueError):
                yield from _versions([ast.parse(read_bytes(path)) for path in paths], seen)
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
