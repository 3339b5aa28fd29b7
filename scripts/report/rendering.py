"""One entry of `figures`, rendered to the bytes of its files. This is what a worker does for a figure."""

import inspect
import io
from dataclasses import dataclass, field

import polars as pl
from matplotlib.figure import Figure
from PIL import Image

from rhosim.engine.output.results import Results
from rhosim.scripts.plots import replicate_plots
from rhosim.scripts.plots import summary_plots as general_plots
from rhosim.scripts.plots.catalogue import Plot, paper_figure
from rhosim.scripts.plots.lookup import Skip
from rhosim.scripts.plots.style import house_style, image_bytes

_GENERAL = {
    "lines": general_plots.lines,
    "heatmap": general_plots.heatmap,
    "nested_loop": general_plots.nested_loop,
    "distributions": replicate_plots.distributions,
    "zip": replicate_plots.zip_plot,
}
_FRAME_MILLISECONDS, _PAUSE_MILLISECONDS = 110, 1200


@dataclass
class Rendered:
    name: str
    caption: str
    files: dict[str, bytes] = field(default_factory=dict)
    skipped: str = ""


def render(results: Results, name: str, entry: str | Plot) -> Rendered:
    caption = entry.title if isinstance(entry, Plot) else " ".join(str(inspect.getdoc(paper_figure(entry))).split())
    with house_style():
        try:
            made = _GENERAL[entry.plot](results, entry) if isinstance(entry, Plot) else paper_figure(entry)(results)
        except Skip as reason:
            return Rendered(name, caption, skipped=str(reason))
        if isinstance(made, pl.DataFrame):
            return Rendered(name, caption, {f"tables/{name}.csv": made.write_csv().encode()})
        if isinstance(made, Figure):
            return Rendered(
                name, caption, {f"figures/{name}.{kind}": image_bytes(made, kind) for kind in ("png", "pdf")}
            )
        assert isinstance(made, list)
        return Rendered(name, caption, {f"figures/{name}.gif": _gif(made)})


def _gif(frames: list[Image.Image]) -> bytes:
    """The frames, there and back, with a pause at each end."""
    palette = frames[-1].quantize(128, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    rest += rest[-2::-1]
    one_way = [_PAUSE_MILLISECONDS] + [_FRAME_MILLISECONDS] * (len(frames) - 2)
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=one_way + one_way, loop=0, optimize=False)
    return buffer.getvalue()
