"""Barchard & Russell's tables, their 13 outcome measures and their ANOVAs."""

import math

import numpy as np
import polars as pl
lazy from scipy import linalg, stats

from rhosim.engine.output.results import Results
from rhosim.estimators.jit import Floats
from rhosim.scripts.papers.barchard.grid import CELL, interval_methods, with_pattern
from rhosim.scripts.plots.lookup import Skip, kept, label_of, rows_of

_TERMS = [(), (0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)]  # as places in CELL


def barchard_table1(results: Results) -> pl.DataFrame:
    """Table 1. At ρ = ±1, the shares of replicates in which ML gives no estimate, and one on the boundary."""
    frame = rows_of(with_pattern(results, results.summary), label_of(results, "ml")).filter(pl.col("rho").abs() == 1)
    if frame.is_empty():
        raise Skip("it needs a cell with rho = ±1")
    return frame.select(*CELL, pl.col("failed", "boundary") / pl.col("replicates"))


def barchard_table2(results: Results) -> pl.DataFrame:
    """Table 2. The RMSE of ML by pattern of censoring, beside that of Pearson's r on uncensored data."""
    return _beside_uncensored(results, label_of(results, "ml"), "rmse")


def barchard_table3(results: Results) -> pl.DataFrame:
    """Table 3. The mean width of ML's Fisher interval by pattern of censoring, beside that for uncensored data."""
    return _beside_uncensored(results, label_of(results, "ml", interval="fisher"), "width")


def barchard_outcomes(results: Results) -> pl.DataFrame:
    """The paper's 13 outcome measures, in every cell."""
    return _outcomes(results, results.estimators)


def barchard_anova(results: Results) -> pl.DataFrame:
    """ANOVAs on two halves of each cell's replicates. Point estimates are ML's. Intervals have the method as a
    within-cell factor, and leave out ρ = ±1."""
    methods = interval_methods(results)
    half = (pl.col("replicate") % 2).alias("half")
    halves = _outcomes(results, methods, half)
    tables = [_anova(halves, outcome, methods[:1]) for outcome in ("bias", "rmse")]
    inside = halves.filter(pl.col("rho").abs() < 1)
    tables += [_anova(inside, outcome, methods) for outcome in ("with_interval", "coverage_all", "mean_width")]
    return pl.concat(tables)


def _beside_uncensored(results: Results, label: str, measure: str) -> pl.DataFrame:
    summary = with_pattern(results, results.summary)
    plain = (
        rows_of(summary, label_of(results, "uncensored")).group_by("n", "rho").agg(uncensored=pl.col(measure).mean())
    )
    wide = rows_of(summary, label).pivot("censoring", index=["n", "rho"], values=measure, aggregate_function="mean")
    return plain.join(wide, on=["n", "rho"]).sort("n", "rho").with_columns(pl.exclude("n", "rho").round(4))


def _outcomes(results: Results, labels: list[str], *within: pl.Expr) -> pl.DataFrame:
    estimate, truth, low, high = map(pl.col, ("estimate", "truth", "ci_low", "ci_high"))
    width = high - low
    covers = truth.is_between(low, high)
    found = kept(results).filter(pl.col("estimator").is_in(labels)).group_by(*results.columns, "estimator", *within)
    outcomes = found.agg(
        mean=estimate.mean(),
        sd=estimate.std(),
        min=estimate.min(),
        max=estimate.max(),
        bias=(estimate - truth).mean(),
        rmse=((estimate - truth) ** 2).mean().sqrt(),
        with_interval=width.is_not_null().mean(),
        midpoint=((low + high) / 2).mean(),
        coverage=covers.mean(),
        coverage_all=covers.fill_null(False).mean(),
        max_width=width.max(),
        mean_width=width.mean(),
        median_width=width.median(),
        width_2_or_more=(width >= 2).mean(),
    ).collect()
    order = with_pattern(results, results.summary).select(*dict.fromkeys([*results.columns, *CELL]), "estimator")
    joined = order.join(outcomes, on=[*results.columns, "estimator"], maintain_order="left")
    return joined.drop(set(results.columns) - set(CELL))


def _squares(scores: Floats, term: tuple[int, ...]) -> float:
    """In a balanced design, an effect is what is left after centring over its factors and averaging over the rest."""
    effect = scores
    for axis in range(scores.ndim - 1):
        mean = effect.mean(axis, keepdims=True)
        effect = effect - mean if axis in term else mean
    return float((effect**2).sum() * scores.size / effect.size)


def _anova(halves: pl.DataFrame, outcome: str, methods: list[str]) -> pl.DataFrame:
    """A between-within ANOVA. Between: the methods' mean. Within: their orthonormal contrasts, pooled."""
    wide = halves.pivot("estimator", index=[*CELL, "half"], values=outcome, aggregate_function="mean").sort(
        *CELL, "half"
    )
    sizes = [wide[factor].n_unique() for factor in CELL]
    if min(sizes) < 2 or len(wide) != 2 * np.prod(sizes) or np.isnan(values := wide[methods].to_numpy()).any():
        raise Skip(f"it needs a full grid of at least two levels a factor, with {outcome} in both halves of each cell")
    grid = values.reshape(*sizes, 2, len(methods))
    rows = []
    for within, weights in ((False, np.ones((1, len(methods)))), (True, linalg.helmert(len(methods)))):
        if not len(weights):
            continue
        scores = grid @ weights.T
        error, error_df = ((scores - scores.mean(-2, keepdims=True)) ** 2).sum(), scores.size // 2
        for term in _TERMS if within else _TERMS[1:]:
            names = ["method"] * within + [CELL[axis] for axis in term]
            squares, df = _squares(scores, term), len(weights) * math.prod(sizes[axis] - 1 for axis in term)
            ratio = squares / df / (error / error_df) if error else np.nan
            p_value = stats.f.sf(ratio, df, error_df)
            eta = squares / (squares + error) if error else np.nan
            rows.append((outcome, " × ".join(names), int(df), int(error_df), ratio, p_value, eta))
    columns = ["outcome", "effect", "df", "error_df", "F", "p", "partial_eta_squared"]
    return pl.DataFrame(rows, columns, orient="row").fill_nan(None)
