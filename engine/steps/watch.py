"""What a worker process tells its supervisor of the user's step under way, and what it has been told to leave out.

The beacon is memory that both can see, so it speaks even for a step that never returns.
"""

import contextlib
import math
import time
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba.core import event

CALLS, CELL, STEP, REPLICATE, COUNT, IS_TIMED, PAUSES, SLOTS = range(8)  # of the beacon; a STEP of 0 is none
OVERTIME = "it ran past the time limit"
NEVER = 2**62
_GRACE_SECONDS = 0.1  # for a step that starts late, so that the data drawn for it are mostly used


class Place(NamedTuple):
    """One call of a step, which is known by the number of its stream."""

    cell: int
    step: int
    replicates: range


class Excuse(NamedTuple):
    """A call that is not to be made again. It fails, for this reason."""

    place: Place
    reason: str
    seconds: float = 0.0


def number_of(stream: str) -> int:
    return zlib.crc32(stream.encode()) + 1


class Watch(event.Listener):  # type: ignore[misc]
    """After the `deadline`, replicates from the `cutoff` on are left for another task; `is_cut` says that some were.

    With `alone`, a task is to make only that call.
    """

    def __init__(self) -> None:
        self.beacon, self.beacon_path = np.zeros(SLOTS, np.int64), ""
        self.excuses: Sequence[Excuse] = ()
        self.alone: Place | None = None
        self._paused_seconds = self._paused_at = 0.0
        self.set_deadline(math.inf)

    def set_deadline(self, deadline: float) -> None:
        self.deadline, self.cutoff, self.is_cut = deadline, NEVER, False
        self.seconds_fitting = self.seconds_preparing = 0.0

    def clock(self) -> float:
        """It stands still while code is compiled or loaded."""
        return time.perf_counter() - self._paused_seconds

    def seconds_left(self) -> float:
        """For a step that starts now."""
        return max(self.deadline - self.clock(), _GRACE_SECONDS)

    def cut_at(self, replicate: int) -> None:
        self.cutoff, self.is_cut = min(self.cutoff, replicate), True

    def is_late_for_an_estimator(self) -> bool:
        """Then finished fits are handed in first, unless much would have to be prepared again."""
        is_late = self.seconds_fitting > 10 * self.seconds_preparing and self.clock() > self.deadline
        self.is_cut |= is_late
        return is_late

    def at(self, replicate: int, count: int) -> None:
        self.beacon[REPLICATE], self.beacon[COUNT] = replicate, count
        self.beacon[CALLS] += 1

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.on_start()
        try:
            yield
        finally:
            self.on_end()

    def on_start(self, _: object = None) -> None:
        if not self.beacon[PAUSES]:
            self._paused_at = time.perf_counter()
        self.beacon[PAUSES] += 1

    def on_end(self, _: object = None) -> None:
        self.beacon[PAUSES] -= 1
        if not self.beacon[PAUSES]:
            self._paused_seconds += time.perf_counter() - self._paused_at


watch = Watch()
event.register("numba:compiler_lock", watch)
