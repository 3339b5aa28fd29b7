"""Haines's three animations: people's means travel to their shrunken scores."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from PIL import Image

from rhosim.engine.output.results import Results
from rhosim.experiments.papers.haines.sample import estimates, sample, scores
from rhosim.scripts.plots.panels import Canvas
from rhosim.scripts.plots.style import BLUE, GREY, PALE, RED

_STEPS = 14


def haines_univariate_animation(results: Results) -> list[Image.Image]:
    """Univariate shrinkage contracts the cloud, and leaves its correlation as it was."""
    return _frames(Canvas(size=(4.4, 3.8)), ["univariate_shrinkage"], "Univariate shrinkage")


def haines_comparison_animation(results: Results) -> list[Image.Image]:
    """Multivariate shrinkage pulls people towards the population's line, not only towards its centre."""
    canvas = Canvas(1, 2, size=(3.4, 3.2), sharex=True, sharey=True)
    return _frames(canvas, ["univariate_shrinkage", "mv_shrinkage"], "Univariate against multivariate shrinkage")


def haines_all_animation(results: Results) -> list[Image.Image]:
    """All four kinds of shrinkage. Each label moves from Pearson's r to the method's estimate of ρ."""
    canvas = Canvas(2, 2, size=(3.2, 2.6), sharex=True, sharey=True)
    canvas.row_gap = 0.4
    return _frames(canvas, ["univariate_shrinkage", "mv_shrinkage", "reml", "bayes"], "Shrinkage under all the methods")


def _frames(canvas: Canvas, methods: list[str], title: str) -> list[Image.Image]:
    means = sample().people.means
    found = estimates()
    moving = []
    for axes, method in zip(canvas.axes.flat, methods, strict=True):
        axes.add_collection(LineCollection(list(np.stack([means, scores()[method]], axis=1)), colors=PALE))
        axes.plot(*sample().true_scores.T, "x", color=GREY, label="true scores")
        axes.plot(*means.T, "o", color=BLUE, alpha=0.4, label="means")
        (points,) = axes.plot(*means.T, "o", color=RED, markersize=4.5, label="scores")
        moving.append((axes, method, points, axes.text(0.04, 0.92, "", transform=axes.transAxes, color=RED)))
        axes.set_title(method)
    figure = canvas.finish(title, "Measure 1", "Measure 2")
    for _, _, points, _ in moving:
        points.set_animated(True)
    surface = FigureCanvasAgg(figure)
    surface.draw()  # type: ignore[no-untyped-call]
    still = surface.copy_from_bbox(figure.bbox)  # type: ignore[no-untyped-call]
    frames = []
    for share in (1 - np.cos(np.linspace(0, np.pi, _STEPS))) / 2:
        surface.restore_region(still)  # type: ignore[no-untyped-call]
        for axes, method, points, label in moving:
            points.set_data(*(means + share * (scores()[method] - means)).T)
            label.set_text(f"estimate = {(1 - share) * found['pearson'].estimate + share * found[method].estimate:.3f}")
            axes.draw_artist(points)
            axes.draw_artist(label)
        frames.append(Image.fromarray(np.array(surface.buffer_rgba())).convert("RGB"))  # type: ignore[no-untyped-call]
    return frames
