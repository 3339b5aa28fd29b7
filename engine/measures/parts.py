"""Parts: accumulators over ranges of replicates, and the ranges that they may have.

A range is always a node of one binary tree over the blocks: 2^j blocks that start at a multiple of 2^j. Only the
last block of a run may be cut short. So two parts are nested or apart, and any set of them merges in one order.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rhosim.engine.measures import moments
from rhosim.engine.measures.tracks import Track
from rhosim.estimators.jit import Flags, Floats, Integers

LONGEST_RANGE = 2**20  # replicates
BEYOND_ALL_BLOCKS = 1 << 51
Counts = Integers | int


@dataclass
class Parts:
    """One row for each series, track and range. `track` indexes `tracks`; `start` and `stop` are replicate numbers."""

    series: Integers
    track: Integers
    start: Integers
    stop: Integers
    states: Floats
    tracks: list[Track]

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Flags | Integers) -> Parts:
        return Parts(
            self.series[rows], self.track[rows], self.start[rows], self.stop[rows], self.states[rows], self.tracks
        )

    def merged(self, rows: Integers, start: Integers, stop: Integers, block_size: int) -> Parts:
        """Merge those of `rows`, which are sorted by track and start, that are given the same new range."""
        series, track = self.series[rows], self.track[rows]
        firsts = np.flatnonzero(changes(series, track, start))
        if len(firsts) == len(self):  # nothing merges or is left out, so the accumulators need not be copied
            in_place = np.argsort(rows)
            return Parts(self.series, self.track, start[in_place], stop[in_place], self.states, self.tracks)
        states = moments.fold(self.states, rows, self.start[rows] // block_size, firsts)
        return Parts(series[firsts], track[firsts], start[firsts], stop[firsts], states, self.tracks)


class Pile:
    """Parts that come in batches. Each column grows in place, so joining them needs no second copy."""

    def __init__(self) -> None:
        self._columns = [bytearray() for _ in range(4)]
        self._states = bytearray()
        self._numbers: dict[Track, int] = {}

    def __bool__(self) -> bool:
        return bool(self._states)

    def add(self, parts: Parts) -> None:
        numbers = np.array([self._numbers.setdefault(track, len(self._numbers)) for track in parts.tracks], np.int64)
        added = parts.series, numbers[parts.track], parts.start, parts.stop
        for column, values in zip(self._columns, added, strict=True):
            column += np.ascontiguousarray(values, np.int64).data
        self._states += np.ascontiguousarray(parts.states).data

    def joined(self) -> Parts:
        """Nothing can be added after this."""
        series, track, start, stop = (np.frombuffer(column, np.int64) for column in self._columns)
        states = np.frombuffer(self._states).reshape(-1, moments.WIDTH)
        return Parts(series, track, start, stop, states, list(self._numbers))


def concatenate(batches: Iterable[Parts]) -> Parts:
    pile = Pile()
    for batch in batches:
        pile.add(batch)
    return pile.joined()


def changes(*columns: Integers) -> Flags:
    """True in the first row, and wherever a column differs from the row before."""
    changed: Flags = np.arange(len(columns[0])) == 0
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def longest_blocks(block_size: int) -> int:
    return 1 << max(0, (LONGEST_RANGE // block_size).bit_length() - 1)


def next_boundary(replicates: int, block_size: int) -> int:
    """The first end of a range beyond `replicates`: after 1, 2, 4 ... blocks up to a cap, then its multiples."""
    blocks, cap = replicates // block_size, longest_blocks(block_size)
    return block_size * (1 << blocks.bit_length() if blocks < cap else (blocks // cap + 1) * cap)


def aligned_blocks(first_block: int, most: int) -> int:
    """The most blocks, from 1 up to `most`, that make one node of the tree from there."""
    power_of_two = 1 << (max(1, most).bit_length() - 1)
    return math.gcd(first_block, power_of_two)


def longest_node_from(first_block: int, most: int) -> int:
    """The same for a node that a part may be: the first block is always one by itself."""
    return aligned_blocks(first_block, most) if first_block else 1


def node_around(
    start: Integers, first: Counts, end: Counts, most: Counts, block_size: int
) -> tuple[Integers, Integers]:
    """The first replicate and the end of the widest node that holds the replicate `start`.

    The node lies within the blocks from `first` up to `end`, and has at most `most` blocks.
    """
    block = start // block_size
    # Two blocks lie in one node of 2^j blocks if their numbers differ in the last j bits only.
    apart_from_earlier = np.where(np.asarray(first) > 0, block ^ (np.asarray(first) - 1), BEYOND_ALL_BLOCKS)
    apart_from_later = block ^ end
    width = block_size * np.minimum(highest_bit(np.minimum(apart_from_earlier, apart_from_later)), most)
    node_start = start - start % width
    return node_start, node_start + width


def highest_bit(numbers: Integers) -> Integers:
    return np.asarray(1 << np.maximum(np.frexp(numbers)[1] - 1, 0).astype(np.int64))
