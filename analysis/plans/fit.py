"""Halpern & Gureckis's Eq. 25: how much better must a model fit, to be worth one more person?"""

import math
from typing import Any

import polars as pl

from rhosim.analysis.findings import check_level, check_range
from rhosim.analysis.plans.checking import Plan, simulate, simulated
from rhosim.estimators.power import equivalent_gain, expected_t, t_test_power


def fit(fit: float, n: int, trials: int, cnr: float = 0.31, icc: float = 0.397, level: float = 0.95) -> Plan:
    """`fit` is the correlation of the estimated with the true regressor. The defaults are the paper's."""
    check_level(level)
    check_range("fit", fit, 0, 1, "(]")
    check_range("n", n, 2, 9999)
    check_range("trials", trials, 3, 10**9)
    check_range("cnr", cnr, 0, 1000, "(]")
    check_range("icc", icc, 0, 1, "[)")
    gain = equivalent_gain(fit, cnr, icc, n, trials, level)
    better = ("a perfect fit", 1.0, n) if math.isnan(gain) else ("a better fit", fit + gain, n)
    rows: list[dict[str, Any]] = []
    for name, quality, people in (("as it is", float(fit), n), ("one more person", float(fit), n + 1), better):
        replicates = max(1000, min(100_000, 5_000_000 // people))
        found = simulate(
            "group_regression",
            {"t_test": None},
            replicates,
            level,
            fit=quality,
            cnr=cnr,
            icc=icc,
            n_xy=people,
            trials=trials,
        )
        row = {
            "design": name,
            "fit": quality,
            "n": people,
            "predicted_power": t_test_power(expected_t(quality, cnr, icc, people, trials), people, level),
        }
        rows.append(row | simulated(found, simulated_power="rejection"))
    answer = f"Raising the fit by {gain:.4f}, to {fit + gain:.4f}, is worth one more person."
    if rows[0]["predicted_power"] > 1 - 1e-6:
        answer = "The power is 1 already, so neither more people nor a better fit is needed."
    elif math.isnan(gain):
        answer = "No gain in fit is worth as much as one more person."
    return Plan(answer, pl.DataFrame(rows))
