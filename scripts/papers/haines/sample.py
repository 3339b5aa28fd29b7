"""Haines's figures and tables of his one sample."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from rhosim.engine.output.results import Results
from rhosim.estimators.trials.bayes import density
from rhosim.estimators.trials.posterior import posterior
from rhosim.estimators.trials.scores import shrinkage_matrix
from rhosim.estimators.trials.terms import terms_of, with_priors
from rhosim.experiments.papers.haines.sample import PRIOR_SD, TRUE_RHO, estimates, sample, score_rmse
from rhosim.scripts.plots.panels import Canvas
from rhosim.scripts.plots.style import BLUE, GREY, INK, RED, SKY, colours


def haines_observations(results: Results) -> Figure:
    """Five people's trials are widely spread around their true scores."""
    canvas = Canvas(2, 5, size=(1.7, 1.4), sharex=True, sharey=True)
    values, true_scores, _, _ = sample()
    for (measure, column), axes in np.ndenumerate(canvas.axes):
        person = 10 * column + 4
        axes.hist(values[person, measure], np.arange(-15, 25, 3), color=SKY, edgecolor="white")
        axes.axvline(true_scores[person, measure], color=INK, label="true score")
        axes.set(title=f"Person {person + 1}, measure {measure + 1}", yticks=[0, 2, 4])
    canvas.row_gap = 0.4
    return canvas.finish("Ten trials of two measures", "Value", "Trials")


def haines_scatter(results: Results) -> Figure:
    """Measurement error spreads people's means, and so weakens their correlation."""
    canvas = Canvas(size=(4.6, 4.0))
    for points, colour, marker, name in (
        (sample().true_scores, GREY, "o", "true scores"),
        (sample().people.means, BLUE, "s", "means"),
    ):
        label = f"{name}, r = {np.corrcoef(points[:, 0], points[:, 1])[0, 1]:.2f}"
        canvas.axes[0, 0].plot(*points.T, marker, color=colour, markersize=5, alpha=0.8, label=label)
    return canvas.finish(f"The two-stage correlation where ρ = {TRUE_RHO}", "Measure 1", "Measure 2")


def haines_posterior(results: Results) -> Figure:
    """The posterior of ρ under the post's priors, by quadrature."""
    canvas = Canvas()
    axes = canvas.axes[0, 0]
    mode, _, low, high = estimates()["bayes"][:4]
    nodes = posterior(with_priors(terms_of(sample().summary, common=True), PRIOR_SD), with_grid=False)
    rhos, heights, _ = density(nodes.reliability, nodes.positions, nodes.logs)
    axes.plot(rhos, heights, color=RED)
    inside = (low <= rhos) & (rhos <= high)
    axes.fill_between(rhos[inside], heights[inside], color=RED, alpha=0.2, label=f"95%: [{low:.2f}, {high:.2f}]")
    axes.axvline(mode, color=RED, linestyle="--", label=f"smoothed mode, {mode:.2f}")
    axes.axvline(TRUE_RHO, color=INK, label="truth")
    axes.set(xlim=(-0.2, 1), ylim=(0, None))
    return canvas.finish("The posterior of the correlation", "ρ", "Density")


def haines_score_rmse(results: Results) -> Figure:
    """Every kind of shrinkage brings people's scores closer to their true ones."""
    canvas = Canvas(size=(4.6, 2.2))
    errors = score_rmse()
    axes = canvas.axes[0, 0]
    palette = colours(errors)
    axes.bar_label(
        axes.barh(range(len(errors)), errors.values(), color=[palette[name] for name in errors]), fmt=" %.3f"
    )
    axes.set_yticks(range(len(errors)), errors)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    canvas.margins["left"] = 1.6
    return canvas.finish("The error of individual scores", "RMSE")


def haines_table(results: Results) -> pl.DataFrame:
    """The post's sample under each method. The Bayesian estimate is the posterior's smoothed mode."""
    rows = [
        (
            name,
            *(None if column is None else f"{column:.3f}" for column in (found.estimate, found.ci_low, found.ci_high)),
        )
        for name, found in estimates().items()
    ]
    return pl.DataFrame(rows, ["estimator", "estimate", "ci_low", "ci_high"], orient="row")


def haines_shrinkage_matrix(results: Results) -> pl.DataFrame:
    """The shrinkage matrix B: the weight of each mean in each score."""
    first, second = shrinkage_matrix(sample().summary).round(3).T
    return pl.DataFrame({"score": ["measure 1", "measure 2"], "mean 1": first, "mean 2": second})
