"""Running to a precision: which cells have met their targets."""

import numpy as np
from numpy.typing import NDArray

from rhosim.engine.errors import InputError
from rhosim.engine.measures.parts import next_boundary
from rhosim.engine.output.summary import Totals

FEWEST_REPLICATES = 1000
_DENOMINATORS = {"coverage": "intervals", "coverage_all": "replicates", "rejection": "tested"}


def first_goal(most: int, block_size: int) -> int:
    return min(most, next_boundary(FEWEST_REPLICATES - 1, block_size))


@np.errstate(all="ignore")
def imprecise_cells(totals: Totals, asked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Of the cells `asked`, those in which some estimator misses a target. Only measures that it has count."""
    study = totals.study
    columns = totals.contrast_columns() | totals.summary_columns()
    cell = totals.series // len(study.labels)
    missed = columns["failed"] > columns["replicates"] - 2
    for name, target in study.settings.until.items():
        mcse, measure = columns[name], name.removesuffix("_mcse")
        if measure in _DENOMINATORS:
            # Two hits and two misses are added (Agresti & Coull, 1998), or a share of 0 or 1 would look exact.
            share, count = columns[measure], columns[_DENOMINATORS[measure]]
            adjusted = (share * count + 2) / (count + 4)
            mcse = np.maximum(mcse, np.sqrt(adjusted * (1 - adjusted) / (count + 4)))
        if asked.all() and not np.isfinite(mcse).any() and not missed.any():
            raise InputError(f"replicates.until.{name}: no estimator of this study has the measure '{measure}'")
        missed |= np.isfinite(mcse) & (mcse > target)
    return asked & np.isin(np.arange(len(asked)), cell[missed])
