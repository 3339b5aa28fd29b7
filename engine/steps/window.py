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

_COUNTING = np.arange(2**16)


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
        if (output := self.outputs.get(node)) is None:
            if self._wider and (node.step.draws_whole_blocks or self._wider._has(node)):
                start, stop = int(self.replicates[0]), int(self.replicates[-1]) + 1
                output = self._wider.output(node).between(start, stop)
            else:
                output = self._run(node)
            self.outputs[node] = output
        return output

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
        replicates, troubled = self.replicates, []
        for parent in node.parents:
            earlier = self.output(parent)
            if earlier.errors or earlier.warnings:
                troubled.append(earlier)
                replicates = without(replicates, earlier.errors)
        output = self._call(node, replicates) if len(replicates) else Output()
        for earlier in troubled:
            output.inherit_troubles(earlier)
        return output

    def _call(self, node: Node, replicates: Integers) -> Output:
        columns = {name: _column(self.outputs[parent], name, replicates) for name, parent in node.inputs.items()}
        call = Call(node.step, replicates, columns, node.constants, node.stream, self.draws)
        if not node.step.is_users:
            return node.step.form.run(call)
        with contained():
            return node.step.form.run(call)


def window_from(group: str, block: int, block_size: int, count: int) -> Window:
    """One on `count` replicates from the start of a block."""
    start = block * block_size
    # Adding to a table is several times as fast as counting.
    replicates = _COUNTING[:count] + start if count <= len(_COUNTING) else np.arange(start, start + count)
    return Window(Draws(group, block, count, block_size), replicates)


def _column(output: Output, quantity: str, replicates: Integers) -> Column:
    if len(output.data) == 1:
        present, column = output.data[0].replicates, output.data[0].columns[quantity]
    else:
        present = np.concatenate([data.replicates for data in output.data])
        column = Listed([value for data in output.data for value in data.columns[quantity].each(len(data.replicates))])
    return column if len(present) == len(replicates) else column.take(present.searchsorted(replicates))
