"""A step's arguments as flat arrays, and the expressions that pick one replicate's from them."""

import numpy as np

from rhosim.engine.steps.columns import Column, Listed, Nested, Packed, Shared, Stacked
from rhosim.engine.steps.definitions import Call


class NotFlat(Exception):
    """A column cannot be laid out in arrays, so its replicates must be handed over one by one."""


class Feed:
    """`expression` is the tuple of arguments for position `i`, in terms of `values` and the tuple classes in `kinds`.

    It is valid both in compiled code and in Python. A user's function gets copies, and ours get floats.
    """

    def __init__(self, call: Call) -> None:
        self.values: dict[str, object] = {}
        self.kinds: dict[str, type] = {}
        self._is_users = call.step.is_users
        arguments = []
        for name in call.step.arguments:
            if name in call.step.supplied:
                arguments.append(self._named(call.stream.rng))
            else:
                arguments.append(self._column(call.columns.get(name) or Shared(call.constants[name])))
        self.expression = _tuple_of(arguments)

    def signature(self) -> tuple[object, ...]:
        """Equal for two feeds that one compiled loop can take."""
        types = (
            (value.dtype, value.ndim) if isinstance(value, np.ndarray) else type(value)
            for value in self.values.values()
        )
        return self.expression, *types, *self.kinds.values()

    def _column(self, column: Column, is_nested: bool = False) -> str:
        if isinstance(column, Shared):
            return self._constant(column.value)
        if isinstance(column, Listed):
            column = _flattened(column)
        if isinstance(column, Nested) and isinstance(column.container, tuple):
            return self._tuple(column.container, [self._column(member, True) for member in column.members])
        if isinstance(column, Stacked) and column.array.ndim == 1:
            return f"{self._named(self._flat(column.array, keeps_type=is_nested))}[i]"
        if isinstance(column, Stacked):
            column = Packed.of_stacked(column.array)
        if not isinstance(column, Packed):
            raise NotFlat
        values, starts = self._named(self._flat(column.values, keeps_type=is_nested)), self._named(column.starts)
        picked = f"{values}[{starts}[i]:{starts}[i + 1]]"
        if column.shapes.shape[1] == 1:
            return picked
        shapes = self._named(column.shapes)
        return f"{picked}.reshape({_tuple_of([f'{shapes}[i, {axis}]' for axis in range(column.shapes.shape[1])])})"

    def _constant(self, value: object) -> str:
        if isinstance(value, tuple):
            return self._tuple(value, list(map(self._constant, value)))
        if isinstance(value, list | np.ndarray):
            return self._named(np.array(value, order="C")) + (".copy()" if self._is_users else "")
        return self._named(value)

    def _tuple(self, like: tuple[object, ...], members: list[str]) -> str:
        if not hasattr(like, "_fields"):
            return _tuple_of(members)
        name = f"Kind{len(self.kinds)}"
        self.kinds[name] = type(like)
        return name + _tuple_of(members)

    def _flat(self, values: np.ndarray, keeps_type: bool) -> np.ndarray:
        if values.dtype.kind not in "fiubc" or np.ma.isMA(values):
            raise NotFlat
        if self._is_users:
            return np.array(values, order="C")
        values = np.ascontiguousarray(values, None if keeps_type else np.float64)
        return values if values.flags.writeable else values.copy()  # Numba would compile again for a read-only one

    def _named(self, value: object) -> str:
        name = f"given_{len(self.values)}"
        self.values[name] = value
        return name


def for_numba(value: object) -> object:
    """One replicate's argument, as a feed would give it."""
    return np.array(value) if isinstance(value, list) else value


def _flattened(column: Listed) -> Column:
    first, items = column.items[0], column.items
    if isinstance(first, tuple):
        if not all(type(item) is type(first) and len(item) == len(first) for item in items):
            raise NotFlat
        return Nested(first, [Listed(members) for members in zip(*items, strict=True)])
    try:
        if np.isscalar(first):
            return Stacked(np.array(items))
        arrays = [np.asanyarray(item) for item in items]
        if len({array.ndim for array in arrays}) > 1 or any(map(np.ma.isMA, arrays)):
            raise NotFlat
        return Packed.of_arrays(arrays) if arrays[0].ndim else Stacked(np.array(arrays))
    except ValueError, TypeError:
        raise NotFlat from None


def _tuple_of(members: list[str]) -> str:
    return f"({''.join(f'{member}, ' for member in members)})"
