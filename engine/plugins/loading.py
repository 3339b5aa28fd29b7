"""Running plugin files, and finding what they define."""

import dataclasses
import importlib
import sys
from collections.abc import Collection

from rhosim.engine.errors import InputError
from rhosim.engine.interruptions import stop_if_interrupted
from rhosim.engine.plugins import opened
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.plugins.decorators import Definitions, collecting, step_of
from rhosim.engine.steps.definitions import Model, Step
from rhosim.engine.steps.forms.r.form import IN_R
from rhosim.engine.steps.forms.r.function import functions_in
from rhosim.engine.steps.outputs import users_traceback


def load(bundle: Bundle) -> Definitions:
    """Run the Python plugins afresh. What they define is theirs alone, and does not leak into later runs."""
    opened.log.begin(bundle.run)
    bundle.activate()
    collecting.append(found := Definitions())
    try:
        with opened.log.watching():
            for name in bundle.plugin_names():
                if not bundle.sources[name].is_r:
                    _load_plugin(name, bundle.sources[name].path, found)
    finally:
        collecting.pop()
    return found.as_their_modules_have_them()


def with_r_functions(found: Definitions, bundle: Bundle, named: Collection[str]) -> Definitions:
    """Any top-level function in R can be a model or an estimator. `named` are those that the spec may mean."""
    for module in bundle.plugin_names():
        if (source := bundle.sources[module]).is_r:
            for name, function in functions_in(source.path, source.text).items():
                if name in named and name in found.models | found.estimators:
                    raise InputError(f"{source.path}: '{name}' is defined in another plugin too")
                step = Step(name, function, IN_R, is_users=True, defined_in=module)
                found.models[name] = Model(name, function, steps=[step])
                found.estimators[name] = dataclasses.replace(step, is_estimator=True)
    return found


def _load_plugin(name: str, path: str, found: Definitions) -> None:
    found.plugin = name
    before = found.models | found.estimators | found.steps
    try:
        importlib.import_module(name)
    except (Exception, SystemExit) as error:
        stop_if_interrupted()
        raise InputError(f"{path}: the plugin failed:\n{users_traceback(error)}") from None
    for taken, definition in (found.models | found.estimators | found.steps).items():
        if taken in before and _home(before[taken]) != _home(definition):
            raise InputError(f"{path}: '{taken}' is defined in another plugin too")


def _home(definition: Model | Step) -> str | None:
    return getattr(sys.modules.get(step_of(definition).function.__module__), "__file__", None)
