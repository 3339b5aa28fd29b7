"""The kinds of parameter that models share. The annotations are what a spec is checked against."""

from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt

from rhosim.estimators.jit import jit_in_callers

MOST_PEOPLE = 10**9  # where only statistics are drawn
MOST_ROWS = 10**7  # in one replicate
_TOO_MANY_ROWS = f"rows are drawn for at most {MOST_ROWS:,} values a replicate"

Correlation = Annotated[float, Ge(-1), Le(1)]
Share = Annotated[float, Ge(0), Lt(1)]
Finite = Annotated[float, Ge(-1e50), Le(1e50)]
Positive = Annotated[float, Gt(0), Le(1e50)]


@jit_in_callers
def refuse_too_many_rows(count: int) -> None:
    if count > MOST_ROWS:
        raise ValueError(_TOO_MANY_ROWS)
