"""A summary as a paper's table, and summaries over its cells."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from rhosim.engine.errors import InputError, nearest
from rhosim.engine.measures.table import MEASURES
from rhosim.engine.output.asked import asked_rejection_rates
from rhosim.engine.output.results import Results
from rhosim.engine.spec.design import column_name

_SERIES = ("estimator", "estimand")


def meeting(results: Results, frame: pl.DataFrame, filtered: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """The rows that a condition keeps. In it, as in a figure's `where`, a parameter called `sd` hides that measure."""
    parameters = {
        name: column for column in results.columns if column_name(name := column.removeprefix("design_")) == column
    }
    known = {name: column for name, column in parameters.items() if column in frame.columns and name not in _SERIES}
    return frame[filtered(frame.with_columns(**known).with_row_index("_row"))["_row"]]


def in_percent(results: Results, frame: pl.DataFrame) -> pl.DataFrame:
    """All measures but those in the estimates' own units."""
    in_units = {name: one.is_in_units for name, one in (MEASURES | results.about.measures).items()}
    shares = [name for name in frame.columns if in_units.get(name.removesuffix("_mcse")) is False]
    return frame.with_columns(frame[name] * 100 for name in shares)


def across(results: Results, frame: pl.DataFrame, factor: str) -> pl.DataFrame:
    """With a column for each of a factor's levels, and each measure."""
    keys = [name for name in frame.columns if name in (*results.columns, *_SERIES)]
    if (factor := factor if factor in keys else column_name(factor)) not in keys:
        raise InputError(f"--across: '{factor}' is not a factor that varies here; {nearest(factor, keys)}")
    keys.remove(factor)
    values = [name for name in frame.columns if name not in (*keys, factor)]
    measures = [name for name in values if not name.endswith("_mcse")]
    rows = frame.with_row_index("_row").with_columns(pl.col("_row").min().over(keys) if keys else pl.col("_row").min())
    table = rows.unique("_row", maintain_order=True).select("_row", *keys)
    for measure in measures:
        for (level,), own in rows.partition_by(factor, as_dict=True).items():
            title = str(level) if isinstance(level, str) else f"{factor}={_level_text(level)}"
            title = f"{measure} {title}" if len(measures) > 1 or title in table.columns else title
            names = {f"{measure}{end}": f"{title}{end}" for end in ("", "_mcse") if f"{measure}{end}" in values}
            table = table.join(own.select("_row", *names).rename(names), on="_row", how="left", maintain_order="left")
    return table.drop("_row")


def _level_text(level: object) -> str:
    return str(level).removesuffix(".0")


def _by_hypothesis(results: Results, rate: str = "rejection") -> dict[str, pl.Expr]:
    """A rejection rate, which is a size or a power. Where the truth is unknown, so is which."""
    is_null = pl.col("truth") == results.spec["null_value"]
    size, power = ("size", "power") if rate == "rejection" else (f"{rate} (size)", f"{rate} (power)")
    return {size: pl.when(is_null).then(rate), power: pl.when(~is_null).then(rate)}


def overview(results: Results) -> pl.DataFrame:
    """Each estimator's measures, averaged over the cells. Where one always failed in some, `cells` counts the rest."""
    frame = results.summary.group_by("estimator", "estimand", maintain_order=True).agg(
        pl.col("mean").filter(pl.col("bias").is_null()).mean(),
        pl.col("bias").abs().mean().alias("|bias|"),
        pl.col("rmse", "coverage").mean(),
        *(rates.mean().alias(name) for name, rates in _by_hypothesis(results).items()),
        pl.col("failed", "boundary").sum(),
        cells=(pl.col("failed") < pl.col("replicates")).sum(),
    )
    if (frame["cells"] == results.about.cells).all():
        frame = frame.drop("cells")
    losses = (
        results.failures.filter(status="lost").group_by("estimator", "estimand").agg(losses=pl.col("replicates").sum())
    )
    frame = frame.join(losses, on=["estimator", "estimand"], how="left", maintain_order="left")
    empty = [
        name for name in frame.columns if frame[name].is_null().all() or (name == "boundary" and not frame[name].sum())
    ]
    return frame.drop(*empty, *(["estimand"] if frame["estimand"].n_unique() == 1 else []))


def shares_of_variance(results: Results) -> pl.DataFrame:
    """Of each measure over the summary's rows, the share of variance that lies between each factor's levels (η²)."""
    summary = results.summary
    factors = [name for name in (*results.factors, *_SERIES) if summary[name].n_unique() > 1]
    measures = {name: pl.col(name) for name in ("bias", "rmse", "coverage", *results.about.measures)}
    for rate in ("rejection", *asked_rejection_rates(results)):
        measures.pop(rate, None)
        measures |= _by_hypothesis(results, rate)
    columns = dict(_shares(summary, factors, measures)) if len(factors) > 1 else {}
    if not columns:
        return pl.DataFrame()
    table = pl.DataFrame({"factor": factors} | columns)
    return table.sort(pl.sum_horizontal(list(columns)), descending=True, maintain_order=True)


def _shares(
    summary: pl.DataFrame, factors: Sequence[str], measures: dict[str, pl.Expr]
) -> Iterator[tuple[str, list[float | None]]]:
    for name, values in measures.items():
        rows = summary.select(*factors, _value=values).drop_nulls("_value")
        if len(rows) > 2 and rows["_value"].var():
            yield name, list(rows.select(map(_share_between, factors)).row(0))


def _share_between(factor: str) -> pl.Expr:
    """There is none where only one level has the measure."""
    share = pl.col("_value").mean().over(factor).var() / pl.col("_value").var()
    return pl.when(pl.col(factor).n_unique() > 1).then(share).alias(factor)
