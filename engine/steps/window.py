"""Running nodes over a window of replicates: a whole block, or as few as keeps their rows small."""

from collections.abc import Hashable, Iterable

import numpy as np

from rhosim.engine.steps.columns import Column, Listed
from rhosim.engine.steps.definitions import Call
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.forms.guards import contained
from rhosim.engine.steps.graph import Node
from rhosim.engine.steps.outputs import Output, without
from rhosim.estimators.jit import Integers


class Window:
    """Runs each node at most once. A narrowed window takes what the wider one has, and what must be drawn whole."""

    def __init__(self, draws: Draws, replicates: Integers, wider: "Window | None" = None) -> None:
        self.draws, self.replicates = draws, replicates
        self.outputs: dict[Node, Output] = {}
        self._wider = wider
        self._cuts: dict[range, Window] = {}

    def narrowed(self, start: int, stop: int) -> "Window":
        """A window on its replicates from `start` up to `stop`."""
        first, end = self.replicates.searchsorted((start, stop))
        return Window(self.draws, self.replicates[first:end], self)

    def cut_to(self, replicates: range) -> "Window":
        """As `narrowed`, but the same window each time, so that cells share its outputs."""
        if replicates.start <= self.replicates[0] and self.replicates[-1] < replicates.stop:
            return self
        if replicates not in self._cuts:
            self._cuts[replicates] = self.narrowed(replicates.start, replicates.stop)
        return self._cuts[replicates]

    def output(self, node: Node) -> Output:
        if node not in self.outputs:
            if self._wider and (node.step.draws_whole_blocks or self._wider._has(node)):
                start, stop = int(self.replicates[0]), int(self.replicates[-1]) + 1
                self.outputs[node] = self._wider.output(node).between(start, stop)
            else:
                self.outputs[node] = self._run(node)
        return self.outputs[node]

    def forget(self, nodes: Iterable[Hashable]) -> None:
        for node in nodes:
            for window in (self, *self._cuts.values()):
                window.outputs.pop(node, None)  # type: ignore[call-overload]

    def bytes_each(self) -> int:
        """The size of one replicate's rows."""
        with_rows = (output.data[0] for node, output in self.outputs.items() if node.needs_rows and output.data)
        return sum(column.bytes_each() for data in with_rows for column in data.columns.values())

    def _has(self, node: Node) -> bool:
        return node in self.outputs or (self._wider is not None and self._wider._has(node))

    def _run(self, node: Node) -> Output:
        """A replicate that has failed in an earlier step fails here too, and the step is not called for it."""
        inherited = Output()
        for parent in node.parents:
            earlier = self.output(parent)
            if earlier.errors or earlier.warnings:
                inherited.inherit_troubles(earlier)
        replicates = without(self.replicates, inherited.errors)
        if not len(replicates):
            return inherited
        columns = {name: _column(self.outputs[parent], of, replicates) for name, (parent, of) in node.inputs.items()}
        call = Call(node.step, replicates, columns, node.constants, node.stream, self.draws)
        if node.step.is_users:
            with contained():
                output = node.step.form.run(call)
        else:
            output = node.step.form.run(call)
        if inherited.errors or inherited.warnings:
            output.inherit_troubles(inherited)
        return output


def block_window(group: str, block: int, size: int) -> Window:
    return Window(Draws(group, block, size), np.arange(block * size, (block + 1) * size))


def _column(output: Output, quantity: str, replicates: Integers) -> Column:
    if len(output.data) == 1:
        present, column = output.data[0].replicates, output.data[0].columns[quantity]
    else:
        present = np.concatenate([data.replicates for data in output.data])
        column = Listed([value for data in output.data for value in data.columns[quantity].each(len(data.replicates))])
    return column if len(present) == len(replicates) else column.take(present.searchsorted(replicates))
