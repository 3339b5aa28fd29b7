"""Standing one estimator's results in for another's failures."""

import numpy as np

from rhosim.engine.steps.outputs import Estimates, Output
from rhosim.estimators.jit import Flags


def gave_something(estimates: Estimates) -> Flags:
    """A finite estimate; or where there is none at all, a possible p-value or an interval."""
    estimate, _, low, high, p_value, _ = estimates.fields
    if estimate is not None:
        return np.asarray(np.isfinite(estimate))
    gave = np.zeros(len(estimates.replicates), bool) if p_value is None else (p_value >= 0) & (p_value <= 1)
    if low is not None or high is not None:
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        gave |= (low <= high) & (low < np.inf) & (high > -np.inf)
    return gave


def has_failures(output: Output) -> bool:
    return bool(output.errors) or not all(gave_something(one).all() for one in output.estimates)


def filled_in(first: Output, second: Output, label: str) -> Output:
    """Each replicate that is filled in gets a warning."""
    output = Output([], [], dict(first.errors), list(first.warnings), first.first_error, first.seconds + second.seconds)
    usable = [one.take(np.flatnonzero(gave_something(one))) for one in second.estimates]
    wanted = {one.estimand: list(first.errors) for one in usable}
    for one in first.estimates:
        had = [other.replicates for other in usable if other.estimand == one.estimand]
        is_replaced = ~gave_something(one) & np.isin(one.replicates, np.concatenate([[], *had]))
        wanted.get(one.estimand, []).extend(one.replicates[is_replaced].tolist())
        output.estimates.append(one.take(np.flatnonzero(~is_replaced)))
    for one in usable:
        output.estimates.append(taken := one.take(np.flatnonzero(np.isin(one.replicates, wanted[one.estimand]))))
        for replicate in taken.replicates.tolist():
            output.errors.pop(replicate, None)
            output.warnings.append((replicate, f"it fell back on '{label}'"))
    output.estimates = [one for one in output.estimates if len(one.replicates)]
    return output
