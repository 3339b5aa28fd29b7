"""What the report says of a design with labels, and of estimators that fail."""

import re

import pytest

import rhosim
from rhosim.scripts.report.arranging import overview, shares_of_variance
from rhosim.scripts.report.page import report_page
from rhosim.scripts.report.tables import chosen_columns, failures_with_commands, with_error


@rhosim.model(truth="mu")
def normal(rng, mu, n):
    return {"x": rng.normal(mu, size=n)}


@rhosim.estimator
def steady(x):
    return rhosim.Estimate(x.mean(), ci_low=x.mean() - 0.3, ci_high=x.mean() + 0.3)


@rhosim.estimator
def needs_many(x):
    return x[5]


@rhosim.estimator
def seldom_fails(x):
    return x[0] if x[0] < 1 else float("nan")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    design = {"mu": [0, 0.1, 0.2], "size": {"<i>few": {"n": 3}, "many": {"n": 9}}}
    spec = {"model": normal, "design": design, "estimators": [steady, needs_many, seldom_fails], "baseline": "steady"}
    folder = tmp_path_factory.mktemp("report")
    return rhosim.run(spec, folder, replicates=30, jobs=1, figures=False, progress=False)


def rows_under(heading, results):
    section = report_page(results).partition(f">{heading}</h")[2].partition("<h")[0]
    return [re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row) for row in section.split("<tr>")[1:]]


def test_the_design_says_what_each_label_stands_for_and_how_much_failed(results):
    rows = rows_under("Design", results)
    assert rows[-3:] == [["size", "n"], ["&lt;i&gt;few", "3"], ["many", "9"]]
    above = dict(rows[:-3])
    assert above["mu"] == "0, 0.1, 0.2" and "n" not in above
    assert f">{results.replicates['estimate'].null_count()} of 540 estimates<" in above["Failed"]


def test_contrasts_leave_out_the_baseline_and_what_only_it_has(results):
    header, *rows = rows_under("Contrasts with the baseline", results)
    assert {row[header.index("estimator")] for row in rows} == {"needs_many", "seldom_fails"}
    assert "rmse_diff" in header and "coverage_diff" not in header


def test_averages_count_the_cells_that_they_rest_on(results):
    assert overview(results)["cells"].to_list() == [6, 3, 6]


def test_a_factor_has_no_share_in_a_measure_that_one_level_has(results):
    shares = dict(shares_of_variance(results).select("factor", "coverage").rows())
    assert shares["estimator"] is None and shares["size"] > 0


def test_a_cell_that_always_failed_does_not_bring_the_mean_in_beside_the_bias(results):
    assert {"mean", "bias"} & set(chosen_columns(results, results.summary).columns) == {"bias"}


def test_one_estimators_failures_do_not_hide_anothers(results):
    assert failures_with_commands(results, 3)["estimator"].to_list() == ["needs_many", "needs_many", "seldom_fails"]


def test_an_mcse_that_rounds_up_keeps_two_digits():
    assert with_error(0.14132, 0.00998) == "0.141 (0.010)"
