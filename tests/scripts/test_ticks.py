"""Frozen ticks, against matplotlib's own."""

import io

import numpy as np
import pytest
from PIL import Image

from rhosim.scripts.plots.panels import Canvas
from rhosim.scripts.plots.style import house_style, image_bytes
from rhosim.scripts.plots.ticks import freeze_ticks

CHANGES = {
    "plain": lambda axes: None,
    "no ticks": lambda axes: axes.set_xticks([]),
    "rotated": lambda axes: axes.set_xticks([0, 1], ["first", r"\$second"], rotation=30, ha="right"),
    "inverted": lambda axes: axes.invert_yaxis(),
    "ticks at the ends": lambda axes: axes.set_ylim(0.1, 0.1 + 0.2),
    "power of ten": lambda axes: axes.set_ylim(0, 1e-9),
    "logarithmic": lambda axes: axes.set(ylim=(0.1, 10), yscale="log"),
    "grid and label": lambda axes: (axes.grid(axis="y"), axes.set_xlabel("x")),
}


def pixels(change, frozen):
    with house_style():
        canvas = Canvas(2, 1, sharex=True)
        for axes in canvas.axes.flat:
            axes.plot([0, 1], [-0.3, 2])
        change(canvas.axes[1, 0])
        figure = canvas.finish("")
        if frozen:
            for axes in canvas.axes.flat:
                freeze_ticks(axes)
        return np.asarray(Image.open(io.BytesIO(image_bytes(figure, "png"))))


@pytest.mark.parametrize("name", CHANGES)
def test_frozen_ticks_give_the_same_pixels(name):
    assert np.array_equal(pixels(CHANGES[name], frozen=True), pixels(CHANGES[name], frozen=False))
