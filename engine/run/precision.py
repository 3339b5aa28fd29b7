"""Running to a precision: which cells have met their targets."""

import numpy as np

from rhosim.engine.errors import InputError
from rhosim.engine.measures.parts import next_boundary
from rhosim.engine.measures.table import TARGETS, Measure
from rhosim.engine.measures.totals import Totals
from rhosim.engine.spec.settings import Settings
from rhosim.estimators.jit import Flags

HANDFUL = 10


def first_goal(settings: Settings, block_size: int) -> int:
    if not settings.until:
        return settings.replicates
    goal = block_size
    while goal < settings.fewest:
        goal = next_boundary(goal, block_size)
    return min(settings.replicates, goal)


@np.errstate(all="ignore")
def imprecise_cells(totals: Totals, settings: Settings, asked: Flags) -> Flags:
    """Of the cells `asked`, those in which some estimator misses a target. Only measures that it has count."""
    missed = np.zeros(len(totals), dtype=bool)
    for name, target in settings.until.items():
        measure = TARGETS[name]
        has_it = measure.out_of.formula(totals) > 0
        if asked.all() and not has_it.any() and (totals.successes > 0).all():
            raise InputError(f"replicates.until.{name}: no estimator of this study has the measure '{measure.name}'")
        missed |= has_it & ~_meets(totals, measure, target)
    return asked & np.isin(np.arange(len(asked)), totals.index.cell(totals.series[missed]))


def _meets(totals: Totals, measure: Measure, target: float) -> Flags:
    """A share is judged with two hits and two misses added (Agresti & Coull, 1998), or 0 and 1 would look exact."""
    assert measure.formula
    value, mcse = measure.formula(totals)
    count = measure.out_of.formula(totals)
    if measure.rests_on:
        values = totals.values
        could_be_a_share = (values.lowest == values.highest) & np.isin(values.lowest, (0, 1))
        share, carrying = np.where(could_be_a_share, 0.0, np.nan), measure.rests_on(totals)
    else:
        share, carrying = value, count
    adjusted = (share * count + 2) / (count + 4)
    too_uncertain = np.sqrt(adjusted * (1 - adjusted) / (count + 4)) > target
    return (mcse <= target) & (carrying >= HANDFUL) & ~too_uncertain
