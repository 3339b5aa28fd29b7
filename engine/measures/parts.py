"""Parts: accumulators over ranges of replicates, and the ranges that they may have.

A range is always a node of one binary tree over the blocks: 2^j blocks that start at a multiple of 2^j. Only the
last block of a run may be cut short. So two parts are nested or apart, and any set of them merges in one order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rhosim.engine.measures import moments
from rhosim.engine.measures.tally import Kept, Label
from rhosim.estimators.jit import Floats, Integers

LONGEST_RANGE = 2**20  # replicates


@dataclass
class Parts:
    """One row for each track and range. `label` indexes `labels`; `start` and `stop` are replicate numbers."""

    series: Integers
    label: Integers
    start: Integers
    stop: Integers
    states: Floats
    labels: list[Label]
    kept: list[Kept] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: NDArray[np.bool_] | Integers) -> "Parts":
        return Parts(
            self.series[rows], self.label[rows], self.start[rows], self.stop[rows], self.states[rows], self.labels
        )

    def merged(self, rows: Integers, start: Integers, stop: Integers, block_size: int) -> "Parts":
        """Merge those of `rows`, which are sorted by track and start, that are given the same new range."""
        series, label = self.series[rows], self.label[rows]
        firsts = np.flatnonzero(changes(series, label, start))
        states = moments.fold(self.states, rows, self.start[rows] // block_size, firsts)
        return Parts(series[firsts], label[firsts], start[firsts], stop[firsts], states, self.labels)


def concatenate(batches: Sequence[Parts]) -> Parts:
    numbers: dict[Label, int] = {}
    renumbered = [
        np.array([numbers.setdefault(label, len(numbers)) for label in batch.labels], dtype=np.int64)[batch.label]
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
        [kept for batch in batches for kept in batch.kept],
    )


def changes(*columns: Integers) -> NDArray[np.bool_]:
    """True in the first row, and wherever a column differs from the row before."""
    changed: NDArray[np.bool_] = np.arange(len(columns[0])) == 0
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def longest_blocks(block_size: int) -> int:
    return 1 << max(0, (LONGEST_RANGE // block_size).bit_length() - 1)


def next_boundary(replicates: int, block_size: int) -> int:
    """The first end of a range beyond `replicates`: after 1, 2, 4 ... blocks up to a cap, then its multiples."""
    blocks, cap = replicates // block_size, longest_blocks(block_size)
    return block_size * (1 << blocks.bit_length() if blocks < cap else (blocks // cap + 1) * cap)


def widest_node(block: Integers, first: Integers | int, end: Integers | int) -> Integers:
    """The size of the largest node that holds `block` and lies within the blocks from `first` up to `end`."""
    before = np.where(np.asarray(first) > 0, block ^ (np.asarray(first) - 1), 1 << 52)
    return highest_bit(np.minimum(before, block ^ end))


def highest_bit(numbers: Integers) -> Integers:
    return np.asarray(1 << np.maximum(np.frexp(numbers)[1] - 1, 0).astype(np.int64))
