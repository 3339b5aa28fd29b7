"""What a worker does: run pieces of a study, block by block, and return their parts."""

import functools
import pickle
import time
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rhosim.engine.measures.kept import KeptBlock, keep
from rhosim.engine.measures.parts import Parts, concatenate, longest_blocks, longest_node_from
from rhosim.engine.measures.tally import Tallied, Tally, parts_of
from rhosim.engine.measures.tracks import SeriesIndex
from rhosim.engine.plugins.generators import StrayGenerators
from rhosim.engine.plugins.opened import Opened, nothing_opened
from rhosim.engine.run.shipping import Site
from rhosim.engine.steps.cell import CellSteps, Key
from rhosim.engine.steps.definitions import Parameters
from rhosim.engine.steps.outcomes import Outcome
from rhosim.engine.steps.outputs import users_traceback
from rhosim.engine.steps.program import Program

LONGEST_TASK = 2.0  # seconds; a task stops at the first block that ends later, and the rest is shared out again
# Several blocks are run at once, as a span, which shares out Python's cost. More would not stay in the CPU's cache.
LONGEST_SPAN, SPAN_SECONDS = 64_000, 0.2


class CellWork(NamedTuple):
    """Some estimators, by position, in one cell."""

    cell: int
    parameters: Parameters
    estimators: tuple[int, ...]


class Piece(NamedTuple):
    """Work in one group of cells, over replicates that start at a block."""

    group: str
    cells: Sequence[CellWork]
    replicates: range


class Task(NamedTuple):
    """`reseeded` names the user's own generators that the rehearsal found to be harmless."""

    pieces: Sequence[Piece]
    reseeded: Collection[str] = ()


@dataclass
class TaskResult:
    """`replicates` is summed over its series. `tracebacks` has one for each estimator that raised."""

    parts: Parts
    opened: Opened
    kept: list[KeptBlock] = field(default_factory=list)
    replicates: int = 0
    seconds_per_block: dict[str, float] = field(default_factory=dict)
    tracebacks: dict[int, str] = field(default_factory=dict)


def run_task(site: Site, request: bytes) -> TaskResult:
    task: Task = pickle.loads(request)
    deadline = time.perf_counter() + LONGEST_TASK
    result = TaskResult(concatenate([]), nothing_opened())
    tallied: list[Tallied] = []
    generators = StrayGenerators(site.program, site.bundle)
    with site.running_steps():
        for piece in task.pieces:
            tallied += _PieceRun(site.program, piece, result).run(deadline)
            if time.perf_counter() > deadline:
                break
    generators.refuse_if_used(but_for=task.reseeded)
    result.parts, result.opened = parts_of(tallied, site.program.block_size), site.files_opened()
    return result


@dataclass
class _CellRun:
    """`tallies` are those that this cell fills, and `last_needs` what no later cell of its piece uses."""

    steps: CellSteps
    keys: dict[int, Key]  # by series
    tallies: list[tuple[Key, Tally]] = field(default_factory=list)
    last_needs: list[Key] = field(default_factory=list)


class _PieceRun:
    """Series that must come out alike share their tally."""

    def __init__(self, program: Program, piece: Piece, result: TaskResult) -> None:
        self._program, self._piece, self._result = program, piece, result
        self._began = time.perf_counter()
        self._index = SeriesIndex(0, len(program.estimators))
        self._cells: list[_CellRun] = []
        self._tally_of: dict[int, Tally] = {}
        graph = program.graph(piece.group)
        shared: dict[Hashable, Tally] = {}
        last_user: dict[Key, _CellRun] = {}
        for work in piece.cells:
            steps = CellSteps(program, graph, work.parameters, work.estimators)
            cell = _CellRun(steps, {self._index.of(work.cell, position): key for position, key in steps.keys.items()})
            self._cells.append(cell)
            if len(piece.cells) > 1:
                last_user |= dict.fromkeys(steps.needs(), cell)
            for series, key in cell.keys.items():
                alike = key, steps.baseline, *steps.truth, *steps.constant_truths.items()
                if alike not in shared:
                    shared[alike] = Tally(program, program.is_irregular[self._index.estimator(series)])
                    cell.tallies.append((key, shared[alike]))
                self._tally_of[series] = shared[alike]
        for key, cell in last_user.items():
            cell.last_needs.append(key)

    def run(self, deadline: float) -> list[Tallied]:
        size, wanted = self._program.block_size, self._piece.replicates
        blocks_in_a_span = 1 if self._program.takes_single_blocks else min(LONGEST_SPAN // size, longest_blocks(size))
        most_blocks, done = 1, wanted[:0]
        while len(done) < len(wanted) and not (done and time.perf_counter() > deadline):
            rest = wanted[len(done) :]
            replicates = rest[: size * longest_node_from(rest.start // size, min(most_blocks, len(rest) // size))]
            began = time.perf_counter()
            # Only in the first span can cells be left out, for all must have the same replicates.
            self._run_span(replicates, float("inf") if done else deadline)
            in_time = int(len(replicates) / size * SPAN_SECONDS / max(1e-6, time.perf_counter() - began))
            most_blocks = min(in_time, blocks_in_a_span)
            done = wanted[: len(done) + len(replicates)]
            if len(done) < len(wanted):
                _keep_freed_memory()
        tallied = [Tallied(series, self._tally_of[series], done) for cell in self._cells for series in cell.keys]
        self._result.replicates += len(done) * len(tallied)
        blocks_of_cells = len(self._cells) * len(done[::size])
        self._result.seconds_per_block[self._piece.group] = (time.perf_counter() - self._began) / blocks_of_cells
        return tallied

    def _run_span(self, replicates: range, deadline: float) -> None:
        program, result = self._program, self._result
        block = program.window(self._piece.group, replicates)
        outcomes: dict[Key, Outcome] = {}
        for position, cell in enumerate(self._cells):
            truths = cell.steps.run(block, replicates, outcomes)
            for key, tally in cell.tallies:
                tally.add(outcomes[key], truths, outcomes.get(cell.steps.baseline))
            for series, key in cell.keys.items():
                outcome = outcomes[key]
                if outcome.first_error and self._index.estimator(series) not in result.tracebacks:
                    result.tracebacks[self._index.estimator(series)] = users_traceback(outcome.first_error)
                if program.keep_replicates:
                    stands_in = bool(outcome.errors) or program.is_irregular[self._index.estimator(series)]
                    result.kept += keep(series, outcome, truths, stands_in)
            block.forget(cell.last_needs)
            for key in cell.last_needs:
                outcomes.pop(key, None)
            if time.perf_counter() > deadline:
                del self._cells[position + 1 :]


@functools.cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system, and faulting it in again triples the cost of a cheap span.

    It keeps up to twice the largest array that it has seen freed, to a limit of 32 MB. This one is never touched.
    """
    np.empty(30_000_000, np.uint8)
