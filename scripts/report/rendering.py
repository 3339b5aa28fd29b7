"""One entry of `figures`, rendered to the bytes of its files."""

import functools
import inspect
import io
from collections.abc import Callable

import polars as pl
from matplotlib.figure import Figure
from PIL import Image

from rhosim.engine.datafiles.writing import csv_of
from rhosim.engine.output.results import Results
from rhosim.scripts.plots import replicate_plots
from rhosim.scripts.plots import summary_plots as general_plots
from rhosim.scripts.plots.adjustments import adjusted_to
from rhosim.scripts.plots.catalogue import Plot, paper_figure
from rhosim.scripts.plots.fonts import give_every_letter_a_font
from rhosim.scripts.plots.lookup import Skip
from rhosim.scripts.plots.style import house_style, saved
from rhosim.scripts.report.orders import Order, Rendered

_GENERAL = {
    "lines": general_plots.lines,
    "heatmap": general_plots.heatmap,
    "nested_loop": general_plots.nested_loop,
    "distributions": replicate_plots.distributions,
    "zip": replicate_plots.zip_plot,
}
_FRAME_MILLISECONDS = 110
_PAUSE_MILLISECONDS = 1200


def render(order: Order) -> Rendered:
    results = Results(order.folder)
    entry = order.entry
    if isinstance(entry, Plot):
        caption = entry.title
        make: Callable[[Results], object] = functools.partial(_GENERAL[entry.plot], plot=entry)
    else:
        make = paper_figure(entry)
        caption = " ".join(str(inspect.getdoc(make)).split())
    with house_style(), adjusted_to(entry):
        try:
            made = make(results)
        except Skip as reason:
            return Rendered(order.name, caption, skipped=str(reason))
        boxes = give_every_letter_a_font(made) if isinstance(made, Figure) else set()
        return Rendered(order.name, caption, _files(order.name, made), letters_without_font=boxes)


def warm_up() -> None:
    """Load the fonts, the parser of mathematics and the writers of files, as the first figure would have to."""
    with house_style():
        figure = Figure(figsize=(1, 1))
        figure.text(0, 0, "$N_x$ = 1")
        _files("", figure)


def _files(name: str, made: object) -> dict[str, bytes]:
    if isinstance(made, pl.DataFrame):
        return {f"tables/{name}.csv": csv_of(made)}
    if isinstance(made, Figure):
        return {f"figures/{name}.{kind}": saved(made, kind) for kind in ("png", "pdf")}
    assert isinstance(made, list)
    return {f"figures/{name}.gif": _gif(made)}


def _gif(frames: list[Image.Image]) -> bytes:
    """The frames, there and back, with a pause at each end."""
    palette = frames[-1].quantize(128, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    rest += rest[-2::-1]
    one_way = [_PAUSE_MILLISECONDS] + [_FRAME_MILLISECONDS] * (len(frames) - 2)
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=one_way + one_way, loop=0, optimize=False)
    return buffer.getvalue()
