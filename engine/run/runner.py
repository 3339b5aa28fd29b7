"""Computing the parts of a study that are missing."""

import contextlib
import functools
import time
from collections.abc import Callable, Generator, Iterable

import numpy as np

from rhosim.engine.errors import RunError
from rhosim.engine.interruptions import stop_if_interrupted
from rhosim.engine.measures.parts import next_boundary
from rhosim.engine.measures.stretches import Stretches
from rhosim.engine.measures.tracks import Kind
from rhosim.engine.run import rehearsal
from rhosim.engine.run.chunking import Chunker
from rhosim.engine.run.precision import imprecise_cells
from rhosim.engine.run.shards import Shard, share
from rhosim.engine.run.stock import Stock, Storage, Work
from rhosim.engine.run.tasks import CellWork, Piece, Task, TaskResult, run_task
from rhosim.engine.run.workers.pools import Pool, ThisProcess, workers_are_running
from rhosim.engine.run.workers.supervision import DEATHS, WorkersDied
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.watch import OVERTIME
from rhosim.estimators.jit import Integers

Progress = Callable[[int, int], None]  # replicates of series computed so far, and all those known to be needed
SECONDS_WORTH_WORKERS = 1.2  # what they must save: about the time that they take to load libraries and kernels
_FIRST_CELLS_TRIED = 8
_MOST_PLACES_NAMED = 5


class Runner:
    """`computed` counts the new replicates of all series, and `at_max` lists the cells that stayed imprecise."""

    def __init__(
        self,
        study: Study,
        pool: Pool,
        storage: Storage | None = None,
        shard: Shard | None = None,
        progress: Progress = lambda done, needed: None,
        accepted: Callable[[], None] = lambda: None,
    ) -> None:
        """`accepted` is called once the study has passed its rehearsal, before anything is stored."""
        self._accepted = accepted
        self.study, self._pool, self._storage, self._progress = study, pool, storage, progress
        self.computed = self._needed = 0
        self.at_max: list[int] = []
        self.stock = Stock(study, storage)
        self._share = share(study, shard) if shard else None
        self._chunker = Chunker(study)
        self._has_users_code = study.program.has_users_steps
        self._has_begun = False
        self._deaths_left = DEATHS
        self.reseeded: list[str] = []
        # A study that is over before workers could start is not worth them.
        self._opening = None if self._has_users_code or pool.is_remote or pool.workers == 1 else ThisProcess(study)

    def run(self, reseeded: list[str] | None = None) -> None:
        """With `reseeded`, from an earlier runner, the steps are not tried again."""
        if reseeded is not None:
            self.reseeded, self._has_begun = reseeded, True
        try:
            if self._has_users_code and not self._has_begun and self.stock.finished.goals.all():
                self._stop_if_one_always_fails()
            self._fill(self._gaps)
            if self.study.settings.until:
                self._refine()
        finally:
            if self._storage:
                self._storage.flush()

    def _gaps(self) -> Stretches:
        gaps = self.stock.finished.missing()
        if self._share:
            gaps = gaps.within(*(ends[self.study.series.cell(gaps.series)] for ends in self._share))
        self._needed = self.computed + sum(some.replicates for some in self.stock.all_work(gaps))
        return gaps

    def _fill(self, find_gaps: Callable[[], Stretches]) -> None:
        """A task that overruns stops short, so it may take several passes."""
        while len(gaps := find_gaps()):
            stop_if_interrupted()
            if work := self.stock.next_work(gaps):
                self._begin(gaps)
                self._compute(work)

    def _compute(self, work: Work) -> None:
        pool, keeps = self._opening or self._pool, self.stock.keeps
        self._progress(self.computed, self._needed)
        began = time.thread_time()  # CPU time, since a busy machine slows the start of workers just as much
        before = self.computed
        with contextlib.closing(self._results(pool, self._chunker.tasks(work, pool.workers))) as results:
            for result in results:
                self._accept(result)
                share_done = (self.computed - before) / max(1, self._needed - before)
                if self._opening and self._is_worth_workers(time.thread_time() - began, share_done):
                    self._opening = None
                    return
                if keeps != self.stock.keeps:
                    return

    def _is_worth_workers(self, seconds_so_far: float, share_done: float) -> bool:
        # Workers that are left from an earlier study have only this one's kernels to load.
        cost = SECONDS_WORTH_WORKERS / 4 if workers_are_running() else SECONDS_WORTH_WORKERS
        if seconds_so_far < cost / 4:  # the first tasks are tiny, and so overstate the time that the rest will take
            return False
        seconds_alone = seconds_so_far / share_done
        return seconds_alone - seconds_alone / self._pool.workers > cost

    def _begin(self, gaps: Stretches) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        if self._has_users_code:
            try:
                found = rehearsal.rehearsed(self.study, self._pool)
                self.reseeded = found.reseeded
                self._chunker.expect(found.pace)
            except WorkersDied:  # the run itself will tell on which replicates
                self._deaths_left -= 1
        self._accepted()
        if self._opening:  # compile before workers start
            everyone = range(len(self.study.labels))
            self._first_replicate(self._opening, int(self.study.series.cell(gaps.series[0])), everyone)

    def _results(self, pool: Pool, tasks: Iterable[list[Piece]]) -> Generator[TaskResult]:
        try:
            yield from pool.run(
                run_task,
                (Task(pieces, self.reseeded) for pieces in tasks),
                self._deaths_left,
                self.study.program.time_limit,
            )
        except WorkersDied as error:
            assert isinstance(error.request, Task)
            places = [
                f"cell {self.study.design.name(work.cell) or 1}, replicates {replicates[0]} to {replicates[-1]}"
                for _, cells, replicates, _ in error.request.pieces
                for work in cells
            ]
            if len(places) > _MOST_PLACES_NAMED:
                places[_MOST_PLACES_NAMED:] = [f"and {len(places) - _MOST_PLACES_NAMED:,} more"]
            cause = f"a worker died {DEATHS} times or more, by a crash or for lack of memory"
            raise RunError(f"{cause}, on this task: {'; '.join(places)}") from None

    def _accept(self, result: TaskResult) -> None:
        stop_if_interrupted()
        self.study.input_files.meet(result.opened)
        self.study.input_files.check()
        series, seconds, counts = np.array(result.times).reshape(-1, 3).T
        self.stock.times.add(series.astype(np.int64), seconds, counts)
        self.stock.add(result.parts, result.fits)
        if self._storage:
            self._storage.add(result.parts, result.fits, result.seconds)
        self._chunker.learn(result)
        self.computed += int(counts.sum())
        self._progress(self.computed, max(self.computed, self._needed))

    def _first_replicate(self, pool: Pool, cell: int, estimators: Iterable[int]) -> TaskResult:
        work = CellWork(cell, self.study.design.set_parameters(cell), tuple(estimators))
        (result,) = self._results(pool, [[Piece(self.study.groups[cell], [work], range(1), as_fits=True)]])
        return result

    def _refine(self) -> None:
        """Raise the goals of imprecise cells, one boundary at a time, so that none depends on the workers."""
        study, finished = self.study, self.stock.finished
        imprecise = np.ones(len(study.design), dtype=bool) if self._share is None else self._share[1] > 0
        goal = int(finished.goals[0])
        while (
            imprecise := imprecise_cells(self.stock.totals(), study.settings, imprecise)
        ).any() and goal < finished.limit:
            goal = min(finished.limit, next_boundary(goal, finished.block_size))
            finished.goals[imprecise[study.series.cell(np.arange(len(study.series)))]] = goal
            self._fill(self._gaps)
        self.at_max = np.flatnonzero(imprecise).tolist()

    def _stop_if_one_always_fails(self) -> None:
        """Run a first block in a few cells; then in all, for estimators that have not yet succeeded."""
        index, gaps = self.study.series, self._gaps()
        cells = np.unique(index.cell(gaps.series))
        first_end = np.full(len(index), self.stock.finished.limit)
        np.minimum.at(first_end, gaps.series, gaps.start + self.study.program.block_size)
        for tried in (cells[:: max(1, len(cells) // _FIRST_CELLS_TRIED)], cells):
            if not len(failing := self._never_succeeded()):
                return
            wanted = index.of(tried[:, None], failing).ravel()
            ends = np.where(np.isin(np.arange(len(index)), wanted), first_end, 0)
            self._fill(functools.partial(self._gaps_before, ends))
        # A shard sees only some cells, so the verdict is left to the run that collects the shards.
        sees_all = self._share is None or bool((self._share[1] > self._share[0]).all())
        if sees_all and len(failing := self._never_succeeded()):
            raise RunError("\n".join(map(self._explain_failure, failing.tolist())))

    def _gaps_before(self, ends: Integers) -> Stretches:
        gaps = self._gaps()
        return gaps.within(0, ends[gaps.series])

    def _never_succeeded(self) -> Integers:
        """One that has run out of time is not known to be broken."""
        totals = self.stock.totals()
        succeeded = self.study.series.estimator(totals.series[totals.successes > 0])
        is_overtime = np.array([track.reason.endswith(OVERTIME) for track in totals.parts.tracks], bool)
        timed_out = self.study.series.estimator(totals.parts.series[is_overtime[totals.parts.track]])
        return np.setdiff1d(np.arange(len(self.study.labels)), np.append(succeeded, timed_out))

    def _explain_failure(self, estimator: int) -> str:
        result = self._first_replicate(self._pool, 0, [estimator])
        totals = self.stock.totals()
        own = totals.of_kind(Kind.FAILURE) & (self.study.series.estimator(totals.parts.series) == estimator)
        cause = result.tracebacks.get(estimator) or next(
            (totals.parts.tracks[track].reason for track in totals.parts.track[own]), ""
        )
        label = self.study.labels[estimator]
        return f"the estimator '{label}' failed in every replicate tried, in every cell:\n{cause}"
