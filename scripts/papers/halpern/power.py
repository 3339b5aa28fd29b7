"""Halpern & Gureckis's figures on estimation error: the recovery of traits, and power."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from rhosim.engine.output.results import Results
from rhosim.estimators.power import Power, equivalent_gain, expected_t, released_script_power, t_test_power
from rhosim.scripts.papers.halpern.grid import N_X
from rhosim.scripts.plots.labels import setting_of
from rhosim.scripts.plots.lookup import Skip, contrasts_against, label_of, levels, nearest_to, need, rows_of, split
from rhosim.scripts.plots.panels import Canvas, Panels, curves
from rhosim.scripts.plots.style import shades

FIT = "Fit: the correlation of the estimated with the true regressor"
_COLUMNS = ("fit", "cnr", "icc", "n_xy", "trials")
_AS_PRINTED = "For comparison only, as the authors' script computes it (t times √N again)"


def halpern_fig7(results: Results) -> Figure:
    """Fig. 7. The recovery of the scanned people's traits as others are added (left), and the paired gain (right)."""
    need(results, "n_xy", "n_x")
    label = label_of(results, "hierarchical")
    canvas = Canvas(1, 2)
    means = rows_of(results.summary, label)
    gains = rows_of(contrasts_against(results, "scanned_only"), label)
    curves(canvas.axes[0, 0], means, means, "n_x", "mean", "n_xy")
    curves(canvas.axes[0, 1], gains, gains, "n_x", "mean_diff", "n_xy")
    canvas.axes[0, 0].set_title("Correlation of estimated with true traits")
    canvas.axes[0, 1].set_title("Gain over using the scanned people alone")
    canvas.column_gap = 0.8
    return canvas.finish("Recovery of traits by the hierarchical model", N_X)


def halpern_fig8(results: Results) -> Figure:
    """Fig. 8. Power by fit. Curves are the noncentral t of Eq. 24, and points are simulations of Eqs. 20 to 23."""
    return _power(results, t_test_power, "Power: Eq. 24 (curves) and direct simulation (points)")


def halpern_fig8_as_printed(results: Results) -> Figure:
    """Fig. 8 as the authors' script computes it, which the simulated points do not bear out."""
    return _power(results, released_script_power, f"{_AS_PRINTED}: power (curves) against direct simulation (points)")


def halpern_fig9(results: Results) -> Figure:
    """Fig. 9. The gain in fit that is worth one more person (Eq. 25). A line ends where no gain would be."""
    return _gain(results, t_test_power, 0.31, "The gain in fit that is worth one more person")


def halpern_fig9_as_printed(results: Results) -> Figure:
    """Fig. 9 as the authors' script computes it, at a CNR of .15 where the caption says .31."""
    return _gain(results, released_script_power, 0.15, f"{_AS_PRINTED}: the gain in fit that is worth one more person")


def _power(results: Results, power: Power, title: str) -> Figure:
    need(results, *_COLUMNS)
    frame = nearest_to(rows_of(results.summary, label_of(results, "t_test")), icc=0.397)
    fits = np.linspace(0, 1, 41)
    grid = Panels(frame, ["trials"], ["cnr"], sharey=True)
    sizes = levels(frame, ["n_xy"])
    for axes, cells in grid:
        for size, part in split(cells, ["n_xy"]):
            _, *design = part.select(_COLUMNS).row(0)
            colour = shades(len(sizes))[sizes.index(size)]
            powers = [power(expected_t(fit, *design), size[0], results.spec["level"]) for fit in fits]
            axes.plot(fits, powers, color=colour, label=setting_of(["n_xy"], size))
            axes.plot(part["fit"], part["rejection"], "o", color=colour)
    return grid.finish(title, FIT, "Power")


def _gain(results: Results, power: Power, cnr: float, title: str) -> Figure:
    need(results, *_COLUMNS)
    frame = nearest_to(results.summary, icc=0.397, cnr=cnr).filter(pl.col("n_xy") <= 50)
    if frame.is_empty():
        raise Skip("it needs a cell with n_xy of 50 or less")
    grid = Panels(frame, columns=["trials"], sharey=True, size=(2.2, 2.4))
    fits = np.linspace(0.05, 0.99, 60)
    sizes = levels(frame, ["n_xy"])
    for axes, cells in grid:
        for size, part in split(cells, ["n_xy"]):
            _, *design = part.select(_COLUMNS).row(0)
            gains = [equivalent_gain(fit, *design, level=results.spec["level"], power=power) for fit in fits]  # type: ignore[misc]
            axes.plot(fits, gains, color=shades(len(sizes))[sizes.index(size)], label=setting_of(["n_xy"], size))
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])
    return grid.finish(f"{title}, at {setting_of(['cnr'], (frame['cnr'][0],))}", FIT, "Gain in fit, δ")
