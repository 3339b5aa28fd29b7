"""The plot of an analysis of a user's data."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rhosim.scripts.plots.labels import level_of
from rhosim.scripts.plots.panels import Canvas
from rhosim.scripts.plots.style import BLUE, GREY, INK, ORANGE, PALE, colours, house_style, image_bytes

_MOST_POINTS, _MOST_STUDIES = 5000, 200
_MOST_WITH_NUMBERS = 20  # variables in a matrix
_RUG = 0.015  # where a lone value is marked, as a share of the other axis


def findings_image(
    estimates: pl.DataFrame,
    kind: str,
    quantity: str,
    points: pl.DataFrame | None = None,
    matrix: pl.DataFrame | None = None,
    forest: pl.DataFrame | None = None,
) -> bytes:
    with house_style():
        if forest is not None:
            return image_bytes(_forest(forest, estimates), kind)
        if matrix is not None:
            return image_bytes(_matrix(matrix, quantity), kind)
        return image_bytes(_intervals(estimates, points, quantity), kind)


def groups_image(estimates: pl.DataFrame, by: Sequence[str], kind: str, quantity: str) -> bytes:
    """The recommended estimate of each group, and for a matrix of each pair."""
    first = estimates["estimator"][0]
    rows = estimates.filter(estimator=first).fill_null(np.nan)
    title = f"The estimate {first} and its interval, by {', '.join(by)}"
    if len(rows) > _MOST_STUDIES:
        title, rows = f"{title}: the first {_MOST_STUDIES} of {len(rows):,}", rows[:_MOST_STUDIES]
    keys = rows.select(*by, *(["x", "y"] if "x" in rows.columns else [])).rows()
    labels = [level_of(", ".join(part or "(empty)" for part in key)) for key in keys]
    with house_style():
        canvas = Canvas(size=(4.6, max(1.0, 0.24 * len(labels))))
        axes = canvas.axes[0, 0]
        axes.hlines(range(len(rows)), rows["ci_low"], rows["ci_high"], color=BLUE, linewidth=2)
        axes.plot(rows["estimate"], range(len(rows)), "o", color=BLUE)
        axes.set(yticks=range(len(rows)), yticklabels=labels, ylim=(len(rows) - 0.5, -0.5), xlabel=quantity)
        canvas.margins["left"] = 0.4 + 0.07 * max(map(len, labels))
        return image_bytes(canvas.finish(title), kind)


def _intervals(estimates: pl.DataFrame, points: pl.DataFrame | None, quantity: str) -> Figure:
    canvas = Canvas(size=(3.6, 1.4)) if points is None else Canvas(1, 2, size=(3.6, 3.0))
    axes = canvas.axes[0, -1]
    palette = colours(estimates["estimator"])
    for position, row in enumerate(estimates.fill_null(np.nan).iter_rows(named=True)):
        axes.plot([row["ci_low"], row["ci_high"]], [position] * 2, color=palette[row["estimator"]], linewidth=2)
        axes.plot(row["estimate"], position, "o", color=palette[row["estimator"]], markersize=7)
    labels = [
        name if status == "ok" else f"{name}\n({status})" for name, status in estimates["estimator", "status"].rows()
    ]
    axes.set(yticks=range(len(labels)), yticklabels=labels, ylim=(len(labels) - 0.5, -0.5), xlabel=quantity)
    if points is None:
        canvas.margins["left"] = 1.4
    else:
        _scatter(canvas.axes[0, 0], points[:: 1 + len(points) // _MOST_POINTS])
        canvas.column_gap = 1.7
    return canvas.finish("Estimates and their intervals, the recommended one first")


def _forest(studies: pl.DataFrame, estimates: pl.DataFrame) -> Figure:
    title = "The studies, their mean, and in grey the prediction for a further one"
    if len(studies) > _MOST_STUDIES:
        title = f"The largest {_MOST_STUDIES} of {len(studies):,} studies, and the mean and prediction from all"
        studies = studies.filter(pl.col("n").rank("ordinal", descending=True) <= _MOST_STUDIES)
    labels = [*map(level_of, studies["study"]), "", *estimates["estimator"]]
    canvas = Canvas(size=(4.6, 0.21 * len(labels)))
    axes = canvas.axes[0, 0]
    axes.axvline(0, color=PALE, zorder=0)
    axes.hlines(range(len(studies)), studies["ci_low"], studies["ci_high"], color=INK, linewidth=1)
    areas = 8 + 70 * studies["n"] / studies["n"].max()
    axes.scatter(studies["r"], range(len(studies)), areas, marker="s", color=INK)
    palette = colours(estimates["estimator"])
    for position, row in enumerate(estimates.iter_rows(named=True), len(studies) + 1):
        axes.hlines(position, row["prediction_low"], row["prediction_high"], color=GREY, linewidth=1, zorder=1)
        corners = [row["ci_low"], row["estimate"], row["ci_high"], row["estimate"]]
        axes.fill(corners, position + np.array([0, 0.35, 0, -0.35]), color=palette[row["estimator"]], zorder=2)
    axes.set(yticks=range(len(labels)), yticklabels=labels, ylim=(len(labels) - 0.3, -0.7), xlabel="Correlation")
    if "observed_r" in studies.columns:
        axes.plot(studies["observed_r"], range(len(studies)), "x", color=INK, markersize=4, markeredgewidth=0.8)
        axes.set(xlabel="Corrected correlation (× as observed)")
    axes.tick_params(axis="y", length=0)
    axes.grid(visible=False)
    canvas.margins["left"] = 0.4 + 0.07 * max(map(len, labels))
    return canvas.finish(title)


def _scatter(axes: Axes, points: pl.DataFrame) -> None:
    x, y = (np.where(np.isfinite(values), values, np.nan) for values in points[:, :2].to_numpy().T)
    censored = points["_censored"].to_numpy() if "_censored" in points.columns else np.zeros(len(x), dtype=bool)
    axes.plot(x[~censored], y[~censored], "o", color=BLUE, alpha=0.6, markeredgewidth=0)
    if censored.any():
        axes.plot(x[censored], y[censored], "x", color=ORANGE, label="censored")
    if (np.isnan(x) != np.isnan(y)).any():
        alone = x[np.isnan(y)], y[np.isnan(x)]
        axes.plot(
            alone[0],
            np.full(len(alone[0]), _RUG),
            "|",
            color=GREY,
            transform=axes.get_xaxis_transform(),
            label="one value missing",
        )
        axes.plot(np.full(len(alone[1]), _RUG), alone[1], "_", color=GREY, transform=axes.get_yaxis_transform())
    axes.set(xlabel=level_of(points.columns[0]), ylabel=level_of(points.columns[1]))


def _matrix(matrix: pl.DataFrame, quantity: str) -> Figure:
    names = [level_of(name) for name in matrix.columns[1:]]
    values = matrix[:, 1:].to_numpy()
    side = min(10.0, max(2.5, 0.45 * len(names)))
    canvas = Canvas(size=(side, side))
    axes = canvas.axes[0, 0]
    image = axes.imshow(values, "RdBu_r", vmin=-1, vmax=1)
    if len(names) <= _MOST_WITH_NUMBERS:
        for (row, column), value in np.ndenumerate(values):
            text = f"{value:.2f}" if np.isfinite(value) else "?"
            colour = "white" if abs(value) > 0.6 else INK
            axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
    shown = range(0, len(names), 1 + len(names) // 70)
    axes.set_xticks(shown, names[:: shown.step], rotation=90)
    axes.set_yticks(shown, names[:: shown.step])
    canvas.margins = {
        "left": 0.4 + 0.07 * max(map(len, names)),
        "right": 0.9,
        "bottom": 0.3 + 0.07 * max(map(len, names)),
    }
    figure = canvas.finish(f"Latent {quantity.lower()}s")
    figure.colorbar(image, axes.inset_axes((1 + 0.15 / side, 0, 0.14 / side, 1)))
    return figure
