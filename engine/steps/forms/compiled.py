"""`jit=True`: a user's function compiled by Numba, with the same arguments and the same random numbers."""

import copy
import functools

import numpy as np

from rhosim.engine.steps.definitions import Call, Step, StepFunction
from rhosim.engine.steps.forms.per_replicate import PerReplicate, call_each
from rhosim.engine.steps.forms.vectorised import Vectorised
from rhosim.engine.steps.outputs import Output
from rhosim.estimators.jit import compile_function


class Compiled(PerReplicate):
    def run(self, call: Call) -> Output:
        def function(*values: object) -> object:
            arguments = [np.array(value) if type(value) is list else value for value in values]
            if call.step.is_estimator:
                return _compiled(call.step)(*arguments)
            names = tuple(call.step.function(*copy.deepcopy(arguments)))
            return dict(zip(names, _picking(call.step, names)(*arguments), strict=True))

        return call_each(call, function)


class CompiledVectorised(Vectorised):
    def function_for(self, call: Call) -> StepFunction:
        return _compiled(call.step)


COMPILED, COMPILED_VECTORISED = Compiled(), CompiledVectorised()


@functools.lru_cache(maxsize=256)
def _compiled(step: Step) -> StepFunction:
    return compile_function(step.function, boundscheck=True)


@functools.lru_cache(maxsize=256)
def _picking(step: Step, names: tuple[str, ...]) -> StepFunction:
    """A mapping of unlike values cannot leave compiled code, so it becomes a tuple first."""
    function, pick = _compiled(step), _picker(names)
    return compile_function(lambda *values: pick(function(*values)))


def _picker(names: tuple[str, ...]) -> StepFunction:
    first = names[0]
    if len(names) == 1:
        return compile_function(lambda drawn: (drawn[first],))
    rest = _picker(names[1:])
    return compile_function(lambda drawn: (drawn[first],) + rest(drawn))  # noqa: RUF005
