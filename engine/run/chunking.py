"""Cutting the missing work into tasks that each take a fraction of a second."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from rhosim.engine.measures.finished import Gaps
from rhosim.engine.measures.parts import aligned_blocks
from rhosim.engine.run.worker import CellWork, Piece, TaskResult
from rhosim.engine.spec.study import Study

TASK_SECONDS, SHORTEST_TASK = 0.8, 0.05
MOST_CELLS_IN_A_PIECE = 64
MOST_SERIES_BLOCKS = 32_768  # in a task, which holds their accumulators until it ends
MOST_KEPT_ROWS = 500_000


class Chunker:
    """Sizes tasks by the pace measured so far. How work is cut has no effect on its results."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._pace: dict[str, float] = {}  # seconds for one block of one cell, by group
        self._latest_pace = math.inf

    def learn(self, result: TaskResult) -> None:
        self._pace |= result.seconds_per_block
        self._latest_pace = sum(result.seconds_per_block.values()) / len(result.seconds_per_block)

    def tasks(self, gaps: Gaps, workers: int) -> Iterator[list[Piece]]:
        program = self._study.program
        size = program.block_size
        capacity = min(MOST_SERIES_BLOCKS, MOST_KEPT_ROWS // size) if program.keep_replicates else MOST_SERIES_BLOCKS
        blocks_left = gaps.replicates / size / len(program.estimators)
        task: list[Piece] = []
        seconds = load = 0.0
        for group, cells, remaining in self._stretches(gaps):
            series = sum(len(work.estimators) for work in cells)
            while remaining:
                pace = self._pace.get(group, self._latest_pace)
                # Tasks shrink towards the end, so that the workers finish together.
                target = min(TASK_SECONDS, max(SHORTEST_TASK, blocks_left * pace / workers / 3))
                fitting = max(1, int(min(target / (pace * len(cells)), capacity / series)))
                length = size * aligned_blocks(remaining.start // size, fitting)
                replicates, remaining = remaining[:length], remaining[length:]
                blocks_left -= len(replicates) / size * series / len(program.estimators)
                at_once = max(1, int(min(len(cells), 2 * TASK_SECONDS / pace, capacity / series * len(cells))))
                for first in range(0, len(cells), at_once):
                    task.append(Piece(group, cells[first : first + at_once], replicates))
                    blocks_of_cells = len(task[-1].cells) * len(replicates[::size])
                    seconds += pace * blocks_of_cells
                    load += blocks_of_cells * series / len(cells)
                    if seconds >= target / 2 or load >= capacity / 2:
                        yield task
                        task, seconds, load = [], 0.0, 0.0
        if task:
            yield task

    def _stretches(self, gaps: Gaps) -> Iterator[Piece]:
        """Cells of a group that lack the same replicates go together, so that they share their draws."""
        study = self._study
        cells = study.series.cell(gaps.series)
        firsts: dict[str, int] = {}
        group = np.array([firsts.setdefault(key, cell) for cell, key in enumerate(study.groups)])[cells]
        order = np.lexsort((gaps.series, gaps.stop, gaps.start, group))
        columns = group, gaps.start, gaps.stop, cells, study.series.estimator(gaps.series)
        # A few thousand rows at a time, since Python's numbers take much more memory than arrays do.
        some_rows = (
            np.column_stack([column[some] for column in columns]).tolist()
            for some in np.array_split(order, 1 + len(order) // 4096)
        )
        for (first, start, stop), rows in itertools.groupby(
            itertools.chain.from_iterable(some_rows), lambda row: row[:3]
        ):
            work = [
                CellWork(cell, study.design.set_parameters(cell), tuple([row[4] for row in of_cell]))
                for cell, of_cell in itertools.groupby(rows, lambda row: row[3])
            ]
            for position in range(0, len(work), MOST_CELLS_IN_A_PIECE):
                yield Piece(study.groups[first], work[position : position + MOST_CELLS_IN_A_PIECE], range(start, stop))
