"""The graph of steps for a group of cells, in which equal work is one node."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from rhosim.engine.steps.arguments import as_annotated, with_paths
from rhosim.engine.steps.definitions import Arguments, Parameters, Step
from rhosim.engine.steps.draws.streams import ReplicateStream
from rhosim.engine.steps.supply import Supply


@dataclass(eq=False, slots=True)
class Node:
    """A step with its constants, and for each of its other arguments the node that gives the quantity of that name."""

    step: Step
    constants: Parameters
    inputs: dict[str, Node]
    stream: ReplicateStream
    settled_by: Hashable = None
    choices: tuple[Node, Node, str] | None = None  # an estimator, its fallback, and that one's label
    parents: list[Node] = field(init=False)
    needs_rows: bool = field(init=False)  # some step that it waits for works on one replicate at a time

    def __post_init__(self) -> None:
        self.parents = list(self.choices[:2] if self.choices else dict.fromkeys(self.inputs.values()))
        self.needs_rows = not self.step.form.is_vectorised
        for parent in self.parents:
            self.needs_rows |= parent.needs_rows and (bool(self.choices) or not self.step.draws_whole_blocks)

    def lineage(self) -> list[Node]:
        return [*(node for parent in self.parents for node in parent.lineage()), self]


def stream_of(step: Step) -> str:
    """Of one that is not an estimator."""
    if not step.is_users:
        return f"data {step.name}"
    return f"step {step.name}" if step.is_reduction else "data"


class Graph:
    """`settings` are the level and the null value. `declared` are the model's parameters, with their annotations."""

    def __init__(self, group: str, settings: Parameters, declared: Arguments, files: Mapping[str, bytes]) -> None:
        self.group = group
        self._settings, self._declared, self._files = settings, declared, files
        self._nodes: dict[Hashable, Node] = {}
        self._latest_cell: Parameters | None = None
        self._of_latest_cell: dict[tuple[Step, Supply], Node] = {}

    def quantity(self, name: str, supply: Supply, cell: Parameters) -> Node:
        """The node that gives a quantity."""
        return self.data(supply.giver(name), supply, cell)

    def data(self, step: Step, supply: Supply, cell: Parameters) -> Node:
        if cell is not self._latest_cell:
            self._latest_cell, self._of_latest_cell = cell, {}
        if (node := self._of_latest_cell.get((step, supply))) is None:
            node = self._of_latest_cell[step, supply] = self.node(step, supply, cell, {}, stream_of(step))
        return node

    def node(self, step: Step, supply: Supply, cell: Parameters, options: Parameters, stream: str) -> Node:
        wiring = supply.wiring(step, options)
        given = options | {name: cell[name] for name in wiring.parameters}
        inputs = {name: self.data(giver, supply, cell) for name, giver in wiring.givers.items()}
        is_random = step.is_users or "rng" in step.supplied
        # As text, 1 is not 1.0 or True, which a function too could tell apart.
        key = step, stream if is_random else "", repr(given), *inputs.values()
        if (node := self._nodes.get(key)) is None:
            if self._files or step.is_users:
                given = {name: self._argument(step, name, value, name in options) for name, value in given.items()}
            constants = wiring.defaults | {name: self._settings[name] for name in wiring.settings} | given
            settled_by = (key[2], *(parent.settled_by for parent in inputs.values())) if step.is_users else None
            node = self._nodes[key] = Node(step, constants, inputs, ReplicateStream(self.group, stream), settled_by)
        return node

    def interned(self, key: Hashable, node: Node) -> Node:
        """The first node that was offered under this key."""
        return self._nodes.setdefault(key, node)

    def _argument(self, step: Step, name: str, value: object, is_option: bool) -> object:
        value = with_paths(value, self._files)
        if not step.is_users:
            return value
        if not is_option and name in self._declared:
            value = as_annotated(value, self._declared[name].annotation)
        return as_annotated(value, step.arguments[name].annotation)
