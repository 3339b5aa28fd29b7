"""Running plugin files, and finding what they define."""

import importlib
import sys
from dataclasses import dataclass, field

from rhosim.engine.errors import InputError
from rhosim.engine.plugins import decorators
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.steps.definitions import Model, Step
from rhosim.engine.steps.outcomes import users_traceback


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
