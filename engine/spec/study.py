"""A resolved study, and the keys that name its random streams and its parts."""

import collections
import functools
import pickle
import sys
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle
import polars as pl

from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.spec.design import Design
from rhosim.engine.spec.settings import Settings
from rhosim.engine.steps.definitions import Model, Step
from rhosim.engine.steps.graph import Estimator, Program
from rhosim.engine.steps.streams import canonical, digest
from rhosim.engine.versions import code_digest
from rhosim.estimators.jit import Integers


@dataclass
class Study:
    """A series is one estimator in one cell, numbered cell by cell.

    `spec` is plain data that resolves to this study again, and `changed` says whether it differs from its file.
    `plugin_inputs` holds the hashes of the files that plugins read and the versions of what they import.
    """

    name: str
    spec: Any
    changed: bool
    settings: Settings
    design: Design
    model: Model
    program: Program
    bundle: Bundle
    plugin_inputs: list[str]

    @property
    def labels(self) -> list[str]:
        return [estimator.label for estimator in self.program.estimators]

    @property
    def series_count(self) -> int:
        return len(self.design) * len(self.program.estimators)

    @property
    def has_users_code(self) -> bool:
        return any(step.users for step in self._steps())

    def series_frame(self, series: Integers) -> pl.DataFrame:
        """The design's columns and the estimator's label, for each of `series`."""
        cell, estimator = divmod(series, max(1, len(self.labels)))
        labels = pl.Series("estimator", self.labels, pl.String).gather(estimator)
        return self._cells[cell].with_columns(labels).drop("_cell")

    def group(self, cell: int) -> str:
        """The key of a cell's random streams. Cells that share it share their draws."""
        parameters, defaults = self.design.parameters(cell), self.design.defaults
        drawn_by = {
            name: parameters[name]
            for name in self._stream_parameters
            if name not in defaults or canonical(parameters[name]) != canonical(defaults[name])
        }
        return digest(self.settings.seed, drawn_by)

    @functools.cached_property
    def groups(self) -> list[str]:
        return [self.group(cell) for cell in range(len(self.design))]

    @functools.cached_property
    def cell_keys(self) -> list[str]:
        return [digest(group, self.design.parameters(cell)) for cell, group in enumerate(self.groups)]

    @functools.cached_property
    def estimator_keys(self) -> list[str]:
        """With a cell's key and a range, all that could change a part. Labels are not in it."""
        program, seen = self.program, collections.Counter[str]()
        baseline = None if program.baseline is None else self._identity(program.estimators[program.baseline])
        model = [self.model.name, *map(self._code, self.model.steps), program.block_size]
        shared = digest(code_digest(), model, program.level, program.null_value, baseline)
        keys = []
        for estimator in program.estimators:
            seen[identity := self._identity(estimator)] += 1
            keys.append(digest(shared, identity, seen[identity]))
        return keys

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two studies whose results folders would be."""
        return digest(self.estimator_keys, "".join(self.cell_keys), repr(self.spec))

    @property
    def inputs_digest(self) -> str:
        """A hash of the code and data files, which is cheap however many cells there are."""
        return digest(self.estimator_keys, sorted(self.program.files))

    @functools.cached_property
    def shipment(self) -> bytes:
        """All that a worker needs. It unpickles the program only once the plugins are in place."""
        modules = {sys.modules.get(step.function.__module__) for step in self._steps() if self._from_session(step)}
        by_value = [module for module in modules if module and module.__name__ != "__main__"]
        for module in by_value:
            cloudpickle.register_pickle_by_value(module)
        try:
            return pickle.dumps((code_digest(), self.bundle, cloudpickle.dumps(self.program)))
        finally:
            for module in by_value:
                cloudpickle.unregister_pickle_by_value(module)

    @property
    def is_replayable(self) -> bool:
        return not any(map(self._from_session, self._steps()))

    @functools.cached_property
    def _cells(self) -> pl.DataFrame:
        return self.design.frame()

    @functools.cached_property
    def _stream_parameters(self) -> list[str]:
        common = set(self.settings.common_draws)
        common.update(*(factor.parameters for factor in self.design.factors if factor.name in common))
        return [name for name in self.model.arguments if name not in common]

    @functools.cached_property
    def _plugin_code(self) -> Mapping[bool, str]:
        # A function from a notebook can depend on anything in it, so its parts are never used again.
        return {False: digest(self.bundle.digest(), self.plugin_inputs), True: uuid.uuid4().hex}

    def _steps(self) -> list[Step]:
        return [*self.model.steps, *(estimator.step for estimator in self.program.estimators)]

    def _from_session(self, step: Step) -> bool:
        return step.users and step.defined_in not in self.bundle.sources

    def _code(self, step: Step) -> str:
        return self._plugin_code[self._from_session(step)] if step.users else step.function.__module__

    def _identity(self, estimator: Estimator) -> str:
        # An option at its default still matters where it overrides the design.
        in_design = self.design.parameters(0)
        overriding = {name: value for name, value in estimator.options.items() if name in in_design}
        return digest(estimator.step.name, self._code(estimator.step), estimator.changed_options | overriding)
