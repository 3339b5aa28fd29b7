"""The decorators that hold our Numba options."""

import functools
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from rhosim.estimators.interpreter import interpret_in_small_jobs
from rhosim.estimators.kernel_cache import cache_on_disk
from rhosim.estimators.linking import Compiler
from rhosim.estimators.notice import announce_compiling
from rhosim.estimators.scanning.ours import digest_of

Floats = NDArray[np.float64]
Numbers = Floats | float  # one for each replicate, or one for all
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def compile_function[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile on first call. Division by zero gives NaN or infinity, and other threads may run meanwhile."""
    options = {"error_model": "numpy", "nogil": True, "fastmath": False, "pipeline_class": Compiler, **options}
    compiled = numba.njit(**options)(function)
    announce_compiling(compiled)
    return cast(Function, compiled)


def jit[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Make a kernel, cached on disk where the user's cache folder can be written."""
    kernel = compile_function(function, **options)
    cache_on_disk(kernel, functools.partial(digest_of, function.__module__, function.__qualname__.partition(".")[0]))
    interpret_in_small_jobs(kernel)
    return kernel


def jit_sums[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they vectorise. NaN and infinity keep their meaning."""
    return jit(function, fastmath={"reassoc", "contract"})


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A small helper that is compiled into its callers, so that their loops vectorise."""
    return compile_function(function, forceinline=True)


def jit_inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """An inline helper that Python calls too. It is cached, or every process would compile it."""
    return jit(function, forceinline=True)


def jit_spliced[Function: Callable[..., Any]](function: Function) -> Function:
    """A short function that is copied into its callers. Compiled by itself, it would optimise its callees once more."""
    return compile_function(function, inline="always")


def jit_in_callers[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that is plain Python where Python calls it, and is compiled where a kernel does."""
    return cast(Function, register_jitable(error_model="numpy", pipeline_class=Compiler)(function))


def jit_polynomial[Function: Callable[..., Any]](function: Function) -> Function:
    """An inline helper whose products and sums may fuse."""
    return compile_function(function, forceinline=True, fastmath={"contract"})


def at(values: Floats | float, index: int) -> float:
    """Element `index` of an array, or a number that all replicates share."""
    return float(values[index] if isinstance(values, np.ndarray) else values)


@overload(at, inline="always")
def _compiled_at(values, index):  # type: ignore[no-untyped-def]
    if isinstance(values, numba.types.Array):
        return lambda values, index: values[index]
    return lambda values, index: values
