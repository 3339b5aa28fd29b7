"""What a study has of its replicates, as parts or as fits, and what is still to be computed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rhosim.engine.errors import RunError
from rhosim.engine.measures.finished import FinishedParts
from rhosim.engine.measures.fits import Fits
from rhosim.engine.measures.held import HeldFits
from rhosim.engine.measures.parts import Parts
from rhosim.engine.measures.stretches import NOTHING, Stretches
from rhosim.engine.measures.times import Times
from rhosim.engine.measures.totals import Totals
from rhosim.engine.measures.tracks import ANY_ESTIMAND, Kind
from rhosim.engine.run.precision import first_goal
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.cell import Truths
from rhosim.engine.steps.forms.gathering import refuse_too_many_estimands
from rhosim.engine.steps.outcomes import Outcome

USUALLY_KEPT = 2_000_000  # replicates of all series
STILL_KEPT = 20_000_000  # by a top-up of a study that kept them, and with many estimands
_LEAST_WEIGHT_OF_A_SERIES = 100  # keeping one costs as much as so many replicates
_HELD_AT_ONCE = 4_000_000


class Storage(Protocol):
    """Where work is kept between runs."""

    with_fits: Stretches
    times: Times

    def read(self) -> Iterable[Parts]: ...
    def fits(self, wanted: Stretches) -> Iterable[Fits]: ...
    def add(self, parts: Parts, fits: Sequence[Fits], seconds: float) -> None: ...
    def flush(self) -> None: ...


class Work(NamedTuple):
    """What workers are to return as fits, and as parts."""

    fits: Stretches
    parts: Stretches


class Stock:
    """With `keeps`, all replicates are had as fits. Otherwise only the blocks that already have some are."""

    def __init__(self, study: Study, storage: Storage | None) -> None:
        self._study, self._storage = study, storage
        self.times = storage.times if storage else Times(len(study.series))
        self.finished = self._nothing_finished()
        self._held = HeldFits(study.program, study.series)
        self._estimands: set[str] = set()
        self._size = len(study.series) * max(study.settings.replicates, _LEAST_WEIGHT_OF_A_SERIES)
        has_parts = False
        for parts in storage.read() if storage else ():
            self._take(parts)
            has_parts |= len(parts) > 0
        asked = study.settings.keep_replicates
        most = STILL_KEPT if len(self._with_fits()) else USUALLY_KEPT
        self.keeps = storage is not None and self._size <= most and not has_parts if asked is None else asked
        self.lacked_fits = has_parts and self.keeps
        if self.lacked_fits:
            self.finished = self._nothing_finished()

    def totals(self) -> Totals:
        study = self._study
        return Totals(self.finished.merged(), self.finished.goals, study.series, study.program.model.default_estimand)

    def add(self, parts: Parts, fits: Sequence[Fits]) -> None:
        self._take(parts)
        self._held.add(fits)
        estimands = [{one.estimand for one in each.output.estimates} for each in fits]
        self._count_estimands(name for names in estimands for name in names)
        if (
            self._study.settings.keep_replicates is None
            and self._size * max(map(len, estimands), default=1) > STILL_KEPT
        ):
            self.keeps = False

    def all_work(self, gaps: Stretches) -> Work:
        """For the parts that are missing."""
        by_fits = self._by_fits(gaps)
        if not len(by_fits):
            return Work(NOTHING, gaps)
        return Work(self._with_baseline(by_fits) - self._with_fits(), gaps - by_fits)

    def next_work(self, gaps: Stretches) -> Work | None:
        """As much of it as memory should hold. None if some of the gaps have now been filled from fits."""
        by_fits = self._by_fits(gaps)
        if not len(by_fits):
            return Work(NOTHING, gaps)
        batch = self._first_batch(by_fits)
        lacking = self._fetch(self._with_baseline(batch))
        waiting = lacking.in_whole_blocks(self._study.program.block_size)
        if (baseline := self._study.program.baseline) is not None:
            waiting |= self._for_whole_cells(waiting.where(self._study.series.estimator(waiting.series) == baseline))
        if len(ready := batch - waiting):
            self._take(self._held.parts(ready, self.finished.limit))
            return None
        return Work(lacking, gaps - by_fits)

    def kept(self, whole_cells: bool) -> Iterator[tuple[int, Outcome, Truths]]:
        """Each series' replicates, cell by cell; in several stretches if they are many, unless `whole_cells`."""
        goals = self.finished.goals
        rest = Stretches(np.arange(len(goals)), np.zeros_like(goals), goals).where(goals > 0)
        while len(rest):
            batch = self._first_batch(rest, whole_cells)
            if len(self._fetch(batch)):
                raise RunError("files vanished from the folder `parts` during the run; run it again")
            for series, replicates in batch.each():
                yield series, *self._held.outcome(series, replicates)
            rest -= batch

    def _nothing_finished(self) -> FinishedParts:
        study, size = self._study, self._study.program.block_size
        return FinishedParts(
            np.full(len(study.series), first_goal(study.settings, size)), study.settings.replicates, size
        )

    def _take(self, parts: Parts) -> None:
        self._count_estimands(track.estimand for track in parts.tracks if track.kind != Kind.TRUTH)
        self.finished.add(parts)

    def _count_estimands(self, names: Iterable[str]) -> None:
        self._estimands.update(names)
        refuse_too_many_estimands(len(self._estimands - {ANY_ESTIMAND}), "the estimators")

    def _with_fits(self) -> Stretches:
        return self._held.stretches() | (self._storage.with_fits if self._storage else NOTHING)

    def _by_fits(self, gaps: Stretches) -> Stretches:
        if self.keeps or not len(having := self._with_fits()):
            return gaps if self.keeps else NOTHING
        return gaps & self._for_whole_cells(having.in_whole_blocks(self._study.program.block_size))

    def _for_whole_cells(self, some: Stretches) -> Stretches:
        index = self._study.series
        cells = some.of_series(index.cell(some.series)) | NOTHING
        repeated = cells.where(np.repeat(np.arange(len(cells)), index.estimators))
        return repeated.of_series(index.of(repeated.series, np.tile(np.arange(index.estimators), len(cells))))

    def _with_baseline(self, some: Stretches) -> Stretches:
        index, baseline = self._study.series, self._study.program.baseline
        return (
            some if baseline is None else some | some.of_series(index.cell(some.series) * index.estimators + baseline)
        )

    def _first_batch(self, wanted: Stretches, whole_cells: bool = False) -> Stretches:
        """The first cells; and of a cell that is too large by itself, its first blocks."""
        index, size = self._study.series, self._study.program.block_size
        cells = index.cell(wanted.series)
        last = min(int(np.searchsorted(np.cumsum(wanted.stop - wanted.start), _HELD_AT_ONCE)), len(cells) - 1)
        batch = wanted.where(cells <= max(cells[0], cells[last] - (last < len(cells) - 1)))
        if whole_cells or batch.replicates <= 2 * _HELD_AT_ONCE:
            return batch
        longest = size << max(0, (_HELD_AT_ONCE // index.estimators // size).bit_length() - 1)
        return batch.within(0, (int(batch.start.min()) // longest + 1) * longest)

    def _fetch(self, wanted: Stretches) -> Stretches:
        """Hold what is stored of these, and return the rest."""
        if self._storage and self._held.replicates > 2 * _HELD_AT_ONCE and len(wanted - self._held.stretches()):
            self._storage.flush()
            self._held.clear()
        lacking = wanted - self._held.stretches()
        if self._storage and len(stored := lacking & self._storage.with_fits):
            self._held.add(self._storage.fits(stored))
            lacking = wanted - self._held.stretches()
            self._storage.with_fits -= lacking
        return lacking
