"""Haines's question: how many people does it take, given how many trials each does?"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import polars as pl

from rhosim.analysis.findings import check_level, check_range
from rhosim.analysis.plans.checking import Plan, people_for_width, simulate, simulated
from rhosim.estimators.correlation import critical_z
from rhosim.estimators.power import people_to_detect
from rhosim.experiments.models.parameters import MOST_PEOPLE

USUAL_COUNTS = (5, 10, 25, 50, 100, 200)
_WITHOUT_ERROR = 10**9  # trials


def trials(
    rho: float = 0.7,
    reliability: float = 10 / 19,
    at_trials: int = 10,
    counts: Sequence[int] = USUAL_COUNTS,
    width: float = 0.3,
    power: float = 0.8,
    level: float = 0.95,
    *,
    contrast: bool = False,
) -> Plan:
    """For each number of trials: the people needed to detect ρ, and for an interval of this mean `width` around it.

    `reliability` is that of each measure's mean of `at_trials` trials. The defaults are the post's.
    With `contrast` each measure is an effect, the difference of two conditions: `reliability` is that of the
    difference, and trials are counted in each condition.
    """
    check_level(level)
    check_range("|rho|", abs(rho), 0.01, 1, "[)")
    check_range("reliability", reliability, 0.01, 1, "[)")
    check_range("width", width, 0.001, 2, "[)")
    check_range("power", power, 0.5, 1, "[)")
    check_range("at_trials", at_trials, 1, 10**6)
    for count in counts:
        check_range("a number of trials", count, 2, 10**6)
    model, conditions = ("contrasts", 2) if contrast else ("trials", 1)
    noise = at_trials * (1 - reliability) / reliability  # of a score from one trial, where true ones have variance 1
    sd = (noise / conditions) ** 0.5

    def design(count: int) -> dict[str, Any]:
        share = 1 / (1 + noise / count)
        r, df = rho * share, conditions * (count - 1)
        cell = {"rho": rho, "trials": count, "sd_pop_1": 1, "sd_pop_2": 1, "sd_obs_1": sd, "sd_obs_2": sd}
        variance = ((1 + r * r) * (1 + rho**2) - 4 * rho * r + (rho * (1 - share)) ** 2 / df) / share**2
        to_detect, guess = _to_detect(abs(r), power, level), 2 + variance * (2 * critical_z(level) / width) ** 2
        detected = simulate(model, {"pearson": {"interval": "fisher"}}, 20_000, level, subjects=to_detect, **cell)
        span = max(4, guess / 16), MOST_PEOPLE
        to_measure = people_for_width(model, {"reml": None}, "subjects", span, width, level, 250, **cell)
        measured = simulate(model, {"reml": None}, 4000, level, subjects=to_measure, **cell)
        row = {
            "trials": "no error" if count == _WITHOUT_ERROR else str(count),
            "reliability": round(share, 3),
            "observed_r": round(r, 3),
        }
        row |= {"people_to_detect": to_detect} | simulated(detected, simulated_power="rejection")
        return row | {"people_for_width": to_measure} | simulated(measured, simulated_width="width")

    rows = {count: design(count) for count in (*sorted({*counts, max(2, at_trials)}), _WITHOUT_ERROR)}
    now, ideal = rows[max(2, at_trials)], rows[_WITHOUT_ERROR]
    answer = (
        f"With {now['trials']} trials{' in each condition' if contrast else ''} it takes "
        f"{now['people_to_detect']:,} people to detect ρ = {rho:g} with "
        f"{power:.0%} power, against {ideal['people_to_detect']:,} with no measurement error; and "
        f"{now['people_for_width']:,} against {ideal['people_for_width']:,} for an interval {width:g} wide."
    )
    return Plan(answer, pl.DataFrame(list(rows.values())))


def _to_detect(r: float, power: float, level: float) -> int:
    """Fisher's z is biased upwards by r / (2 (n - 1)), which saves a person or so."""
    needed, people = critical_z(level) + NormalDist().inv_cdf(power), math.ceil(people_to_detect(r, power, level))
    while people > 4 and (math.atanh(r) + r / (2 * (people - 2))) * math.sqrt(people - 4) >= needed:
        people -= 1
    return people
