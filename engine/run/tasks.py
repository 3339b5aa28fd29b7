"""What a worker does: run pieces of a study, and return their parts or their fits."""

import functools
import math
import pickle
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rhosim.engine.measures.fits import Fits, finished_part, joined, with_overtimes_apart
from rhosim.engine.measures.parts import Parts, concatenate, longest_blocks, longest_node_from
from rhosim.engine.measures.tally import Tallied, Tally, parts_of
from rhosim.engine.measures.tracks import SeriesIndex
from rhosim.engine.plugins.generators import StrayGenerators
from rhosim.engine.plugins.opened import Opened, nothing_opened
from rhosim.engine.run.workers.shipping import Site
from rhosim.engine.steps.cell import CellSteps, Key, Truths
from rhosim.engine.steps.definitions import Parameters
from rhosim.engine.steps.outcomes import Outcome
from rhosim.engine.steps.outputs import users_traceback
from rhosim.engine.steps.program import Program
from rhosim.engine.steps.watch import CELL, Place, number_of, watch

# Seconds. A task stops at the first block, or with users' steps the first fit, that ends later.
LONGEST_TASK, LONGEST_USERS_TASK = 2.0, 1.0
# Several blocks are run at once, as a span, which shares out Python's cost. More would not stay in the CPU's cache.
LONGEST_SPAN, SPAN_SECONDS = 64_000, 0.2
_REPLICATES_AFTER_A_LOSS = 20  # in a task, about


class CellWork(NamedTuple):
    """Some estimators, by position, in one cell."""

    cell: int
    parameters: Parameters
    estimators: tuple[int, ...]


class Piece(NamedTuple):
    """Work in one group of cells. Unless it is to be returned `as_fits`, its replicates start at a block."""

    group: str
    cells: Sequence[CellWork]
    replicates: range
    as_fits: bool = False


class Task(NamedTuple):
    """`reseeded` names the user's own generators that the rehearsal found to be harmless; None lets all pass."""

    pieces: Sequence[Piece]
    reseeded: Collection[str] | None = ()


@dataclass
class TaskResult:
    """`times` has a series, its seconds and its replicates in each row.

    `pace` has the seconds for one replicate of a cell, by group. `tracebacks` has one for each estimator that raised.
    """

    parts: Parts
    opened: Opened
    fits: list[Fits] = field(default_factory=list)
    times: list[tuple[int, float, int]] = field(default_factory=list)
    pace: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    tracebacks: dict[int, str] = field(default_factory=dict)


def run_task(site: Site, request: bytes) -> TaskResult:
    task: Task = pickle.loads(request)
    program, began = site.program, watch.clock()
    deadline = began + (LONGEST_USERS_TASK if program.has_users_steps else LONGEST_TASK)
    result = TaskResult(concatenate([]), nothing_opened())
    tallied: list[Tallied] = []
    generators = StrayGenerators(program, site.bundle)
    with site.running_steps():
        for piece in task.pieces if watch.alone is None else [_alone(program, task, watch.alone)]:
            tallied += _PieceRun(program, piece, result).run(deadline)
            if watch.clock() > deadline:
                break
    if task.reseeded is not None:
        generators.refuse_if_used(but_for=task.reseeded)
    result.parts, result.opened = parts_of(tallied, program.block_size), site.files_opened()
    result.seconds = watch.clock() - began + sum(excuse.seconds for excuse in watch.excuses)
    if watch.alone:  # more such losses are likely, and each would cost the rest of its task
        result.pace = dict.fromkeys(result.pace, max(result.seconds, LONGEST_USERS_TASK) / _REPLICATES_AFTER_A_LOSS)
    return result


def _alone(program: Program, task: Task, call: Place) -> Piece:
    """Only what it takes to make one call. That of a block step may begin before the piece does."""
    having = [(piece, work) for piece in task.pieces for work in piece.cells if work.cell == call.cell]
    piece, work = max(having, key=lambda pair: _fit_to(program, call, *pair))
    start, stop = max(piece.replicates.start, call.replicates.start), min(piece.replicates.stop, call.replicates.stop)
    own = [one for one in (*work.estimators, program.baseline) if one is not None and _is_its_call(program, one, call)]
    work = work._replace(estimators=tuple(own[:1]) or work.estimators)
    return Piece(piece.group, [work], range(start, stop) or piece.replicates[:1], as_fits=True)


def _fit_to(program: Program, call: Place, piece: Piece, work: CellWork) -> tuple[bool, bool, bool]:
    overlaps = call.replicates.start < piece.replicates.stop and piece.replicates.start < call.replicates.stop
    is_in_its_block = call.replicates.start // program.block_size == piece.replicates.start // program.block_size
    return overlaps, is_in_its_block, any(_is_its_call(program, one, call) for one in work.estimators)


def _is_its_call(program: Program, estimator: int, call: Place) -> bool:
    return any(number_of(entry.stream) == call.step for entry in program.estimators[estimator].chain)


@dataclass
class _CellRun:
    """`tallies` are those that this cell fills, and `last_needs` what no later cell of its piece uses."""

    number: int
    steps: CellSteps
    keys: dict[int, Key]  # by series
    tallies: list[tuple[Key, Tally]] = field(default_factory=list)
    last_needs: list[Key] = field(default_factory=list)


class _PieceRun:
    """Series that must come out alike share their tally."""

    def __init__(self, program: Program, piece: Piece, result: TaskResult) -> None:
        self._program, self._piece, self._result = program, piece, result
        self._began = watch.clock()
        self._index = SeriesIndex(0, len(program.estimators))
        self._cells: list[_CellRun] = []
        self._tally_of: dict[int, Tally] = {}
        self._fits: dict[int, list[Fits]] = defaultdict(list)
        self._seconds: dict[int, float] = defaultdict(float)
        graph = program.graph(piece.group)
        shared: dict[Hashable, Tally] = {}
        last_user: dict[Key, _CellRun] = {}
        for work in piece.cells:
            steps = CellSteps(program, graph, work.parameters, work.estimators, with_baseline=not piece.as_fits)
            keys = {self._index.of(work.cell, position): key for position, key in steps.keys.items()}
            self._cells.append(cell := _CellRun(work.cell, steps, keys))
            if len(piece.cells) > 1:
                last_user |= dict.fromkeys(steps.needs(), cell)
            for series, key in () if piece.as_fits else keys.items():
                alike = key, steps.baseline, *steps.truth, *steps.constant_truths.items()
                if alike not in shared:
                    shared[alike] = Tally(program, program.is_irregular[self._index.estimator(series)])
                    cell.tallies.append((key, shared[alike]))
                self._tally_of[series] = shared[alike]
        for key, cell in last_user.items():
            cell.last_needs.append(key)

    def run(self, deadline: float) -> list[Tallied]:
        program, piece = self._program, self._piece
        size, wanted = program.block_size, piece.replicates
        blocks_in_a_span = 1 if program.takes_single_blocks else min(LONGEST_SPAN // size, longest_blocks(size))
        most_blocks, done = 1, wanted[:0]
        while len(done) < len(wanted) and self._cells and not (done and watch.clock() > deadline):
            rest = wanted[len(done) :]
            blocks = longest_node_from(rest.start // size, min(most_blocks, len(rest) // size))
            replicates, began = rest[: size * blocks - rest.start % size], watch.clock()
            # Only in the first span can tallied cells be left out, for all must have the same replicates.
            self._run_span(replicates, math.inf if done and not piece.as_fits else deadline)
            in_time = int(len(replicates) / size * SPAN_SECONDS / max(1e-6, watch.clock() - began))
            most_blocks = min(in_time, blocks_in_a_span)
            done = wanted[: len(done) + len(replicates)]
            if len(done) < len(wanted):
                _keep_freed_memory()
        tallied = [
            Tallied(series, self._tally_of[series], done)
            for cell in self._cells
            for series in cell.keys
            if not piece.as_fits
        ]
        self._report({series: len(done) for series, _, _ in tallied})
        return tallied

    def _report(self, counts: dict[int, int]) -> None:
        """`counts` has the replicates of each series that was tallied."""
        result = self._result
        for series, pieces in self._fits.items():
            result.fits += with_overtimes_apart(whole := joined(pieces), self._program.time_limit or math.inf)
            counts[series] = len(whole.replicates)
        result.times += [(series, self._seconds[series], count) for series, count in counts.items()]
        if counts:
            of_cells = sum(counts.values()) / len(self._piece.cells[0].estimators)
            result.pace[self._piece.group] = (watch.clock() - self._began) / of_cells

    def _run_span(self, replicates: range, deadline: float) -> None:
        program, result = self._program, self._result
        block = program.window(self._piece.group, replicates)
        outcomes: dict[Key, Outcome] = {}
        for position, cell in enumerate(self._cells):
            watch.beacon[CELL] = cell.number
            watch.set_deadline(deadline if self._may_stop_within_a_block(cell) else math.inf)
            truths = cell.steps.run(block, replicates, outcomes)
            is_cut = watch.is_cut
            watch.set_deadline(math.inf)
            if is_cut or self._piece.as_fits:
                self._hold_fits(cell, outcomes, truths, is_cut)
            else:
                for key, tally in cell.tallies:
                    tally.add(outcomes[key], truths, outcomes.get(cell.steps.baseline))
            for series, key in cell.keys.items():
                output = outcomes[key].output
                self._seconds[series] += output.seconds
                if output.first_error and self._index.estimator(series) not in result.tracebacks:
                    result.tracebacks[self._index.estimator(series)] = users_traceback(output.first_error)
            block.forget(cell.last_needs)
            for key in cell.last_needs:
                outcomes.pop(key, None)
            if is_cut or watch.clock() > deadline:
                del self._cells[0 if self._piece.as_fits else position + (not is_cut) :]
                return

    def _may_stop_within_a_block(self, cell: _CellRun) -> bool:
        program = self._program
        used = [*cell.steps.keys, *([] if cell.steps.baseline is None else [program.baseline or 0])]
        return program.has_users_steps and not watch.alone and not any(program.takes_blocks[one] for one in used)

    def _hold_fits(self, cell: _CellRun, outcomes: dict[Key, Outcome], truths: Truths, is_cut: bool) -> None:
        for series, key in cell.keys.items():
            fits = Fits(series, outcomes[key].replicates, outcomes[key].output, truths)
            if (fits := finished_part(fits) if is_cut else fits).replicates:
                self._fits[series].append(fits)


@functools.cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system, and faulting it in again triples the cost of a cheap span.

    It keeps up to twice the largest array that it has seen freed, to a limit of 32 MB. This one is never touched.
    """
    np.empty(30_000_000, np.uint8)
