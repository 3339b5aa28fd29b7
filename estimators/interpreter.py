"""Running kernels as plain Python, where that is quicker than compiling them.

Compiling a likelihood takes ten seconds, and fitting it to a small file in Python a tenth of one. So inside
`small_job`, a kernel that is neither in memory nor on disk runs its own source in the interpreter. It is compiled
after all if it turns out to be where the time goes, or if Python raises an error. Nothing changes outside that block,
or for other threads, and Numba never sees an interpreted function: those have their own copies of the globals.
"""

import collections
import contextlib
import functools
import math
import time
import types
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numba.extending import is_jitted

from rhosim.estimators.kernel_cache import is_cached_kernel, is_on_disk, offer_stand_in
from rhosim.estimators.scanning.ours import cache_root

PATIENCE_SECONDS = 3.0  # once jobs of one kind have been interpreted for this long in all, they are compiled
_SECONDS_PER_LINE = 0.008  # a kernel may be interpreted for this long in a job; compiling takes three times as long
_LEAST_SECONDS = 0.2
_MOST_ELEMENTS = 20_000  # in an argument. A call cannot be stopped half way, so it must not be a long one.

# Like compiled code, NumPy gives infinity or NaN where `math` raises an error; and so does dividing by its results.
_QUIET_FUNCTIONS = {
    "atanh": np.arctanh,
    "cosh": np.cosh,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
}
_QUIET_GLOBALS = {"math": types.SimpleNamespace(**(vars(math) | _QUIET_FUNCTIONS)), "float": np.float64}


@dataclass
class _Job:
    """Times are in seconds of the thread's CPU, so that a busy machine makes no difference."""

    seconds: dict[Any, float] = field(default_factory=dict)  # by kernel interpreted, without the kernels it called
    compiled: set[Any] = field(default_factory=set)  # the kernels that are not to be interpreted
    callees_seconds: list[float] = field(default_factory=list)  # for each call under way, the outermost first

    def interprets(self, kernel: Any, arguments: tuple[Any, ...]) -> bool:
        is_new = kernel not in self.seconds and kernel not in self.compiled
        is_stored = is_new and is_on_disk(kernel, arguments)
        is_large = any(isinstance(value, np.ndarray) and value.size > _MOST_ELEMENTS for value in arguments)
        if is_stored or is_large or self.seconds.get(kernel, 0.0) > _allowance(kernel):
            self.compiled.add(kernel)
        return kernel not in self.compiled

    def interpret(self, kernel: Any, *arguments: Any) -> Any:
        before = [(value, value.copy()) for value in arguments if _is_writable_array(value)]
        try:
            with np.errstate(all="ignore"):
                result = self._timed(kernel, arguments)
        except ArithmeticError, ValueError:  # compiled code may go on with infinity or NaN
            for array, content in before:
                array[...] = content
            self.compiled.add(kernel)
            return kernel(*arguments)
        return result if self.callees_seconds else _with_python_numbers(result)

    def _timed(self, kernel: Any, arguments: tuple[Any, ...]) -> Any:
        self.callees_seconds.append(0.0)
        started = time.thread_time()
        try:
            return _plain_function(kernel)(*arguments)
        finally:
            elapsed = time.thread_time() - started
            self.seconds[kernel] = self.seconds.get(kernel, 0.0) + elapsed - self.callees_seconds.pop()
            self.excuse_the_caller(elapsed)

    def excuse_the_caller(self, seconds: float) -> None:
        if self.callees_seconds:
            self.callees_seconds[-1] += seconds


_JOB: ContextVar[_Job | None] = ContextVar("job", default=None)
_SECONDS_IN_THIS_PROCESS: dict[str, float] = collections.defaultdict(float)


@contextlib.contextmanager
def small_job(kind: str, is_small: bool = True) -> Iterator[None]:
    """Let this thread interpret kernels, until the user has asked for this kind of job often enough to compile it."""
    job = _Job() if is_small and _has_patience_left(kind) else None
    token = _JOB.set(job)
    try:
        yield
    finally:
        _JOB.reset(token)
        if job and job.seconds:
            _record(kind, sum(job.seconds.values()))


def interpret_in_small_jobs(kernel: Any) -> None:
    def choose(arguments: tuple[Any, ...], compile_for: Callable[..., Any]) -> Any:
        job = _JOB.get()
        if job is None:
            return compile_for(*arguments)
        if job.interprets(kernel, arguments):
            return functools.partial(job.interpret, kernel)
        started = time.thread_time()
        compiled = compile_for(*arguments)
        job.excuse_the_caller(time.thread_time() - started)
        return compiled

    offer_stand_in(kernel, choose)


def _callees(function: Any) -> dict[str, Any]:
    source = function.py_func
    return {
        name: source.__globals__[name] for name in source.__code__.co_names if is_jitted(source.__globals__.get(name))
    }


@functools.cache
def _plain_function(function: Any) -> Callable[..., Any]:
    """The helpers that it calls are plain too. The kernels that it calls each decide for themselves."""
    source = function.py_func
    helpers = {
        name: _plain_function(callee) for name, callee in _callees(function).items() if not is_cached_kernel(callee)
    }
    own_globals = source.__globals__ | _QUIET_GLOBALS | helpers
    return types.FunctionType(source.__code__, own_globals, source.__name__, source.__defaults__, source.__closure__)


@functools.cache
def _allowance(kernel: Any) -> float:
    """How long a kernel may be interpreted in one job, from the length of all that would be compiled with it."""
    reached, waiting = set(), [kernel]
    while waiting:
        reached.add(function := waiting.pop())
        waiting += set(_callees(function).values()) - reached
    lines = sum(len({line for _, _, line in function.py_func.__code__.co_lines()}) for function in reached)
    return max(_LEAST_SECONDS, _SECONDS_PER_LINE * lines)


def _is_writable_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.flags.writeable


def _with_python_numbers(value: Any) -> Any:
    """As a compiled kernel returns them."""
    if isinstance(value, tuple):
        items = [_with_python_numbers(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value.item() if isinstance(value, np.generic) else value


def _has_patience_left(kind: str) -> bool:
    """The time is added up on disk too, or someone who runs a command on many files would never get compiled code."""
    recorded = 0.0
    with contextlib.suppress(OSError, ValueError):
        recorded = sum(map(float, _record_path(kind).read_bytes().split()))
        if recorded >= PATIENCE_SECONDS:
            _SECONDS_IN_THIS_PROCESS[kind] += recorded
            _record_path(kind).unlink()  # the kernels of a later release start afresh
    return _SECONDS_IN_THIS_PROCESS[kind] < PATIENCE_SECONDS


def _record(kind: str, seconds: float) -> None:
    _SECONDS_IN_THIS_PROCESS[kind] += seconds
    with contextlib.suppress(OSError):
        cache_root().mkdir(parents=True, exist_ok=True)
        with _record_path(kind).open("a", encoding="ascii") as record:
            record.write(f"{seconds:.4f}\n")


def _record_path(kind: str) -> Path:
    return cache_root() / f"{kind}.interpreted"
