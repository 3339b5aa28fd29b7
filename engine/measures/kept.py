"""Replicates that are kept one by one, besides being tallied."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rhosim.engine.measures.tracks import ANY_ESTIMAND
from rhosim.engine.steps.cell import Truths
from rhosim.engine.steps.outcomes import BOUNDARY, NOT_RETURNED, OK, Outcome, Reasons
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.jit import Floats

KEPT_NUMBERS = ("truth", *Estimate._fields[:-1])


class KeptBlock(NamedTuple):
    """The replicates of one series, estimand and block. A column that is `None` has no values; no status is `ok`."""

    series: int
    estimand: str
    replicates: range
    columns: tuple[Floats | None, ...]
    status: list[str] | None


def keep(series: int, outcome: Outcome, truths: Truths, is_irregular: bool) -> Iterator[KeptBlock]:
    """A block without an estimand stands for those of the series that are not returned in it."""
    count = len(outcome.replicates)

    def block(name: str, fields: Estimate, reasons: Reasons, usual: str) -> KeptBlock:
        statuses = None
        if reasons or usual != OK:
            statuses = np.full(count, usual, dtype=object)
            for text, numbers in reasons.items():
                statuses[numbers - outcome.replicates.start] = text
        truth = np.full(count, truths[name]) if name in truths else None
        listed = None if statuses is None else statuses.tolist()
        return KeptBlock(series, name, outcome.replicates, (truth, *fields[:-1]), listed)

    for name in outcome.returned:
        vetted = outcome.vetted(name)
        reasons: Reasons = {}
        for more in ({BOUNDARY: vetted.boundary}, vetted.remarks, vetted.failures, outcome.errors):
            for text, numbers in more.items():
                if len(numbers):
                    reasons[text] = np.append(reasons[text], numbers) if text in reasons else numbers
        yield block(name, vetted.fields, reasons, OK)
    if is_irregular or not outcome.returned:
        yield block(ANY_ESTIMAND, Estimate(), outcome.errors, NOT_RETURNED)
