"""A plan, and the simulations that check it."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from rhosim.engine.errors import InputError, RunError
from rhosim.engine.run.run import summary_in_memory
from rhosim.engine.run.solving.search import Question
from rhosim.engine.run.solving.solve import solve
from rhosim.engine.run.workers.pools import ThisProcess
from rhosim.engine.spec.opening import from_mapping
from rhosim.engine.spec.resolve import resolve
from rhosim.experiments.catalogue import full_registry

_PRECISION, _MOST_GROWTH = 0.01, 100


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
    model: str,
    estimator: dict[str, Any],
    people: str,
    span: tuple[float, int],
    width: float,
    level: float,
    first_replicates: int,
    **design: Any,
) -> int:
    """By simulation, since formulas fail near ±1 and where data say little. The span's low end may be enough."""
    fewest, most = min(math.ceil(span[0]), span[1] - 1), span[1]
    spec = {"model": model, "design": design | {people: [fewest, most]}, "estimators": estimator, "level": level}
    study = resolve(from_mapping(spec), full_registry())
    question = Question(fewest, most, True, width, _PRECISION, first_replicates, _MOST_GROWTH * first_replicates)
    if (simulate(model, estimator, 8 * first_replicates, level, **design | {people: fewest})["width"] or 2.0) <= width:
        return fewest
    found = solve(study, people, "width", question, ThisProcess(study)).table.row(0, named=True)
    if found["solution"] is None and found["low"] is None:
        raise InputError(f"an interval {width:g} wide would take more than {most:,} people")
    if found["solution"] is None and found["low"] > fewest:
        raise RunError(f"the search for an interval {width:g} wide found no answer: {found['note']}")
    return int(found["solution"] or found["high"])
