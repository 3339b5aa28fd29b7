"""The finished parts of a study in memory: what is missing, and the totals."""

import numpy as np

from rhosim.engine.measures.parts import BEYOND_ALL_BLOCKS, Parts, Pile, changes, node_around
from rhosim.engine.measures.stretches import Stretches
from rhosim.estimators.jit import Integers

_FEWEST_ROWS_TO_TIDY = 20_000


class FinishedParts:
    """Parts merge as they come, so memory does not grow with the replicates.

    `goals` holds the replicates wanted of each series for now; a goal may rise, up to `limit`.
    """

    def __init__(self, goals: Integers, limit: int, block_size: int) -> None:
        self.goals, self.limit, self.block_size = goals, limit, block_size
        self._parts = Pile().joined()
        self._new = Pile()
        self._new_rows = 0
        self._tidy_for = goals.copy()

    def add(self, parts: Parts) -> None:
        whole = (parts.stop % self.block_size == 0) & (parts.stop < self.limit)
        self._new.add(parts.take(whole | (parts.stop == self.limit)))
        # A part that is a whole series has nothing to merge with.
        self._new_rows += int(np.count_nonzero((parts.start > 0) | (parts.stop < self.limit)))
        if self._new_rows > max(_FEWEST_ROWS_TO_TIDY, len(self._parts)):
            self._tidy()

    def missing(self) -> Stretches:
        self._tidy()
        parts = self._parts
        wanted = parts.stop <= self.goals[parts.series]
        series, start, stop, _ = self._stretches(parts.series[wanted], parts.start[wanted], parts.stop[wanted])
        everyone = np.arange(len(self.goals))
        series = np.concatenate([series, everyone])
        gap_starts, gap_stops = np.concatenate([stop, np.zeros_like(everyone)]), np.concatenate([start, self.goals])
        gap_starts, gap_stops = (ends[np.lexsort((ends, series))] for ends in (gap_starts, gap_stops))
        real = gap_starts < gap_stops
        return Stretches(np.sort(series), gap_starts, gap_stops).where(real)

    def merged(self) -> Parts:
        """One row for each track, over the replicates up to its goal."""
        self._tidy()
        parts = self._parts
        rows = np.lexsort((parts.start, parts.track, parts.series))
        rows = rows[parts.stop[rows] <= self.goals[parts.series[rows]]]
        return parts.merged(rows, np.zeros_like(rows), self.goals[parts.series[rows]], self.block_size)

    def _tidy(self) -> None:
        """Drop each part that lies within another, and merge the rest into the widest nodes that they fill."""
        size = self.block_size
        if not self._new and np.array_equal(self.goals, self._tidy_for):
            return
        self._tidy_for = self.goals.copy()
        if self._new:
            self._new.add(self._parts)
            self._parts, self._new, self._new_rows = self._new.joined(), Pile(), 0
        parts = self._parts
        rows = np.lexsort((-parts.stop, parts.start, parts.track, parts.series))
        reach = _running_maximum(parts.stop[rows], changes(parts.series[rows], parts.track[rows]))
        rows = rows[changes(parts.series[rows], parts.track[rows], reach)]
        series, start, stop = parts.series[rows], parts.start[rows], parts.stop[rows]
        # Parts beyond a goal stay as they are: a run to a precision may yet stop between them.
        wanted = stop <= self.goals[series]
        _, first, end, stretch = self._stretches(series[wanted], start[wanted], stop[wanted])
        end_block = np.where(end == self.limit, BEYOND_ALL_BLOCKS, end // size)
        whole_tree = 1 << (self.limit // size).bit_length()
        start[wanted], node_stop = node_around(
            start[wanted], (first // size)[stretch], end_block[stretch], whole_tree, size
        )
        stop[wanted] = np.minimum(node_stop, self.limit)
        self._parts = parts.merged(rows, start, stop, size)

    @staticmethod
    def _stretches(series: Integers, start: Integers, stop: Integers) -> tuple[Integers, Integers, Integers, Integers]:
        """Join ranges that touch. Returns each stretch's series, start and stop, and each range's stretch."""
        order = np.lexsort((start, series))
        series, start = series[order], start[order]
        opens = changes(series)
        reach = _running_maximum(stop[order], opens)
        opens[1:] |= start[1:] > reach[:-1]
        stretch = np.empty_like(order)
        stretch[order] = np.cumsum(opens) - 1
        return series[opens], start[opens], reach[np.roll(opens, -1)], stretch


def _running_maximum(values: Integers, restarts: np.ndarray) -> Integers:
    levels, ranks = np.unique(values, return_inverse=True)
    floors = np.cumsum(restarts) * len(levels)
    return levels[np.maximum.accumulate(floors + ranks) - floors]  # type: ignore[no-any-return]
