"""A resolved study, and the keys that name its random streams and its parts."""

import collections
import functools
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from rhosim.engine.hashing import canonical, digest
from rhosim.engine.measures.asked.definitions import AskedMeasure
from rhosim.engine.measures.tracks import SeriesIndex
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.plugins.dependencies import Dependencies, engine_digest, tallying_digest
from rhosim.engine.plugins.inputs import InputFiles
from rhosim.engine.plugins.named import texts_in_source
from rhosim.engine.spec.binding import Places
from rhosim.engine.spec.design import Design
from rhosim.engine.spec.opening import Spec
from rhosim.engine.spec.settings import Settings
from rhosim.engine.steps.definitions import SETTINGS, Parameters, Step
from rhosim.engine.steps.program import Entry, Program
from rhosim.engine.versions import NUMERICAL_LIBRARIES, versions
from rhosim.estimators.jit import Integers
from rhosim.estimators.scanning.ours import digest_of

ONCE = "once-"  # begins the key of an estimator whose parts no later run can use
_SESSION = "a function from a notebook or script"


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
    dependencies: Dependencies
    input_files: InputFiles
    measures: Sequence[AskedMeasure]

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

    @functools.cached_property
    def fits_by_users_code(self) -> list[bool]:
        """The same of its fits, which owe nothing to the baseline."""
        return [any(step.is_users for step in self.program.steps_behind(entry)) for entry in self.program.estimators]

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
    def fits_depend_on(self) -> list[dict[str, str]]:
        """For each estimator, all that could change a fit besides its cell and the input files. Labels cannot."""
        program, model = self.program, self.program.model
        common = {"rhosim's engine": engine_digest(), **versions(*NUMERICAL_LIBRARIES)}
        common["the model"] = digest(model.name, program.block_size, self.design.defaults)
        for function in () if model.users_step else filter(callable, (model.parameters, *model.truth.values())):
            common[f"rhosim's {function.__name__}"] = digest_of(function.__module__, function.__name__)
        of_step = functools.cache(self._code)
        found, seen = [], collections.Counter[str]()
        for entry in program.estimators:
            steps, own = program.steps_behind(entry), dict(common)
            for name, value in (item for step in steps for item in of_step(step).items()):
                own[name] = value if own.get(name, value) == value else digest(own[name], value)
            own |= {
                name: repr(getattr(program, name)) for name in SETTINGS if any(name in step.arguments for step in steps)
            }
            # An option at its default still matters where it overrides the design.
            overriding = (
                {name: value for name, value in one.options.items() if name in program.parameters}
                for one in entry.chain
            )
            identity = digest(
                [(one.name, one.changed_options | more) for one, more in zip(entry.chain, overriding, strict=True)]
            )
            seen[identity] += 1
            own |= {"time_limit": repr(program.time_limit)} if entry.fallback else {}  # it hides the time-outs
            found.append(own | {"the estimator or its options": digest(identity, seen[identity])})
        return found

    @functools.cached_property
    def fit_keys(self) -> list[str]:
        return [ONCE * (_SESSION in one) + digest(one) for one in self.fits_depend_on]

    @functools.cached_property
    def parts_depend_on(self) -> list[dict[str, str]]:
        """Also on how fits are judged."""
        program = self.program
        baseline = "" if program.baseline is None else self.fit_keys[program.baseline]
        judging = {"rhosim's measures": tallying_digest(), "the baseline": baseline}
        return [
            one | judging | {name: repr(getattr(program, name)) for name in SETTINGS} for one in self.fits_depend_on
        ]

    @functools.cached_property
    def estimator_keys(self) -> list[str]:
        """Those of the parts."""
        return [ONCE * (_SESSION in one or ONCE in one["the baseline"]) + digest(one) for one in self.parts_depend_on]

    def texts_behind(self, estimator: int, with_baseline: bool) -> list[object]:
        """The texts in its steps' sources, and the values of their options, which may name files."""
        program = self.program
        entries = [
            program.estimators[one]
            for one in (estimator, program.baseline if with_baseline else None)
            if one is not None
        ]
        steps = (
            step for entry in entries for step in program.steps_behind(entry) if step.defined_in in self.bundle.sources
        )
        texts = texts_in_source(self.bundle, map(self.dependencies.reach, steps)).every
        return [*texts, *(value for entry in entries for value in program.fixed_values(entry))]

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
    def _session_code(self) -> str:
        """A function from a notebook can depend on anything in it, so its parts are never used again."""
        return uuid.uuid4().hex

    def _steps_behind(self, entry: Entry) -> list[Step]:
        program = self.program
        baseline = () if program.baseline is None else program.steps_behind(program.estimators[program.baseline])
        return [*program.steps_behind(entry), *baseline]

    def _code(self, step: Step) -> dict[str, str]:
        return {_SESSION: self._session_code} if self.is_from_session(step) else self.dependencies.of(step)
