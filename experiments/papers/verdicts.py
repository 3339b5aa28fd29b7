"""A claim and the rule that judges it. It agrees if it is within the paper's rounding and three Monte Carlo errors."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from rhosim.engine.output.results import Results

Studies = Mapping[str, Results]
Ours = tuple[float, float]  # a value and its MCSE
ERRORS_ALLOWED = 3


class Claim(NamedTuple):
    """`note` explains a difference, or says how ours was computed."""

    statement: str
    stated: str
    ours: float
    mcse: float
    agrees: bool
    note: str = ""


def near(statement: str, stated: str, ours: Ours | float, note: str = "", their_mcse: float = 0.0) -> Claim:
    value, mcse, gap, slack = _compared(stated, ours, their_mcse)
    return Claim(statement, stated, value, mcse, abs(gap) <= slack, note)


def at_least(statement: str, stated: str, ours: Ours | float, note: str = "") -> Claim:
    value, mcse, gap, slack = _compared(stated, ours, 0.0)
    return Claim(statement, f"≥ {stated}", value, mcse, gap >= -slack, note)


def at_most(statement: str, stated: str, ours: Ours | float, note: str = "") -> Claim:
    value, mcse, gap, slack = _compared(stated, ours, 0.0)
    return Claim(statement, f"≤ {stated}", value, mcse, gap <= slack, note)


def beyond(statement: str, side: str, bound: float, ours: Ours, note: str = "") -> Claim:
    """A claim of a direction, which must be shown: `side` is < or >."""
    gap = (ours[0] - bound) * (1 if side == ">" else -1)
    return Claim(statement, f"{side} {bound:g}", *ours, gap > ERRORS_ALLOWED * ours[1], note)


def value_of(frame: pl.DataFrame, measure: str, **cell: Any) -> Ours:
    """The mean of a measure over the rows that match, which must be independent."""
    rows = frame.filter(**cell) if cell else frame
    return float(rows[measure].sum()) / len(rows), math.hypot(*rows[f"{measure}_mcse"]) / len(rows)


def extreme(frame: pl.DataFrame, measure: str, highest: bool) -> Ours:
    return value_of(frame.sort(measure, descending=highest, nulls_last=True)[:1], measure)


def _compared(stated: str, ours: Ours | float, their_mcse: float) -> tuple[float, float, float, float]:
    value, mcse = ours if isinstance(ours, tuple) else (float(ours), 0.0)
    rounding = 0.5 * 10.0 ** -len(stated.partition(".")[2]) if "." in stated else 1e-9
    return (
        value,
        mcse,
        value - float(stated.replace("−", "-")),
        rounding + ERRORS_ALLOWED * math.hypot(mcse, their_mcse),
    )
