"""Replicates one by one, as users see them: with null for all that does not count, and a status."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rhosim.engine.steps.cell import Truths
from rhosim.engine.steps.outcomes import BOUNDARY, NOT_RETURNED, OK, Outcome, Reasons
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.jit import Floats

KEPT_NUMBERS = ("truth", *Estimate._fields[:-1])


class Kept(NamedTuple):
    """Of one series and estimand. A column that is None has no values. `status` has positions in `statuses`."""

    replicates: range
    columns: tuple[Floats | None, ...]
    statuses: list[str]
    status: np.ndarray

    def in_pieces(self, length: int) -> Iterator[Kept]:
        for start in range(0, len(self.replicates), length):
            some = slice(start, start + length)
            columns = tuple(None if column is None else column[some] for column in self.columns)
            yield Kept(self.replicates[some], columns, self.statuses, self.status[some])


def kept(outcome: Outcome, truths: Truths, estimand: str) -> Kept:
    count, fields = len(outcome.replicates), Estimate()
    statuses, status = [NOT_RETURNED, OK], np.zeros(count, np.int32)
    stated: list[Reasons] = [outcome.errors]
    if estimand in outcome.returned:
        vetted = outcome.vetted(estimand)
        fields, status = vetted.fields, vetted.success.astype(np.int32)
        stated = [{BOUNDARY: vetted.boundary}, vetted.remarks, vetted.failures, *stated]
    for text, numbers in (item for reasons in stated for item in reasons.items() if len(item[1])):
        status[numbers - outcome.replicates.start] = len(statuses)
        statuses.append(text)
    truth = np.full(count, truths[estimand]) if estimand in truths else None
    return Kept(outcome.replicates, (truth, *fields[:-1]), statuses, status)
