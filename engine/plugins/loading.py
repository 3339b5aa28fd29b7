"""Running plugin files, and finding what they define and which data files they read."""

import contextlib
import functools
import importlib
import os
import site
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rhosim.engine.definitions import Model, Step
from rhosim.engine.errors import InputError
from rhosim.engine.outcomes import users_traceback
from rhosim.engine.plugins import decorators
from rhosim.engine.plugins.bundle import Bundle

_watchers: list[set[Path]] = []


@dataclass
class Definitions:
    models: dict[str, Model] = field(default_factory=dict)
    estimators: dict[str, Step] = field(default_factory=dict)


def load(bundle: Bundle) -> Definitions:
    """Run the plugins. What they define is theirs alone, and does not leak into later runs of this process."""
    found = Definitions()
    session = Definitions(decorators.session_models, decorators.session_estimators)
    decorators.session_models, decorators.session_estimators = found.models, found.estimators
    bundle.activate()
    try:
        for name in bundle.plugin_names():
            decorators.loading_plugin = name
            before = found.models | found.estimators
            try:
                importlib.import_module(name)
            except (Exception, SystemExit) as error:
                raise InputError(f"{bundle.sources[name].path}: the plugin failed:\n{users_traceback(error)}") from None
            for taken, definition in (found.models | found.estimators).items():
                if taken in before and _home(before[taken]) != _home(definition):
                    raise InputError(f"{bundle.sources[name].path}: '{taken}' is defined in another plugin too")
    finally:
        decorators.session_models, decorators.session_estimators = session.models, session.estimators
        decorators.loading_plugin = ""
    return found


def _home(definition: Model | Step) -> str | None:
    function = definition.parameters if isinstance(definition, Model) else definition.function
    return getattr(sys.modules.get(function.__module__), "__file__", None)


@contextlib.contextmanager
def files_read() -> Iterator[set[Path]]:
    """Collect the files that Python opens for reading meanwhile, other than its own and its libraries'."""
    _install_audit_hook()
    opened: set[Path] = set()
    _watchers.append(opened)
    try:
        yield opened
    finally:
        _watchers.pop()
        libraries = [Path(folder) for folder in (sys.prefix, sys.base_prefix, site.getusersitepackages())]
        libraries += [Path("/proc"), Path("/sys"), Path("/etc"), Path("/usr"), Path.home() / ".cache"]
        opened -= {
            path
            for path in opened
            if path.suffix in (".pyc", ".nbi", ".nbc")
            or path.parent.suffix in (".egg-info", ".dist-info")
            or not path.is_file()
            or any(path.is_relative_to(folder) for folder in libraries)
        }


@functools.cache
def _install_audit_hook() -> None:
    def hook(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and _watchers:
            path, _, flags = details
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                _watchers[-1].add(Path(os.fsdecode(path)).absolute())

    sys.addaudithook(hook)
