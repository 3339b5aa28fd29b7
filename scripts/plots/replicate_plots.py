"""Plots of any study's kept replicates: sampling distributions and zip plots."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from rhosim.engine.output.results import Results
from rhosim.scripts.plots.catalogue import Plot
from rhosim.scripts.plots.labels import level_of, setting_of
from rhosim.scripts.plots.lookup import kept, nearest_to, need, split
from rhosim.scripts.plots.panels import Panels, reference
from rhosim.scripts.plots.style import INK, RED, SKY, colours
from rhosim.scripts.plots.summary_plots import chosen, layout, title_of

MOST_IN_A_HISTOGRAM = 20_000
MOST_IN_A_ZIP = 1000
_MOST_OF_ONE_CELL = 200_000


def first_replicates(results: Results, rows: pl.DataFrame, count: int) -> pl.DataFrame:
    """The first `count` replicates of some rows of the summary, in their order."""
    keys = [*results.columns, "estimator", "estimand"]
    found = kept(results).filter(pl.col("replicate") < count)
    return rows.lazy().select(keys).join(found, on=keys, nulls_equal=True, maintain_order="left").collect()


def one_cell(results: Results, **targets: float) -> tuple[pl.DataFrame, str]:
    """The replicates of the cell nearest to a paper's, and that cell in words."""
    need(results, *targets)
    cell = nearest_to(results.summary, **targets).select(results.columns)[:1]
    rows = results.summary.join(cell, on=results.columns, how="semi", nulls_equal=True)
    return first_replicates(results, rows, _MOST_OF_ONE_CELL), setting_of(results.columns, cell.row(0))


def histogram(
    axes: Axes, values: ArrayLike, limits: tuple[float, float], colour: str, label: str = "", bins: int = 60
) -> None:
    """A density of which the part outside `limits` is left off, not piled at the ends."""
    values = np.asarray(values, dtype=float)
    counts, edges = np.histogram(values[np.isfinite(values)], bins, limits)
    density = counts / max(1, np.isfinite(values).sum()) / np.diff(edges)
    axes.stairs(density, edges, fill=True, color=colour, alpha=0.2)
    axes.stairs(density, edges, color=colour, linewidth=1.2, label=label)


def distributions(results: Results, plot: Plot) -> Figure:
    rows = chosen(results, plot, "mean")
    down, across = layout(results, rows, plot, "estimator")
    grid = Panels(rows, down, across, sharex=False)
    palette = colours(results.estimators)
    samples = dict(_by_panel(first_replicates(results, rows, MOST_IN_A_HISTOGRAM), down + across))
    for (axes, _), (key, _) in zip(grid, _by_panel(rows, down + across), strict=True):
        sample = samples[key]
        low, high = np.nan_to_num(np.nanquantile(sample["estimate"].to_numpy(), [0.002, 0.998]))
        for (label,), part in split(sample, ["estimator"]):
            histogram(axes, part["estimate"], (low, high), palette[label], f" {level_of(label)}", 40)
        if sample["truth"].n_unique() == 1 and sample["truth"][0] is not None:
            axes.axvline(sample["truth"][0], color=INK, linestyle="--", linewidth=1, label="truth")
    return grid.finish(title_of(results, plot, "Sampling distributions", rows), "Estimate", "Density")


def zip_plot(results: Results, plot: Plot) -> Figure:
    """Intervals ranked by how far they are from missing the truth (Morris, White & Crowther, 2019)."""
    rows = chosen(results, plot, "coverage")
    down, across = layout(results, rows, plot)
    grid = Panels(rows, down, across, sharey=True, sharex=False)
    samples = dict(_by_panel(first_replicates(results, rows, MOST_IN_A_ZIP), down + across))
    for (axes, _), (key, _) in zip(grid, _by_panel(rows, down + across), strict=True):
        ends = samples[key].select(pl.col("ci_low", "ci_high") - pl.col("truth")).drop_nulls().to_numpy()
        ends = np.clip(ends, *np.quantile(np.append(ends[np.isfinite(ends)], 0.0), [0, 1]))
        with np.errstate(all="ignore"):
            ends = ends[np.argsort(np.nan_to_num(abs(ends.sum(axis=1)) / (ends[:, 1] - ends[:, 0])))]
        centile = 100 * (np.arange(len(ends)) + 0.5) / max(1, len(ends))
        segments = np.stack([ends, np.column_stack([centile, centile])], axis=2)
        covers = (ends[:, 0] <= 0) & (ends[:, 1] >= 0)
        for which, colour, label in ((covers, SKY, "covers the truth"), (~covers, RED, "misses it")):
            axes.add_collection(
                LineCollection(list(segments[which]), colors=colour, linewidths=0.8, label=label, rasterized=True)
            )
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.autoscale()
        reference(axes, 100 * results.spec["level"])
    return grid.finish(
        title_of(results, plot, "Zip plot", rows), "Interval less the truth", "Centile of distance from the truth"
    )


def _by_panel(frame: pl.DataFrame, columns: list[str]) -> list[tuple[str, pl.DataFrame]]:
    return [(repr(key), part) for key, part in split(frame, columns)]
