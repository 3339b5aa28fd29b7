"""Barchard & Russell's question: how many people does it take, under this much censoring?"""

import math

import polars as pl

from rhosim.analysis.findings import check_level, check_range
from rhosim.analysis.plans.checking import Plan, simulate, simulated
from rhosim.engine.errors import InputError
from rhosim.estimators.correlation import critical_z

_FEWEST, _MOST = 20, 1_000_000
_ROWS_SIMULATED, _ROUNDS = 3_000_000, 8


def censored(
    rho: float,
    left_x: float = 0.0,
    right_x: float = 0.0,
    left_y: float = 0.0,
    right_y: float = 0.0,
    width: float = 0.2,
    level: float = 0.95,
) -> Plan:
    """The n at which the `penalized` interval has this mean width. Heavy censoring defeats formulas, so it is searched
    for by simulation."""
    check_level(level)
    check_range("rho", rho, -1, 1, "()")
    check_range("width", width, 0.005, 2, "[)")
    rows = []
    n = float(3 + (2 * critical_z(level) * (1 - rho**2) / width) ** 2)
    for name, shares in (
        ("uncensored", {}),
        ("censored", {"left_x": left_x, "right_x": right_x, "left_y": left_y, "right_y": right_y}),
    ):
        rate, tried = 2.0, None  # n goes as the width to the minus this power
        for _ in range(_ROUNDS):
            if (people := max(_FEWEST, math.ceil(n))) > _MOST:
                raise InputError(f"an interval {width:g} wide would take more than {_MOST:,} people")
            replicates = max(10, min(2000, _ROWS_SIMULATED // people))
            found = simulate("censored", {"penalized": None}, replicates, level, rho=rho, n=people, **shares)
            excess = math.log((found["width"] or 2.0) / width)
            if abs(excess) < 0.005 or (people == _FEWEST and excess < 0):
                break
            if tried and abs(tried[1] - excess) > 0.03:
                rate = max(1.0, min(6.0, math.log(people / tried[0]) / (tried[1] - excess)))
            n, tried = people * math.exp(rate * excess), (people, excess)
        rows.append(
            {"design": name, "n": people}
            | simulated(found, simulated_width="width", simulated_rmse="rmse", coverage="coverage_all")
        )
    answer = (
        f"It takes {rows[1]['n']:,} people for an interval {width:g} wide, against {rows[0]['n']:,} without censoring."
    )
    return Plan(answer, pl.DataFrame(rows[::-1]))
