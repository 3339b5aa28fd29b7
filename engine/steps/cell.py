"""The steps of one cell, and running them over some replicates. Runs, rehearsals and `replay` all do it this way."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from rhosim.engine.steps.columns import Listed
from rhosim.engine.steps.definitions import DEFAULT_ESTIMAND, Call, Parameters, Step
from rhosim.engine.steps.forms.gathering import as_numbers, gather_each
from rhosim.engine.steps.forms.guards import fail
from rhosim.engine.steps.forms.vectorised import Vectorised
from rhosim.engine.steps.graph import Graph, Node
from rhosim.engine.steps.outcomes import Outcome, outcome_of
from rhosim.engine.steps.outputs import UNNAMED, Data, Estimate, Estimates, Output
from rhosim.engine.steps.program import Entry, Program
from rhosim.engine.steps.supply import Supply, Unsupplied
from rhosim.engine.steps.watch import watch
from rhosim.engine.steps.window import Window
from rhosim.estimators.jit import Floats

WINDOW_BYTES, WINDOW_SECONDS = 2_000_000, 0.25
Truths = Mapping[str, float | Floats]
Key = Hashable  # stands for an outcome: cells of a group that have the same key have the same outcome


class CellSteps:
    """`estimators` are positions in the program's. `keys`, `baseline` and `truth` say where `run` puts outcomes.

    With one of our models the nodes are known at once. With a user's they follow the names that it returns.
    """

    def __init__(
        self, program: Program, graph: Graph, cell: Parameters, estimators: Sequence[int], with_baseline: bool = True
    ) -> None:
        cell = program.model.defaults | cell
        self._program, self._graph, self._cell = program, graph, cell
        self._window_size = 2
        step = program.model.users_step
        self.model = graph.data(step, program.supply(), cell) if step else None
        baseline = program.baseline if with_baseline else None
        entries = [program.estimators[position] for position in (*estimators, baseline) if position is not None]
        steps = [*program.model.steps, *(one for entry in entries for one in entry.steps)]
        self._takes_whole_blocks = step is not None and any(one.draws_whole_blocks for one in steps)
        self._has_rows_already = step is not None and not step.form.is_vectorised
        self.constant_truths = program.constant_truths(cell)
        self._entries: dict[Key, Entry] = {}
        self._truth_sources: dict[Key, tuple[str, str]] = {}
        self.keys = {position: self._add(program.estimators[position]) for position in estimators}
        self.baseline = None if baseline is None else self._add(program.estimators[baseline])
        self.truth = self._add_drawn_truths()
        self._nodes: dict[tuple[str, ...], dict[Key, Node]] = {}

    def needs(self) -> list[Key]:
        """The outcomes and nodes that it uses, which may be forgotten once no other cell needs them."""
        keys = [*self.truth, *self._entries]
        if self.model:
            return [*keys, self.model]
        return [node for key in keys if isinstance(key, Node) for node in key.lineage()]

    def run(self, block: Window, replicates: range, outcomes: dict[Key, Outcome]) -> Truths:
        """Add the outcomes that are not there yet, and return the true values. `block` holds the `replicates`."""
        outputs = {key: Output() for key in (*self.truth, *self._entries) if key not in outcomes}
        if outputs and self.model:
            self._run_on_users_model(self.model, block, replicates, outputs)
        elif outputs:
            nodes: dict[Key, Node] = {key: key for key in outputs if isinstance(key, Node)}
            self._collect(block.cut_to(replicates), nodes, self._program.model.default_estimand, outputs)
        for key, output in outputs.items():
            outcomes[key] = outcome_of(output, replicates, self._program.block_size)
        if not self.truth:
            return self.constant_truths
        drawn = {name: outcomes[key].estimates(name) for key in self.truth for name in outcomes[key].returned}
        return self.constant_truths | {name: values for name, values in drawn.items() if values is not None}

    def users_data(self, block: Window, replicates: range) -> dict[str, object] | None:
        """What a user's model returns in the first of the replicates, if it is one and does not fail."""
        if self.model is None:
            return None
        window = block if self._takes_whole_blocks else block.cut_to(replicates)
        found = window.output(self.model).between(replicates.start, replicates.start + 1).data
        return {name: next(iter(column.each(1))) for name, column in found[0].columns.items()} if found else None

    def _add(self, entry: Entry) -> Key:
        key: Key
        if self.model:
            takers = (*entry.steps, *self._program.reductions.values())
            taken = [value for name, value in self._cell.items() if any(name in step.arguments for step in takers)]
            key = self.model, *((one.candidates, repr(one.options)) for one in entry.chain), repr(taken)
        else:
            key = self._estimator_node(entry, self._program.supply())
        self._entries[key] = entry
        return key

    def _add_drawn_truths(self) -> list[Key]:
        model = self._program.model
        sources = {name: source for name, source in model.truth.items() if isinstance(source, str)}
        if not self.model:
            return [
                self._truth_node(name, source, self._program.supply())
                for name, source in sources.items()
                if source in model.drawn
            ]
        for name, source in (sources if model.truth else {DEFAULT_ESTIMAND: "truth"}).items():
            self._truth_sources[self.model, name] = name, source
        return list(self._truth_sources)

    def _estimator_node(self, entry: Entry, supply: Supply) -> Node:
        step = supply.choose(entry.candidates, entry.options) if self.model else entry.candidates[0]
        node = self._graph.node(step, supply, self._cell, entry.options, entry.stream)
        if entry.fallback is None:
            return node
        choices = node, self._estimator_node(entry.fallback, supply), entry.fallback.name
        return self._graph.interned(choices, Node(step, {}, {}, node.stream, choices=choices))

    def _truth_node(self, estimand: str, source: str, supply: Supply) -> Node:
        parent = self._graph.quantity(source, supply, self._cell)
        node = Node(_TRUTH, {"estimand": estimand}, {source: parent}, parent.stream)
        return self._graph.interned((estimand, parent), node)

    def _run_on_users_model(self, model: Node, block: Window, replicates: range, outputs: dict[Key, Output]) -> None:
        wanted = block.cut_to(replicates)
        for window in [block] if self._takes_whole_blocks else self._small_windows(wanted):
            drawn = window.output(model)
            troubles = Output([], [], drawn.errors, drawn.warnings, drawn.first_error)
            for output in outputs.values():
                output.inherit_troubles(troubles.between(replicates.start, replicates.stop))
            for data in drawn.data:
                alike = Window(window.draws, data.replicates)
                alike.outputs[model] = Output([data])
                self._run_on_data(alike.cut_to(replicates), data, outputs)

    def _run_on_data(self, window: Window, data: Data, outputs: dict[Key, Output]) -> None:
        supply = self._program.supply(data.columns)
        nodes = self._nodes.setdefault(tuple(data.columns), {})
        for key, output in outputs.items():
            if key in nodes:
                continue
            if key in self._entries:
                try:
                    nodes[key] = self._estimator_node(self._entries[key], supply)
                except Unsupplied as error:
                    output.errors.update(dict.fromkeys(window.replicates.tolist(), str(error)))
            elif self._truth_sources[key][1] in data.columns:
                nodes[key] = self._truth_node(*self._truth_sources[key], supply)
        if len(window.replicates):
            wanted = {key: node for key, node in nodes.items() if key in outputs}
            self._collect(window, wanted, self._default_estimand(data), outputs)

    def _default_estimand(self, data: Data) -> str:
        """A model that returns its truth under one name has named the estimand."""
        if not self._program.model.truth and "truth" in data.columns:
            truth = next(iter(data.columns["truth"].each(len(data.replicates))))
            if isinstance(truth, Mapping) and len(truth) == 1:
                return str(next(iter(truth)))
        return self._program.model.default_estimand

    def _collect(self, window: Window, nodes: Mapping[Key, Node], estimand: str, outputs: dict[Key, Output]) -> None:
        by_rows = {}
        for key, node in nodes.items():
            if node.needs_rows and not self._has_rows_already:
                by_rows[key] = node
            else:
                _add_named(outputs[key], window.output(node), estimand)
        for small in self._small_windows(window) if by_rows else ():
            for key, node in by_rows.items():
                _add_named(outputs[key], small.output(node), estimand)

    def _small_windows(self, window: Window) -> Iterator[Window]:
        """Each is sized by the rows that the one before it held, and by the time that it took."""
        position = 0
        while position < len(window.replicates):
            if position and watch.clock() > watch.deadline:
                watch.cut_at(int(window.replicates[position]))
                return
            replicates = window.replicates[position : position + self._window_size]
            position += len(replicates)
            small = window.narrowed(int(replicates[0]), int(replicates[-1]) + 1)
            began = watch.clock()
            yield small
            in_time = int(len(replicates) * WINDOW_SECONDS / max(1e-6, watch.clock() - began))
            self._window_size = max(1, min(in_time, WINDOW_BYTES // (1 + small.bytes_each())))


def _add_named(total: Output, output: Output, estimand: str) -> None:
    for one in output.estimates:
        total.estimates.append(Estimates(one.replicates, estimand, one.fields) if one.estimand == UNNAMED else one)
    total.seconds += output.seconds
    if output.errors or output.warnings:
        total.inherit_troubles(output)


class _Truth(Vectorised):
    """Reads true values that a model has drawn as if they were estimates, so that they are put together alike."""

    def run(self, call: Call) -> Output:
        (column,), estimand, count = call.columns.values(), call.constants["estimand"], len(call.replicates)
        output = Output()
        if isinstance(column, Listed):
            named = [truth if isinstance(truth, Mapping) else {estimand: truth} for truth in column.items]
            gather_each(call.step, call.replicates, named, output)
            return output
        truth = column.stacked()
        try:
            for name, values in truth.items() if isinstance(truth, Mapping) else [(estimand, truth)]:
                numbers = as_numbers(np.broadcast_to(values, count), count)
                output.estimates.append(Estimates(call.replicates, str(name), Estimate(numbers)))
        except (TypeError, ValueError) as error:
            fail(output, call.step, call.replicates.tolist(), error)
        return output


_TRUTH = Step("truth", lambda truth, estimand: truth, _Truth(), is_estimator=True)
