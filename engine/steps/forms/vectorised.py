"""The block form: a function of many replicates at once, along the first axis of each array."""

from collections.abc import Iterator

from rhosim.engine.interruptions import stop_if_interrupted
from rhosim.engine.steps.definitions import Call, Step, StepFunction
from rhosim.engine.steps.draws.streams import ReplicateStream
from rhosim.engine.steps.forms import guards
from rhosim.engine.steps.forms.gathering import gather_stacked
from rhosim.engine.steps.outputs import Output
from rhosim.engine.steps.watch import watch


class Vectorised:
    is_vectorised = True
    supplies = frozenset({"rng", "size", "draws"})

    def run(self, call: Call) -> Output:
        if call.step.draws_whole_blocks:
            return self._drawing(call)
        if not call.step.is_users:
            return self._together(call)
        return guards.with_global_generators(call, lambda: self._together(call), lambda: self._singly(call))

    def function_for(self, step: Step, stream: ReplicateStream, first_replicate: int) -> StepFunction:
        return step.function

    def _together(self, call: Call) -> Output:
        output = self._attempt(call)
        if len(call.replicates) == 1 or not (output.errors or output.warnings):
            return output
        located = Output()
        for stretch in self._sifted(call):
            located.extend(stretch)
        return located

    def _drawing(self, call: Call) -> Output:
        """Other replicates would get other draws, so a model's troubles cannot be traced to single replicates."""
        step, first = call.step, int(call.replicates[0])
        if step.is_users:
            guards.seed_globals(call.stream, first)
        output = self._attempt(call)
        if len(call.replicates) == 1:
            return output
        if output.errors and step.is_estimator:
            return self._singly(call)
        if output.warnings:
            located = [note for stretch in self._sifted(call) for note in stretch.warnings] if step.is_estimator else []
            output.warnings = located or [(first, f"{text} (in its block)") for _, text in output.warnings]
        return output

    def _singly(self, call: Call) -> Output:
        output = Output()
        for position, replicate in enumerate(call.replicates.tolist()):
            guards.seed_globals(call.stream, replicate)
            output.extend(self._attempt(call, slice(position, position + 1)))
        return output

    def _sifted(self, call: Call) -> Iterator[Output]:
        """Outputs of untroubled stretches and of single troubled replicates, in order, from few calls.

        The stretch that is tried doubles while all is well, and is halved until it holds the first trouble alone.
        """
        count = len(call.replicates)
        start, length = 0, (count + 1) // 2
        troubled_before: int | None = count  # some replicate from `start` up to here is known to be troubled
        last_trouble = -1
        while start < count:
            stop = min(count, start + length) if troubled_before is None else (start + troubled_before + 1) // 2
            output = self._attempt(call, slice(start, stop))
            is_troubled = bool(output.errors or output.warnings)
            if is_troubled and stop - start > 1:
                troubled_before = stop
                continue
            yield output
            if is_troubled:
                length, last_trouble = start - last_trouble, start
            else:
                length *= 2
            if is_troubled or stop == troubled_before:
                troubled_before = None
            start = stop

    def _attempt(self, call: Call, positions: slice | None = None) -> Output:
        """One call. An error counts against all its replicates, and a warning against the first."""
        step, replicates, columns = call.step, call.replicates, call.columns
        if positions is not None:
            replicates = replicates[positions]
            columns = {name: column.take(positions) for name, column in columns.items()}
        function = self.function_for(step, call.stream, int(replicates[0]))
        guards.heard.clear()
        if step.is_users:
            watch.at(int(replicates[0]), int(replicates[-1] - replicates[0]) + 1)
        try:
            arguments = {name: column.stacked() for name, column in columns.items()}
            if step.is_users:
                arguments = guards.protected(arguments) | guards.protected_constant(call.constants)
            else:
                arguments |= call.constants
            if "size" in step.supplied:
                arguments.setdefault("size", len(replicates))
            if "draws" in step.supplied:
                arguments["draws"] = call.draws
            if "rng" in step.supplied:
                stream = call.stream.name if positions is None else f"{call.stream.name} {replicates[0]}"
                arguments["rng"] = call.draws.generator(stream)
            result = function(**arguments)
            output = gather_stacked(step, replicates, guards.protected(result) if step.is_users else result)
        except guards.FAILURES as error:
            guards.fail(output := Output(), step, replicates.tolist(), error)
        stop_if_interrupted()
        if guards.heard:
            output.warnings = [(int(replicates[0]), guards.blamed(step, text)) for text in guards.heard]
        return output


VECTORISED = Vectorised()
