"""The compiled loop that calls a step for each replicate of a window.

Its text is put together for the step's own arguments and results, so that it is as plain as one written by hand.
"""

import ast
import textwrap
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

import numba
import numpy as np

from rhosim.engine.hashing import digest
from rhosim.engine.steps.definitions import Call, Step, StepFunction
from rhosim.engine.steps.draws.streams import position
from rhosim.engine.steps.forms import guards
from rhosim.engine.steps.forms.compiled import estimates
from rhosim.engine.steps.forms.compiled.catching import (
    Arrays,
    Catch,
    EstimateCatch,
    Net,
    NotCatchable,
    members_of,
    pack,
)
from rhosim.engine.steps.forms.compiled.feeding import Feed
from rhosim.engine.steps.forms.compiled.internals import attempt, unowned
from rhosim.engine.steps.forms.compiled.kernel import Kernel, seed_compiled_globals
from rhosim.engine.steps.forms.compiled.returns import Slot, code_of
from rhosim.engine.steps.outputs import UNNAMED, Data, Output
from rhosim.engine.steps.watch import REPLICATE, watch
from rhosim.estimators.jit import Integers, compile_function
from rhosim.estimators.kernel_cache import cache_on_disk

_LOOP = """
def loop(first, replicates, key, state, beacon, errors, {arguments}):
{unowning}
    statuses = [""]
    for i in range(first, len(replicates)):
{positioning}
        beacon[0] = replicates[i]
        errors[i], result = attempt(function, {given})
        if errors[i]:
{skipping}
            continue
{storing}
    return {last}
"""
_HELPERS = {
    "attempt": attempt,
    "unowned": unowned,
    "position": position,
    "seed_globals": seed_compiled_globals,
    "pack": pack,
    "store": estimates.store,
    "as_estimate": estimates.as_estimate,
}


class Loop:
    """For one layout of a step's arguments. Raises NotCatchable."""

    def __init__(self, step: Step, kernel: Kernel, feed: Feed) -> None:
        self._step, self._kernel, self._net = step, kernel, Net()
        self._arguments_at = _function(f"def at(i, {', '.join(feed.values)}): return {feed.expression}", feed.kinds)
        self._function, returned = kernel.compiled_for(self._arguments_at(0, *feed.values.values()))
        results = _results(step, kernel, returned)
        self._estimates: dict[str, EstimateCatch] = {}
        self._data: dict[str, Catch] = {}
        if step.is_estimator:
            self._estimates = {slot[0]: self._net.for_estimate(*result) for slot, result in results.items()}
        else:
            self._data = self._nested({slot: self._net.for_data(*result) for slot, result in results.items()})
        text = self._text(feed)
        loop = _function(text, _HELPERS | feed.kinds | {"function": self._function})
        loop.__qualname__ = f"loop_{digest(text, kernel.digest, repr(returned))}"
        self._loop = compile_function(loop)
        if kernel.digest:
            cache_on_disk(self._loop, kernel.digest)

    def run(self, call: Call, feed: Feed) -> Output:
        replicates, stream = call.replicates, call.stream
        arrays, errors = self._allocated(len(replicates)), np.zeros(len(replicates), np.int64)
        beacon = watch.beacon[REPLICATE:] if call.step.is_users else np.zeros(1, np.int64)
        fixed = replicates, stream.key, stream.state if "rng" in call.step.supplied else stream.key, beacon, errors
        output = Output()
        if self._estimates:
            statuses = self._loop(0, *fixed, *feed.values.values(), *arrays.values())
            self._gather_estimates(replicates, arrays, statuses[1:], output)
        else:
            reached = 0
            while (reached := self._loop(reached, *fixed, *feed.values.values(), *arrays.values())) < len(replicates):
                for catch in self._net.of_arrays:
                    catch.make_room(arrays, reached)
            data = Data(replicates, {name: catch.column(arrays) for name, catch in self._data.items()})
            if not errors.all():
                output.data.append(data.take(np.flatnonzero(errors == 0)) if errors.any() else data)
        if errors.any():
            self._explain(call, feed, errors, output)
        return output

    def _allocated(self, count: int) -> Arrays:
        catches: list[Catch | EstimateCatch] = [*self._estimates.values(), *self._data.values()]
        return {name: array for catch in catches for name, array in catch.allocate(count).items()}

    def _nested(self, catches: Mapping[Slot, Catch]) -> dict[str, Catch]:
        nested = {}
        for key in dict.fromkeys(slot[0] for slot in catches):
            inner = {slot[1:]: catch for slot, catch in catches.items() if slot[0] == key}
            nested[key] = inner[()] if () in inner else self._net.for_mapping(self._nested(inner))
        return nested

    def _text(self, feed: Feed) -> str:
        values = feed.values | self._allocated(0)
        positioning = ["position(state, key, replicates[i])"] if "rng" in self._step.supplied else []
        if self._kernel.draws_globally:
            positioning.append("seed_globals(key, replicates[i])")
        catches: list[Catch | EstimateCatch] = [*self._estimates.values(), *self._data.values()]
        arrays = [name for name, value in values.items() if isinstance(value, np.ndarray)]
        return _LOOP.format(
            arguments=", ".join(values),
            unowning=_lines((f"{name} = unowned({name})" for name in ("state", "key", "beacon", *arrays)), 1),
            positioning=_lines(positioning, 2),
            given=feed.expression,
            skipping=_lines((catch.line_for_failure for catch in self._net.of_arrays), 3),
            storing=_lines((line for catch in catches for line in catch.lines), 2),
            last="statuses" if self._estimates else "len(replicates)",
        )

    def _gather_estimates(self, replicates: Integers, arrays: Arrays, statuses: list[str], output: Output) -> None:
        """The statuses come replicate by replicate, and within each in the order of the estimands."""
        stored = [[arrays[name] for name in catch.names] for catch in self._estimates.values()]
        if statuses:
            whose = np.nonzero(np.column_stack([patterns for _, patterns in stored]) & estimates.HAS_STATUS)[1]
            texts = np.array(statuses, dtype=object)
        for number, (name, (numbers, patterns)) in enumerate(zip(self._estimates, stored, strict=True)):
            own = texts[whose == number].tolist() if statuses else []
            estimates.gather_stored(name, replicates, numbers, patterns, own, output)

    def _explain(self, call: Call, feed: Feed, errors: Integers, output: Output) -> None:
        """Compiled code cannot say what it raised, so one replicate with each kind of error is called from Python."""
        failed = np.flatnonzero(errors)
        kinds = np.where(errors[failed] < 0, -failed - 1, errors[failed])
        order = np.argsort(kinds, kind="stable")
        groups = np.split(failed[order], np.flatnonzero(np.diff(kinds[order])) + 1)
        fresh = Feed(call)  # the step may have changed its arguments
        for positions in sorted(groups, key=lambda positions: positions[0]):
            replicate = int(call.replicates[positions[0]])
            next(call.stream.at_each([replicate]))
            if self._kernel.draws_globally:
                seed_compiled_globals(call.stream.key, replicate)
            try:
                self._function(*self._arguments_at(positions[0], *fresh.values.values()))
                raise MemoryError("it failed once, but not when it was called again")
            except guards.FAILURES as error:
                guards.fail(output, call.step, call.replicates[positions].tolist(), error)


def _results(step: Step, kernel: Kernel, returned: Any) -> dict[Slot, tuple[str, Any]]:
    """The expression and the type of each thing that the step returns."""
    slots = kernel.slots or [(name,) for name in step.gives]
    if isinstance(returned, numba.types.LiteralStrKeyDict):
        return {(name,): member for name, member in members_of("result", returned).items()}
    if not kernel.slots and len(slots) <= 1 and (step.is_estimator or step.gives):
        return {slots[0] if slots else (UNNAMED,): ("result", returned)}
    if not slots or not isinstance(returned, numba.types.BaseTuple):
        raise NotCatchable
    return {slot: (f"result[{number}]", kind) for number, (slot, kind) in enumerate(zip(slots, returned, strict=True))}


def _function(text: str, namespace: Mapping[str, object]) -> StepFunction:
    return FunctionType(code_of(ast.parse(text).body[0], __file__), {"__name__": __name__, **namespace})


def _lines(lines: Iterable[str], depth: int) -> str:
    return textwrap.indent("\n".join(lines), "    " * depth)
