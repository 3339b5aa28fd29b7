"""Replicates that are kept one by one, besides being tallied."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rhosim.engine.measures.tracks import ANY_ESTIMAND
from rhosim.engine.steps.cell import Truths
from rhosim.engine.steps.outcomes import BOUNDARY, NOT_RETURNED, OK, Outcome, Reasons
from rhosim.engine.steps.outputs import Estimate
from rhosim.estimators.jit import Flags, Floats

KEPT_NUMBERS = ("truth", *Estimate._fields[:-1])


class KeptBlock(NamedTuple):
    """The replicates of one series, estimand and block. A column that is `None` has no values.

    Without statuses all are `ok`; or, in a block with neither estimates nor p-values, not returned.
    """

    series: int
    estimand: str
    replicates: range
    columns: tuple[Floats | None, ...]
    status: list[str] | None


def keep(series: int, outcome: Outcome, truths: Truths, stands_in: bool) -> Iterator[KeptBlock]:
    """With `stands_in`, also a block for each truth whose estimand is not returned, and one for any other such."""
    count, size = len(outcome.replicates), outcome.block_size

    def blocks(name: str, fields: Estimate, reasons: list[Reasons], usual: str, wanted: Flags) -> Iterator[KeptBlock]:
        statuses = np.full(count, usual, dtype=object)
        has_status = np.zeros(count, dtype=bool)
        for text, numbers in (item for some in reasons for item in some.items()):
            statuses[numbers - outcome.replicates.start] = text
            has_status[numbers - outcome.replicates.start] = True
        columns = (np.full(count, truths[name]) if name in truths else None, *fields[:-1])
        for start in (np.flatnonzero(wanted) * size).tolist():
            rows = slice(start, start + size)
            values = tuple(None if column is None else column[rows] for column in columns)
            listed = statuses[rows].tolist() if has_status[rows].any() else None
            yield KeptBlock(series, name, outcome.replicates[rows], values, listed)

    everywhere = np.ones(-(-count // size), dtype=bool)
    for name in outcome.returned:
        vetted, has_it = outcome.vetted(name), outcome.blocks_with(name)
        reasons = [{BOUNDARY: vetted.boundary}, vetted.remarks, vetted.failures, outcome.errors]
        yield from blocks(name, vetted.fields, reasons, OK, has_it)
    for name in (*truths, ANY_ESTIMAND) if stands_in else ():
        lacks_it = ~outcome.blocks_with(name) if name in outcome.returned else everywhere
        if lacks_it.any():
            yield from blocks(name, Estimate(), [outcome.errors], NOT_RETURNED, lacks_it)
