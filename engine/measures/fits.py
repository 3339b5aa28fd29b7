"""Fits: what an estimator gave in each of some replicates, before any of it is judged or added up.

They depend on neither the baseline nor the measures, and may cover part of a block.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rhosim.engine.steps.cell import Truths
from rhosim.engine.steps.outputs import Estimate, Estimates, Output
from rhosim.engine.steps.watch import OVERTIME


class Fits(NamedTuple):
    """With a `time_limit`, these replicates all ran past it."""

    series: int
    replicates: range
    output: Output
    truths: Truths
    time_limit: float = 0.0

    def cut_to(self, start: int, stop: int) -> Fits:
        own = self.replicates
        if start <= own.start and own.stop <= stop:
            return self
        rows = slice(max(0, start - own.start), stop - own.start)
        truths = {name: truth if isinstance(truth, float) else truth[rows] for name, truth in self.truths.items()}
        return self._replace(replicates=own[rows], output=self.output.between(start, stop), truths=truths)


def finished_part(fits: Fits) -> Fits:
    """Up to the first replicate that was left for later."""
    is_done, first = np.zeros(len(fits.replicates) + 1, bool), fits.replicates.start
    for numbers in (*(one.replicates for one in fits.output.estimates), np.array(list(fits.output.errors), int)):
        is_done[numbers - first] = True
    return fits.cut_to(first, first + int(is_done.argmin()))


def with_overtimes_apart(fits: Fits, time_limit: float) -> Iterator[Fits]:
    late = {replicate for replicate, reason in fits.output.errors.items() if reason.endswith(OVERTIME)}
    if not late:
        yield fits
        return
    for is_late, stretch in itertools.groupby(fits.replicates, late.__contains__):
        numbers = list(stretch)
        yield fits.cut_to(numbers[0], numbers[-1] + 1)._replace(time_limit=time_limit * is_late)


def joined(pieces: Sequence[Fits]) -> Fits:
    """Of consecutive ones."""
    output = Output()
    for piece in pieces:
        output.extend(piece.output)
    output.estimates, output.first_error = list(_together(output.estimates)), None
    truths = dict(pieces[0].truths)
    for name in {name for piece in pieces[1:] for name in (*piece.truths, *truths)}:
        each = [piece.truths.get(name, np.nan) for piece in pieces]
        if not all(isinstance(truth, float) for truth in each) or not all(name in piece.truths for piece in pieces):
            spread = (np.broadcast_to(truth, len(piece.replicates)) for truth, piece in zip(each, pieces, strict=True))
            truths[name] = np.concatenate(list(spread))
    return Fits(pieces[0].series, range(pieces[0].replicates.start, pieces[-1].replicates.stop), output, truths)


def _together(estimates: Iterable[Estimates]) -> Iterator[Estimates]:
    """One for each estimand and set of fields."""
    alike: dict[tuple[object, ...], list[Estimates]] = defaultdict(list)
    for one in estimates:
        alike[one.estimand, *(values is None for values in one.fields)].append(one)
    for first, *others in alike.values():
        if not others:
            yield first
            continue
        replicates, *fields = (
            None if columns[0] is None else np.concatenate(columns)
            for columns in zip(*((one.replicates, *one.fields) for one in (first, *others)), strict=True)
        )
        assert replicates is not None
        whole = Estimates(replicates, first.estimand, Estimate(*fields))
        yield whole if (np.diff(replicates) > 0).all() else whole.take(np.argsort(replicates))
