"""A plan, and the simulations that check it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.run.run import summary_in_memory
from rhosim.engine.spec.opening import from_mapping
from rhosim.engine.spec.resolve import resolve
from rhosim.experiments.catalogue import full_registry

_ROUNDS = 20
_CLOSE = 0.005  # as a share of the width


@dataclass(repr=False)
class Plan:
    """The answer in words, and a row for each design weighed: what the formula predicts, and what simulation gives."""

    answer: str
    designs: pl.DataFrame

    def __repr__(self) -> str:
        return f"{self.answer}\n{self.designs}"


def simulate(
    model: str, estimator: dict[str, Any], replicates: int, level: float = 0.95, **design: Any
) -> dict[str, Any]:
    """The summary of one estimator in one cell."""
    spec = {"model": model, "design": design, "estimators": estimator, "replicates": replicates, "level": level}
    return summary_in_memory(resolve(from_mapping(spec), full_registry())).row(0, named=True)


def simulated(summary: dict[str, Any], **measures: str) -> dict[str, Any]:
    """Some measures with their MCSEs, under new names."""
    return {f"{name}{end}": summary[f"{measure}{end}"] for name, measure in measures.items() for end in ("", "_mcse")}


def people_for_width(
    simulate_with: Callable[[int], dict[str, Any]], guess: float, width: float, fewest: int, most: int
) -> tuple[int, dict[str, Any]]:
    """Search by simulation, since formulas fail near ±1 and where data say little. Returns the summary there too."""
    rate = 2.0  # the number of people goes as the width to the minus this power
    last: tuple[int, float] | None = None
    too_few, enough = fewest - 1, most + 1
    summaries: dict[int, dict[str, Any]] = {}
    for _ in range(_ROUNDS):
        people = max(fewest, math.ceil(guess))
        if people > most and enough > most:
            raise InputError(f"an interval {width:g} wide would take more than {most:,} people")
        if not too_few < people < enough:
            people = (too_few + enough) // 2 if enough <= most else too_few + 1
        summaries[people] = simulate_with(people)
        excess = math.log((summaries[people]["width"] or 2.0) / width)
        if -max(_CLOSE, 1 / people) < excess < _CLOSE:
            return people, summaries[people]
        too_few, enough = (people, enough) if excess > 0 else (too_few, people)
        if enough <= most and enough - too_few <= max(1, _CLOSE * enough):
            return enough, summaries[enough]
        if last and abs(last[1] - excess) > 0.03:
            rate = max(1.0, min(6.0, math.log(people / last[0]) / (last[1] - excess)))
        guess, last = people * math.exp(rate * excess), (people, excess)
    found = f"between {too_few:,} and {enough:,}" if enough <= most else f"more than {too_few:,}"
    raise RunError(f"the search for an interval {width:g} wide did not converge: it takes {found} people")
