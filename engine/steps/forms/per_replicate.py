"""The plain form: a function of one replicate, called from Python for each."""

import functools
import inspect
import itertools
import math
import time
from collections.abc import Iterable

import numpy as np

from rhosim.engine.interruptions import pending, stop_if_interrupted
from rhosim.engine.steps.definitions import Call, Step, StepFunction, signature_of
from rhosim.engine.steps.forms import guards
from rhosim.engine.steps.forms.gathering import gather_each
from rhosim.engine.steps.outputs import Estimate, Output, without
from rhosim.engine.steps.watch import REPLICATE, SLOTS, watch

_NEED_NO_COPY = (float, Estimate)


class PerReplicate:
    is_vectorised = False
    supplies = frozenset({"rng"})

    def run(self, call: Call) -> Output:
        return call_each(call, _positional(call.step))


PER_REPLICATE = PerReplicate()


def call_each(call: Call, function: StepFunction) -> Output:
    """`function` takes the step's arguments by position."""
    unseeded, seeded = (functools.partial(_loop, call, function, seeds_globals) for seeds_globals in (False, True))
    return guards.with_global_generators(call, unseeded, seeded)


def _loop(call: Call, function: StepFunction, seeds_globals: bool) -> Output:
    step, numbers, heard = call.step, call.replicates.tolist(), guards.heard
    output, results = Output(), []
    arguments = [_values_of(call, name, numbers) for name in step.arguments]
    rows = zip(*arguments, strict=True) if arguments else itertools.repeat(())
    heard.clear()
    beacon, deadline = (watch.beacon if step.is_users else np.zeros(SLOTS, np.int64)).data, math.inf
    if watch.deadline < math.inf:
        deadline = time.perf_counter() + watch.seconds_left()
    for replicate in numbers:
        if time.perf_counter() > deadline and replicate != numbers[0]:
            watch.cut_at(replicate)
            call = call._replace(replicates=call.replicates[call.replicates < replicate])
            break
        beacon[REPLICATE] = replicate
        if seeds_globals:
            guards.seed_globals(call.stream, replicate)
        try:
            result = function(*next(rows))
            # A user's function may fill the same arrays again on its next call.
            results.append(
                guards.protected(result) if step.is_users and not isinstance(result, _NEED_NO_COPY) else result
            )
        except guards.FAILURES as error:
            guards.fail(output, step, [replicate], error)
        if heard or pending:
            stop_if_interrupted()
            output.warnings += [(replicate, guards.blamed(step, text)) for text in heard]
            heard.clear()
    if results:
        gather_each(step, without(call.replicates, output.errors), results, output)
    return output


def _values_of(call: Call, name: str, replicates: list[int]) -> Iterable[object]:
    if name in call.step.supplied:
        return call.stream.at_each(replicates)
    if name in call.columns:
        values = call.columns[name].each(len(replicates))
        return guards.each_protected(values) if call.step.is_users else values
    constant = call.constants[name]
    values = itertools.repeat(constant, len(replicates))
    needs_copies = call.step.is_users and guards.protected_constant(constant) is not constant
    return map(guards.protected_constant, values) if needs_copies else values


@functools.lru_cache(maxsize=256)
def _positional(step: Step) -> StepFunction:
    """The step's function, taking by position even those arguments that it wants by name."""
    names = list(step.arguments)
    own = signature_of(step.function).parameters.values()
    kinds = {argument.kind for argument in (*own, *step.arguments.values())}
    if inspect.Parameter.POSITIONAL_ONLY in kinds:
        return step.function
    if kinds & {inspect.Parameter.KEYWORD_ONLY} or (
        inspect.Parameter.VAR_KEYWORD in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds
    ):
        return lambda *values: step.function(**dict(zip(names, values, strict=True)))
    return step.function
