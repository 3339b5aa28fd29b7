"""Random generators of a user's own, which live on from one replicate to the next."""

import contextlib
import inspect
import pickle
import random
import sys
from collections.abc import Collection, Iterator

from rhosim.engine.errors import InputError
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.steps.definitions import Step
from rhosim.engine.steps.forms.guards import GENERATORS, GLOBAL_GENERATORS
from rhosim.engine.steps.program import Program

ADVICE = "Draw from the argument `rng`; or, if it truly cannot repeat itself, mark it with repeatable=False"


class StrayGenerators:
    """Those that the steps can reach by name, as they are now."""

    def __init__(self, program: Program, bundle: Bundle) -> None:
        steps = [step for step in program.steps if step.is_users]
        named = [pair for step in steps for pair in _reachable(step)]
        named += [pair for name in bundle.sources if name in sys.modules for pair in vars(sys.modules[name]).items()]
        are_checked = all(step.is_repeatable for step in steps)
        self._generators = {name: value for name, value in named if are_checked and _is_stray(value)}
        self._at_first = self.states()

    def states(self) -> dict[str, bytes]:
        return {name: pickle.dumps(generator) for name, generator in self._generators.items()}

    def used(self) -> list[str]:
        return [name for name, state in self.states().items() if state != self._at_first[name]]

    def refuse_if_used(self, but_for: Collection[str]) -> None:
        if used := [name for name in self.used() if name not in but_for]:
            raise InputError(f"a step does not repeat itself: {drawing_from(used[0])}. {ADVICE}")


def drawing_from(name: str) -> str:
    return f"it draws from the generator '{name}', which is made outside it, so workers would repeat each other's draws"


def _reachable(step: Step) -> Iterator[tuple[str, object]]:
    function = inspect.unwrap(step.function)
    yield from getattr(function, "__globals__", {}).items()
    yield from ((name, argument.default) for name, argument in step.arguments.items())
    if inspect.isfunction(function):
        with contextlib.suppress(ValueError):
            yield from inspect.getclosurevars(function).nonlocals.items()


def _is_stray(value: object) -> bool:
    is_seeded = isinstance(value, GENERATORS) and not isinstance(value, random.SystemRandom)
    return is_seeded and value not in GLOBAL_GENERATORS
