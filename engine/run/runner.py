"""Computing the parts of a study that are missing."""

import contextlib
import time
from collections.abc import Callable

import numpy as np

from rhosim.engine.errors import RunError
from rhosim.engine.measures.finished import Ledger
from rhosim.engine.measures.parts import next_boundary
from rhosim.engine.output.part_files import Store
from rhosim.engine.output.summary import Totals
from rhosim.engine.run.chunking import Gaps, Planner
from rhosim.engine.run.pools import Pool
from rhosim.engine.run.precision import first_goal, imprecise_cells
from rhosim.engine.run.shards import Shard, share
from rhosim.engine.run.worker import Job, Piece, run_pieces
from rhosim.engine.spec.study import Study

Progress = Callable[[int, int], None]  # replicates of series computed so far, and all those known to be needed
SECONDS_WORTH_WORKERS = 0.7
_FIRST_CELLS_TRIED = 8


class Runner:
    """`computed` counts the new replicates of all series, and `at_max` lists the cells that stayed imprecise."""

    def __init__(self, study: Study, store: Store, pool: Pool, shard: Shard | None, progress: Progress) -> None:
        self.study, self._store, self._pool, self._progress = study, store, pool, progress
        self.computed, self._needed = 0, 0
        self.at_max: list[int] = []
        most, size = study.settings.replicates, study.program.block_size
        goal = first_goal(most, size) if study.settings.until else most
        self.ledger = Ledger(np.full(study.series_count, goal), most, size)
        self._share = share(study, shard or Shard(1, 1)) if shard else None
        self._planner = Planner(study)
        self._needs_opening = not (study.has_users_code or pool.is_remote)

    def run(self) -> None:
        try:
            for parts in self._store.read():
                self.ledger.add(parts)
            if self.study.has_users_code:
                self._stop_if_one_always_fails()
            self._fill(self._gaps)
            if self.study.settings.until:
                self._refine()
        finally:
            self._store.flush()

    def totals(self) -> Totals:
        return Totals(self.study, self.ledger.totals(), self.ledger.goals)

    def _gaps(self) -> Gaps:
        gaps = Gaps(*self.ledger.missing())
        if self._share:
            gaps = gaps.within(*(ends[gaps.series // len(self.study.labels)] for ends in self._share))
        self._needed = self.computed + gaps.replicates
        return gaps

    def _fill(self, find_gaps: Callable[[], Gaps]) -> None:
        """A task that overruns stops short, so it may take several passes."""
        while len((gaps := find_gaps()).series):
            opening = self._needs_opening
            pool = Pool(self.study, 1) if opening else self._pool
            if opening and not self.computed:
                run_pieces(self.study.program, [self._first_replicate(gaps)], 0.0)  # compile before workers start
            self._progress(self.computed, self._needed)
            began, before = time.perf_counter(), self.computed
            with contextlib.closing(pool.run(self._planner.tasks(gaps, pool.workers))) as reports:  # type: ignore[type-var]
                for report in reports:
                    self._store.add(report.parts)
                    self.ledger.add(report.parts)
                    self._planner.learn(report)
                    self.computed += report.replicates
                    self._progress(self.computed, self._needed)
                    # A study that is over before workers could start is not worth them.
                    spent = time.perf_counter() - began
                    if opening and spent * gaps.replicates / (self.computed - before) > SECONDS_WORTH_WORKERS:
                        self._needs_opening = False
                        break

    def _first_replicate(self, gaps: Gaps) -> Piece:
        study, count = self.study, len(self.study.labels)
        cell = int(gaps.series[0]) // count
        job = Job(cell, study.design.parameters(cell), tuple(range(count)))
        return Piece(study.groups[cell], [job], range(1))

    def _refine(self) -> None:
        """Raise the goals of imprecise cells, one boundary at a time, so that none depends on the workers."""
        study, ledger = self.study, self.ledger
        imprecise = np.ones(len(study.design), dtype=bool) if self._share is None else self._share[1] > 0
        goal = int(ledger.goals[0])
        while (imprecise := imprecise_cells(self.totals(), imprecise)).any() and goal < ledger.limit:
            goal = min(ledger.limit, next_boundary(goal, ledger.block_size))
            ledger.goals[np.repeat(imprecise, len(study.labels))] = goal
            self._fill(self._gaps)
        self.at_max = np.flatnonzero(imprecise).tolist()

    def _stop_if_one_always_fails(self) -> None:
        """Run a first block in a few cells; then in all, for estimators that have not yet succeeded."""
        count, size = len(self.study.labels), self.study.program.block_size
        gaps = self._gaps()
        cells = np.unique(gaps.series // count)
        first_end = np.full(self.study.series_count, self.ledger.limit)
        np.minimum.at(first_end, gaps.series, gaps.start + size)
        for tried in (cells[:: max(1, len(cells) // _FIRST_CELLS_TRIED)], cells):
            if not (failing := self._never_succeeded()):
                return
            wanted = (tried[:, None] * count + failing).ravel()
            ends = np.where(np.isin(np.arange(len(first_end)), wanted), first_end, 0)
            self._fill(lambda ends=ends: (gaps := self._gaps()).within(0, ends[gaps.series]))  # type: ignore[misc]
        # A shard sees only some cells, so the verdict is left to the run that collects the shards.
        whole = self._share is None or bool((self._share[1] > self._share[0]).all())
        if whole and (failing := self._never_succeeded()):
            raise RunError("\n".join(map(self._explain_failure, failing)))

    def _never_succeeded(self) -> list[int]:
        parts, count = self.ledger.totals(), len(self.study.labels)
        success = np.array([label.kind in ("estimate", "value", "test") for label in parts.labels], dtype=bool)
        return np.setdiff1d(np.arange(count), parts.series[success[parts.label]] % count).tolist()  # type: ignore[no-any-return]

    def _explain_failure(self, estimator: int) -> str:
        piece = self._first_replicate(Gaps(*np.zeros((3, 1), dtype=np.int64)))
        piece = piece._replace(jobs=[piece.jobs[0]._replace(estimators=(estimator,))])
        (report,) = self._pool.run([[piece]])
        reasons = (label.reason for label in report.parts.labels if label.kind == "failure")
        cause = report.tracebacks.get(estimator) or next(reasons, "")
        return (
            f"the estimator '{self.study.labels[estimator]}' failed in every replicate tried, in every cell:\n{cause}"
        )
