"""Barchard & Russell's figures of their 80 cells."""

import polars as pl
from matplotlib.figure import Figure

from rhosim.engine.output.results import Results
from rhosim.scripts.plots.labels import setting_of
from rhosim.scripts.plots.lookup import Skip, label_of, need, rows_of, split
from rhosim.scripts.plots.panels import Canvas, curves, lines, reference

CELL = ["rho", "n", "censoring"]


def with_pattern(results: Results, frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with a `censoring` column, made from the shares if the design has no such labels."""
    need(results, "rho", "n")
    if "censoring" in results.columns:
        return frame
    others = [pl.format(f"{name}={{}}", pl.col(name)) for name in results.columns if name not in CELL]
    return frame.with_columns(censoring=pl.concat_str(others, separator=" ") if others else pl.lit("none"))


def interval_methods(results: Results) -> list[str]:
    found = results.about.estimators.items()
    if labels := [label for label, options in found if options["use"] == "ml" and options["interval"] != "none"]:
        return labels
    raise Skip("it needs the estimator ml with an interval")


def barchard_fig4(results: Results) -> Figure:
    """Fig. 4. Bias by ρ and pattern of censoring, averaged over the sample sizes."""
    frame = _over_sizes(_points(results), "bias")
    return lines(
        frame, "rho", "bias", "Bias, averaged over n", by="censoring", columns=["estimator"], marks=[0], sharey=True
    )


def barchard_fig5(results: Results) -> Figure:
    """Fig. 5. Bias by ρ, sample size and pattern of censoring."""
    return lines(
        _points(results),
        "rho",
        "bias",
        "Bias",
        by="n",
        marks=[0],
        rows=["censoring"],
        columns=["estimator"],
        size=(3.2, 1.2),
        sharey=True,
    )


def barchard_fig6(results: Results) -> Figure:
    """Fig. 6. RMSE by ρ, sample size and pattern of censoring."""
    return lines(
        _points(results), "rho", "rmse", "RMSE", by="censoring", rows=["n"], columns=["estimator"], sharey=True
    )


def barchard_fig7(results: Results) -> Figure:
    """Fig. 7. How often each method gives an interval. An estimate of ±1 has no Wald interval."""
    share = pl.col("intervals") / pl.col("replicates")
    frame = _intervals(results).with_columns(
        share=share, share_mcse=(share * (1 - share) / pl.col("replicates")).sqrt()
    )
    title = "Replicates with an interval, averaged over n"
    label = "Share of replicates"
    return lines(
        _over_sizes(frame, "share"),
        "rho",
        "share",
        title,
        by="censoring",
        columns=["estimator"],
        y_label=label,
        sharey=True,
        size=(2.3, 2.4),
    )


def barchard_fig8(results: Results) -> Figure:
    """Fig. 8. Coverage, with a missing interval counted as a miss."""
    marks = [results.spec["level"]]
    return lines(
        _intervals(results),
        "rho",
        "coverage_all",
        "Coverage",
        by="n",
        marks=marks,
        rows=["censoring"],
        columns=["estimator"],
        size=(2.3, 1.3),
        sharey=True,
    )


def barchard_fig9(results: Results) -> Figure:
    """Fig. 9. The mean width of the intervals that were given, where at least 5% of replicates have one."""
    frame = _intervals(results).with_columns(pl.when(pl.col("intervals") >= 0.05 * pl.col("replicates")).then("width"))
    return lines(
        frame,
        "rho",
        "width",
        "Mean width",
        by="censoring",
        rows=["n"],
        columns=["estimator"],
        size=(2.3, 2.0),
        sharey=True,
    )


def barchard_penalized(results: Results) -> Figure:
    """Beyond the paper: the penalised estimate covers in every cell, and mends the RMSE where ML fails."""
    summary = with_pattern(results, results.summary).filter(pl.col("rho").abs() < 1)
    if summary.is_empty():
        raise Skip("it needs a cell with |rho| < 1")
    ml = rows_of(summary, label_of(results, "ml")).select(*CELL, ml_rmse="rmse")
    frame = rows_of(summary, label_of(results, "penalized")).join(ml, on=CELL, maintain_order="left")
    frame = frame.with_columns(ratio=pl.col("rmse") / pl.col("ml_rmse"))
    sizes = list(split(frame, ["n"]))
    canvas = Canvas(2, len(sizes), size=(3.4, 2.2), sharex=True, sharey="row")
    for (top, bottom), (size, part) in zip(canvas.axes.T, sizes, strict=True):
        curves(top, part, frame, "rho", "coverage_all", "censoring")
        curves(bottom, part, frame, "rho", "ratio", "censoring")
        reference(top, results.spec["level"])
        reference(bottom, 1)
        top.set_title(setting_of(["n"], size))
    canvas.axes[0, 0].set_ylabel("Coverage")
    canvas.axes[1, 0].set_ylabel("RMSE over that of ML")
    return canvas.finish("The penalised estimate", "ρ")


def _points(results: Results) -> pl.DataFrame:
    """The paper's methods share one point estimate, so ML is compared with the penalised estimate."""
    ml = label_of(results, "ml")
    frame = rows_of(with_pattern(results, results.summary), ml, *_penalized(results))
    return frame.with_columns(pl.col("estimator").replace(ml, "ML"))


def _intervals(results: Results) -> pl.DataFrame:
    return rows_of(with_pattern(results, results.summary), *interval_methods(results), *_penalized(results))


def _penalized(results: Results) -> list[str]:
    return [label for label, options in results.about.estimators.items() if options["use"] == "penalized"]


def _over_sizes(frame: pl.DataFrame, measure: str) -> pl.DataFrame:
    mcse = (pl.col(f"{measure}_mcse") ** 2).sum().sqrt() / pl.len()
    return frame.group_by("rho", "censoring", "estimator", maintain_order=True).agg(pl.col(measure).mean(), mcse)
