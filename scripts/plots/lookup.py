"""Finding in the results what a figure needs, or the reason why it cannot be drawn."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from rhosim.engine.output.results import Results


class Skip(Exception):
    """These results cannot give this figure. The message says why."""


def need(results: Results, *columns: str) -> None:
    if absent := [column for column in columns if column not in results.columns]:
        raise Skip(f"it needs {' and '.join(absent)} in the design")


def label_of(results: Results, name: str, **options: object) -> str:
    """The label under which a built-in estimator ran with these options."""
    for label, found in results.about.estimators.items():
        if found["use"] == name and all(found.get(option) == value for option, value in options.items()):
            return str(label)
    wanted = "".join(f" with {option} {value}" for option, value in options.items())
    raise Skip(f"it needs the estimator {name}{wanted}")


def rows_of(frame: pl.DataFrame, *labels: str) -> pl.DataFrame:
    return frame.filter(pl.col("estimator").is_in(labels))


def contrasts_against(results: Results, name: str) -> pl.DataFrame:
    if results.about.estimators.get(results.spec.get("baseline", ""), {}).get("use") != name:
        raise Skip(f"it needs {name} as the baseline")
    return results.contrasts


def kept(results: Results) -> pl.LazyFrame:
    if not results.spec["keep_replicates"]:
        raise Skip("it needs `keep_replicates: true`")
    return results.scan_replicates()


def nearest_to(frame: pl.DataFrame, **targets: float) -> pl.DataFrame:
    """The rows at the level of each column that is nearest to the paper's."""
    for column, target in targets.items():
        frame = frame.filter(pl.col(column) == min(frame[column], key=lambda level: abs(level - target)))
    return frame


def spare_factors(results: Results, frame: pl.DataFrame, *used: str) -> list[str]:
    """The columns that must join those `used` before each combination is one row of an estimator."""
    spare: list[str] = []
    for factor in (*results.factors, "estimand"):
        known = list(dict.fromkeys([*used, *spare]))
        combinations = frame.n_unique(known) if known else 1
        if factor not in known and frame.n_unique([*known, factor]) > combinations:
            spare.append(factor)
    return spare


def levels(frame: pl.DataFrame, columns: list[str]) -> list[tuple[Any, ...]]:
    """The combinations that occur, in the design's order."""
    return frame.select(columns).unique(maintain_order=True).rows() if columns else [()]


def split(frame: pl.DataFrame, columns: Sequence[str]) -> Iterator[tuple[tuple[Any, ...], pl.DataFrame]]:
    parts = frame.partition_by(list(columns)) if columns else [frame]
    for part in parts:
        yield tuple(part.row(0, named=True)[column] for column in columns), part
