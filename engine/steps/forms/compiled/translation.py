"""A user's function and the helpers that it calls, as Numba can compile them; and a hash of all that they use."""

import dis
import enum
import inspect
import random
import sys
from collections.abc import Iterator, Mapping
from types import CellType, CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from rhosim.engine.hashing import digest, sha256
from rhosim.engine.steps.definitions import StepFunction
from rhosim.engine.steps.forms.compiled.estimates import block_estimate, uniform_estimate
from rhosim.engine.steps.forms.compiled.internals import ReleasingCompiler
from rhosim.engine.steps.forms.compiled.special import make_compilable
from rhosim.engine.steps.forms.guards import GENERATORS
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.jit import compile_function

_LIBRARIES = frozenset({"numpy", "numba", "scipy", *sys.stdlib_module_names}) - {"__main__"}
_KEPT_OPTIONS = ("fastmath", "error_model", "parallel", "inline")


class Translation:
    """Numba freezes the globals that a function uses, so each gets a copy of them, with compiled helpers."""

    def __init__(self, has_uniform_estimates: bool) -> None:
        self.draws_globally = False
        self._has_uniform_estimates = has_uniform_estimates
        self._facts: list[object] = []
        self._is_known = True
        self._helpers: dict[object, StepFunction] = {}
        self._copies: list[FunctionType] = []

    def kernel(
        self, function: Any, code: CodeType | None = None, more: Mapping[str, object] | None = None, **options: object
    ) -> StepFunction:
        """`code` replaces the function's own, and may use the globals in `more`."""
        namespace: dict[str, object] = {"__builtins__": function.__builtins__, "__name__": __name__, **(more or {})}
        enclosed = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        code = code or function.__code__
        cells = {name: CellType() for name in code.co_freevars}
        copy = FunctionType(code, namespace, function.__name__, function.__defaults__, tuple(cells.values()))
        kernel = compile_function(copy, boundscheck=True, pipeline_class=ReleasingCompiler, **options)
        self._copies.append(copy)
        if code is function.__code__:
            self._helpers[function] = kernel  # before its globals, since it may call itself
        attributes = {name for inner in _codes_in(code) for name in inner.co_names}
        self._facts.append([repr(options), *map(_described, _codes_in(code))])
        self._value(function.__defaults__, attributes)
        for name, cell in cells.items():
            cell.cell_contents = self._value(enclosed[name].cell_contents, attributes)
        known = function.__globals__ | {name: cell.cell_contents for name, cell in enclosed.items()}
        for name, attribute in _globals_in(code):
            if isinstance(known.get(name), LazyImportType):
                known[name] = known[name].resolve()
            if name in known and name not in namespace:
                self._facts.append(name)
                namespace[name] = self._value(known[name], attributes)
            self.draws_globally |= known.get(name) is np and attribute == "random"
        return kernel

    def finish(self) -> str | None:
        """Returns the hash, or None if something is used whose content cannot be told."""
        found = digest(self._facts, self._has_uniform_estimates)
        for number, copy in enumerate(self._copies):
            # Cached code finds its callees by name, so other versions of them must have other names.
            copy.__qualname__ = f"{copy.__name__}_{found}_{number}"
        return found if self._is_known else None

    def _value(self, value: Any, attributes: set[str]) -> object:
        if value is Estimate:
            return uniform_estimate if self._has_uniform_estimates else block_estimate
        if isinstance(value, ModuleType):
            return self._module(value, attributes)
        if is_jitted(value) and not value.__module__.startswith("rhosim."):
            options = {name: value.targetoptions[name] for name in _KEPT_OPTIONS if name in value.targetoptions}
            return self._helper(value.py_func, {"error_model": "python"} | options)
        if inspect.isfunction(value) and not _is_of_a_library(value.__module__):
            return self._helper(value, {})
        if isinstance(value, tuple):
            self._facts.append([repr(type(value)), getattr(value, "_fields", len(value))])
            return getattr(value, "_make", tuple)([self._value(member, attributes) for member in value])
        if isinstance(value, np.ufunc) and getattr(np, value.__name__, None) is not value:
            make_compilable(value.__name__)
        self.draws_globally |= isinstance(getattr(value, "__self__", None), GENERATORS)
        self._facts.append(self._fact(value))
        return value

    def _helper(self, function: FunctionType, options: dict[str, Any]) -> StepFunction:
        if function not in self._helpers:
            self.kernel(function, **options)
        self._facts.append(["helper", list(self._helpers).index(function)])
        return self._helpers[function]

    def _module(self, module: ModuleType, attributes: set[str]) -> ModuleType:
        name = module.__name__
        self._facts.append(name)
        if _is_of_a_library(name):
            self.draws_globally |= module is random or module is np.random
            for attribute in attributes if name in ("scipy", "scipy.special") else ():
                make_compilable(attribute)
            return module
        copy = ModuleType(name)
        for attribute in sorted(attributes & set(dir(module))):
            self._facts.append(attribute)
            value = getattr(module, attribute)
            within = attributes - {attribute} if isinstance(value, ModuleType) else attributes
            setattr(copy, attribute, self._value(value, within))
        return copy

    def _fact(self, value: object) -> object:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, sha256(value.tobytes())]
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        kind = type(value) if isinstance(value, enum.Enum) else value
        if isinstance(kind, enum.EnumType):
            return [repr(value), repr(kind.__members__)]
        if isinstance(value, type) and issubclass(value, tuple | BaseException):
            return [repr(value), repr(getattr(value, "_fields", None)), repr(getattr(value, "_field_defaults", None))]
        module = getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__
        self._is_known &= callable(value) and _is_of_a_library(module) and not module.startswith(("numba.", "ctypes"))
        return [module, getattr(value, "__name__", "")]


def _is_of_a_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _globals_in(code: CodeType) -> Iterator[tuple[str, object]]:
    """Each global that it loads, and what the next instruction names."""
    for inner in _codes_in(code):
        instructions = list(dis.get_instructions(inner))
        for instruction, following in zip(instructions, instructions[1:], strict=False):  # noqa: RUF007
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                yield instruction.argval, following.argval


def _described(code: CodeType) -> list[object]:
    constants = [repr(constant) for constant in code.co_consts if not isinstance(constant, CodeType)]
    return [sha256(code.co_code + code.co_exceptiontable), constants, code.co_names, code.co_varnames, code.co_argcount]
