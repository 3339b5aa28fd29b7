"""Haines's figures of many samples."""

from matplotlib.figure import Figure

from rhosim.engine.output.results import Results
from rhosim.scripts.plots.labels import level_of
from rhosim.scripts.plots.lookup import label_of, need, spare_factors
from rhosim.scripts.plots.panels import Canvas, lines
from rhosim.scripts.plots.replicate_plots import histogram, one_cell
from rhosim.scripts.plots.style import INK, colours

_POSTS_CELL = {"rho": 0.7, "subjects": 50, "trials": 10}


def haines_pearson(results: Results) -> Figure:
    """The two-stage Pearson r is centred far below the true correlation."""
    return _beside_pearson(results, ["pearson"], "The sampling distribution of Pearson's r")


def haines_spearman(results: Results) -> Figure:
    """Spearman's correction is centred near the truth, but spreads beyond 1."""
    return _beside_pearson(results, ["spearman_correction"], "Spearman's correction")


def haines_all(results: Results) -> Figure:
    """The sampling distribution of each correction, beside that of Pearson's r."""
    return _beside_pearson(results, ["spearman_correction", "mv_shrinkage", "reml", "bayes"], "The corrections")


def haines_rmse(results: Results) -> Figure:
    """The RMSE of the correlation by the number of trials. mv_shrinkage and reml nearly coincide."""
    need(results, "trials")
    spare = spare_factors(results, results.summary, "trials")
    title = "The error of the correlation"
    label = "Trials of each measure for each person"
    return lines(results.summary, "trials", "rmse", title, columns=spare[:1], rows=spare[1:], x_label=label, log_x=True)


def _beside_pearson(results: Results, names: list[str], title: str) -> Figure:
    side = 2 if len(names) > 1 else 1
    canvas = Canvas(side, side, sharex=True, sharey=True)
    replicates, setting = one_cell(results, **_POSTS_CELL)
    palette = colours(results.estimators)
    for axes, name in zip(canvas.axes.flat, names, strict=True):
        for label in dict.fromkeys((label_of(results, "pearson"), label_of(results, name))):
            estimates = replicates.filter(estimator=label)["estimate"]
            histogram(axes, estimates, (-0.52 + 1e-9, 1.52 + 1e-9), palette[label], f" {level_of(label)}", 51)
        above = f", {(estimates > 1).mean():.1%} above 1" if (estimates > 1).any() else ""  # type: ignore[str-bytes-safe]
        axes.set_title(f"{level_of(label)}: mean {estimates.mean():.2f}{above}")  # type: ignore[str-bytes-safe]
        axes.axvline(replicates["truth"][0], color=INK, linestyle="--", linewidth=1, label="truth")
    canvas.row_gap = 0.4
    return canvas.finish(f"{title} at {setting}", "Estimate", "Density")
