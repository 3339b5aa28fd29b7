"""Plots of any study's summary: faceted lines, heat maps and nested-loop plots."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from rhosim.engine.measures.table import CONTRAST_MEASURES, MEASURES
from rhosim.engine.output.results import Results
from rhosim.estimators.jit import Floats
from rhosim.scripts.plots import panels
from rhosim.scripts.plots.catalogue import Plot
from rhosim.scripts.plots.labels import level_of, name_of, plain, setting_of
from rhosim.scripts.plots.lookup import Skip, levels, rows_of, spare_factors, split
from rhosim.scripts.plots.panels import Canvas, Panels
from rhosim.scripts.plots.style import GREY, INK, colours

MOST_LOOP_CELLS = 5000


def chosen(results: Results, plot: Plot, measure: str) -> pl.DataFrame:
    """The rows that a plot shows."""
    frame = results.contrasts if measure in CONTRAST_MEASURES else results.summary
    frame = rows_of(frame, *(plot.estimators or results.estimators))
    for column, wanted in plot.where.items():
        choices = [wanted, *(wanted if isinstance(wanted, list) else [])]
        found = [value in choices or str(value) in map(str, choices) for value in frame[column].to_list()]
        frame = frame.filter(pl.Series(found, dtype=pl.Boolean))
        if frame.is_empty():
            raise Skip(f"no cell has {column} = {wanted}")
    if measure not in frame.columns or frame[measure].is_null().all():
        raise Skip(f"no estimator has a value for {measure}")
    return frame.filter(pl.col(measure).is_not_null())


def layout(results: Results, frame: pl.DataFrame, plot: Plot, *used: str) -> tuple[list[str], list[str]]:
    """The rows and columns of panels. Factors that the plot gives no place are added, so that none is averaged."""
    rows = list(plot.rows)
    columns = list(plot.columns)
    spare = spare_factors(results, frame, *used, *rows, *columns)
    if "estimator" not in (*used, *rows, *columns) and frame["estimator"].n_unique() > 1:
        spare.insert(0, "estimator")
    for factor in spare:
        if len(levels(frame, rows)) < len(levels(frame, columns)):
            rows.append(factor)
        else:
            columns.append(factor)
    return rows, columns


def title_of(results: Results, plot: Plot, subject: str, frame: pl.DataFrame) -> str:
    """It names the estimator where `frame` has one of several, for then no panel's title does."""
    if len(results.estimators) > 1 and frame["estimator"].n_unique() == 1:
        subject = f"{subject} of {level_of(frame['estimator'][0])}"
    fixed = setting_of(list(plot.where), tuple(plot.where.values()))
    shown = f"{subject} at {fixed}" if fixed else subject
    return plain(plot.title) or f"{shown}: {plain(results.name)}"


def lines(results: Results, plot: Plot) -> Figure:
    measure = plot.y or _main_measure(results)
    frame = chosen(results, plot, measure)
    x = plot.x or _longest_factor(results, frame, plot.color, *plot.rows, *plot.columns)
    rows, columns = layout(results, frame, plot, x, plot.color)
    labels = results.summary[plot.color]
    return panels.lines(
        frame,
        x,
        measure,
        title_of(results, plot, name_of(measure), frame),
        by=plot.color,
        among=labels.unique(maintain_order=True).to_list() if labels.dtype == pl.String else (),
        rows=rows,
        columns=columns,
        marks=_marks(results, measure),
        sharey=plot.share_y,
    )


def heatmap(results: Results, plot: Plot) -> Figure:
    measure = plot.value or _main_measure(results)
    frame = chosen(results, plot, measure)
    x = plot.x or _longest_factor(results, frame, plot.y, *plot.rows, *plot.columns)
    y = plot.y or _longest_factor(results, frame, x, *plot.rows, *plot.columns)
    if x == y:
        raise Skip("a heat map needs a factor to vary")
    across, down = ({level_of(value): i for i, (value,) in enumerate(levels(frame, [axis]))} for axis in (x, y))
    size = (min(6, max(1.6, 0.55 * len(across))), min(8, max(1.2, 0.32 * len(down))))
    grid = Panels(frame, *layout(results, frame, plot, x, y), size=size, sharey=True)
    values = frame[measure].to_numpy()
    centres = _marks(results, measure) if measure != "rejection" else []
    if centres:
        colour_map = "RdBu_r"
        scale: Normalize = CenteredNorm(centres[0], abs(values - centres[0]).max() or 1)
    else:
        colour_map = "viridis"
        scale = Normalize(values.min(), values.max())
    number_format = ".3g" if abs(values).max() >= 10 else ".3f"
    has_room_for_numbers = len(across) <= 11 and len(down) <= 36
    is_a_list = frame[y].dtype == pl.String  # which reads downwards
    for axes, part in grid:
        cells = np.full((len(down), len(across)), np.nan)
        for column, row, value in part.select(x, y, measure).rows():
            cells[down[level_of(row)], across[level_of(column)]] = value
        image = axes.imshow(cells, colour_map, scale, aspect="auto", origin="upper" if is_a_list else "lower")
        if has_room_for_numbers:
            _write_numbers(axes, image, cells, number_format)
        for axis, ticks, most in ((axes.xaxis, across, 12), (axes.yaxis, down, 36)):
            step = 1 + (len(ticks) - 1) // most
            axis.set_ticks(list(ticks.values())[::step], list(ticks)[::step])
    grid.margins["right"] += 0.9
    grid.margins["left"] = max(0.95, 0.5 + 0.07 * max(map(len, down)))
    figure = grid.finish(title_of(results, plot, name_of(measure), frame), name_of(x), name_of(y))
    box = figure.subplotpars
    width = figure.get_figwidth()
    bar = figure.colorbar(image, figure.add_axes((1 - 0.85 / width, box.bottom, 0.14 / width, box.top - box.bottom)))
    if values.min() < values.max():
        bar.ax.set_ylim(values.min(), values.max())
    return figure


def _write_numbers(axes: Axes, image: AxesImage, cells: Floats, number_format: str) -> None:
    is_dark = image.to_rgba(cells)[..., :3].mean(axis=-1) < 0.48
    for row, column in np.argwhere(np.isfinite(cells)):
        colour = "white" if is_dark[row, column] else INK
        text = format(cells[row, column], number_format)
        axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=colour)


def nested_loop(results: Results, plot: Plot) -> Figure:
    """Every cell along one axis, with the factors as staircases below (Rücker & Schwarzer, 2014)."""
    measure = plot.y or _main_measure(results)
    frame = chosen(results, plot, measure)
    factors = spare_factors(results, frame)
    cells = frame.select(factors).unique(maintain_order=True).with_row_index("_position")
    if not factors or len(cells) > MOST_LOOP_CELLS:
        raise Skip(f"a nested-loop plot takes from 2 to {MOST_LOOP_CELLS:,} cells; narrow it with `where`")
    frame = frame.join(cells, on=factors, nulls_equal=True, maintain_order="left")
    below = 0.45 * len(factors)
    canvas = Canvas(2, 1, size=(9.0, (3.2 + below) / 2), sharex=True, height_ratios=[3.2, below])
    top, stairs = canvas.axes[:, 0]
    palette = colours(results.estimators)
    edges = np.arange(len(cells) + 1)
    for (label,), part in split(frame, ["estimator"]):
        values = np.full(len(cells), np.nan)
        values[part["_position"].to_numpy()] = part[measure].to_numpy()
        top.stairs(values, edges, baseline=None, color=palette[label], linewidth=1.2, label=f" {level_of(label)}")
    panels.reference(top, *_marks(results, measure))
    for depth, factor in enumerate(factors):
        known = [level_of(value) for (value,) in levels(cells, [factor])]
        steps = np.array([known.index(level_of(value)) for value in cells[factor].to_list()]) / len(known)
        stairs.stairs(0.6 * steps - depth, edges, baseline=None, color=GREY, linewidth=0.9)
        listed = ", ".join(known if len(known) <= 12 else [*known[:3], "…", known[-1]])
        stairs.text(0, 0.58 - depth, f"{name_of(factor)}: {listed}", fontsize=8.5)
    stairs.set_ylim(0.9 - len(factors), 0.9)
    stairs.set_axis_off()
    top.set_xticks([])
    canvas.margins["bottom"] = 0.15
    canvas.row_gap = 0.1
    return canvas.finish(title_of(results, plot, name_of(measure), frame), y=name_of(measure))


def _main_measure(results: Results) -> str:
    return next((name for name in ("rmse", "rejection") if results.summary[name].is_not_null().any()), "mean")


def _longest_factor(results: Results, frame: pl.DataFrame, *taken: str) -> str:
    free = [factor for factor in results.factors if factor not in taken and frame[factor].n_unique() > 1]
    return max(free, key=lambda name: (frame[name].dtype.is_numeric(), frame[name].n_unique()), default="estimator")


def _marks(results: Results, measure: str) -> list[float]:
    if measure in results.about.measures:
        return [] if (mark := results.about.measures[measure].ideal) is None else [mark]
    ideal = MEASURES[measure].ideal if measure in MEASURES else None
    return [ideal(results.spec["level"])] if ideal else []
