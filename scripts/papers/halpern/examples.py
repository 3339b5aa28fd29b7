"""Halpern & Gureckis's illustrations."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from scipy.special import stdtrit

from rhosim.engine.output.results import Results
from rhosim.estimators.jit import Floats
from rhosim.estimators.missing import rescaled
from rhosim.experiments.models.censored import draw_pairs
from rhosim.scripts.plots.panels import Canvas
from rhosim.scripts.plots.style import BLUE, GREY, ORANGE, SKY, shades


def halpern_fig1(results: Results) -> Figure:
    """Fig. 1. Sampling error: 25 people over 100 more from a population with ρ = 0.3, with 95% bands."""
    canvas = Canvas()
    x, y = draw_pairs(np.random.default_rng(6), 0.3, 125)
    _fit(canvas.axes[0, 0], x, y, SKY, "all 125")
    _fit(canvas.axes[0, 0], x[:25], y[:25], BLUE, "the first 25")
    return canvas.finish("A small sample leaves the correlation in doubt", "Behavioural measure", "Neural measure")


def halpern_fig2(results: Results) -> Figure:
    """Fig. 2. Estimation error: a noisy estimate of the predictor weakens the fit."""
    canvas = Canvas()
    rng = np.random.default_rng(2)
    x, y = draw_pairs(rng, 0.7, 100)
    _fit(canvas.axes[0, 0], x, y, BLUE, "true predictor")
    _fit(canvas.axes[0, 0], x + rng.standard_normal(100), y, ORANGE, "estimated predictor")
    return canvas.finish(
        "Error in the predictor attenuates the correlation", "Latent behavioural measure", "Neural measure"
    )


def halpern_fig3(results: Results) -> Figure:
    """Fig. 3. Eq. 11: Anderson's estimate rises and falls with the variance that the extra people show."""
    canvas = Canvas(size=(5.0, 3.6))
    logs = np.linspace(-5, 5, 101)
    axes = canvas.axes[0, 0]
    for r, colour in zip(np.arange(10) / 10, shades(10), strict=True):
        axes.plot(logs, [rescaled(r, ratio) for ratio in np.exp(logs)], color=colour, label=f"r = {r:g}")
    axes.axvline(0, color=GREY, linestyle="--", linewidth=0.8)
    return canvas.finish(
        "Anderson's estimate by Pearson's r", "log (variance of x in everyone / in the pairs)", "Anderson's estimate"
    )


def _fit(axes: Axes, x: Floats, y: Floats, colour: str, name: str) -> None:
    line = np.polynomial.Polynomial.fit(x, y, 1)
    along = np.linspace(x.min(), x.max(), 50)
    variance = np.sum((y - line(x)) ** 2) / (len(x) - 2) * (1 + (along - x.mean()) ** 2 / x.var()) / len(x)
    margin = stdtrit(len(x) - 2, 0.975) * np.sqrt(variance)
    axes.plot(x, y, "o", color=colour, label=f"{name}, r = {np.corrcoef(x, y)[0, 1]:.2f}")
    axes.plot(along, line(along), color=colour)
    axes.fill_between(along, line(along) - margin, line(along) + margin, color=colour, alpha=0.2, linewidth=0)
