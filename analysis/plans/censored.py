"""Barchard & Russell's question: how many people does it take, under this much censoring?"""

from typing import Any

import polars as pl

from rhosim.analysis.findings import check_level, check_range
from rhosim.analysis.plans.checking import Plan, people_for_width, simulate, simulated
from rhosim.engine.errors import InputError
from rhosim.estimators.correlation import critical_z

_FEWEST, _MOST = 20, 1_000_000
_ROWS_SIMULATED = 3_000_000


def censored(
    rho: float,
    left_x: float = 0.0,
    right_x: float = 0.0,
    left_y: float = 0.0,
    right_y: float = 0.0,
    width: float = 0.2,
    level: float = 0.95,
) -> Plan:
    """The n at which the `penalized` interval has this mean width, from 20 people up."""
    check_level(level)
    check_range("rho", rho, -1, 1, "()")
    check_range("width", width, 0.005, 2, "[)")
    for variable, left, right in (("x", left_x, right_x), ("y", left_y, right_y)):
        check_range(f"a share of {variable}", min(left, right), 0, 1, "[)")
        check_range(f"the share of {variable} that is censored", left + right, 0, 1, "[)")

    def design(name: str, guess: float, **shares: float) -> dict[str, Any]:
        def replicates(n: float) -> int:
            return int(max(10, min(2000, _ROWS_SIMULATED // n)))

        if guess > 2 * _MOST:
            raise InputError(f"an interval {width:g} wide would take more than {_MOST:,} people")
        span, first = (max(_FEWEST, guess / 4), _MOST), max(5, replicates(guess) // 20)
        n = people_for_width("censored", {"penalized": None}, "n", span, width, level, first, rho=rho, **shares)
        found = simulate("censored", {"penalized": None}, replicates(n), level, rho=rho, n=n, **shares)
        return {"design": name, "n": n} | simulated(
            found, simulated_width="width", simulated_rmse="rmse", coverage="coverage_all"
        )

    plain = design("uncensored", 3 + (2 * critical_z(level) * (1 - rho**2) / width) ** 2)
    needed = design("censored", plain["n"], left_x=left_x, right_x=right_x, left_y=left_y, right_y=right_y)
    counts = [f"{'at most ' * (row['n'] == _FEWEST)}{row['n']:,}" for row in (needed, plain)]
    answer = f"It takes {counts[0]} people for an interval {width:g} wide, against {counts[1]} without censoring."
    return Plan(answer, pl.DataFrame([needed, plain]))
