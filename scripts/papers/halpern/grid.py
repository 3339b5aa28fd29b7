"""Halpern & Gureckis's figures of the Anderson grid."""

from matplotlib.figure import Figure

from rhosim.engine.output.results import Results
from rhosim.experiments.papers.halpern.claims import relative_change
from rhosim.scripts.plots.labels import plain, setting_of
from rhosim.scripts.plots.lookup import Skip, contrasts_against, label_of, nearest_to, need, rows_of, spare_factors
from rhosim.scripts.plots.panels import Panels, curve, curves, lines, reference, scale_x
from rhosim.scripts.plots.style import BLUE, RED

N_X = "People with behavioural data only, $N_x$"


def change_figure(results: Results, labels: list[str], title: str, rows: str = "rho") -> Figure:
    need(results, rows, "n_xy", "n_x")
    contrasts = contrasts_against(results, "pearson")
    frame = relative_change(
        rows_of(contrasts, *labels), rows_of(contrasts, label_of(results, "pearson_plus_one")), results.columns
    )
    if frame.is_empty():
        raise Skip("the gain from one more pair is within its Monte Carlo error in every cell; add replicates")
    every = rows_of(results.summary, labels[0])
    spare = spare_factors(results, every, rows, "n_xy", "n_x")
    grid = Panels(every, [rows, *spare], ["n_xy"])
    for axes, cells in grid:
        part = frame.join(cells.select(results.columns), on=results.columns, how="semi", nulls_equal=True)
        if part.is_empty():
            axes.text(0.5, 0.5, "needs more\nreplicates", transform=axes.transAxes, ha="center", va="center")
        elif len(labels) > 1:
            curves(axes, part, frame, "n_x", "change")
        elif part["change"].sum() < 0:
            curve(axes, part["n_x"], part["change"], part["change_mcse"], color=BLUE, label="helps")
        else:
            curve(axes, part["n_x"], part["change"], part["change_mcse"], color=RED, marker="s", label="does not help")
        scale_x(axes, every, "n_x")
        reference(axes, 0, -1)
    return grid.finish(title, N_X, "Change in RMSE (−1 is the gain from one more pair)")


def halpern_fig4(results: Results) -> Figure:
    """Fig. 4. RMSE as behaviour-only people are added, beside Pearson's r with one more pair."""
    need(results, "rho", "n_xy", "n_x")
    frame = nearest_to(rows_of(results.summary, *_main_estimators(results)), rho=0.5, n_xy=25)
    title = f"RMSE of the correlation at {setting_of(['rho', 'n_xy'], frame.select('rho', 'n_xy').row(0))}"
    return lines(frame, "n_x", "rmse", title, columns=spare_factors(results, frame, "n_x"), x_label=N_X)


def halpern_fig5(results: Results) -> Figure:
    """Fig. 5. Anderson's change in RMSE from Pearson's r, in units of the gain from one more pair."""
    return change_figure(results, [_anderson(results)], "What behaviour-only people are worth to Anderson's estimator")


def halpern_fig6(results: Results) -> Figure:
    """Fig. 6. The bias of Anderson's estimator."""
    need(results, "rho", "n_xy", "n_x")
    frame = rows_of(results.summary, _anderson(results))
    spare = spare_factors(results, frame, "rho", "n_xy", "n_x")
    title = "Bias of Anderson's estimator"
    return lines(
        frame, "n_x", "bias", title, by="n_xy", rows=spare, columns=["rho"], marks=[0], x_label=N_X, size=(2, 2.4)
    )


def halpern_figS2(results: Results) -> Figure:
    """Fig. S2. Anderson's MSE with and without the correction for degrees of freedom."""
    labels = [label_of(results, "anderson", ddof=ddof) for ddof in (1, 0)]
    title = plain(f"MSE of Anderson's estimator with ddof 1 ({labels[0]}) and ddof 0 ({labels[1]})")
    return _grid(results, labels, "mse", title)


def halpern_figS3(results: Results) -> Figure:
    """Fig. S3. The RMSE of the three estimators."""
    return _grid(results, _main_estimators(results), "rmse", "RMSE of the correlation")


def halpern_figS1(results: Results) -> Figure:
    """Fig. S1. Fig. 5's measure in real data, resampled with replacement."""
    return change_figure(results, [_anderson(results)], "What behaviour-only people are worth in real data", rows="x")


def halpern_tempered(results: Results) -> Figure:
    """Beyond the paper: Fig. 5 with the tempered estimate. Part of its gain at weak ρ is shrinkage towards 0."""
    labels = [_anderson(results), label_of(results, "tempered")]
    return change_figure(
        results, labels, "What behaviour-only people are worth to Anderson's and the tempered estimator"
    )


def _grid(results: Results, labels: list[str], measure: str, title: str) -> Figure:
    need(results, "rho", "n_xy", "n_x")
    frame = rows_of(results.summary, *labels)
    rows = ["rho", *spare_factors(results, frame, "rho", "n_xy", "n_x")]
    return lines(frame, "n_x", measure, title, rows=rows, columns=["n_xy"], x_label=N_X)


def _anderson(results: Results) -> str:
    try:
        return label_of(results, "anderson", ddof=1)
    except Skip:
        return label_of(results, "anderson")


def _main_estimators(results: Results) -> list[str]:
    uses = results.about.estimators
    return [_anderson(results), *(label for label in uses if str(uses[label]["use"]).startswith("pearson"))]
