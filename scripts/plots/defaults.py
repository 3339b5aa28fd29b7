"""The plots of a study whose spec names none. Choosing them loads no plotting library."""

from rhosim.engine.output.results import Results
from rhosim.scripts.plots.catalogue import Plot

USUAL_PLOT_COUNT = 4  # a guess, for use before there are results
_MOST_PANELS = 36


def default_plots(results: Results) -> list[Plot]:
    """A plot for each of the main measures that the study has."""
    summary = results.summary
    present = [name for name in ("bias", "rmse", "coverage", "rejection") if summary[name].is_not_null().any()]
    if "bias" not in present and summary["mean"].is_not_null().any():
        present.insert(0, "mean")
    longest = max((summary[factor].n_unique() for factor in results.factors), default=1)
    panels = len(summary) / max(1, len(results.estimators)) / longest
    kind = "lines" if panels <= _MOST_PANELS else "nested_loop"
    plots = [Plot(kind, y=measure) for measure in (*present, *results.about.measures)]
    if results.spec["keep_replicates"] and not results.about.is_kept_by_default and len(summary) <= _MOST_PANELS:
        plots.append(Plot("distributions"))
        if "coverage" in present:
            plots.append(Plot("zip"))
    return plots
