"""The first half of Barchard & Russell: what censoring does."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from rhosim.engine.output.results import Results
from rhosim.estimators.censored.population import censored_correlation
from rhosim.experiments.models.censored import censor, draw_pairs
from rhosim.experiments.papers.barchard.keyed_items import KEYS, LOADING, PEOPLE, item_correlations
from rhosim.scripts.plots.labels import level_of
from rhosim.scripts.plots.panels import Canvas, reference
from rhosim.scripts.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PALE


def barchard_fig1(results: Results) -> Figure:
    """Fig. 1. Items keyed in opposite directions each tell people apart at one end of the trait only."""
    canvas = Canvas(2, 1, size=(5.6, 1.6), sharex=True, sharey=True)
    trait = np.linspace(-3, 3, 241)
    items = (
        ("x, keyed positively: “I like to go to wild parties”", 1, BLUE),
        ("y, keyed negatively: “I prefer quiet places”", -1, ORANGE),
    )
    for axes, (title, key, colour) in zip(canvas.axes.flat, items, strict=True):
        axes.fill_between(trait, 3 * np.exp(-(trait**2) / 2), color=PALE, label="people")
        axes.plot(trait, np.maximum(key * trait, 0), color=colour, linewidth=2.5)
        axes.text(-key * 2.2, 0.2, "censored: all get\nthe lowest score", ha="center", va="bottom", fontsize=8.5)
        axes.set_title(title)
    canvas.row_gap = 0.45
    return canvas.finish("Both items are censored on the left", "Extraversion (standard score)", "Item score")


def barchard_fig2(results: Results) -> Figure:
    """Fig. 2. Samples of 500 before and after half of each variable is censored."""
    canvas = Canvas(2, 4, size=(2.1, 2.1), sharex=True, sharey=True)
    rng = np.random.default_rng(2)
    patterns = {"Uncensored": (0, 0, 0, 0), "Both left": (0.5, 0, 0.5, 0), "Both right": (0, 0.5, 0, 0.5)}
    patterns["x left, y right"] = (0.5, 0, 0, 0.5)
    for row, rho in zip(canvas.axes, (0.7, -0.7), strict=True):
        true_x, true_y = draw_pairs(rng, rho, 500)
        for axes, (name, shares) in zip(row, patterns.items(), strict=True):
            x = censor(true_x, *shares[:2])[0]
            y = censor(true_y, *shares[2:])[0]
            axes.plot(x, y, "o", color=BLUE if any(shares) else GREY, alpha=0.45, markersize=2.5, markeredgewidth=0)
            axes.set_title(f"{name}: r = {level_of(round(np.corrcoef(x, y)[0, 1], 2))}")
    canvas.row_gap = 0.45
    return canvas.finish("The effect of censoring where ρ = 0.7 (top) and ρ = −0.7 (bottom)", "x", "y")


def barchard_fig3(results: Results) -> Figure:
    """Fig. 3. The correlation after censoring, computed exactly."""
    canvas = Canvas(size=(4.6, 4.2))
    rhos = np.linspace(-1, 1, 41)
    axes = canvas.axes[0, 0]
    axes.plot(rhos, rhos, color=INK, label="no censoring")
    axes.plot(rhos, [censored_correlation(rho, 0.5, 0, 0.5, 0) for rho in rhos], "--", color=GREEN, label="both left")
    axes.plot(
        rhos, [censored_correlation(rho, 0.5, 0, 0, 0.5) for rho in rhos], "-.", color=ORANGE, label="left and right"
    )
    axes.grid(color=PALE)
    return canvas.finish(
        "With half of each variable censored", "Correlation before censoring", "Correlation after censoring"
    )


def barchard_factors(results: Results) -> Figure:
    """Censoring makes a second factor of items that state opposite extremes. Corrected correlations remove it, and
    items that merely negate never have it."""
    canvas = Canvas(2, 4, size=(2.2, 1.9), sharey="row")
    for (scree, plane), (name, matrix) in zip(canvas.axes.T, item_correlations().items(), strict=True):
        values, vectors = np.linalg.eigh(matrix)
        scree.plot(range(1, len(values) + 1), values[::-1], "o-", color=INK)
        scree.set(title=name, xlabel="Component", xticks=[1, 2, 4, 6, 8, 10])
        reference(scree, 1)
        first, second = (vectors[:, i] * values[i] ** 0.5 * np.sign(vectors[0, i]) for i in (-1, -2))
        for key, colour, marker, label in ((1, BLUE, "o", "keyed positively"), (-1, ORANGE, "s", "keyed negatively")):
            plane.plot(
                first[key == KEYS], second[key == KEYS], marker, color=colour, alpha=0.7, markersize=5, label=label
            )
        plane.set(xlim=(-1, 1), ylim=(-0.7, 0.7), xlabel="Loading on the first", xticks=[-0.8, 0, 0.8])
        reference(plane, 0)
    canvas.axes[0, 0].set_ylabel("Eigenvalue")
    canvas.axes[1, 0].set_ylabel("Loading on the second")
    canvas.row_gap = 0.7
    return canvas.finish(f"Ten items of one trait, with loadings of ±{LOADING}, half censored, in {PEOPLE:,} people")


def barchard_eigenvalues(results: Results) -> pl.DataFrame:
    """The first eigenvalues of the ten items' correlations. One above 1 suggests a factor."""
    rows = [(name, *np.linalg.eigvalsh(matrix)[:-4:-1].round(2)) for name, matrix in item_correlations().items()]
    return pl.DataFrame(rows, ["correlations", "first", "second", "third"], orient="row")
