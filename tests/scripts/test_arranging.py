"""Tables, figures and the report, made ready for a paper."""

import io
import re

import numpy as np
import polars as pl
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from PIL import Image

import rhosim
from rhosim.scripts.plots import summary_plots
from rhosim.scripts.plots.adjustments import adjusted_to
from rhosim.scripts.plots.catalogue import read_figure
from rhosim.scripts.plots.defaults import default_plots
from rhosim.scripts.plots.style import house_style, image_bytes
from rhosim.scripts.report.arranging import overview, shares_of_variance
from rhosim.scripts.report.page import report_page

SPEC = {
    "model": "missing",
    "replicates": 500,
    "design": {"rho": [0, 0.3, 0.6], "n_xy": [10, 40], "sd": {"none": {"n_x": 0}, "some": {"n_x": 20}}},
    "exclude": [{"rho": 0.6, "n_xy": 10}],
    "estimators": {"fisher": {"use": "pearson", "interval": "fisher"}, "anderson": None},
    "measures": {"mae": None, "selection": None},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return rhosim.run(SPEC, tmp_path_factory.mktemp("paper"), jobs=1, figures=False, progress=False)


@pytest.fixture
def shown(command, results):
    return lambda *options: pl.read_csv(io.StringIO(command("show", results.folder, "--format", "csv", *options).out))


def lines(results, **keys):
    with house_style(), adjusted_to(plot := read_figure({"plot": "lines", **keys})):
        return summary_plots.lines(results, plot)


@pytest.mark.parametrize(("factor", "column"), [("estimator", "estimator"), ("sd", "design_sd")])
def test_across_is_polars_pivot(shown, results, factor, column):
    keys = [name for name in ("rho", "n_xy", "design_sd", "estimator") if name != column]
    expected = results.summary.pivot(column, index=keys, values="mae")
    assert shown("--across", factor, "--columns", "mae", "--no-mcse").equals(expected)


def test_across_keeps_each_mcse_with_its_value_and_leaves_an_excluded_cell_empty(shown, results):
    table = shown("--across", "n_xy", "--columns", "bias,mae", "--where", "estimator = 'fisher' and sd = 'some'")
    rows = results.summary.filter(estimator="fisher", design_sd="some")
    assert table["mae n_xy=40_mcse"].to_list() == rows.filter(n_xy=40)["mae_mcse"].to_list()
    assert table["bias n_xy=10"].to_list() == [*rows.filter(n_xy=10)["bias"], None]


def test_where_takes_a_parameter_before_the_measure_of_its_name(shown, results):
    expected = results.summary.filter(pl.col("mae") > 0.2, design_sd="some")["sd"].to_list()
    for name in ("sd", "design_sd"):
        assert shown("--where", f"{name} = 'some' and mae > 0.2")["sd"].to_list() == expected


def test_percentages_and_digits_leave_the_design_and_the_estimates_units_alone(command, results):
    options = ("show", results.folder, "--columns", "mae,coverage", "--percent", "--digits", 1, "--where")
    options += ("rho = 0.3 and n_xy = 10 and sd = 'none' and estimator = 'fisher'",)
    row = results.summary.filter(rho=0.3, n_xy=10, design_sd="none", estimator="fisher").row(0, named=True)
    mae, coverage = f"{row['mae']:.1f}", f"{100 * row['coverage']:.1f}"
    assert command(*options, "--no-mcse").out.split()[-6:] == ["0.3", "10", "none", "fisher", mae, coverage]
    assert f"{coverage} ({100 * row['coverage_mcse']:.1f})" in command(*options, "--format", "latex").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--across", "estimater"], "did you mean 'estimator'?"),
        (["--across", "estimator", "--failures"], "cannot go --across"),
        (["--where", "rho = 0.5"], "no row meets it"),
        (["--where", "roh = 0.3"], "roh"),
    ],
)
def test_a_table_that_cannot_be_had_is_refused(command, results, options, message):
    printed = command("show", results.folder, *options)
    assert printed.status == 2 and message in printed.err


def test_size_and_power_are_averaged_apart(results):
    found, rows = overview(results).row(0, named=True), results.summary.filter(estimator="fisher")
    assert found["size"] == pytest.approx(rows.filter(rho=0)["rejection"].mean())
    assert found["power"] == pytest.approx(rows.filter(pl.col("rho") > 0)["rejection"].mean())
    columns = shares_of_variance(results).columns
    assert {"size", "power", "selection (size)", "selection (power)"} <= set(columns)
    assert not {"rejection", "selection"} & {*columns, *found}


def test_factors_are_ranked_by_the_sum_of_squares_between_their_levels(results):
    table, values = shares_of_variance(results), results.summary["mae"].to_numpy()
    for factor, share in table.select("factor", "mae").rows():
        groups = [part["mae"].to_numpy() for part in results.summary.partition_by(factor)]
        within = sum(len(group) * group.var() for group in groups)
        assert share == pytest.approx(1 - within / (len(values) * values.var()))
    sums = np.nansum(table.drop("factor").to_numpy(), axis=1)
    assert len(table) == 4 and np.all(np.diff(sums) < 0)


def test_the_report_shows_what_was_excluded_what_matters_and_what_was_asked_for(results):
    page = report_page(results)
    assert "rho = 0.6, n_xy = 10" in page
    assert re.search(r">mae<.*>mae<", page.partition("What matters most")[2], re.DOTALL)
    assert {"mae", "selection"} <= {plot.y for plot in default_plots(results)}


def test_a_figure_takes_labels_limits_a_size_and_a_band(results):
    looks = {"x_label": "Correlation", "y_label": "Error", "labels": {"fisher": "Fisher's z", "n_xy": "Pairs"}}
    looks |= {"size": [7, 4], "x_limits": [-1, 1], "y_limits": [0, 0.5], "band": [0.1, 0.2]}
    figure = lines(results, y="mae", x="rho", where={"sd": "some"}, **looks)
    texts = {text.get_text().strip() for text in figure.findobj(Text)}
    assert {"Correlation", "Error", "Fisher's z", "Pairs = 40"} <= texts
    assert figure.get_size_inches() == pytest.approx([7, 4]) and len(figure.axes) == 2
    for axes in figure.axes:
        (band,) = (one for one in axes.patches if isinstance(one, Rectangle))
        assert (axes.get_xlim(), axes.get_ylim()) == ((-1, 1), (0, 0.5))
        assert (band.get_y(), band.get_height()) == pytest.approx((0.1, 0.1))
    drawn = results.summary.filter(estimator="fisher", design_sd="some", n_xy=40)["mae"].to_list()
    assert list(figure.axes[1].lines[0].get_ydata()) == drawn


@pytest.mark.parametrize(("x", "style"), [("sd", "None"), ("n_xy", "-")])
def test_only_ordered_levels_are_joined(results, x, style):
    figure = lines(results, y="mae", x=x, where={"rho": 0.3})
    drawn = [line for axes in figure.axes for line in axes.lines if line.get_label().strip() in results.estimators]
    assert [line.get_linestyle() for line in drawn] == [style] * 4


def test_an_estimator_drawn_alone_is_named_and_keeps_its_look(results):
    def look(figure):
        line = next(line for line in figure.axes[0].lines if line.get_label() == " anderson")
        return line.get_color(), line.get_marker()

    keys = {"y": "mae", "x": "rho", "where": {"sd": "some", "n_xy": 40}}
    both, alone = lines(results, **keys), lines(results, estimators=["anderson"], **keys)
    assert look(alone) == look(both)
    assert [" of anderson" in figure.texts[0].get_text() for figure in (both, alone)] == [False, True]


@pytest.mark.parametrize(("y", "downwards"), [("sd", True), ("n_xy", False)])
def test_a_heat_maps_labels_read_downwards_and_its_numbers_upwards(results, y, downwards):
    plot = read_figure({"plot": "heatmap", "x": "estimator", "y": y, "where": {"rho": 0}})
    assert summary_plots.heatmap(results, plot).axes[0].yaxis_inverted() == downwards


def test_a_letter_is_drawn_from_whichever_installed_font_has_it(tmp_path, monkeypatch):
    """This font's one letter is a filled square."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    for corner in ((0, 1000), (1000, 1000), (1000, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap({ord("形"): "square"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "square": (1000, 0)})
    builder.setupHorizontalHeader(ascent=1000, descent=0)
    builder.setupNameTable({"familyName": "One Square", "styleName": "Regular", "psName": "OneSquare"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "square.ttf")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(tmp_path / "square.ttf")])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    with house_style():
        figure = Figure(figsize=(2, 2))
        figure.text(0.1, 0.25, "形 $n$", fontsize=72)
        pixels = np.asarray(Image.open(io.BytesIO(image_bytes(figure, "png"))).convert("L"))
    side = len(pixels)
    assert pixels[int(0.3 * side) : int(0.7 * side), int(0.15 * side) : int(0.55 * side)].max() < 100


def test_letters_that_no_font_has_are_named_once(run, monkeypatch, caplog):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    figures = [{"plot": "lines", "title": "ρ 甲"}, {"plot": "lines", "labels": {"rho": "乙"}, "where": {"rho": 0}}]
    design = {"rho": 0, "n_xy": 10, "n_x": 0}
    run(SPEC | {"design": design, "exclude": [], "replicates": 20, "figures": figures}, figures=True)
    (message,) = caplog.messages
    assert message.startswith("No installed font has 乙 (U+4E59), 甲 (U+7532), so")


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"band": [0.2, 0.1]}, "the lower first"), ({"size": [700, 400]}, "at most 40"), ({"y": "mea"}, "did you mean")],
)
def test_a_mistaken_adjustment_is_refused(keys, message):
    with pytest.raises(rhosim.InputError, match=message):
        rhosim.check(SPEC | {"figures": [{"plot": "lines", **keys}]})
