"""The compiled forms. A step whose arguments or results fit in no arrays is compiled too, but called from Python."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass

from rhosim.engine.errors import CompileError
from rhosim.engine.interruptions import stop_if_interrupted
from rhosim.engine.steps.definitions import Call, Step, StepFunction
from rhosim.engine.steps.draws.streams import ReplicateStream
from rhosim.engine.steps.forms import guards
from rhosim.engine.steps.forms.compiled.catching import NotCatchable
from rhosim.engine.steps.forms.compiled.feeding import Feed, NotFlat, for_numba
from rhosim.engine.steps.forms.compiled.kernel import Kernel, seed_compiled_globals
from rhosim.engine.steps.forms.compiled.loop import Loop
from rhosim.engine.steps.forms.compiled.returns import FunctionText
from rhosim.engine.steps.forms.per_replicate import PerReplicate, call_each
from rhosim.engine.steps.forms.vectorised import Vectorised
from rhosim.engine.steps.outputs import Output
from rhosim.engine.steps.watch import watch


@dataclass(frozen=True)
class Compiled(PerReplicate):
    """`written` is that of a user's function."""

    written: FunctionText | None = None

    def run(self, call: Call) -> Output:
        try:
            feed = Feed(call)
        except NotFlat:
            return self._from_python(call)
        loops, signature = _loops_of(call.step), feed.signature()
        if signature not in loops:
            with watch.paused():
                loops[signature] = self._loop_for(call.step, feed)
        if (loop := loops[signature]) is None:
            return self._from_python(call)
        try:
            output = loop.run(call, feed)
        except (MemoryError, SystemError) as error:
            guards.fail(Output(), call.step, (), error)
            raise
        stop_if_interrupted()
        return output

    def _loop_for(self, step: Step, feed: Feed) -> Loop | None:
        try:
            return Loop(step, _kernel_of(step, self.written), feed)
        except NotCatchable:
            return None
        except CompileError:
            if step.is_users:
                raise
            return None  # one of ours says in Python what is wrong with its data

    def _from_python(self, call: Call) -> Output:
        if not call.step.is_users:
            return super().run(call)
        kernel, replicates = _kernel_of(call.step, self.written), iter(call.replicates.tolist())

        def function(*arguments: object) -> object:
            if kernel.draws_globally:
                seed_compiled_globals(call.stream.key, next(replicates))
            return kernel(*map(for_numba, arguments))

        return call_each(call, function)


@dataclass(frozen=True)
class CompiledVectorised(Vectorised):
    written: FunctionText | None

    def run(self, call: Call) -> Output:
        if _kernel_of(call.step, self.written).draws_globally and not call.step.draws_whole_blocks:
            return self._singly(call)
        return super().run(call)

    def function_for(self, step: Step, stream: ReplicateStream, first_replicate: int) -> StepFunction:
        kernel = _kernel_of(step, self.written)

        def function(**arguments: object) -> object:
            if kernel.draws_globally:
                seed_compiled_globals(stream.key, first_replicate)
            return kernel(*(for_numba(arguments[name]) for name in step.arguments))

        return function


COMPILED = Compiled()
_kernel_of = functools.lru_cache(maxsize=256)(Kernel)


@functools.lru_cache(maxsize=256)
def _loops_of(step: Step) -> dict[Hashable, Loop | None]:
    return {}
