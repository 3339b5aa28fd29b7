"""What a spec's `figures` may hold. Checking an entry loads no plotting library."""

import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rhosim.engine.errors import InputError, nearest
from rhosim.engine.measures.formulas import CONTRAST_MEASURES, COUNTS, SUMMARY_MEASURES
from rhosim.engine.spec.settings import Settings
from rhosim.engine.spec.values import shown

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
_SHARED = ("plot", "name", "title", "estimators", "where", "rows", "columns")
PLOT_KEYS = {
    "lines": (*_SHARED, "y", "x", "color", "share_y"),
    "heatmap": (*_SHARED, "value", "y", "x"),
    "nested_loop": (*_SHARED[:-2], "y"),
    "distributions": _SHARED,
    "zip": _SHARED,
}
PLOTTABLE = (*SUMMARY_MEASURES, *CONTRAST_MEASURES, *COUNTS, "min", "max")


@dataclass
class Plot:
    """A general plot. What is left empty is chosen to suit the results."""

    plot: str
    name: str = ""
    title: str = ""
    estimators: list[str] = field(default_factory=list)
    where: dict[str, Any] = field(default_factory=dict)
    rows: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    x: str = ""
    y: str = ""
    value: str = ""
    color: str = "estimator"
    share_y: bool = False


def paper_figure(name: str) -> Callable[..., Any]:
    return getattr(importlib.import_module(f"rhosim.scripts.papers.{PAPER_FIGURES[name]}"), name)  # type: ignore[no-any-return]


def read_figure(entry: Any) -> str | Plot:
    """An entry that `check_figure` has passed."""
    if isinstance(entry, str):
        return Plot(entry) if entry in PLOT_KEYS else entry
    lists = {key: [entry[key]] for key in ("estimators", "rows", "columns") if isinstance(entry.get(key), str)}
    return Plot(**entry | lists)


def check_figure(entry: Any, columns: list[str], estimators: list[str], settings: Settings) -> None:
    if isinstance(entry, str) and entry in PAPER_FIGURES:
        return
    if isinstance(entry, str) and entry not in PLOT_KEYS:
        raise InputError(f"unknown figure '{entry}'; {nearest(entry, [*PLOT_KEYS, *PAPER_FIGURES])}")
    kind = entry.get("plot") if isinstance(entry, dict) else entry
    if not isinstance(kind, str) or kind not in PLOT_KEYS:
        raise InputError(f"`plot` must name a kind of plot, not {shown(kind)}; {nearest(kind, PLOT_KEYS)}")
    factors = [*columns, "estimator", "estimand"]
    choices = dict.fromkeys(("x", "rows", "columns", "color", "where"), factors) | {"estimators": estimators}
    choices |= {"value": list(PLOTTABLE), "y": factors if kind == "heatmap" else list(PLOTTABLE)}
    problems, placed = [], []
    for key, value in entry.items() if isinstance(entry, dict) else ():
        many = isinstance(value, dict) if key == "where" else isinstance(value, list) and key in _SHARED
        if key not in PLOT_KEYS[kind]:
            problems.append(f"a {kind} plot has no key '{key}'; {nearest(key, PLOT_KEYS[kind])}")
        elif key == "name" and not (isinstance(value, str) and re.fullmatch(r"\w[\w-]{0,80}", value)):
            problems.append(f"name: a file's name is made of letters, digits, - and _, not {shown(value)}")
        elif (key == "title" and not isinstance(value, str)) or (key == "share_y" and not isinstance(value, bool)):
            problems.append(f"{key}: must be {'text' if key == 'title' else 'true or false'}, not {shown(value)}")
        elif key == "where" and not many:
            problems.append(f"where: must be a mapping such as {{n: 50}}, not {shown(value)}")
        elif key in choices:
            names = list(value) if many else [value]
            problems += [
                f"{key}: {shown(n)} is not known; {nearest(n, choices[key])}" for n in names if n not in choices[key]
            ]
            placed += names if choices[key] is factors and key != "where" else []
            if value in CONTRAST_MEASURES and not settings.baseline:
                problems.append(f"{key}: {value} needs a `baseline`")
    problems += [f"{shown(name)} has two places in the plot" for name in placed if placed.count(name) > 1]
    if kind in ("distributions", "zip") and not settings.keep_replicates:
        problems.append(f"a {kind} plot needs `keep_replicates: true`")
    if problems:
        raise InputError(*problems)
