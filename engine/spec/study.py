"""A resolved study, and the keys that name its random streams and its parts."""

import collections
import functools
import uuid
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from rhosim.engine.hashing import canonical, digest
from rhosim.engine.measures.tracks import SeriesIndex
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.plugins.inputs import InputFiles
from rhosim.engine.plugins.packages import package_versions
from rhosim.engine.spec.binding import Places
from rhosim.engine.spec.design import Design
from rhosim.engine.spec.opening import Spec
from rhosim.engine.spec.settings import Settings
from rhosim.engine.steps.definitions import Parameters, Step
from rhosim.engine.steps.program import Entry, Program
from rhosim.engine.versions import code_digest
from rhosim.estimators.jit import Integers

ONCE = "once-"  # begins the key of an estimator whose parts no later run can use


@dataclass
class Study:
    """`plain_spec` resolves to this study again from any folder, given the `file_names` of its absolute paths."""

    spec: Spec
    plain_spec: Parameters
    file_names: Mapping[str, str]
    settings: Settings
    design: Design
    program: Program
    places: Places
    bundle: Bundle
    input_files: InputFiles

    @property
    def name(self) -> str:
        return self.spec.name

    @functools.cached_property
    def labels(self) -> list[str]:
        return [entry.label for entry in self.program.estimators]

    @functools.cached_property
    def series(self) -> SeriesIndex:
        return SeriesIndex(len(self.design), max(1, len(self.labels)))

    @functools.cached_property
    def runs_users_code(self) -> list[bool]:
        """For each estimator, whether its parts come from any step of a user's."""
        return [any(step.is_users for step in self._steps_behind(entry)) for entry in self.program.estimators]

    @property
    def is_replayable(self) -> bool:
        return not any(map(self.is_from_session, self.program.steps))

    def is_from_session(self, step: Step) -> bool:
        """Whether it comes from a notebook or script, and not from a plugin."""
        return step.is_users and step.defined_in not in self.bundle.sources

    def series_frame(self, series: Integers) -> pl.DataFrame:
        """The design's columns and the estimator's label, for each of `series`."""
        labels = pl.Series("estimator", self.labels, pl.String).gather(self.series.estimator(series))
        return self._cells[self.series.cell(series)].with_columns(labels).drop("_cell")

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
        others = sorted(self.program.parameters - set(self._stream_parameters))
        if not others:
            return self.groups
        cells = map(self.design.parameters, range(len(self.design)))
        return [
            digest(group, {name: cell[name] for name in others}) for group, cell in zip(self.groups, cells, strict=True)
        ]

    @functools.cached_property
    def estimator_keys(self) -> list[str]:
        """With a cell's key, a range and the input files, all that could change a part. Labels are not in it."""
        program, seen = self.program, collections.Counter[str]()
        baseline = None if program.baseline is None else self._identity(program.estimators[program.baseline])
        model = [program.model.name, *map(self._code, program.model.steps), program.block_size, self.design.defaults]
        shared = digest(code_digest(), model, program.level, program.null_value, baseline)
        keys = []
        for entry in program.estimators:
            identity = self._identity(entry)
            seen[identity] += 1
            prefix = ONCE if any(map(self.is_from_session, self._steps_behind(entry))) else ""
            keys.append(prefix + digest(shared, identity, seen[identity]))
        return keys

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two studies whose results folders would be, given the same input files."""
        return digest(self.estimator_keys, "".join(self.cell_keys), repr(self.plain_spec))

    @property
    def code_and_data_digest(self) -> str:
        """Cheap however many cells there are."""
        return digest(self.estimator_keys, sorted(self.program.files))

    @functools.cached_property
    def _cells(self) -> pl.DataFrame:
        return self.design.frame()

    @functools.cached_property
    def _stream_parameters(self) -> list[str]:
        common = set(self.settings.common_draws)
        common.update(*(factor.parameters for factor in self.design.factors if factor.name in common))
        return [name for name in self.program.model.arguments if name not in common]

    @functools.cached_property
    def _plugin_code(self) -> str:
        return digest(self.bundle.digest(), package_versions(self.bundle))

    @functools.cached_property
    def _session_code(self) -> str:
        """A function from a notebook can depend on anything in it, so its parts are never used again."""
        return uuid.uuid4().hex

    def _steps_behind(self, entry: Entry) -> list[Step]:
        program = self.program
        baseline = () if program.baseline is None else program.estimators[program.baseline].candidates
        return [*program.model.steps, *entry.candidates, *baseline]

    def _code(self, step: Step) -> str:
        if not step.is_users:
            return step.function.__qualname__
        return self._session_code if self.is_from_session(step) else self._plugin_code

    def _identity(self, entry: Entry) -> str:
        # An option at its default still matters where it overrides the design.
        overriding = {name: value for name, value in entry.options.items() if name in self.program.parameters}
        return digest(entry.name, list(map(self._code, entry.candidates)), entry.changed_options | overriding)
