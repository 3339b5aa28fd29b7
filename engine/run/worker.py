"""What a worker does: run pieces of a study, block by block, and return their parts."""

import functools
import pickle
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from rhosim.engine.measures.parts import Parts, concatenate, highest_bit, longest_blocks, widest_node
from rhosim.engine.measures.tally import Kept, Label, Tally, Truth, keep
from rhosim.engine.plugins.loading import load
from rhosim.engine.steps.graph import Cell, Graph, Node, Program
from rhosim.engine.steps.outcomes import Outcome, join
from rhosim.engine.steps.streams import Draws
from rhosim.engine.steps.window import Window, listening
from rhosim.engine.versions import code_digest

LONGEST_TASK = 2.0  # seconds; a task stops at the first block that ends later, and the rest is planned again
WINDOW_BYTES = 1_000_000
_one_task_at_a_time = threading.Lock()  # warnings are caught for the whole process


class Job(NamedTuple):
    """Some estimators, by position, in one cell."""

    cell: int
    parameters: Cell
    estimators: tuple[int, ...]


class Piece(NamedTuple):
    """Jobs of one group of cells, over replicates that start at a block."""

    group: str
    jobs: Sequence[Job]
    replicates: range


@dataclass
class Report:
    parts: Parts
    replicates: int = 0
    seconds_per_block: dict[str, float] = field(default_factory=dict)
    tracebacks: dict[int, str] = field(default_factory=dict)


class DifferentCodeError(Exception):
    """This worker's rhosim or libraries are not the coordinator's."""


def run_task(shipment: bytes, pieces: bytes, number: int) -> tuple[int, Report]:
    """`shipment` is the same for all tasks of a run: see `Study.shipment`."""
    with _one_task_at_a_time:
        program, thread_pools = _unpack(shipment)
        with thread_pools.limit(limits=1):  # BLAS rounds differently on more threads
            return number, run_pieces(program, pickle.loads(pieces), LONGEST_TASK)


def run_pieces(program: Program, pieces: Iterable[Piece], seconds: float) -> Report:
    deadline = time.perf_counter() + seconds
    report, batches = Report(concatenate([])), []
    with listening():
        for piece in pieces:
            batches.append(_run_piece(program, piece, deadline, report))
            if time.perf_counter() > deadline:
                break
    report.parts = concatenate(batches)
    return report


@functools.lru_cache(maxsize=1)
def _unpack(shipment: bytes) -> tuple[Program, ThreadpoolController]:
    code, bundle, program = pickle.loads(shipment)
    if code != code_digest():
        raise DifferentCodeError
    if bundle.sources and bundle not in sys.meta_path:
        load(bundle)
    return pickle.loads(program), ThreadpoolController()


class CellPlan:
    """The nodes that one job needs."""

    def __init__(self, graph: Graph, job: Job) -> None:
        baseline = graph.program.baseline
        self.truth = graph.truth(job.parameters)
        self.estimators = {index: graph.estimator(index, job.parameters) for index in job.estimators}
        self.baseline = None if baseline is None else graph.estimator(baseline, job.parameters)
        roots = (*self.truth.values(), self.baseline, *self.estimators.values())
        self.roots = list(dict.fromkeys(root for root in roots if isinstance(root, Node)))
        self.tallies: list[tuple[Node, Tally]] = []
        self.last_needs: list[Node] = []
        self._window_size = 2

    def run(self, window: Window, outcomes: dict[Node, Outcome]) -> dict[str, Truth]:
        """Add to `outcomes` those that this cell needs, and return its true values."""
        by_rows: dict[Node, list[Outcome]] = {}
        for root in self.roots:
            if root not in outcomes:
                if root.needs_rows:
                    by_rows[root] = []
                else:
                    outcomes[root] = window.outcome(root)
        remaining = window.replicates
        while by_rows and remaining:
            part, remaining = window.part(remaining[: self._window_size]), remaining[self._window_size :]
            for root, found in by_rows.items():
                found.append(part.outcome(root))
            self._window_size = max(1, min(1000, WINDOW_BYTES // (1 + part.bytes_per_replicate())))
        for root, found in by_rows.items():
            outcomes[root] = join(found)
        truths: dict[str, Truth] = {}
        for name, truth in self.truth.items():
            if isinstance(truth, Node):
                truths |= {name: drawn.estimate for name, drawn in outcomes[truth].estimates.items()}
            else:
                truths[name] = truth
        return truths


def block_window(program: Program, group: str, replicates: range) -> Window:
    whole = Window(Draws(group, replicates.start // program.block_size, program.block_size))
    return whole if whole.replicates == replicates else whole.part(replicates)


def _run_piece(program: Program, piece: Piece, deadline: float, report: Report) -> Parts:
    began, size, count = time.perf_counter(), program.block_size, len(program.estimators)
    plans, tally_of = _plan(program, piece)
    kept: list[Kept] = []
    done = piece.replicates[:0]
    for start in piece.replicates[::size]:
        replicates = range(start, min(start + size, piece.replicates.stop))
        window, outcomes = block_window(program, piece.group, replicates), {}  # type: ignore[var-annotated]
        for position, (job, plan) in enumerate(zip(piece.jobs, plans, strict=False)):
            truths = plan.run(window, outcomes)
            for node, tally in plan.tallies:
                tally.add(start // size, outcomes[node], truths, outcomes[plan.baseline] if plan.baseline else None)
            for index, node in plan.estimators.items():
                if outcomes[node].traceback:
                    report.tracebacks.setdefault(index, outcomes[node].traceback)
                if program.keep_replicates:
                    kept += keep(job.cell * count + index, outcomes[node], truths)
            window.forget(plan.last_needs)
            for node in plan.last_needs:
                outcomes.pop(node, None)
            if not done and time.perf_counter() > deadline:
                del plans[position + 1 :]
        done = range(done.start, replicates.stop)
        if time.perf_counter() > deadline:
            break
    jobs = piece.jobs[: len(plans)]
    report.replicates += len(done) * sum(len(job.estimators) for job in jobs)
    report.seconds_per_block[piece.group] = (time.perf_counter() - began) / len(jobs) / len(done[::size])
    series = [job.cell * count + index for job in jobs for index in job.estimators]
    parts = _parts(dict(zip(series, tally_of, strict=False)), done, size)
    parts.kept = kept
    return parts


def _plan(program: Program, piece: Piece) -> tuple[list[CellPlan], list[Tally]]:
    """A plan for each job and a tally for each series. Series that must come out alike share theirs."""
    graph = Graph(program, piece.group)
    plans = [CellPlan(graph, job) for job in piece.jobs]
    shared: dict[tuple[object, ...], Tally] = {}
    tally_of, last_user = [], dict[Node, CellPlan]()
    for plan in plans:
        last_user |= {node: plan for root in plan.roots for node in root.lineage}
        for node in plan.estimators.values():
            if (key := (node, plan.baseline, *plan.truth.items())) not in shared:
                shared[key] = Tally(program)
                plan.tallies.append((node, shared[key]))
            tally_of.append(shared[key])
    for node, plan in last_user.items():
        plan.last_needs.append(node)
    return plans, tally_of


def _parts(tallies: dict[int, Tally], done: range, size: int) -> Parts:
    """Merge the blocks of each track into the widest ranges allowed."""
    labels: dict[tuple[str, str, str], int] = {}
    tracks = [(series, *track) for series, tally in tallies.items() for track in tally.tracks.items()]
    lengths = [len(entries) for _, _, entries in tracks]
    block = np.array([number for _, _, entries in tracks for number, _ in entries])
    blocks = Parts(
        np.repeat([series for series, _, _ in tracks], lengths),
        np.repeat([labels.setdefault(label, len(labels)) for _, label, _ in tracks], lengths),
        block * size,
        block * size + size,
        np.array([state for _, _, entries in tracks for _, state in entries]),
        [Label(*label) for label in labels],
    )
    width = widest_node(block, done.start // size, done.stop // size)
    width = size * np.minimum(width, np.minimum(highest_bit(block), longest_blocks(size)))
    start = blocks.start - blocks.start % width
    return blocks.merged(np.arange(len(block)), start, np.minimum(start + width, done.stop), size)
