"""A study's parts merged over all their replicates, with a row for each series and estimand."""

import functools

import numpy as np

from rhosim.engine.measures import moments
from rhosim.engine.measures.formulas import Moments
from rhosim.engine.measures.parts import Parts
from rhosim.engine.measures.tracks import ANY_ESTIMAND, Kind, SeriesIndex
from rhosim.estimators.jit import Flags, Floats, Integers


class Totals:
    """`goals` holds the number of replicates of each series. `series` and `estimand` say whose each row is."""

    def __init__(self, parts: Parts, goals: Integers, index: SeriesIndex, default_estimand: str) -> None:
        self.parts, self.goals, self.index = parts, goals, index
        in_use = [parts.tracks[number] for number in np.unique(parts.track).tolist()]
        returned = {track.estimand for track in in_use if track.kind != Kind.TRUTH} - {ANY_ESTIMAND}
        self.estimands = sorted(returned) or [default_estimand]
        position = {name: number for number, name in enumerate(self.estimands)}
        estimand = np.array([position.get(track.estimand, -1) for track in parts.tracks], dtype=np.int64)[parts.track]
        keys = np.where(estimand < 0, -1, parts.series * len(position) + estimand)
        rows = self._with_failed_series(np.unique(keys[(keys >= 0) & ~self.of_kind(Kind.TRUTH)]))
        self.series, self.estimand = np.divmod(rows, len(position))
        self.row_of_part = np.where(np.isin(keys, rows), np.searchsorted(rows, keys), -1)
        self.replicates = goals[self.series].astype(float)

    def __len__(self) -> int:
        return len(self.series)

    def of_kind(self, *kinds: Kind) -> Flags:
        """Which parts are of these kinds."""
        return np.array([track.kind in kinds for track in self.parts.tracks], dtype=bool)[self.parts.track]

    def moments(self, *kinds: Kind) -> Moments:
        """For each row, its track of the first of these kinds that it has."""
        found = [self.of_kind(kind) & (self.row_of_part >= 0) for kind in reversed(kinds)]
        if not any(parts.any() for parts in found):
            return Moments(np.broadcast_to(np.nan, (len(self), moments.WIDTH)))
        states = np.full((len(self), moments.WIDTH), np.nan)
        for parts in found:
            states[self.row_of_part[parts]] = self.parts.states[parts]
        return Moments(states)

    def count(self, *kinds: Kind) -> Floats:
        """The replicates in each row's tracks of these kinds."""
        parts = self.of_kind(*kinds) & (self.row_of_part >= 0)
        return np.bincount(self.row_of_part[parts], self.parts.states[parts, moments.COUNT], len(self)).astype(float)

    @functools.cached_property
    def values(self) -> Moments:
        return self.moments(Kind.ESTIMATE, Kind.VALUE)

    @functools.cached_property
    def has_constant_truth(self) -> Flags:
        return self.count(Kind.ESTIMATE) > 0

    @functools.cached_property
    def errors(self) -> Moments:
        """Here y is the truth."""
        errors = self.moments(Kind.ESTIMATE, Kind.ERROR)
        if self.has_constant_truth.any():
            errors.x[self.has_constant_truth] -= errors.y[self.has_constant_truth]
        return errors

    @functools.cached_property
    def fits(self) -> Moments:
        return self.moments(Kind.SE, Kind.SE_WITHOUT_TRUTH)

    @functools.cached_property
    def pairs(self) -> Moments:
        return self.moments(Kind.CONTRAST, Kind.CONTRAST_WITHOUT_TRUTH)

    @functools.cached_property
    def successes(self) -> Floats:
        return self.count(Kind.ESTIMATE, Kind.VALUE, Kind.ALONE)

    def in_any_cell(self, rows: Flags) -> Flags:
        """The rows whose estimator and estimand are those of one of `rows`."""
        whose = self.index.estimator(self.series) * len(self.estimands) + self.estimand
        return np.isin(whose, whose[rows])

    def _with_failed_series(self, rows: Integers) -> Integers:
        """A series that never returned gets the estimands that its estimator has in other cells."""
        series, estimand = np.divmod(rows, len(self.estimands))
        silent = np.setdiff1d(np.arange(len(self.index)), series)
        known = np.zeros((self.index.estimators, len(self.estimands)), dtype=bool)
        known[self.index.estimator(series), estimand] = True
        known[~known.any(axis=1), 0] = True
        which, estimand = np.nonzero(known[self.index.estimator(silent)])
        return np.union1d(rows, silent[which] * len(self.estimands) + estimand)
