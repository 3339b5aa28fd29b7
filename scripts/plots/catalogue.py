"""What a spec's `figures` may hold. Checking an entry loads no plotting library."""

import dataclasses
import importlib
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated

from annotated_types import Ge, Le
from pydantic import AfterValidator

from rhosim.engine.errors import nearest
from rhosim.engine.measures.table import CONTRAST_MEASURES, PLOTTABLE
from rhosim.engine.spec.design import column_name
from rhosim.engine.spec.document import Place
from rhosim.engine.spec.settings import Settings
from rhosim.engine.spec.values import BAD, Checker, shown
from rhosim.engine.steps.definitions import Parameters

# Each is a function of that name, from results to a figure, an animation or a table.
PAPER_FIGURES = {
    name: module
    for module, names in {
        "halpern.grid": "halpern_fig4 halpern_fig5 halpern_fig6 halpern_figS2 halpern_figS3 "
        "halpern_figS1 halpern_tempered",
        "halpern.examples": "halpern_fig1 halpern_fig2 halpern_fig3",
        "halpern.power": "halpern_fig7 halpern_fig8 halpern_fig9 halpern_fig8_as_printed halpern_fig9_as_printed",
        "haines.sample": "haines_observations haines_scatter haines_posterior haines_score_rmse haines_table "
        "haines_shrinkage_matrix",
        "haines.animations": "haines_univariate_animation haines_comparison_animation haines_all_animation",
        "haines.sampling": "haines_pearson haines_spearman haines_all haines_rmse",
        "brannick.figures": "brannick_examples brannick_slide8 brannick_slide9 brannick_rmse brannick_coverage",
        "barchard.effects": "barchard_fig1 barchard_fig2 barchard_fig3 barchard_factors barchard_eigenvalues",
        "barchard.grid": "barchard_fig4 barchard_fig5 barchard_fig6 barchard_fig7 barchard_fig8 barchard_fig9 "
        "barchard_penalized",
        "barchard.tables": "barchard_table1 barchard_table2 barchard_table3 barchard_outcomes barchard_anova",
    }.items()
    for name in names.split()
}
_LOOKS = ("title", "x_label", "y_label", "labels", "size")
_SCALES = ("x_limits", "y_limits", "band")
_SHARED = ("plot", "name", *_LOOKS, "estimators", "where", "rows", "columns")
PLOT_KEYS = {
    "lines": (*_SHARED, "y", "x", "color", "share_y", *_SCALES),
    "heatmap": (*_SHARED, "value", "y", "x"),
    "nested_loop": (*_SHARED[:-2], "y", *_SCALES[1:]),
    "distributions": (*_SHARED, "x_limits"),
    "zip": (*_SHARED, "x_limits"),
}


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,80}", name):
        raise ValueError("a file's name is made of letters, digits, - and _")
    return name


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not -math.inf < ends[0] < ends[1] < math.inf:
        raise ValueError("give two numbers, the lower first")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_rising)]
Inches = Annotated[float, Ge(2), Le(40)]


@dataclass
class Plot:
    """A general plot. What is left empty is chosen to suit the results."""

    plot: str
    name: Annotated[str, AfterValidator(_file_name)] = ""
    title: str = ""
    estimators: list[str] = field(default_factory=list)
    where: Parameters = field(default_factory=dict)
    rows: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    x: str = ""
    y: str = ""
    value: str = ""
    color: str = "estimator"
    share_y: bool = False
    x_label: str = ""
    y_label: str = ""
    labels: dict[str, str] = field(default_factory=dict)  # what to call estimators, factors and levels
    size: tuple[Inches, Inches] | None = None
    x_limits: Range | None = None
    y_limits: Range | None = None
    band: Range | None = None


def paper_figure(name: str) -> Callable[..., object]:
    return getattr(importlib.import_module(f"rhosim.scripts.papers.{PAPER_FIGURES[name]}"), name)  # type: ignore[no-any-return]


def read_figure(entry: str | dict[str, object]) -> str | Plot:
    """An entry that `check_figures` has passed."""
    if isinstance(entry, str):
        return Plot(entry) if entry in PLOT_KEYS else entry
    return Plot(**_with_lists(entry))


def check_figures(
    checker: Checker, settings: Settings, columns: list[str], estimators: list[str], measures: list[str]
) -> None:
    for index, entry in enumerate(settings.figures or []):
        place = ("figures", index)
        kind = entry.get("plot") if isinstance(entry, dict) else entry
        if isinstance(entry, str) and entry not in PLOT_KEYS:
            if entry not in PAPER_FIGURES:
                checker.refuse(place, f"unknown figure '{entry}'; {nearest(entry, [*PLOT_KEYS, *PAPER_FIGURES])}")
        elif not isinstance(kind, str) or kind not in PLOT_KEYS:
            checker.refuse(place, f"`plot` must name a kind of plot, not {shown(kind)}; {nearest(kind, PLOT_KEYS)}")
        else:
            plot = _checked_plot(checker, place, kind, _with_lists(entry) if isinstance(entry, dict) else {})
            for problem in _mismatches(plot, settings, [*columns, "estimator", "estimand"], estimators, measures):
                checker.refuse(place, problem)


def _with_lists(entry: dict[str, object]) -> Parameters:
    """And with factors under the names that they have in the results."""

    def renamed(names: object) -> object:
        if isinstance(names, dict):
            return {renamed(name): value for name, value in names.items()}
        if isinstance(names, list):
            return list(map(renamed, names))
        return column_name(names) if isinstance(names, str) and names not in ("estimator", "estimand") else names

    entry = entry | {key: [entry[key]] for key in ("estimators", "rows", "columns") if isinstance(entry.get(key), str)}
    of_factors = ("x", "color", "rows", "columns", "where", *(["y"] if entry.get("plot") == "heatmap" else []))
    return entry | {key: renamed(entry[key]) for key in of_factors if key in entry}


def _checked_plot(checker: Checker, place: Place, kind: str, entry: Parameters) -> Plot:
    """With a default in place of each value that is wrong."""
    plot = Plot(kind)
    types = {one.name: one.type for one in dataclasses.fields(Plot)}
    for key, value in entry.items():
        if key not in PLOT_KEYS[kind]:
            checker.refuse(place, f"a {kind} plot has no key '{key}'; {nearest(key, PLOT_KEYS[kind])}")
        elif checker.check(value, types[key], (*place, key)) is not BAD:
            setattr(plot, key, value)
    return plot


def _mismatches(
    plot: Plot, settings: Settings, factors: list[str], estimators: list[str], measures: list[str]
) -> Iterator[str]:
    """What a plot names that the study lacks."""
    placed = {"x": [plot.x], "rows": plot.rows, "columns": plot.columns}
    measure_key = "y"
    measure = plot.y
    if plot.plot == "heatmap":
        placed["y"] = [plot.y]
        measure_key = "value"
        measure = plot.value
    if plot.color != Plot.color:
        placed["color"] = [plot.color]
    named = [(key, names, factors) for key, names in (placed | {"where": list(plot.where)}).items()]
    named += [("estimators", plot.estimators, estimators), (measure_key, [measure], [*PLOTTABLE, *measures])]
    for key, names, known in named:
        for name in filter(None, names):
            if name not in known:
                yield f"{key}: {shown(name)} is not known; {nearest(name, known)}"
    in_places = [name for names in placed.values() for name in names if name]
    yield from (f"{shown(name)} has two places in the plot" for name in in_places if in_places.count(name) > 1)
    if measure in CONTRAST_MEASURES and not settings.baseline:
        yield f"{measure_key}: {measure} needs a `baseline`"
    if plot.plot in ("distributions", "zip") and not settings.need_replicates():
        yield f"a {plot.plot} plot needs `keep_replicates: true`"
