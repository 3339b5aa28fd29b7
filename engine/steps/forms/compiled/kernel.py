"""A step's function as Numba compiles it, cached on disk; or a short message about what it cannot compile."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

import numba
import numpy as np

from rhosim.engine.errors import CompileError
from rhosim.engine.hashing import digest
from rhosim.engine.interruptions import stop_unless_statistical
from rhosim.engine.steps.definitions import Step, StepFunction
from rhosim.engine.steps.draws.samplers import Seed
from rhosim.engine.steps.forms.compiled import estimates, returns
from rhosim.engine.steps.forms.compiled.messages import explained
from rhosim.engine.steps.forms.compiled.returns import FunctionText, Slot
from rhosim.engine.steps.forms.compiled.translation import Translation
from rhosim.engine.steps.forms.guards import global_seeds
from rhosim.engine.steps.outputs import UNNAMED
from rhosim.engine.versions import NUMERICAL_LIBRARIES, versions
from rhosim.estimators.jit import jit
from rhosim.estimators.kernel_cache import cache_on_disk
from rhosim.estimators.scanning.ours import digest_of

_LOOPS = "rhosim.engine.steps.forms.compiled.loop"


@jit
def seed_compiled_globals(key: Seed, replicate: int) -> None:
    """Compiled code has global generators of its own."""
    for_numpy, for_python = global_seeds(key, replicate)
    np.random.seed(for_numpy)  # noqa: NPY002
    random.seed(for_python)


class Kernel:
    """With `slots`, it returns a tuple of their values. `digest` is None if it cannot be cached."""

    def __init__(self, step: Step, written: FunctionText | None) -> None:
        self._step, self._written = step, written
        self.slots: tuple[Slot, ...] = ()
        self.draws_globally = False
        self.digest: str | None
        self._optional: frozenset[Slot] = frozenset()
        self._makes_estimates = step.is_estimator and not step.form.is_vectorised
        if step.is_users:
            self._translate(returns.rewritten(step.function, written, self._makes_estimates))
        else:
            self._function: Any = jit(step.function)
            self.digest = digest(
                step.function.__name__,
                digest_of(step.function.__module__, step.function.__name__),
                digest_of(_LOOPS, "Loop"),
            )

    def compiled_for(self, arguments: Sequence[object]) -> tuple[StepFunction, Any]:
        """The function, and the type that it returns. Raises CompileError."""
        try:
            kinds = tuple(map(numba.typeof, arguments))
            self._function.compile(kinds)
        except Exception as error:
            stop_unless_statistical(error, self._step.name)
            if self.slots and estimates.as_estimate.__name__ in str(error):  # it may build its mapping as it runs
                self._translate(None)
                return self.compiled_for(arguments)
            raise CompileError(explained(error, self._step, self._written)) from None
        return self._function, self._function.overloads[kinds].signature.return_type

    def __call__(self, *arguments: object) -> object:
        """One call from Python, which gives what the plain function would."""
        if not self._function.signatures:
            self.compiled_for(arguments)
        try:
            result = self._function(*arguments)
        except numba.NumbaError, TypeError:
            self.compiled_for(arguments)
            raise
        convert = estimates.in_python if self._makes_estimates else _as_it_is
        if not self.slots:
            return (
                {key: convert(value) for key, value in result.items()}
                if isinstance(result, Mapping)
                else convert(result)
            )
        named: dict[str, Any] = {}
        for slot, value in zip(self.slots, map(convert, result), strict=True):
            if value is not None or slot not in self._optional:
                parent = named
                for key in slot[:-1]:
                    parent = parent.setdefault(key, {})
                parent[slot[-1]] = value
        return named.get(UNNAMED, named)

    def _translate(self, rewritten: returns.Rewritten | None) -> None:
        translation = Translation(has_uniform_estimates=not self._step.form.is_vectorised)
        more = {returns.AS_ESTIMATE: estimates.as_estimate, returns.NOT_RETURNED: estimates.NOT_RETURNED}
        function = getattr(self._step.function, "py_func", self._step.function)
        code, self.slots, self._optional = rewritten or (None, (), frozenset())
        self._function = translation.kernel(function, code, more)
        self.draws_globally = translation.draws_globally
        found = translation.finish()
        self.digest = found and digest(found, digest_of(_LOOPS, "Loop"), versions(*NUMERICAL_LIBRARIES))
        if self.digest:
            cache_on_disk(self._function, self.digest)


def _as_it_is(value: object) -> object:
    return value
