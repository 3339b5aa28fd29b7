"""A grid of panels over the levels of some columns, and the curves that go in them."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from rhosim.estimators.jit import Floats
from rhosim.scripts.plots.adjustments import asked
from rhosim.scripts.plots.labels import level_of, name_of, plain, setting_of
from rhosim.scripts.plots.lookup import Skip, levels, split
from rhosim.scripts.plots.style import GREY, MARKERS, PALE, colours, shades
from rhosim.scripts.plots.ticks import freeze_ticks

MOST_PANELS = 120
MOST_CURVES = 24
_MOST_MARKERS = 25  # on a curve
_BAND_OPACITY = 0.22
_WRAP_AT = 5
_MOST_TITLE_LINES = 4

# Lengths are in inches.
_NARROWEST = 4.2
_ROOM_FOR_TICKS = 0.62
_LARGE_PANELS = {1: (5.6, 3.6), 2: (3.6, 2.8), 3: (2.9, 2.3)}  # by the number along the grid's longer side
_SMALL_PANEL = (2.0, 1.55)

Size = tuple[float, float]
Sharing = bool | Literal["row", "col"]


class Canvas:
    """Axes in rows and columns, with margins set in inches: a layout engine would take longer than the drawing."""

    def __init__(
        self,
        rows: int = 1,
        columns: int = 1,
        size: Size | None = None,
        *,
        sharex: Sharing = False,
        sharey: Sharing = False,
        height_ratios: Sequence[float] | None = None,
    ) -> None:
        if rows * columns > MOST_PANELS:
            raise Skip(f"it would have {rows * columns:,} panels, and the limit is {MOST_PANELS}")
        self._panel_width, self._panel_height = size or _LARGE_PANELS.get(max(rows, columns), _SMALL_PANEL)
        self.figure = Figure()
        self.axes: Any = self.figure.subplots(  # an array of Axes, for which NumPy has no type
            rows, columns, squeeze=False, sharex=sharex, sharey=sharey, height_ratios=height_ratios
        )
        self.column_gap = 0.3 if sharey in (True, "row") else _ROOM_FOR_TICKS
        self.row_gap = 0.25 if sharex else 0.6
        self.margins = {"left": 0.95, "right": 0.45, "bottom": 0.62}
        for axes in self.axes.flat:
            axes.xaxis.set_major_locator(MaxNLocator(round(self._panel_width * 1.1) + 2, steps=[1, 2, 2.5, 5, 10]))
            axes.yaxis.set_major_locator(MaxNLocator(round(self._panel_height * 1.3) + 2, steps=[1, 2, 2.5, 5, 10]))
            # Axis labels are the figure's, so the search for room for each panel's own is switched off.
            axes.xaxis.set_label_coords(0.5, -0.42 / self._panel_height)
            axes.yaxis.set_label_coords(-0.5 / self._panel_width, 0.5)

    def finish(self, title: str, x: str = "", y: str = "") -> Figure:
        """Size the figure around its panels, and add the title, the axis labels and the legend."""
        figure, plot = self.figure, asked.get()
        x, y = plain(plot.x_label) or x, plain(plot.y_label) or y
        self._set_scales()
        width = self._settle_width()
        entries = self._legend_entries()
        entry_width = 0.6 + 0.07 * max(map(len, entries), default=0)
        entries_across = max(1, int((width - 0.4) / entry_width))
        unbroken_title = title.replace(" = ", "\u00a0=\u00a0")
        title_lines = textwrap.wrap(unbroken_title, int(width * 11.5))[:_MOST_TITLE_LINES]
        above_legend = 0.14 + 0.2 * len(title_lines)
        above_panels = above_legend + 0.21 * math.ceil(len(entries) / entries_across) + 0.36
        rows = len(self.axes)
        height = above_panels + self.margins["bottom"] + rows * self._panel_height + (rows - 1) * self.row_gap
        if plot.size:
            self._panel_height = max(0.3, self._panel_height + (plot.size[1] - height) / rows)
            height = above_panels + self.margins["bottom"] + rows * self._panel_height + (rows - 1) * self.row_gap
        figure.set_size_inches(width, height)

        left = self.margins["left"] / width
        right = 1 - self.margins["right"] / width
        bottom = self.margins["bottom"] / height
        top = 1 - above_panels / height
        figure.subplots_adjust(
            left, bottom, right, top, self.column_gap / self._panel_width, self.row_gap / self._panel_height
        )
        figure.text(0.15 / width, 1 - 0.12 / height, "\n".join(title_lines), va="top", fontsize=10.5)
        figure.text((left + right) / 2, 0.1 / height, x, ha="center", va="bottom")
        figure.text(0.1 / width, (bottom + top) / 2, y, ha="left", va="center", rotation=90)
        if entries:
            centre = (left + right) / 2 if len(entries) < entries_across else 0.5
            figure.legend(
                entries.values(),
                entries,
                loc="upper center",
                bbox_to_anchor=(centre, 1 - above_legend / height),
                ncols=entries_across,
                borderaxespad=0,
                columnspacing=1.2,
            )
        return figure

    def _set_scales(self) -> None:
        plot = asked.get()
        for axes in self.axes.flat:
            if axes.axison and plot.band:
                axes.axhspan(*plot.band, color=PALE, zorder=0, linewidth=0)
            if axes.axison and plot.y_limits:
                axes.set_ylim(plot.y_limits)
            if plot.x_limits:
                axes.set_xlim(plot.x_limits)

    def _settle_width(self) -> float:
        """The figure's width, once the gaps have room for their tick labels and the figure for its title."""
        columns = self.axes.shape[1]
        if columns > 1 and self.column_gap >= _ROOM_FOR_TICKS:  # a narrow range has long tick labels
            narrowest = min(abs(np.diff(axes.get_ylim())[0]) for axes in self.axes.flat)
            decimals = min(8, math.ceil(-math.log10(narrowest / 5)))
            self.column_gap = max(self.column_gap, 0.4 + 0.075 * decimals)
        margins = self.margins["left"] + self.margins["right"]
        width = margins + columns * self._panel_width + (columns - 1) * self.column_gap
        if size := asked.get().size:
            self._panel_width = max(0.3, self._panel_width + (size[0] - width) / columns)
            return float(margins + columns * self._panel_width + (columns - 1) * self.column_gap)
        self.margins["right"] += max(0, _NARROWEST - width)
        return float(max(width, _NARROWEST))

    def _legend_entries(self) -> dict[str, Artist]:
        entries = {}
        for axes in self.axes.flat:
            for artist in axes.get_children():
                label = artist.get_label()
                if isinstance(label, str) and label and not label.startswith("_"):
                    entries[label.removeprefix(" ")] = artist
        return entries


class Panels(Canvas):
    """Iterating gives each panel's axes and its rows of `frame`. With only `columns`, the panels wrap."""

    def __init__(
        self,
        frame: pl.DataFrame,
        rows: Sequence[str] = (),
        columns: Sequence[str] = (),
        *,
        size: Size | None = None,
        sharex: bool = True,
        sharey: bool = False,
    ) -> None:
        rows, columns = list(rows), list(columns)
        down = levels(frame, rows)
        across = levels(frame, columns)
        if not rows and len(across) > _WRAP_AT:
            height = math.ceil(len(across) / _WRAP_AT)
            # The last row may be short, so each panel needs its own x axis.
            super().__init__(height, math.ceil(len(across) / height), size, sharey=sharey)
            self.row_gap += 0.15  # for the titles
        else:
            super().__init__(len(down), len(across), size, sharex=sharex, sharey=sharey)
        self._panels = []
        for key, part in split(frame, rows + columns):
            row = down.index(key[: len(rows)])
            column = across.index(key[len(rows) :])
            self._panels.append((self.axes.flat[row * len(across) + column], part))
        for axes, key in zip(self.axes.flat, across, strict=False):
            axes.set_title(self._wrapped(setting_of(columns, key), self._panel_width))
        for axes in self.axes.flat[len(down) * len(across) :]:
            axes.set_visible(False)
        for axes, key in zip(self.axes[:, -1], down, strict=False):
            text = self._wrapped(setting_of(rows, key), self._panel_height)
            axes.text(1.03, 0.5, text, transform=axes.transAxes, rotation=-90, ha="left", va="center")
            self.margins["right"] = max(self.margins["right"], 0.3 + 0.17 * text.count("\n"))

    def __iter__(self) -> Iterator[tuple[Axes, pl.DataFrame]]:
        return iter(self._panels)

    def finish(self, title: str, x: str = "", y: str = "") -> Figure:
        figure = super().finish(title, x, y)
        for axes in self.axes.flat:
            freeze_ticks(axes)
        return figure

    @staticmethod
    def _wrapped(text: str, inches: float) -> str:
        return text.replace(", ", "\n") if len(text.replace("$", "")) > 14 * inches else text


def curve(axes: Axes, x: ArrayLike, y: ArrayLike, mcse: ArrayLike | None = None, **style: Any) -> None:
    """A line in a band of two Monte Carlo standard errors."""
    order = np.argsort(np.asarray(x, dtype=float))
    along = np.asarray(x, dtype=float)[order]
    heights = np.asarray(y, dtype=float)[order]
    style.setdefault("marker", "o" if len(along) <= _MOST_MARKERS else "")
    (line,) = axes.plot(along, heights, **style)
    if mcse is None:
        return
    margin = 2 * np.asarray(mcse, dtype=float)[order]
    if len(along) == 1:
        axes.errorbar(along, heights, margin, color=line.get_color())
    else:
        _band(axes, along, heights - margin, heights + margin, line.get_color())


def _band(axes: Axes, x: Floats, low: Floats, high: Floats, colour: ColorType) -> None:
    outline = np.column_stack([np.concatenate([x, x[::-1]]), np.concatenate([low, high[::-1]])])
    if np.isfinite(outline).all():
        # fill_between would at once rescale every panel that shares an axis with this one.
        axes.add_artist(Polygon(outline, facecolor=colour, alpha=_BAND_OPACITY, linewidth=0))
        axes.update_datalim(outline)
    else:
        axes.fill_between(x, low, high, color=colour, alpha=_BAND_OPACITY, linewidth=0)  # it leaves gaps


def curves(
    axes: Axes,
    part: pl.DataFrame,
    whole: pl.DataFrame,
    x: str,
    y: str,
    by: str = "estimator",
    among: Sequence[str] = (),
) -> None:
    """A curve of `y` for each level of `by`. `whole` fixes the colours and the x axis for all panels.

    `among` has all the study's labels, so that each keeps its colour and marker in a figure that lacks some.
    """
    keys = [key for (key,) in levels(whole, [by])]
    if len(keys) > MOST_CURVES:
        raise Skip(f"it would have {len(keys):,} curves in a panel, and the limit is {MOST_CURVES}")
    among = among if 0 < len(among) <= len(MARKERS) else keys  # with more, two curves could look alike
    palette = colours(among) if whole[by].dtype == pl.String else dict(zip(keys, shades(len(keys)), strict=True))
    for (key,), rows in split(part, [by]):
        mcse = rows[f"{y}_mcse"] if f"{y}_mcse" in rows.columns else None
        shape = MARKERS[among.index(key) % len(MARKERS)]
        marker = {"marker": shape} if len(rows) <= _MOST_MARKERS else {}
        label = f" {setting_of([by], (key,))}"  # the space keeps a label such as _x in the legend
        if _is_a_scale(whole[x]) or not asked.get().plot:
            curve(axes, positions(rows, whole, x), rows[y], mcse, color=palette[key], label=label, **marker)
        else:  # a line would suggest an order
            beside = np.add(positions(rows, whole, x), 0.6 * ((keys.index(key) + 0.5) / len(keys) - 0.5))
            axes.plot(beside, rows[y], shape, color=palette[key], label=label)
            if mcse is not None:
                axes.vlines(beside, rows[y] - 2 * mcse, rows[y] + 2 * mcse, color=palette[key], linewidth=1)
    scale_x(axes, whole, x)


def positions(part: pl.DataFrame, whole: pl.DataFrame, column: str) -> ArrayLike:
    if _is_a_scale(whole[column]):
        return part[column].to_numpy()
    known = levels(whole, [column])
    return [known.index(row) for row in part.select(column).rows()]


def scale_x(axes: Axes, whole: pl.DataFrame, column: str) -> None:
    """Labels for categories, and a logarithmic axis for levels that span orders of magnitude."""
    values = [value for (value,) in levels(whole, [column])]
    if not _is_a_scale(whole[column]):
        texts = [level_of(value) for value in values]
        is_crowded = len(texts) * max(map(len, texts)) > 22
        if is_crowded:
            axes.set_xticks(range(len(values)), texts, rotation=30, ha="right")
        else:
            axes.set_xticks(range(len(values)), texts)
        axes.set_xlim(-0.4, len(values) - 0.6)
    elif len(values) > 2 and min(values) >= 0 and max(values) > 100 * min(filter(None, values)):
        _log_scale(axes, values)


def _log_scale(axes: Axes, values: list[float]) -> None:
    axes.set_xscale("symlog", linthresh=min(filter(None, values)), linscale=0.5)
    axes.xaxis.set_major_locator(FixedLocator(sorted(values), nbins=6))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def reference(axes: Axes, *heights: float) -> None:
    """Dashed lines across the panel. axhline would at once rescale every panel that shares an axis with it."""
    across = axes.get_yaxis_transform()
    for height in heights:
        axes.plot([0, 1], [height, height], "--", color=GREY, linewidth=0.8, zorder=1, transform=across, scalex=False)


def lines(
    frame: pl.DataFrame,
    x: str,
    y: str,
    title: str,
    *,
    by: str = "estimator",
    among: Sequence[str] = (),
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    marks: Sequence[float] = (),
    x_label: str | None = None,
    y_label: str | None = None,
    log_x: bool = False,
    size: Size | None = None,
    sharey: bool = False,
) -> Figure:
    """The usual figure: a measure against a factor, with a dashed line at each of `marks`."""
    frame = frame.filter(pl.col(y).is_not_null().any().over(by))
    if frame.is_empty():
        raise Skip(f"no estimator has a value for {y}")
    panels = Panels(frame, rows, columns, size=size, sharey=sharey)
    for axes, part in panels:
        curves(axes, part, frame, x, y, by, among)
        reference(axes, *marks)
        if log_x:
            _log_scale(axes, frame[x].unique().to_list())
    if not _is_a_scale(frame[x]):
        panels.margins["bottom"] += 0.035 * max(len(level_of(value)) for value in frame[x].unique())
    return panels.finish(title, x_label or name_of(x), y_label or name_of(y))


def _is_a_scale(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and not column.has_nulls() and bool(column.cast(pl.Float64).is_finite().all())
