"""Where a compiled loop puts what its step returns, and how that becomes columns and estimates."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numba import types

from rhosim.engine.steps.columns import Column, Nested, Packed, Shared, Stacked
from rhosim.engine.steps.forms.compiled import estimates
from rhosim.estimators.jit import Integers, jit_inline

Arrays = dict[str, Any]  # the loop's arguments that it fills, by name
_ROOM_TO_SPARE = 1.25


class NotCatchable(Exception):
    """A step returns what arrays cannot hold, so its results must be taken one by one."""


class Catch(Protocol):
    """One value that a step returns. `lines` store it for position `i`, in the arrays that `allocate` gives."""

    lines: list[str]

    def allocate(self, count: int) -> Arrays: ...
    def column(self, arrays: Arrays) -> Column: ...


class _Number:
    def __init__(self, expression: str, name: str, dtype: np.dtype) -> None:
        self.lines = [f"{name}[i] = {expression}"]
        self._name, self._dtype = name, dtype

    def allocate(self, count: int) -> Arrays:
        return {self._name: np.empty(count, self._dtype)}

    def column(self, arrays: Arrays) -> Column:
        return Stacked(arrays[self._name])


class ArrayCatch:
    """Arrays of any shapes, end to end. The loop stops at one that does not fit, and goes on once there is room."""

    def __init__(self, expression: str, name: str, dtype: np.dtype, axes: int) -> None:
        self._names = values, starts, shapes = name, f"{name}_starts", f"{name}_shapes"
        self.lines = [f"if not pack({expression}, {values}, {starts}, {shapes}, i):", "    return i"]
        self.line_for_failure = f"{starts}[i + 1] = {starts}[i]"
        self._dtype, self._axes = dtype, axes
        self._usual_size = 0.0

    def allocate(self, count: int) -> Arrays:
        values = np.empty(int(self._usual_size * count * _ROOM_TO_SPARE), self._dtype)
        layout = np.zeros(count + 1, np.int64), np.zeros((count, self._axes), np.int64)
        return dict(zip(self._names, (values, *layout), strict=True))

    def make_room(self, arrays: Arrays, position: int) -> None:
        values, starts, shapes = (arrays[name] for name in self._names)
        if (needed := int(starts[position + 1])) > len(values):
            larger = np.empty(int(needed * len(shapes) / (position + 1) * _ROOM_TO_SPARE), self._dtype)
            larger[: len(values)] = values
            arrays[self._names[0]] = larger

    def column(self, arrays: Arrays) -> Column:
        values, starts, shapes = (arrays[name] for name in self._names)
        self._usual_size = starts[-1] / len(shapes)
        return Packed(values[: starts[-1]], starts, shapes)


class _Container:
    def __init__(self, like: tuple[object, ...] | Mapping[str, object], members: Sequence[Catch]) -> None:
        self.lines = [line for member in members for line in member.lines]
        self._like, self._members = like, members

    def allocate(self, count: int) -> Arrays:
        return {name: array for member in self._members for name, array in member.allocate(count).items()}

    def column(self, arrays: Arrays) -> Column:
        if not self._members:
            return Shared(self._like)
        return Nested(self._like, [member.column(arrays) for member in self._members])


class EstimateCatch:
    def __init__(self, expression: str, name: str) -> None:
        self.names = numbers, patterns = name, f"{name}_patterns"
        self.lines = [
            f"{name}_found = as_estimate({expression})",
            f"if store({name}_found, {numbers}, {patterns}, i):",
            f"    statuses.append({name}_found.status)",
        ]

    def allocate(self, count: int) -> Arrays:
        arrays = np.empty((estimates.FIELDS, count)), np.full(count, estimates.NOTHING, np.uint8)
        return dict(zip(self.names, arrays, strict=True))


class Net:
    """Makes the catches for the types that Numba has found, and names their arrays."""

    def __init__(self) -> None:
        self.of_arrays: list[ArrayCatch] = []
        self._made = 0

    def for_estimate(self, expression: str, kind: Any) -> EstimateCatch:
        if not (estimates.is_number(kind) or estimates.is_estimate(getattr(kind, "type", kind))):
            raise NotCatchable
        return EstimateCatch(expression, self._name())

    def for_data(self, expression: str, kind: Any) -> Catch:
        if isinstance(kind, types.Number | types.Boolean):
            return _Number(expression, self._name(), np.dtype(str(types.unliteral(kind))))
        if isinstance(kind, types.Array) and kind.ndim and isinstance(kind.dtype, types.Number | types.Boolean):
            self.of_arrays.append(ArrayCatch(expression, self._name(), np.dtype(str(kind.dtype)), kind.ndim))
            return self.of_arrays[-1]
        if isinstance(kind, types.LiteralStrKeyDict):
            return self.for_mapping(
                {name: self.for_data(*member) for name, member in members_of(expression, kind).items()}
            )
        if isinstance(kind, types.BaseTuple):
            members = [self.for_data(f"{expression}[{position}]", member) for position, member in enumerate(kind)]
            like = getattr(getattr(kind, "instance_class", None), "_make", tuple)([None] * len(members))
            return _Container(like, members)
        raise NotCatchable

    def for_mapping(self, members: Mapping[str, Catch]) -> Catch:
        return _Container(dict.fromkeys(members), list(members.values()))

    def _name(self) -> str:
        self._made += 1
        return f"caught_{self._made}"


def members_of(expression: str, mapping: Any) -> dict[str, tuple[str, Any]]:
    """The expression and type of each value of a mapping whose keys Numba knows."""
    return {name: (f"{expression}[{name!r}]", kind) for name, kind in zip(mapping.fields, mapping.types, strict=True)}


@jit_inline
def pack(array: np.ndarray, values: np.ndarray, starts: Integers, shapes: Integers, position: int) -> bool:
    """Returns whether it fits."""
    start = starts[position]
    starts[position + 1] = start + array.size
    if start + array.size > len(values):
        return False
    for axis in range(array.ndim):
        shapes[position, axis] = array.shape[axis]
    target = values[start:]
    for index, value in enumerate(array.flat):
        target[np.uint64(index)] = value
    return True
