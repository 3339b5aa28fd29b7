"""A column: one quantity over some replicates. Its class says how it is held, so nothing is guessed from a value."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from rhosim.estimators.jit import Integers

Positions = slice | Integers
Container = tuple[Any, ...] | Mapping[Any, Any]
_BYTES_OF_AN_OBJECT = 32


class Column(Protocol):
    def each(self, count: int) -> Iterable[Any]:
        """Its value in each of the `count` replicates."""

    def stacked(self) -> Any:
        """As a vectorised step takes it: with the replicates along the first axis of each array."""

    def take(self, positions: Positions) -> Column: ...

    def bytes_each(self) -> int:
        """Roughly what one replicate takes."""


@dataclass(slots=True)
class Shared:
    """One value for all the replicates."""

    value: object

    def each(self, count: int) -> Iterable[object]:
        return itertools.repeat(self.value, count)

    def stacked(self) -> object:
        return self.value

    def take(self, positions: Positions) -> Column:
        return self

    def bytes_each(self) -> int:
        return 0


@dataclass(slots=True)
class Stacked:
    """An array with the replicates along its first axis."""

    array: np.ndarray

    def each(self, count: int) -> Iterable[object]:
        return self.array.tolist() if self.array.ndim == 1 else self.array

    def stacked(self) -> object:
        return self.array

    def take(self, positions: Positions) -> Column:
        return Stacked(self.array[positions])

    def bytes_each(self) -> int:
        return self.array[:1].nbytes


@dataclass(slots=True)
class Listed:
    """A Python object for each replicate."""

    items: Sequence[object]

    def each(self, count: int) -> Iterable[object]:
        return self.items

    def stacked(self) -> object:
        first = self.items[0]
        if isinstance(first, Mapping):
            return {key: Listed([item[key] for item in self.items]).stacked() for key in first}  # type: ignore[index]
        if isinstance(first, tuple) and not all(map(np.isscalar, first)):
            return refilled(first, [Listed(members).stacked() for members in zip(*self.items, strict=True)])
        return np.asarray(self.items)

    def take(self, positions: Positions) -> Column:
        if isinstance(positions, slice):
            return Listed(self.items[positions])
        return Listed([self.items[position] for position in positions.tolist()])

    def bytes_each(self) -> int:
        return _bytes_of(self.items[0])


@dataclass(slots=True)
class Packed:
    """Arrays of any shapes, end to end in `values`. `starts` has one entry more than there are replicates."""

    values: np.ndarray
    starts: Integers
    shapes: Integers

    @classmethod
    def of_stacked(cls, array: np.ndarray) -> Packed:
        starts = np.arange(len(array) + 1) * array[0].size
        return cls(array.reshape(-1), starts, np.tile(array.shape[1:], (len(array), 1)))

    @classmethod
    def of_arrays(cls, arrays: Sequence[np.ndarray]) -> Packed:
        starts = np.cumsum([0, *(array.size for array in arrays)])
        return cls(np.concatenate(arrays, axis=None), starts, np.array([array.shape for array in arrays]))

    def each(self, count: int) -> Iterable[object]:
        if self._have_one_shape():
            return self.values.reshape(count, *self.shapes[0])
        ends = zip(itertools.pairwise(self.starts.tolist()), self.shapes.tolist(), strict=True)
        return (self.values[start:stop].reshape(shape) for (start, stop), shape in ends)

    def stacked(self) -> object:
        if not self._have_one_shape():
            raise ValueError("its arrays differ in shape, so they cannot be stacked")
        return self.values.reshape(len(self.shapes), *self.shapes[0])

    def take(self, positions: Positions) -> Column:
        first, sizes = self.starts[:-1][positions], np.diff(self.starts)[positions]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        if len(first) and first[-1] + sizes[-1] - first[0] == starts[-1]:  # nothing lies between them
            return Packed(self.values[first[0] : first[0] + starts[-1]], starts, self.shapes[positions])
        picked = np.arange(starts[-1]) + np.repeat(first - starts[:-1], sizes)
        return Packed(self.values[picked], starts, self.shapes[positions])

    def bytes_each(self) -> int:
        return self.values.nbytes // len(self.shapes)

    def _have_one_shape(self) -> bool:
        return bool((self.shapes == self.shapes[0]).all())


@dataclass(slots=True)
class Nested:
    """A tuple or mapping, like `container`, whose members are columns."""

    container: Container
    members: Sequence[Column]

    def each(self, count: int) -> Iterable[object]:
        rows = zip(*(member.each(count) for member in self.members), strict=True)
        return (refilled(self.container, row) for row in rows)

    def stacked(self) -> object:
        return refilled(self.container, [member.stacked() for member in self.members])

    def take(self, positions: Positions) -> Column:
        return Nested(self.container, [member.take(positions) for member in self.members])

    def bytes_each(self) -> int:
        return sum(member.bytes_each() for member in self.members)


def members_of(container: Container) -> Iterable[object]:
    return container.values() if isinstance(container, Mapping) else container


def refilled(container: Container, members: Iterable[object]) -> Container:
    """The same kind of tuple, or a mapping with the same keys."""
    if isinstance(container, Mapping):
        return dict(zip(container, members, strict=True))
    return getattr(container, "_make", tuple)(members)


def _bytes_of(value: object) -> int:
    if isinstance(value, tuple | Mapping):
        return sum(map(_bytes_of, members_of(value)))
    if isinstance(value, list):
        return len(value) * _bytes_of(value[0]) if value else 0
    if hasattr(value, "shape"):  # an array or a data frame
        return 8 * int(np.prod(value.shape))
    return _BYTES_OF_AN_OBJECT if isinstance(value, float | int | str) else 1000
