"""A study as a worker needs it, and the graph of steps that it becomes for given cells."""

import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rhosim.engine.files import DataFile, local_copy
from rhosim.engine.steps.definitions import DEFAULT_ESTIMAND, ENGINE_ARGUMENTS, Step, named_arguments
from rhosim.engine.steps.forms.compiled import compiled
from rhosim.engine.steps.streams import ReplicateStream, canonical

Cell = dict[str, Any]


@dataclass(frozen=True)
class Estimator:
    label: str
    step: Step
    options: Mapping[str, Any]

    @property
    def changed_options(self) -> dict[str, Any]:
        defaults = {name: canonical(self.step.arguments[name].default) for name in self.options}
        return {name: value for name, value in self.options.items() if canonical(value) != defaults[name]}

    @property
    def described_options(self) -> dict[str, Any]:
        """The options in force, with plain defaults, as JSON can hold them."""
        defaults = {name: argument.default for name, argument in self.step.arguments.items()}
        options = {name: value for name, value in defaults.items() if isinstance(value, str | int | float)}
        return options | {name: json.loads(canonical(value)) for name, value in self.options.items()}


@dataclass(frozen=True)
class Program:
    """`drawn` and `reduced` map each quantity to the step of the model, or the reduction, that gives it."""

    drawn: Mapping[str, Step]
    reduced: Mapping[str, Step]
    truth: Mapping[str, Any]
    estimators: tuple[Estimator, ...]
    baseline: int | None
    block_size: int
    level: float
    null_value: float
    keep_replicates: bool
    files: Mapping[str, bytes]

    @property
    def default_estimand(self) -> str:
        """The estimand of an estimator that does not name one."""
        return next(iter(self.truth)) if len(self.truth) == 1 else DEFAULT_ESTIMAND


def usable(value: Any, files: Mapping[str, bytes]) -> Any:
    """A parameter's value as a function gets it."""
    if isinstance(value, list):
        return [usable(item, files) for item in value]
    return local_copy(value, files[value.sha256]) if isinstance(value, DataFile) else value


@dataclass(eq=False)
class Node:
    """A step with its constants, and the output of another node for each of its other arguments."""

    step: Step
    constants: dict[str, Any]
    inputs: dict[str, tuple["Node", int]]
    group: str
    stream_name: str
    estimand: str = DEFAULT_ESTIMAND
    whole_blocks: bool = field(init=False)
    needs_rows: bool = field(init=False)
    lineage: list["Node"] = field(init=False)

    def __post_init__(self) -> None:
        parents = [parent for parent, _ in self.inputs.values()]
        arguments = self.step.arguments
        self.whole_blocks = self.step.block and ("rng" in arguments or "draws" in arguments)
        self.needs_rows = not self.whole_blocks and (not self.step.block or any(p.needs_rows for p in parents))
        self.lineage = list(dict.fromkeys([*(node for parent in parents for node in parent.lineage), self]))

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        return compiled(self.step) if self.step.jit else self.step.function

    @functools.cached_property
    def stream(self) -> ReplicateStream:
        return ReplicateStream(self.group, self.stream_name)


class Graph:
    """Nodes for the cells of one group. Cells and estimators that need the same thing get the same node."""

    def __init__(self, program: Program, group: str) -> None:
        self.program, self.group = program, group
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def estimator(self, index: int, cell: Cell) -> Node:
        estimator = self.program.estimators[index]
        stream = f"estimator {estimator.step.name} {canonical(estimator.changed_options)}"
        return self._node(estimator.step, cell, estimator.options, stream)

    def quantity(self, name: str, cell: Cell) -> tuple[Node, int]:
        step = self.program.drawn.get(name) or self.program.reduced[name]
        return self._node(step, cell, {}, "data" if step.users else f"data {step.name}"), step.gives.index(name)

    def truth(self, cell: Cell) -> dict[str, float | Node]:
        """Each estimand's true value, or the node that draws it."""
        truth: dict[str, float | Node] = {}
        for estimand, source in self.program.truth.items():
            if callable(source):
                truth[estimand] = source(
                    **{name: usable(cell[name], self.program.files) for name in named_arguments(source)}
                )
            elif source in self.program.drawn:
                parent, output = self.quantity(source, cell)
                node = Node(_TRUTH_STEPS[parent.step.block], {}, {"truth": (parent, output)}, self.group, "", estimand)
                truth[estimand] = self._nodes.setdefault((estimand, parent), node)
            else:
                value = cell.get(source, source)
                named = value if isinstance(value, Mapping) else {estimand: value}
                truth |= {name: float(number) for name, number in named.items() if number is not None}
        return truth

    def _node(self, step: Step, cell: Cell, options: Mapping[str, Any], stream: str) -> Node:
        program = self.program
        draws_data = bool(step.gives) and step.gives[0] in program.drawn
        constants, inputs = {}, {}
        for name in step.arguments:
            if name in options:
                constants[name] = options[name]
            elif name in cell and (draws_data or name not in program.drawn):
                constants[name] = cell[name]
            elif (name in program.drawn or name in program.reduced) and name not in step.gives:
                inputs[name] = self.quantity(name, cell)
            elif name in ("level", "null_value"):
                constants[name] = getattr(program, name)
            elif name not in ENGINE_ARGUMENTS:
                constants[name] = step.arguments[name].default
        key = (step, repr(constants), *inputs.values())
        if key not in self._nodes:
            constants = {name: usable(value, program.files) for name, value in constants.items()}
            self._nodes[key] = Node(step, constants, inputs, self.group, stream, program.default_estimand)
        return self._nodes[key]


def _truth(truth: Any) -> Any:
    return truth


_TRUTH_STEPS = {block: Step("truth", _truth, block=block) for block in (False, True)}
