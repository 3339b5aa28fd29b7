"""Running nodes over a window of replicates: a whole block, or as few as keeps their rows small."""

import math
from collections.abc import Hashable, Iterable

import numpy as np

from rhosim.engine.steps.columns import Column, Listed
from rhosim.engine.steps.definitions import Call
from rhosim.engine.steps.draws.streams import Draws
from rhosim.engine.steps.fallback import filled_in, has_failures
from rhosim.engine.steps.forms.guards import blamed, contained
from rhosim.engine.steps.forms.per_cell import PerCell
from rhosim.engine.steps.graph import Node
from rhosim.engine.steps.outputs import Output, without
from rhosim.engine.steps.watch import IS_TIMED, STEP, number_of, watch
from rhosim.estimators.jit import Integers

_COUNTING = np.arange(2**16)


class Window:
    """Runs each node at most once. A narrowed window takes what the wider one has, and what must be drawn whole."""

    def __init__(self, draws: Draws, replicates: Integers, wider: Window | None = None) -> None:
        self.draws, self.replicates = draws, replicates
        self.outputs: dict[Node, Output] = {}
        self._wider = wider
        self._cuts: dict[range, Window] = {}

    def narrowed(self, start: int, stop: int) -> Window:
        """A window on its replicates from `start` up to `stop`."""
        first, end = self.replicates.searchsorted((start, stop))
        return Window(self.draws, self.replicates[first:end], self)

    def cut_to(self, replicates: range) -> Window:
        """As `narrowed`, but the same window each time, so that cells share its outputs."""
        if replicates.start <= self.replicates[0] and self.replicates[-1] < replicates.stop:
            return self
        if replicates not in self._cuts:
            self._cuts[replicates] = self.narrowed(replicates.start, replicates.stop)
        return self._cuts[replicates]

    def output(self, node: Node) -> Output:
        if (output := self.outputs.get(node)) is None:
            if self._wider and ((node.step.draws_whole_blocks and not node.choices) or self._wider._has(node)):
                start, stop = int(self.replicates[0]), int(self.replicates[-1]) + 1
                whole = self._wider.output(node)
                output = whole.between(start, stop)
                output.seconds = whole.seconds * len(self.replicates) / len(self._wider.replicates)
            else:
                output = self._with_fallback(*node.choices) if node.choices else self._run(node)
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

    def _with_fallback(self, first: Node, second: Node, label: str) -> Output:
        if not has_failures(output := self.output(first)):
            return output
        deadline, watch.deadline = watch.deadline, math.inf  # or a failure would be handed in as final
        try:
            return filled_in(output, self.output(second), label)
        finally:
            watch.deadline = deadline

    def _run(self, node: Node) -> Output:
        """A replicate that has failed in an earlier step fails here too, and the step is not called for it."""
        replicates, troubled, seconds = self.replicates, [], 0.0
        for parent in node.parents:
            earlier = self.output(parent)
            if parent.step.is_reduction:
                seconds += earlier.seconds
            if earlier.errors or earlier.warnings:
                troubled.append(earlier)
                replicates = without(replicates, earlier.errors)
        if watch.is_cut and not node.step.draws_whole_blocks:
            replicates = replicates[replicates < watch.cutoff]
        if node.step.is_users or any(parent.step.is_users for parent in node.parents):
            troubled.append(barred := self._barred(node, replicates))
            replicates, seconds = without(replicates, barred.errors), seconds + barred.seconds
        output = self._call(node, replicates) if len(replicates) else Output()
        output.seconds += seconds
        for earlier in troubled:
            output.inherit_troubles(earlier)
        return output

    def _barred(self, node: Node, replicates: Integers) -> Output:
        """Failures for the replicates in which the step is not to be called."""
        barred = Output()
        for excuse in watch.excuses:
            if excuse.place.step == number_of(node.stream.name):
                hit = [replicate for replicate in replicates.tolist() if replicate in excuse.place.replicates]
                barred.errors |= dict.fromkeys(hit, blamed(node.step, excuse.reason))
                barred.seconds += excuse.seconds * bool(hit)
        for name, parent in node.inputs.items():
            for data in self.outputs[parent].data if parent.step.is_users and parent.step.is_reduction else ():
                if name not in data.columns:
                    hit = np.intersect1d(data.replicates, replicates).tolist()
                    barred.errors |= dict.fromkeys(hit, blamed(parent.step, f"it did not return '{name}'"))
        return barred

    def _call(self, node: Node, replicates: Integers) -> Output:
        step = node.step
        if step.is_estimator and step.is_users and watch.is_late_for_an_estimator():
            return Output()
        columns = {name: _column(self.outputs[parent], name, replicates) for name, parent in node.inputs.items()}
        call = Call(step, replicates, columns, node.constants, node.stream, self.draws, node.settled_by)
        began = watch.clock()
        output = _watched(call) if step.is_users else step.form.run(call)
        output.seconds = watch.clock() - began
        if step.is_estimator and step.is_users:
            watch.seconds_fitting += output.seconds
        else:
            watch.seconds_preparing += output.seconds
        return output


def _watched(call: Call) -> Output:
    watch.at(int(call.replicates[0]), 1)
    watch.beacon[IS_TIMED] = not (call.step.is_users_model or isinstance(call.step.form, PerCell))
    watch.beacon[STEP] = number_of(call.stream.name)
    try:
        with contained():
            return call.step.form.run(call)
    finally:
        watch.beacon[STEP] = 0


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
        having = [data for data in output.data if quantity in data.columns]
        present = np.concatenate([data.replicates for data in having])
        column = Listed([value for data in having for value in data.columns[quantity].each(len(data.replicates))])
        present, column = np.sort(present), column.take(np.argsort(present))
    return column if len(present) == len(replicates) else column.take(present.searchsorted(replicates))
