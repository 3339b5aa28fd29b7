"""The code and packages that a step's results depend on."""

import functools
import inspect
import sys

from rhosim.engine.hashing import digest
from rhosim.engine.plugins.bundle import PLUGIN_PREFIX, Bundle
from rhosim.engine.plugins.packages import package_versions
from rhosim.engine.steps.definitions import Step
from rhosim.engine.steps.forms.r.function import RFunction, undotted
from rhosim.estimators.scanning.ours import SOURCES, digest_of, our_outline
from rhosim.estimators.scanning.outline import EVERYTHING, Item, outline_of
from rhosim.estimators.scanning.reach import Reach

_OF_EVERY_STEP = ("rhosim.engine.steps.", "rhosim.engine.run.tasks", "rhosim.engine.measures.fits")
_OF_THE_ENGINE = {"model", "estimator", "step", "measure", "Estimate", "InputError", "run", "load", "solve", "check"}
_FOR_PLUGINS = ("rhosim.analysis.", "rhosim.estimators.", "rhosim.experiments.methods.", "rhosim.experiments.models.")


@functools.cache
def engine_digest() -> str:
    return _whole(_OF_EVERY_STEP)


@functools.cache
def tallying_digest() -> str:
    return digest(
        digest_of("rhosim.engine.measures.tally", "Tally"), digest_of("rhosim.engine.measures.moments", "fold")
    )


@functools.cache
def _whole(prefixes: tuple[str, ...]) -> str:
    modules = sorted(module for module in SOURCES if module.startswith(prefixes))
    return digest([item.digest for module in modules for item in our_outline(module) or ()])


class Dependencies:
    """Of the steps that a bundle's plugins define, and of ours."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._outline = functools.cache(self._outline_of)
        self.reach = functools.cache(self._reach)

    def of(self, step: Step) -> dict[str, str]:
        """A hash or version for each thing, under the words that a user would call it by."""
        if not step.is_users:
            return {f"rhosim's {step.function.__name__}": digest_of(step.function.__module__, step.function.__name__)}
        reach = self.reach(step)
        found = {
            f"the code of {name}" if name else "the top-level code of its plugin": hashed
            for name, hashed in reach.digests(_prefix).items()
        }
        if isinstance(step.function, RFunction):
            return found | step.function.file.versions_behind(reach.outside)
        if any(name.split(".")[0] == "rhosim" and {*name.split(".")[1:2]} - _OF_THE_ENGINE for name in reach.outside):
            found["rhosim's estimators"] = _whole(_FOR_PLUGINS)
        packages = {name.partition(".")[0] for name in reach.outside} - {"rhosim", "__main__", *sys.stdlib_module_names}
        return found | {f"the package {name}": digest(package_versions(name)) for name in packages}

    def _reach(self, step: Step) -> Reach:
        if isinstance(step.function, RFunction):
            outlines = {step.defined_in: step.function.file.outline}
            return Reach(outlines.get).add(step.defined_in, undotted(step.name))
        reach = Reach(self._outline).add(step.defined_in, step.name)
        for function in (step.function, inspect.unwrap(step.function)):
            reach.add(function.__module__, getattr(function, "__qualname__", step.name).partition(".")[0])
        for plugin in self._bundle.plugin_names():
            for position in self._meddling(plugin, reach) if plugin not in reach.kept else ():
                reach.add_item(plugin, position)
        return reach

    def _meddling(self, plugin: str, reach: Reach) -> list[int]:
        """Another plugin's top-level statements that use a module of this step's, and so could change it."""
        outline = self._outline(plugin) or []
        shared = {module.partition(".")[0] for module in reach.kept}
        names = {EVERYTHING} | {item.name for item in outline if item.target.partition(".")[0] in shared}
        return [
            position
            for position, item in enumerate(outline)
            if not item.name and names.intersection(use.partition(".")[0] for use in item.uses)
        ]

    def _outline_of(self, module: str) -> list[Item] | None:
        source = self._bundle.sources.get(module)
        if source is None or source.is_r:
            return None
        return outline_of(source.text, module if source.is_package else module.rpartition(".")[0])


def _prefix(module: str) -> str:
    return "" if module.startswith(PLUGIN_PREFIX) else f"{module}."
