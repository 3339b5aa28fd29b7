"""The graph of steps for a group of cells, in which equal work is one node."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from rhosim.engine.steps.arguments import as_annotated, with_paths
from rhosim.engine.steps.definitions import Arguments, Parameters, Step
from rhosim.engine.steps.draws.streams import ReplicateStream
from rhosim.engine.steps.supply import Origin, Supply


@dataclass(eq=False)
class Node:
    """A step with its constants, and for each of its other arguments the node and quantity that give it."""

    step: Step
    constants: Parameters
    inputs: dict[str, tuple["Node", str]]
    stream: ReplicateStream
    parents: list["Node"] = field(init=False)
    lineage: list["Node"] = field(init=False)
    needs_rows: bool = field(init=False)  # some step that it waits for works on one replicate at a time

    def __post_init__(self) -> None:
        self.parents = list(dict.fromkeys(parent for parent, _ in self.inputs.values()))
        self.lineage = list(dict.fromkeys([*(node for parent in self.parents for node in parent.lineage), self]))
        is_per_replicate = not self.step.form.is_vectorised or any(parent.needs_rows for parent in self.parents)
        self.needs_rows = is_per_replicate and not self.step.draws_whole_blocks


class Graph:
    """`settings` are the level and the null value. `declared` are the model's parameters, with their annotations."""

    def __init__(self, group: str, settings: Parameters, declared: Arguments, files: Mapping[str, bytes]) -> None:
        self.group = group
        self._settings, self._declared, self._files = settings, declared, files
        self._nodes: dict[Hashable, Node] = {}

    def quantity(self, name: str, supply: Supply, cell: Parameters) -> Node:
        """The node that gives a quantity."""
        return self.data(supply.giver(name), supply, cell)

    def data(self, step: Step, supply: Supply, cell: Parameters) -> Node:
        return self.node(step, supply, cell, {}, "data" if step.is_users else f"data {step.name}")

    def node(self, step: Step, supply: Supply, cell: Parameters, options: Parameters, stream: str) -> Node:
        given: Parameters = {}
        inputs: dict[str, tuple[Node, str]] = {}
        origins = supply.origins(step, options)
        for name, origin in origins.items():
            if origin is Origin.PARAMETER:
                given[name] = cell[name]
            elif origin is Origin.DATA or origin is Origin.REDUCTION:
                inputs[name] = self.quantity(name, supply, cell), name
            elif origin is Origin.OPTION:
                given[name] = options[name]
        is_random = step.is_users or "rng" in step.supplied
        key = step, stream if is_random else "", _spelled(given), *inputs.values()
        if key not in self._nodes:
            constants = {}
            for name, origin in origins.items():
                if name in given:
                    constants[name] = self._argument(step, name, given[name], origin)
                elif name not in inputs:
                    constants[name] = self._settings[name] if origin is Origin.SETTING else step.arguments[name].default
            self._nodes[key] = Node(step, constants, inputs, ReplicateStream(self.group, stream))
        return self._nodes[key]

    def interned(self, key: Hashable, node: Node) -> Node:
        """The first node that was offered under this key."""
        return self._nodes.setdefault(key, node)

    def _argument(self, step: Step, name: str, value: object, origin: Origin) -> object:
        value = with_paths(value, self._files)
        if not step.is_users:
            return value
        if origin is Origin.PARAMETER and name in self._declared:
            value = as_annotated(value, self._declared[name].annotation)
        return as_annotated(value, step.arguments[name].annotation)


def _spelled(values: Parameters) -> str:
    """Tells 1 from 1.0 and True, which a function could."""
    return repr(values)
