"""Running plugin files, and finding what they define."""

import importlib
import sys

from rhosim.engine.errors import InputError
from rhosim.engine.interruptions import stop_if_interrupted
from rhosim.engine.plugins import opened
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.plugins.decorators import Definitions, collecting, step_of
from rhosim.engine.steps.definitions import Model, Step
from rhosim.engine.steps.outputs import users_traceback


def load(bundle: Bundle) -> Definitions:
    """Run the plugins afresh. What they define is theirs alone, and does not leak into later runs of this process."""
    opened.log.begin(bundle.run)
    bundle.activate()
    collecting.append(found := Definitions())
    try:
        with opened.log.watching():
            for name in bundle.plugin_names():
                _load_plugin(name, bundle.sources[name].path, found)
    finally:
        collecting.pop()
    return found.as_their_modules_have_them()


def _load_plugin(name: str, path: str, found: Definitions) -> None:
    found.plugin = name
    before = found.models | found.estimators
    try:
        importlib.import_module(name)
    except (Exception, SystemExit) as error:
        stop_if_interrupted()
        raise InputError(f"{path}: the plugin failed:\n{users_traceback(error)}") from None
    for taken, definition in (found.models | found.estimators).items():
        if taken in before and _home(before[taken]) != _home(definition):
            raise InputError(f"{path}: '{taken}' is defined in another plugin too")


def _home(definition: Model | Step) -> str | None:
    return getattr(sys.modules.get(step_of(definition).function.__module__), "__file__", None)
