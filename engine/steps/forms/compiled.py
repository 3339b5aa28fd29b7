"""`jit=True`: a user's function compiled by Numba, with the same arguments and the same random numbers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref

from rhosim.engine.steps.definitions import Step
from rhosim.estimators.jit import compile_function


@structref.register
class _HolderType(types.StructRef):  # type: ignore[misc]
    pass


class _Holder(structref.StructRefProxy):  # type: ignore[misc]
    """Numba takes 5 µs to accept a Generator from Python, and a tenth of that to accept this."""

    rng_in_python: np.random.Generator


@functools.cache
def _define_holder() -> None:
    structref.define_proxy(_Holder, _HolderType, ["rng"])


def held(rng: np.random.Generator) -> Any:
    _define_holder()
    holder = _Holder(rng)
    holder.rng_in_python = rng  # Numba's view of it does not keep it alive
    return holder


@functools.lru_cache(maxsize=256)
def compiled(step: Step) -> Callable[..., Any]:
    """It takes its `rng` first, and `held`: inside a tuple of arguments, Numba would take long to recognise that."""
    function = compile_function(step.function, boundscheck=True)
    if step.block:
        return function
    names = list(step.arguments)
    finish = _picker(step.gives) if step.gives else compile_function(lambda result: result)
    if "rng" not in names:
        return compile_function(lambda *values: finish(function(*values))) if step.gives else function
    at = names.index("rng")
    return compile_function(lambda holder, *rest: finish(function(*(*rest[:at], holder.rng, *rest[at:]))))


def _picker(names: tuple[str, ...]) -> Callable[[Any], tuple[Any, ...]]:
    """Turn a model's mapping into a tuple before it leaves compiled code, where that is cheap."""
    if len(names) == 1:
        (only,) = names
        return compile_function(lambda drawn: (drawn[only],))
    first, rest = names[0], _picker(names[1:])
    return compile_function(lambda drawn: (drawn[first],) + rest(drawn))  # noqa: RUF005
