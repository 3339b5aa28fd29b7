"""Cutting the missing work into tasks that each take a fraction of a second."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rhosim.engine.run.worker import Job, Piece, Report
from rhosim.engine.spec.study import Study
from rhosim.estimators.jit import Integers

TASK_SECONDS, SHORTEST_TASK = 0.8, 0.05
MOST_JOBS_IN_A_PIECE = 64
MOST_SERIES_BLOCKS = 32_768  # in a task, which holds their accumulators until it ends
MOST_KEPT_ROWS = 500_000


class Gaps(NamedTuple):
    """Stretches of replicates that are missing."""

    series: Integers
    start: Integers
    stop: Integers

    @property
    def replicates(self) -> int:
        return int((self.stop - self.start).sum(dtype=object))

    def where(self, keep: NDArray[np.bool_]) -> "Gaps":
        return Gaps(self.series[keep], self.start[keep], self.stop[keep])

    def within(self, first: Integers | int, end: Integers | int) -> "Gaps":
        clipped = Gaps(self.series, np.maximum(self.start, first), np.minimum(self.stop, end))
        return clipped.where(clipped.start < clipped.stop)


class Planner:
    """Sizes tasks by the pace measured so far. How work is cut has no effect on its results."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.seconds_left = float("inf")
        self._pace: dict[str, float] = {}  # seconds for one block of one cell, by group
        self._latest_pace = float("inf")

    def learn(self, report: Report) -> None:
        self._pace |= report.seconds_per_block
        self._latest_pace = sum(report.seconds_per_block.values()) / len(report.seconds_per_block)

    def tasks(self, gaps: Gaps, workers: int) -> Iterator[list[Piece]]:
        program = self.study.program
        size = program.block_size
        capacity = min(MOST_SERIES_BLOCKS, MOST_KEPT_ROWS // size) if program.keep_replicates else MOST_SERIES_BLOCKS
        blocks_left = gaps.replicates / size / len(program.estimators)
        task: list[Piece] = []
        seconds = load = 0.0
        for group, jobs, replicates in self._stretches(gaps):
            series = sum(len(job.estimators) for job in jobs)
            while replicates:
                pace = self._pace.get(group, self._latest_pace)
                self.seconds_left = blocks_left * pace
                # Tasks shrink towards the end, so that the workers finish together.
                target = min(TASK_SECONDS, max(SHORTEST_TASK, self.seconds_left / workers / 3))
                fitting = max(1, int(min(target / (pace * len(jobs)), capacity / series)))
                first = replicates.start // size
                blocks = min(1 << fitting.bit_length() - 1, first & -first or fitting)
                piece, replicates = replicates[: blocks * size], replicates[blocks * size :]
                blocks_left -= len(piece) / size * series / len(program.estimators)
                at_once = max(1, int(min(len(jobs), 2 * TASK_SECONDS / pace, capacity / series * len(jobs))))
                for index in range(0, len(jobs), at_once):
                    task.append(Piece(group, jobs[index : index + at_once], piece))
                    share = len(task[-1].jobs) * len(piece[::size])
                    seconds, load = seconds + pace * share, load + share * series / len(jobs)
                    if seconds >= target / 2 or load >= capacity / 2:
                        yield task
                        task, seconds, load = [], 0.0, 0.0
        if task:
            yield task

    def _stretches(self, gaps: Gaps) -> Iterator[Piece]:
        study, count = self.study, len(self.study.labels)
        wanted: dict[tuple[str, int, int], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for series, start, stop in zip(*(column.tolist() for column in gaps), strict=True):
            wanted[study.groups[series // count], start, stop][series // count].append(series % count)
        for (group, start, stop), estimators in wanted.items():
            cells = list(estimators)
            for first in range(0, len(cells), MOST_JOBS_IN_A_PIECE):
                some = cells[first : first + MOST_JOBS_IN_A_PIECE]
                jobs = [Job(cell, study.design.parameters(cell), tuple(estimators[cell])) for cell in some]
                yield Piece(group, jobs, range(start, stop))
