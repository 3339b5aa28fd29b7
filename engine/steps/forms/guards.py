"""What every form does around a step: hear its warnings, judge its errors, and keep its doings from other steps."""

import contextlib
import copy
import dataclasses
import enum
import operator
import random
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import Any

import numpy as np
from numba.core.errors import NumbaWarning

from rhosim.engine.errors import CompileError
from rhosim.engine.interruptions import stop_unless_statistical
from rhosim.engine.steps.definitions import Call, Step
from rhosim.engine.steps.draws.samplers import Seed
from rhosim.engine.steps.draws.streams import ReplicateStream
from rhosim.engine.steps.outputs import IN_THE_MODEL, IN_THE_STEP, Output, reason_for
from rhosim.estimators.jit import jit_in_callers

FAILURES = (Exception, SystemExit)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
GLOBAL_GENERATORS = (np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]
_IMMUTABLE = frozenset({float, int, bool, str, type(None), np.float64, np.int64, np.bool_})

heard: list[str] = []
_draw_globally: weakref.WeakSet[Step] = weakref.WeakSet()


@contextlib.contextmanager
def sheltered() -> Iterator[None]:
    """Collect warnings in `heard` and print none, and leave the global generators as they were."""
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        for unrelated_to_the_data in (ResourceWarning, DeprecationWarning, ImportWarning, NumbaWarning):
            warnings.simplefilter("ignore", unrelated_to_the_data)
        warnings.showwarning = lambda message, *_, **__: heard.append(reason_for(message))
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)


def fail(output: Output, step: Step, replicates: Iterable[int], error: BaseException) -> None:
    """Count an error against some replicates, unless it is one that stops the run."""
    stop_unless_statistical(error, step.name)
    if isinstance(error, CompileError):
        raise error
    output.errors.update(dict.fromkeys(replicates, blamed(step, reason_for(error))))
    output.first_error = output.first_error or error


def blamed(step: Step, reason: str) -> str:
    """A model's troubles reach every estimator, so they say whose they are."""
    if step.is_estimator or not step.is_users:
        return reason
    return f"{IN_THE_STEP if step.is_reduction else IN_THE_MODEL} '{step.name}': {reason}"


def protected(value: Any) -> Any:
    """A copy, at every depth, for a user's function to change or keep as it likes."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.copy()
    if type(value) is dict:
        return {key: protected(item) for key, item in value.items()}
    if type(value) in _IMMUTABLE:
        return value
    if type(value) is tuple or type(value) is list:
        return type(value)(map(protected, value))
    if isinstance(value, enum.Enum | PurePath):
        return value
    try:
        # SciPy's distributions hold the global generator, and a copy of it would repeat its draws.
        return copy.deepcopy(value, {id(generator): generator for generator in GLOBAL_GENERATORS})
    except MemoryError:
        raise
    except Exception:  # a module, say
        return value


def each_protected(values: Iterable[Any]) -> Iterator[Any]:
    """As `protected` of each, but with no call of Python where all are arrays of numbers."""
    values = list(values)
    are_arrays = set(map(type, values)) == {np.ndarray}
    if are_arrays and not any(dtype.hasobject for dtype in set(map(operator.attrgetter("dtype"), values))):
        return map(np.ndarray.copy, values)
    return map(protected, values)


def protected_constant(value: object) -> object:
    """Data are copied. Another default, such as a sentinel or a generator, must stay the object that it is."""
    if type(value) is tuple or type(value) is list:
        return type(value)(map(protected_constant, value))
    if type(value) is dict:
        return {key: protected_constant(item) for key, item in value.items()}
    is_record = hasattr(value, "model_dump") or dataclasses.is_dataclass(value)
    is_data = is_record or hasattr(value, "__array__") or isinstance(value, tuple | list | dict | set)
    return protected(value) if is_data else value


@contextlib.contextmanager
def contained() -> Iterator[None]:
    """Undo what a user's step does to the handling of warnings and of floating-point errors."""
    with warnings.catch_warnings(), np.errstate(**np.geterr()):
        yield


@jit_in_callers
def global_seeds(key: Seed, replicate: int) -> tuple[int, int]:
    """For NumPy's and Python's global generators. No two of 2³² consecutive replicates get the same."""
    seed = (int(key[3] >> np.uint64(33)) + (replicate & 0xFFFFFFFF) * 0x61C88647) & 0xFFFFFFFF
    return seed, seed ^ 0xFFFFFFFF


def seed_globals(stream: ReplicateStream, replicate: int) -> None:
    for_numpy, for_python = global_seeds(stream.key, replicate)
    np.random.seed(for_numpy)  # noqa: NPY002
    random.seed(for_python)


def with_global_generators(call: Call, together: Callable[[], Output], apart: Callable[[], Output]) -> Output:
    """Seeding costs more than many a step, so only those seen to draw globally are run `apart`, seeded each time."""
    if not call.step.is_users:
        return together()
    if call.step not in _draw_globally:
        seed_globals(call.stream, int(call.replicates[0]))
        output = together()
        following = np.random.random(), random.random()  # noqa: NPY002
        seed_globals(call.stream, int(call.replicates[0]))
        if following == (np.random.random(), random.random()):  # noqa: NPY002
            return output
        _draw_globally.add(call.step)
        if len(call.replicates) == 1:
            return output
    return apart()
