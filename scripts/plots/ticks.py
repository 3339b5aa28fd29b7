"""Ticks that are cheap to draw, for figures of many panels.

Matplotlib makes five artists for each tick, and places them all again for each file that it writes. In a grid of
panels that is over a third of the work. Here an axis becomes one artist for its marks, and one for each label.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.text import Text

_SLACK = 1e-10  # of the axis's length, so that rounding does not lose a tick at its very end


def freeze_ticks(axes: Axes) -> None:
    """The ticks look as they would have, but no longer follow the limits. So this comes last."""
    for axis in (axes.xaxis, axes.yaxis):
        places = axis.get_majorticklocs().tolist()
        labels = axis.get_major_formatter().format_ticks(places)
        if _has_only_plain_ticks(axis):
            _replace_ticks(axes, axis, dict(zip(places, labels, strict=True)))


def _has_only_plain_ticks(axis: Axis) -> bool:
    """All else that an axis draws would be hidden with it."""
    (tick,) = axis.get_major_ticks(1)
    extras = (
        axis.get_label_text(),
        axis.get_major_formatter().get_offset(),
        len(axis.get_minorticklocs()),
        tick.gridline.get_visible(),
        tick.tick2line.get_visible(),
        tick.label2.get_visible(),
    )
    return not any(extras)


def _replace_ticks(axes: Axes, axis: Axis, labels: dict[float, str]) -> None:
    low, high = sorted(axis.get_view_interval())
    slack = _SLACK * (high - low)
    places = [place for place in labels if low - slack <= place <= high + slack]
    points = [(place, 0.0) if axis is axes.xaxis else (0.0, place) for place in places]
    (pattern,) = axis.get_major_ticks(1)

    marks = Line2D(*np.reshape(points, (-1, 2)).T)
    marks.update_from(pattern.tick1line)
    marks.set_zorder(axis.get_zorder())
    marks.set_clip_on(False)
    axes.add_artist(marks)

    if pattern.label1.get_visible():  # the inner panels of a shared axis have no labels
        for place, (x, y) in zip(places, points, strict=True):
            label = Text(x, y, labels[place])
            label.update_from(pattern.label1)
            label.set_clip_on(False)
            axes.add_artist(label)
    axis.set_visible(False)
