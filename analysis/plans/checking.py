"""A plan, and the simulations that check it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from rhosim.engine.definitions import Registry
from rhosim.engine.experiment import summary_in_memory
from rhosim.engine.spec.resolve import resolve
from rhosim.engine.spec.source import from_mapping
from rhosim.experiments.models import MODELS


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
    return summary_in_memory(resolve(from_mapping(spec), Registry(MODELS, lambda *_: None))).row(0, named=True)


def simulated(summary: dict[str, Any], **measures: str) -> dict[str, Any]:
    """Some measures with their MCSEs, under new names."""
    return {f"{name}{end}": summary[f"{measure}{end}"] for name, measure in measures.items() for end in ("", "_mcse")}
