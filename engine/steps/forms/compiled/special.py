"""The functions of `scipy.special` in compiled code, by way of SciPy's own Cython interface."""

import functools
import re
from collections.abc import Callable

import llvmlite.binding
import numba
import numpy as np
from numba import types
from numba.extending import get_cython_function_address, overload
lazy from scipy import special
lazy from scipy.special import cython_special

from rhosim.engine.steps.definitions import StepFunction

_OF_DOUBLES = re.compile(r'"double \((double, ){1,4}int __pyx_skip_dispatch\)"')


@functools.cache
def make_compilable(name: str) -> None:
    """Its symbol is linked by name, so code that calls it can be cached. Does nothing for any other name."""
    function = getattr(special, name, None)
    if not isinstance(function, np.ufunc):
        return
    for exported, capsule in cython_special.__pyx_capi__.items():
        if re.fullmatch(rf"(__pyx_fuse_[\d_]+)?{function.__name__}", exported) and _OF_DOUBLES.search(repr(capsule)):
            symbol = f"scipy_special_{function.__name__}"
            llvmlite.binding.add_symbol(symbol, get_cython_function_address(cython_special.__name__, exported))
            _overload(
                function, types.ExternalFunction(symbol, types.float64(*[types.float64] * function.nin, types.intc))
            )


@functools.cache
def _overload(function: np.ufunc, external: StepFunction) -> None:
    by_arity: dict[int, StepFunction] = {
        1: lambda a: external(a, 0),
        2: lambda a, b: external(a, b, 0),
        3: lambda a, b, c: external(a, b, c, 0),
        4: lambda a, b, c, d: external(a, b, c, d, 0),
    }
    of_numbers = by_arity[function.nin]

    @overload(function, strict=False)  # type: ignore[untyped-decorator]
    def _implementation(*arguments: object) -> Callable[..., object]:
        are_numbers = all(isinstance(argument, types.Number | types.Boolean) for argument in arguments)
        compiled = numba.njit(of_numbers) if are_numbers else numba.vectorize(of_numbers)
        return lambda *arguments: compiled(*arguments)
