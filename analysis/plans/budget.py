"""Halpern & Gureckis's question: how many people should give both measures, and how many only the cheap one?"""

import math
from typing import Any

import polars as pl

from rhosim.analysis.findings import check_range
from rhosim.analysis.plans.checking import Plan, simulate, simulated
from rhosim.estimators.missing import relative_variance
from rhosim.experiments.models.parameters import MOST_PEOPLE

_FEWEST_PAIRS = 4


def budget(budget: float, rho: float, paired_cost: float = 450.0, extra_cost: float = 11.0) -> Plan:
    """The split with the least large-sample variance, under the `tempered` estimator."""
    check_range("rho", rho, -1, 1, "()")
    check_range("extra_cost", extra_cost, 0, math.inf, "()")
    check_range("paired_cost", paired_cost, extra_cost, math.inf, "()", "it covers both measures")
    check_range("budget", budget, _FEWEST_PAIRS * paired_cost, MOST_PEOPLE * extra_cost)

    def split(n: int) -> tuple[int, int]:
        return n, int((budget - n * paired_cost) / extra_cost + 1e-9)

    def variance(n: int, m: int) -> float:
        return float((1 - rho**2) ** 2 * relative_variance(rho, n, m) / (n - 1))

    def design(name: str, estimator: str, n: int, m: int) -> dict[str, Any]:
        found = simulate("missing", {estimator: None}, 1_000_000, rho=rho, n_xy=n, n_x=m)
        row = {
            "design": name,
            "estimator": estimator,
            "n_xy": n,
            "n_x": m,
            "cost": float(n * paired_cost + m * extra_cost),
        }
        return row | {"predicted_rmse": math.sqrt(variance(n, m))} | simulated(found, simulated_rmse="rmse")

    # The variance is a / n + b / (n + m), so everyone and the pairs should be as the roots of b and a over their costs.
    most = int(budget / paired_cost + 1e-9)
    everyone_per_pair = max(1.0, math.sqrt(rho**2 / (2 - rho**2) * (paired_cost - extra_cost) / extra_cost))
    ideal = budget / (paired_cost + (everyone_per_pair - 1) * extra_cost)
    nearby = {min(most, max(_FEWEST_PAIRS, round(ideal) + step)) for step in (-1, 0, 1)}
    best = min(map(split, sorted(nearby)), key=lambda sizes: variance(*sizes))
    rows = sorted(
        [design("all paired", "pearson", most, 0), design("split", "tempered", *best)],
        key=lambda row: row["simulated_rmse"],
    )
    first, second = rows
    gain = 1 - first["simulated_rmse"] / second["simulated_rmse"]
    if first["n_x"] and gain * second["simulated_rmse"] > 2 * math.hypot(*(row["simulated_rmse_mcse"] for row in rows)):
        answer = f"Take {best[0]:,} people with both measures and {best[1]:,} with x only: "
        answer += f"the RMSE is {gain:.1%} lower than with {most:,} paired."
    else:
        rows.sort(key=lambda row: row["design"])
        answer = f"Spend it on {most:,} people with both measures: simulation shows no gain from a split."
    return Plan(answer, pl.DataFrame(rows))
