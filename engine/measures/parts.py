"""Parts: accumulators over ranges of replicates, and the ranges that they may have.

A range is always a node of one binary tree over the blocks: 2^j blocks that start at a multiple of 2^j. Only the
last block of a run may be cut short. So two parts are nested or apart, and any set of them merges in one order.
"""

import math
from collections.abc import Sequence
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

    def take(self, rows: Flags | Integers) -> "Parts":
        return Parts(
            self.series[rows], self.track[rows], self.start[rows], self.stop[rows], self.states[rows], self.tracks
        )

    def merged(self, rows: Integers, start: Integers, stop: Integers, block_size: int) -> "Parts":
        """Merge those of `rows`, which are sorted by track and start, that are given the same new range."""
        series, track = self.series[rows], self.track[rows]
        firsts = np.flatnonzero(changes(series, track, start))
        states = moments.fold(self.states, rows, self.start[rows] // block_size, firsts)
        return Parts(series[firsts], track[firsts], start[firsts], stop[firsts], states, self.tracks)


def concatenate(batches: Sequence[Parts]) -> Parts:
    numbers: dict[Track, int] = {}
    renumbered = [
        np.array([numbers.setdefault(track, len(numbers)) for track in batch.tracks], dtype=np.int64)[batch.track]
        for batch in batches
    ]

    def chain(arrays: list[Integers]) -> Integers:
        return np.concatenate([np.empty(0, np.int64), *arrays])

    return Parts(
        chain([batch.series for batch in batches]),
        chain(renumbered),
        chain([batch.start for batch in batches]),
        chain([batch.stop for batch in batches]),
        np.concatenate([np.empty((0, moments.WIDTH)), *(batch.states for batch in batches)]),
        list(numbers),
    )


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
