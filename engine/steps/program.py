"""A study as a worker needs it."""

import functools
import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from rhosim.engine.hashing import canonical
from rhosim.engine.steps.arguments import with_paths
from rhosim.engine.steps.definitions import Model, Parameters, Step, named_arguments
from rhosim.engine.steps.graph import Graph, stream_of
from rhosim.engine.steps.supply import Supply, reductions_for
from rhosim.engine.steps.watch import number_of
from rhosim.engine.steps.window import Window, window_from


@dataclass(frozen=True, eq=False)
class Entry:
    """An entry of a spec's `estimators`. Its name may stand for several `candidates`, which the data tell apart."""

    label: str
    candidates: tuple[Step, ...]
    options: Parameters
    fallback: Entry | None = None

    @property
    def chain(self) -> list[Entry]:
        """Itself, and those that it may fall back on."""
        return [self, *(self.fallback.chain if self.fallback else ())]

    @property
    def steps(self) -> list[Step]:
        return [step for entry in self.chain for step in entry.candidates]

    @property
    def name(self) -> str:
        return self.candidates[0].name

    @functools.cached_property
    def changed_options(self) -> Parameters:
        def is_default(name: str, value: object) -> bool:
            return all(canonical(value) == canonical(step.arguments[name].default) for step in self.candidates)

        return {name: value for name, value in self.options.items() if not is_default(name, value)}

    @functools.cached_property
    def stream(self) -> str:
        return f"estimator {self.name} {canonical(self.changed_options)}"

    @property
    def described_options(self) -> Parameters:
        """The options in force, with plain defaults, as JSON can hold them."""
        defaults = {name: argument.default for name, argument in self.candidates[0].arguments.items()}
        options = {name: value for name, value in defaults.items() if isinstance(value, str | int | float)}
        return {name: json.loads(canonical(value)) for name, value in (options | self.options).items()}


@dataclass(frozen=True, eq=False)
class Program:
    """`parameters` names all that a cell sets, and `baseline` is a position in `estimators`."""

    model: Model
    estimators: tuple[Entry, ...]
    reductions: Mapping[str, Step]
    parameters: frozenset[str]
    baseline: int | None
    level: float
    null_value: float
    time_limit: float | None
    files: Mapping[str, bytes]
    _supplies: dict[frozenset[str], Supply] = field(default_factory=dict, repr=False)

    @property
    def block_size(self) -> int:
        return self.model.block_size

    @property
    def steps(self) -> list[Step]:
        """Those of the model and the estimators, and the user's between them."""
        shared = dict.fromkeys(step for step in self.reductions.values() if step.is_users)
        return [*self.model.steps, *shared, *(step for entry in self.estimators for step in entry.candidates)]

    @functools.cached_property
    def has_users_steps(self) -> bool:
        return any(step.is_users for step in self.steps)

    def steps_behind(self, entry: Entry) -> list[Step]:
        """All that its fits may come from."""
        own = [*self.model.steps, *entry.steps]
        return list(dict.fromkeys([*own, *reductions_for(own, self.reductions).values()]))

    @functools.cached_property
    def step_names(self) -> dict[int, str]:
        """By the numbers that the beacon gives."""
        names = {
            stream_of(step): f"the {'step' if step.is_reduction else 'model'} '{step.name}'"
            for step in self.steps
            if not step.is_estimator
        }
        names |= {entry.stream: f"the estimator '{entry.label}'" for entry in self.estimators}
        return {number_of(stream): name for stream, name in names.items()}

    @functools.cached_property
    def takes_blocks(self) -> list[bool]:
        """For each estimator, whether it is a user's that must be given whole blocks."""
        return [any(step.is_users and step.form.is_vectorised for step in entry.steps) for entry in self.estimators]

    @functools.cached_property
    def is_irregular(self) -> list[bool]:
        """For each estimator, whether its estimands, fields or truth may differ from block to block."""
        return [
            bool(self.model.users_step or entry.fallback) or entry.candidates[0].is_users for entry in self.estimators
        ]

    @functools.cached_property
    def takes_single_blocks(self) -> bool:
        """Whether its steps must be given one whole block at a time, and not any number of replicates."""
        model = self.model
        if any(step.is_users and step.form.is_vectorised for step in self.steps):
            return True
        return not model.draws_any_number and any(step.draws_whole_blocks for step in model.steps)

    def window(self, group: str, replicates: range) -> Window:
        """One that holds the replicates, and all before them in their block. Those of one block at most, if it must."""
        size = self.block_size
        block = replicates.start // size
        count = size if self.takes_single_blocks else replicates.stop - block * size
        return window_from(group, block, size, count)

    def graph(self, group: str) -> Graph:
        return Graph(group, {"level": self.level, "null_value": self.null_value}, self.model.arguments, self.files)

    def supply(self, names: Collection[str] = ()) -> Supply:
        """`names` are those of the data that a user's model has returned."""
        if (key := frozenset(names)) not in self._supplies:
            step = self.model.users_step
            data = dict.fromkeys(names, step) if step else self.model.drawn
            self._supplies[key] = Supply(data, self.parameters, self.reductions)
        return self._supplies[key]

    def fixed_values(self, entry: Entry) -> Iterator[object]:
        """The options and defaults of the steps behind an estimator."""
        yield from (value for one in entry.chain for value in one.options.values())
        for step in self.steps_behind(entry):
            yield from (argument.default for argument in step.arguments.values())

    def constant_truths(self, cell: Parameters) -> dict[str, float]:
        """Those that the cell's parameters fix. Raises TypeError or ValueError for one that is no number."""
        truths: dict[str, float] = {}
        value: object
        for estimand, source in self.model.truth.items():
            if callable(source):
                value = source(**{name: with_paths(cell[name], self.files) for name in _argument_names(source)})
            else:
                value = cell.get(source) if isinstance(source, str) else source
            named = value if isinstance(value, Mapping) else {estimand: value}
            truths |= {str(name): float(number) for name, number in named.items() if number is not None}
        return truths


@functools.lru_cache(maxsize=64)
def _argument_names(function: object) -> list[str]:
    return list(named_arguments(function))  # type: ignore[arg-type]
