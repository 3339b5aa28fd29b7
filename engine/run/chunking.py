"""Cutting the missing work into tasks that each take a fraction of a second."""

import math
from collections import defaultdict
from collections.abc import Iterator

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
        columns = study.series.cell(gaps.series), study.series.estimator(gaps.series), gaps.start, gaps.stop
        wanted: dict[tuple[str, int, int], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for cell, estimator, start, stop in zip(*(column.tolist() for column in columns), strict=True):
            wanted[study.groups[cell], start, stop][cell].append(estimator)
        for (group, start, stop), estimators in wanted.items():
            cells = list(estimators)
            for first in range(0, len(cells), MOST_CELLS_IN_A_PIECE):
                some = cells[first : first + MOST_CELLS_IN_A_PIECE]
                work = [CellWork(cell, study.design.set_parameters(cell), tuple(estimators[cell])) for cell in some]
                yield Piece(group, work, range(start, stop))
