"""A study's parts merged over all their replicates, with a row for each series and estimand."""

import functools

import numpy as np

from rhosim.engine.measures import moments
from rhosim.engine.measures.formulas import Moments
from rhosim.engine.measures.parts import Parts, changes
from rhosim.engine.measures.tracks import ANY_ESTIMAND, Kind, SeriesIndex
from rhosim.estimators.jit import Flags, Floats, Integers


class Totals:
    """`goals` holds the number of replicates of each series. `series` and `estimand` say whose each row is."""

    def __init__(self, parts: Parts, goals: Integers, index: SeriesIndex, default_estimand: str) -> None:
        self.parts, self.goals, self.index = parts, goals, index
        in_use = [parts.tracks[number] for number in np.flatnonzero(np.bincount(parts.track)).tolist()]
        returned = {track.estimand for track in in_use if track.kind != Kind.TRUTH} - {ANY_ESTIMAND}
        self.estimands = sorted(returned) or [default_estimand]
        position = {name: number for number, name in enumerate(self.estimands)}
        estimand = np.array([position.get(track.estimand, -1) for track in parts.tracks], dtype=np.int64)[parts.track]
        keys = np.where(estimand < 0, -1, parts.series * len(position) + estimand)
        rows = np.sort(keys[(keys >= 0) & ~self.of_kind(Kind.TRUTH)])
        rows = self._with_failed_series(rows[changes(rows)])
        self.series, self.estimand = np.divmod(rows, len(position))
        self.row_of_part = np.searchsorted(rows, keys)
        self.row_of_part[np.append(rows, -2)[self.row_of_part] != keys] = -1
        self.replicates = goals[self.series].astype(float)

    def __len__(self) -> int:
        return len(self.series)

    def of_kind(self, *kinds: Kind) -> Flags:
        """Which parts are of these kinds."""
        return np.array([track.kind in kinds for track in self.parts.tracks], dtype=bool)[self.parts.track]

    def moments(self, *kinds: Kind) -> Moments:
        """For each row, its track of the first of these kinds that it has."""
        part_of_row = np.full(len(self), -1)
        for kind in reversed(kinds):
            parts = np.flatnonzero(self.of_kind(kind) & (self.row_of_part >= 0))
            part_of_row[self.row_of_part[parts]] = parts
        return Moments(self.parts.states, part_of_row)

    def count(self, *kinds: Kind) -> Floats:
        """The replicates in each row's tracks of these kinds."""
        parts = self.of_kind(*kinds) & (self.row_of_part >= 0)
        return np.bincount(self.row_of_part[parts], self.parts.states[parts, moments.COUNT], len(self)).astype(float)

    @property
    def values(self) -> Moments:
        return self.moments(Kind.ESTIMATE, Kind.VALUE)

    @functools.cached_property
    def has_constant_truth(self) -> Flags:
        return self.count(Kind.ESTIMATE) > 0

    @property
    def errors(self) -> Moments:
        """Here y is the truth."""
        errors = self.moments(Kind.ESTIMATE, Kind.ERROR)
        errors.x[self.has_constant_truth] -= errors.y[self.has_constant_truth]
        return errors

    @property
    def fits(self) -> Moments:
        return self.moments(Kind.SE, Kind.SE_WITHOUT_TRUTH)

    @property
    def pairs(self) -> Moments:
        return self.moments(Kind.CONTRAST, Kind.CONTRAST_WITHOUT_TRUTH)

    @functools.cached_property
    def successes(self) -> Floats:
        return self.count(Kind.ESTIMATE, Kind.VALUE, Kind.ALONE)

    def in_any_cell(self, rows: Flags) -> Flags:
        """The rows whose estimator and estimand are those of one of `rows`."""
        whose = self.index.estimator(self.series) * len(self.estimands) + self.estimand
        return np.isin(whose, whose[rows], kind="table")

    def _with_failed_series(self, rows: Integers) -> Integers:
        """A series that never returned gets the estimands that its estimator has in other cells."""
        series, estimand = np.divmod(rows, len(self.estimands))
        silent = np.flatnonzero(np.bincount(series, minlength=len(self.index)) == 0)
        known = np.zeros((self.index.estimators, len(self.estimands)), dtype=bool)
        known[self.index.estimator(series), estimand] = True
        known[~known.any(axis=1), 0] = True
        which, estimand = np.nonzero(known[self.index.estimator(silent)])
        return np.sort(np.append(rows, silent[which] * len(self.estimands) + estimand))
