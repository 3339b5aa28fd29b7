"""Cutting the missing work into tasks that each take a fraction of a second."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from rhosim.engine.measures.parts import aligned_blocks
from rhosim.engine.measures.stretches import Stretches
from rhosim.engine.run.stock import Work
from rhosim.engine.run.tasks import CellWork, Piece, TaskResult
from rhosim.engine.spec.study import Study

TASK_SECONDS, SHORTEST_TASK = 0.8, 0.05
MOST_CELLS_IN_A_PIECE = 64
MOST_SERIES_BLOCKS = 32_768  # in a task, which holds their accumulators until it ends
MOST_FITS = 500_000
USERS_TASK_SECONDS = 0.5  # their fits are saved as they come
SLOW_BLOCK_SECONDS = 0.4  # a longer one is shared out replicate by replicate


class Chunker:
    """Sizes tasks by the pace measured so far. How work is cut has no effect on its results."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._pace: dict[str, float] = {}  # seconds for one replicate of one cell, by group
        self._latest_pace = math.inf

    def expect(self, pace: float) -> None:
        """Before any is measured."""
        self._latest_pace = pace

    def learn(self, result: TaskResult) -> None:
        if result.pace:
            self._pace |= result.pace
            self._latest_pace = sum(result.pace.values()) / len(result.pace)

    def tasks(self, work: Work, workers: int) -> Iterator[list[Piece]]:
        program, size = self._study.program, self._study.program.block_size
        longest = USERS_TASK_SECONDS if program.has_users_steps else TASK_SECONDS
        left = (work.fits.replicates + work.parts.replicates) / len(program.estimators)
        task: list[Piece] = []
        seconds = load = 0.0
        for group, cells, remaining, as_fits in itertools.chain(
            self._stretches(work.fits, True), self._stretches(work.parts, False)
        ):
            series = sum(len(one.estimators) for one in cells)
            takes_blocks = any(program.takes_blocks[estimator] for estimator in cells[0].estimators)
            while remaining:
                pace = self._pace.get(group, self._latest_pace)
                is_slow = program.has_users_steps and SLOW_BLOCK_SECONDS < pace * size < math.inf
                capacity = min(size * MOST_SERIES_BLOCKS, MOST_FITS if as_fits or is_slow else math.inf)
                # Tasks shrink towards the end, so that the workers finish together.
                target = min(longest, max(SHORTEST_TASK, left * pace / workers / 3))
                fitting = max(1, int(min(target / (pace * len(cells)), capacity / series)))
                length = size * aligned_blocks(remaining.start // size, fitting // size)
                if remaining.start % size:
                    length = size - remaining.start % size
                if is_slow and not takes_blocks:
                    length = min(length, fitting)
                replicates, remaining = remaining[:length], remaining[length:]
                left -= len(replicates) * series / len(program.estimators)
                each = min(size, len(replicates))
                at_once = max(
                    1, int(min(len(cells), 2 * longest / (pace * each), capacity / each / series * len(cells)))
                )
                is_part_of_a_block = bool(replicates.start % size)
                for first in range(0, len(cells), at_once):
                    task.append(
                        Piece(
                            group, cells[first : first + at_once], replicates, as_fits or is_slow or is_part_of_a_block
                        )
                    )
                    of_cells = len(task[-1].cells) * len(replicates)
                    seconds += pace * of_cells
                    load += len(task[-1].cells) * max(size, len(replicates)) * series / len(cells)
                    if seconds >= target / 2 or load >= capacity / 2:
                        yield task
                        task, seconds, load = [], 0.0, 0.0
        if task:
            yield task

    def _stretches(self, gaps: Stretches, as_fits: bool) -> Iterator[Piece]:
        """Cells of a group that lack the same replicates go together, so that they share their draws."""
        study = self._study
        cells = study.series.cell(gaps.series)
        firsts: dict[str, int] = {}
        group = np.array([firsts.setdefault(key, cell) for cell, key in enumerate(study.groups)])[cells]
        estimators = study.series.estimator(gaps.series)
        # Block estimators go apart from slow ones, which can then stop within a block.
        apart = np.array(study.program.takes_blocks)[estimators] * (
            as_fits and SLOW_BLOCK_SECONDS < self._latest_pace * study.program.block_size < math.inf
        )
        order = np.lexsort((gaps.series, apart, gaps.stop, gaps.start, group))
        columns = group, gaps.start, gaps.stop, apart, cells, estimators
        # A few thousand rows at a time, since Python's numbers take much more memory than arrays do.
        some_rows = (
            np.column_stack([column[some] for column in columns]).tolist()
            for some in np.array_split(order, 1 + len(order) // 4096)
        )
        for (first, start, stop, _), rows in itertools.groupby(
            itertools.chain.from_iterable(some_rows), lambda row: row[:4]
        ):
            work = [
                CellWork(cell, study.design.set_parameters(cell), tuple([row[5] for row in of_cell]))
                for cell, of_cell in itertools.groupby(rows, lambda row: row[4])
            ]
            for position in range(0, len(work), MOST_CELLS_IN_A_PIECE):
                yield Piece(
                    study.groups[first], work[position : position + MOST_CELLS_IN_A_PIECE], range(start, stop), as_fits
                )
