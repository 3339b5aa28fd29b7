"""Brannick, Hall & Liu's slides, and the test of their claim for the empirical Bayes estimate."""

import polars as pl
from matplotlib.figure import Figure

from rhosim.engine.output.results import Results
from rhosim.experiments.papers.brannick.examples import worked_examples
from rhosim.scripts.plots.lookup import label_of, need, spare_factors
from rhosim.scripts.plots.panels import Canvas, lines, reference
from rhosim.scripts.plots.replicate_plots import histogram, one_cell
from rhosim.scripts.plots.style import INK, colours

_PAPERS_CELL = {"rho": 0.4, "n": 100}


def brannick_examples(results: Results) -> pl.DataFrame:
    """The two worked examples: N = 150 and r = .245 in z; then N = 75 and r = .15, corrected."""
    return pl.DataFrame(
        [(name, round(value, 4)) for name, value in worked_examples().items()], ["quantity", "value"], orient="row"
    )


def brannick_slide8(results: Results) -> Figure:
    """Slide 8. The corrected correlation is slightly biased and skewed."""
    canvas = Canvas()
    label = label_of(results, "raju")
    replicates, setting = one_cell(results, **_PAPERS_CELL)
    axes = canvas.axes[0, 0]
    estimates = replicates.filter(estimator=label)["estimate"]
    histogram(axes, estimates, (-0.4, 1), colours(results.estimators)[label])
    axes.axvline(replicates["truth"].mean(), color=INK, linestyle="--", linewidth=1, label="truth")
    values = estimates.drop_nulls().to_numpy()
    axes.set_title(
        f"mean {values.mean():.3f}, SD {values.std():.3f}, skewness {estimates.skew() or 0:.2f}".replace("-", "−")
    )
    return canvas.finish(f"Raju's corrected correlation at {setting}", "Estimate", "Density")


def brannick_slide9(results: Results) -> Figure:
    """Slide 9. The correction restores the centre, at the price of a wider spread. Whiskers span 99%."""
    canvas = Canvas()
    replicates, setting = one_cell(results, **_PAPERS_CELL)
    names = {"unattenuated": "never attenuated", "pearson": "attenuated", "raju": "corrected"}
    axes = canvas.axes[0, 0]
    labels = [label_of(results, name) for name in names]
    samples = [replicates.filter(estimator=label)["estimate"].drop_nulls().to_numpy() for label in labels]
    boxes = axes.boxplot(samples, whis=(0.5, 99.5), showfliers=False, patch_artist=True, medianprops={"color": INK})
    for box, label in zip(boxes["boxes"], labels, strict=True):
        box.set(facecolor=colours(results.estimators)[label], alpha=0.6)
    axes.set_xticks([1, 2, 3], names.values())
    reference(axes, replicates["truth"].mean())  # type: ignore[arg-type]
    return canvas.finish(f"Sampling distributions at {setting}", y="Correlation")


def brannick_rmse(results: Results) -> Figure:
    """Beyond the paper: the RMSE of the local (raju), the meta-analytic (prior_only) and the combined estimate."""
    return _grid(results, "rmse", "The error of the local validity", [])


def brannick_coverage(results: Results) -> Figure:
    """Beyond the paper: the coverage of their intervals."""
    return _grid(results, "coverage_all", "The coverage of the local validity", [results.spec["level"]])


def _grid(results: Results, measure: str, title: str, marks: list[float]) -> Figure:
    need(results, "rho_sd", "n")
    spare = spare_factors(results, results.summary, "rho_sd", "n")
    return lines(
        results.summary,
        "rho_sd",
        measure,
        title,
        marks=marks,
        x_label="SD of the true validities",
        rows=spare[:1],
        columns=[*spare[1:], "n"],
        sharey=True,
        size=(1.7, 1.7),
    )
