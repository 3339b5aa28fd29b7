"""`@rhosim.model` and `@rhosim.estimator`."""

from collections.abc import Callable, Mapping
from typing import Any, overload

from rhosim.engine.steps.definitions import DEAR_BLOCK, DEFAULT_ESTIMAND, Function, Model, Step, named_arguments

MARK = "_rhosim_definition"
LARGEST_BLOCK = 1_000_000
DEFAULT_BLOCK = 1000

# What has been defined in this process, by name: a notebook's or a script's functions are found here.
session_models: dict[str, Model] = {}
session_estimators: dict[str, Step] = {}
loading_plugin = ""


@overload
def model(function: Function, /) -> Function: ...
@overload
def model(
    *, truth: str | float | Mapping[str, str | float] | None = None, jit: bool = False, block: bool | int = False
) -> Callable[[Function], Function]: ...
def model(function: Any = None, /, *, truth: Any = None, jit: bool = False, block: bool | int = False) -> Any:
    """Mark a function that draws one replicate from `rng` and the design's parameters, and returns its data by name.

    `truth` is the parameter that holds the true value, or a mapping from estimands to such parameters; the model
    may instead return `truth` with its data. `jit=True` compiles it with Numba. With `block=True`, or a block
    size, it takes `size` and draws that many replicates at once, along the first axis of each array.
    """
    if not 0 <= block <= LARGEST_BLOCK:
        raise ValueError(f"block must be True or a number of replicates up to {LARGEST_BLOCK:,}")
    if not isinstance(truth, Mapping):
        truth = {} if truth is None else {truth if isinstance(truth, str) else DEFAULT_ESTIMAND: truth}

    def mark(function: Function) -> Function:
        step = _step(function, jit, bool(block))
        size = DEFAULT_BLOCK if block is True else block or DEAR_BLOCK
        session_models[step.name] = Model(step.name, step.function, truth, size, users=True, steps=[step])
        setattr(function, MARK, session_models[step.name])
        return function

    return mark if function is None else mark(function)


@overload
def estimator(function: Function, /) -> Function: ...
@overload
def estimator(*, jit: bool = False, block: bool = False) -> Callable[[Function], Function]: ...
def estimator(function: Any = None, /, *, jit: bool = False, block: bool = False) -> Any:
    """Mark a function that returns a number, an `Estimate`, or a mapping of them by estimand.

    Its arguments are matched by name: the model's data, the design's parameters, `rng`, `level`, `null_value` and
    its own options. `jit=True` compiles it with Numba. With `block=True` it gets many replicates at once, along
    the first axis of each array, and returns arrays.
    """

    def mark(function: Function) -> Function:
        step = _step(function, jit, block)
        session_estimators[step.name] = step
        setattr(function, MARK, step)
        return function

    return mark if function is None else mark(function)


def _step(function: Any, jit: bool, block: bool) -> Step:
    if not callable(function):
        raise TypeError("this decorator takes its options by name, as in @rhosim.model(truth='rho')")
    if jit and any(argument.kind is argument.KEYWORD_ONLY for argument in named_arguments(function).values()):
        raise TypeError("with jit=True, a function cannot have keyword-only arguments")
    return Step(function.__name__, function, block=block, users=True, jit=jit, defined_in=loading_plugin)
