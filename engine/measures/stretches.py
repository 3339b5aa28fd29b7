"""Stretches of replicates, by series."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from rhosim.engine.measures.parts import changes
from rhosim.estimators.jit import Flags, Integers


@dataclass(frozen=True)
class Stretches:
    """Those that `|`, `&` and `-` give are in order, and neither overlap nor touch."""

    series: Integers
    start: Integers
    stop: Integers

    @classmethod
    def of(cls, rows: Iterable[tuple[int, range]]) -> Stretches:
        return cls(*np.array([(series, one.start, one.stop) for series, one in rows], np.int64).reshape(-1, 3).T)

    def __len__(self) -> int:
        return len(self.series)

    @property
    def replicates(self) -> int:
        return int((self.stop - self.start).sum(dtype=object))

    def each(self) -> Iterable[tuple[int, range]]:
        return zip(self.series.tolist(), map(range, self.start.tolist(), self.stop.tolist(), strict=True), strict=True)

    def where(self, keep: Flags | Integers) -> Stretches:
        return Stretches(self.series[keep], self.start[keep], self.stop[keep])

    def within(self, first: Integers | int, end: Integers | int) -> Stretches:
        clipped = Stretches(self.series, np.maximum(self.start, first), np.minimum(self.stop, end))
        return clipped.where(clipped.start < clipped.stop)

    def of_series(self, series: Integers) -> Stretches:
        return Stretches(series, self.start, self.stop)

    def in_whole_blocks(self, size: int) -> Stretches:
        return Stretches(self.series, self.start // size * size, -(-self.stop // size) * size)

    def __or__(self, other: Stretches) -> Stretches:
        return self._swept(other, np.logical_or)

    def __and__(self, other: Stretches) -> Stretches:
        return self._swept(other, np.logical_and)

    def __sub__(self, other: Stretches) -> Stretches:
        return self._swept(other, np.greater)

    def _swept(self, other: Stretches, wanted: Callable[[Flags, Flags], Flags]) -> Stretches:
        series = np.concatenate([self.series, self.series, other.series, other.series])
        places = np.concatenate([self.start, self.stop, other.start, other.stop])
        order = np.lexsort((places, series))
        series, places, counts = series[order], places[order], [len(self), len(self), len(other), len(other)]
        is_last = np.roll(changes(series, places), -1)
        in_own, in_other = (
            np.repeat(steps, counts)[order].cumsum()[is_last] > 0 for steps in ([1, -1, 0, 0], [0, 0, 1, -1])
        )
        edges = np.diff(wanted(in_own, in_other).astype(np.int8), prepend=0)
        return Stretches(series[is_last][edges > 0], places[is_last][edges > 0], places[is_last][edges < 0])


NOTHING = Stretches.of([])
