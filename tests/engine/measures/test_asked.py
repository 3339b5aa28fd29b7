"""A spec's `measures`, fallbacks and paired shares, against NumPy on the kept replicates."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from helpers import SMALL, assert_within_mcse, write
from scipy import stats

import rhosim
from rhosim.scripts.report.arranging import in_percent, shares_of_variance
from rhosim.scripts.report.page import report_page

PLUGIN = """
    import warnings
    import numpy as np, rhosim
    from scipy.special import ndtr

    @rhosim.model(truth={"a": 0.0, "b": 0.0, "c": "mean"})
    def three(rng, mean: float, sd: float):
        return {"x": rng.normal([0, 0, mean], sd), "luck": rng.random()}

    def tested(x, se):
        return {
            name: rhosim.Estimate(one, se, one - 1.96 * se, one + 1.96 * se, 2 * ndtr(-abs(one) / se))
            for name, one in zip("abc", x)
        }

    @rhosim.estimator
    def steady(x, sd):
        return tested(x, sd)

    @rhosim.estimator
    def shaky(x, sd, luck):
        if luck < 0.2:
            raise ValueError("unlucky")
        if luck > 0.9:
            warnings.warn("doubtful")
        found = tested(x + luck, sd)
        if 0.2 <= luck < 0.3:
            found["a"] = rhosim.Estimate(np.nan)
        if 0.3 <= luck < 0.4:
            found["a"] = found["a"]._replace(status="boundary")
        if 0.4 <= luck < 0.5:
            found["a"] = found["a"]._replace(p_value=np.nan)
        return found

    @rhosim.estimator
    def interval(x, sd):
        return {name: rhosim.Estimate(ci_low=one - sd, ci_high=one + sd) for name, one in zip("abc", x)}

    @rhosim.measure
    def worst(estimate, truth):
        return abs(estimate - truth).max()
"""
WITHIN = """
    @rhosim.measure
    def within(estimate, truth, sd, tolerance: float = 0.1):
        return np.mean(abs(estimate - truth) < tolerance * sd)
"""
SPEC = {
    "plugins": ["plugin.py"],
    "model": "three",
    "replicates": 600,
    "design": {"mean": 3, "sd": [1, 2]},
    "estimators": {"steady": None, "shaky": None, "interval": None, "safe": {"use": "shaky", "fallback": "steady"}},
    "baseline": "steady",
    "measures": {
        "median_bias": None,
        "mae": None,
        "upper": {"use": "quantile", "p": 0.9},
        "trimmed_rmse": {"trim": 0.1},
        "size_01": {"use": "rejection", "alpha": 0.01},
        "size_05": {"use": "rejection", "alpha": 0.05},
        "familywise_error": None,
        "familywise_20": {"use": "familywise_error", "alpha": 0.2},
        "false_discovery": None,
        "selection": None,
        "worst": None,
        "bias_common": {"use": "bias", "over": "common"},
        "mae_common": {"use": "mae", "over": "common"},
        "coverage_unflagged": {"use": "coverage", "over": "unflagged"},
    },
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asked")
    spec = SPEC | {"plugins": [write(folder / "plugin.py", PLUGIN)]}
    return rhosim.run(spec, folder / "out", jobs=1, figures=False, progress=False)


def row(table, estimator, estimand="a"):
    return table.filter(estimator=estimator, estimand=estimand, design_sd=2).row(0, named=True)


def kept(results, estimator, column="estimate", estimand="a"):
    rows = results.replicates.filter(estimator=estimator, estimand=estimand, design_sd=2).sort("replicate")
    return rows[column].to_numpy()


def luck(results):
    """NaN where `shaky` has no estimate of a."""
    return kept(results, "shaky") - kept(results, "steady")


def covers(results, estimator):
    return (kept(results, estimator, "ci_low") <= 0) & (kept(results, estimator, "ci_high") >= 0)


def test_measures_are_numpys_over_an_estimators_own_successes(results):
    found, estimates = row(results.summary, "shaky", "c"), kept(results, "shaky", estimand="c")
    errors = estimates[np.isfinite(estimates)] - 3
    assert found["mae_count"] == len(errors) < 600
    assert found["median_bias"] == pytest.approx(np.median(errors))
    assert (found["mae"], found["mae_mcse"]) == pytest.approx((abs(errors).mean(), stats.sem(abs(errors))))
    assert found["upper"] == pytest.approx(np.quantile(errors + 3, 0.9))
    assert found["trimmed_rmse"] == pytest.approx(np.sqrt(stats.trim1(errors**2, 0.1).mean()))


def test_rejection_at_another_alpha_is_out_of_the_p_values(results):
    found, p_values = row(results.summary, "shaky"), kept(results, "shaky", "p_value")
    given = p_values[np.isfinite(p_values)]
    assert found["size_01_count"] == len(given) < found["mae_count"]
    assert found["size_01"] == pytest.approx(np.mean(given <= 0.01))
    assert {"size_01 (size)", "size_01 (power)"} <= set(shares_of_variance(results).columns)


def test_rates_across_estimands_are_those_of_independent_z_tests(results):
    found, z = row(results.summary, "steady", "c"), stats.norm.isf(0.025)
    power = stats.norm.sf(z - 1.5) + stats.norm.cdf(-z - 1.5)
    discovery = sum(stats.binom.pmf(v, 2, 0.05) * (1 - power + power * v / (v + 1)) for v in (1, 2))
    exact = {"familywise_error": 1 - 0.95**2, "familywise_20": 1 - 0.8**2, "false_discovery": discovery}
    for name, value in (exact | {"selection": power}).items():
        assert_within_mcse(found[name], value, found[f"{name}_mcse"])
    assert found["selection"] == pytest.approx(found["rejection"])


def test_an_interval_stands_alone_and_tests_only_at_the_studys_level(results):
    found, coverage = row(results.summary, "interval"), 1 - 2 * stats.norm.sf(1)
    assert (found["failed"], found["width"]) == (0, pytest.approx(4))
    assert_within_mcse(found["coverage"], coverage, found["coverage_mcse"])
    assert_within_mcse(found["familywise_error"], 1 - coverage**2, found["familywise_error_mcse"])
    assert_within_mcse(found["size_05"], 1 - coverage, found["size_05_mcse"])
    assert [found[name] for name in ("bias", "mae", "size_01", "familywise_20")] == [None] * 4


def test_the_report_names_the_estimator_for_which_a_measure_is_empty(results):
    page = report_page(results)
    assert "size_01 is empty for interval: it needs p-values" in page and "size_05 is empty" not in page


def test_percent_scales_shares_and_leaves_a_users_own_measure_alone(results):
    shown = in_percent(results, results.summary)
    assert shown["size_01"].equals(results.summary["size_01"] * 100)
    assert shown.select("worst", "worst_mcse", "mae").equals(results.summary.select("worst", "worst_mcse", "mae"))


def test_common_replicates_are_those_in_which_all_succeeded(results):
    found, errors = row(results.summary, "steady"), kept(results, "steady")[np.isfinite(luck(results))]
    assert found["bias_common_count"] == found["mae_common_count"] == len(errors) < found["mae_count"]
    assert (found["bias_common"], found["bias_common_mcse"]) == pytest.approx((errors.mean(), stats.sem(errors)))
    assert found["mae_common"] == pytest.approx(abs(errors).mean())


def test_unflagged_replicates_have_no_warning_and_are_off_the_boundary(results):
    found, clean = row(results.summary, "shaky"), (luck(results) >= 0.4) & (luck(results) <= 0.9)
    assert found["coverage_unflagged_count"] == clean.sum()
    assert found["coverage_unflagged"] == pytest.approx(covers(results, "shaky")[clean].mean())


@pytest.mark.parametrize("estimand", "ab")
def test_a_fallback_stands_in_for_the_failures_only(results, estimand):
    first, second, both = (kept(results, name, estimand=estimand) for name in ("shaky", "steady", "safe"))
    assert np.isnan(first).any() and np.array_equal(both, np.where(np.isnan(first), second, first))
    assert row(results.summary, "safe", estimand)["failed"] == 0


def test_each_use_of_a_fallback_is_counted(results):
    noted = results.failures.filter(pl.col("reason").str.contains("fell back on 'steady'"), design_sd=2)
    assert set(noted.select("estimator", "replicates").rows()) == {("safe", np.isnan(luck(results)).sum())}


def test_differences_in_rejection_and_coverage_are_paired(results):
    found, both = row(results.contrasts, "shaky"), np.isfinite(luck(results))
    differences = (1.0 * covers(results, "shaky") - covers(results, "steady"))[both]
    assert differences.any()
    assert (found["coverage_diff"], found["coverage_diff_mcse"]) == pytest.approx(
        (differences.mean(), stats.sem(differences))
    )
    own, baseline = (kept(results, name, "p_value", "c") for name in ("shaky", "steady"))
    differences = (1.0 * (own <= 0.05) - (baseline <= 0.05))[np.isfinite(own)]
    found = row(results.contrasts, "shaky", "c")
    assert (found["rejection_diff"], found["rejection_diff_mcse"]) == pytest.approx(
        (differences.mean(), stats.sem(differences))
    )


def test_a_users_measure_added_to_the_plugin_after_a_run_fits_nothing_again(results, execute, tmp_path):
    plugin = write(results.folder.parent / "plugin.py", PLUGIN + WITHIN)
    shutil.copytree(results.folder, tmp_path / "out")
    again = execute(SPEC | {"plugins": [plugin], "measures": {"within": {"tolerance": 0.5}}}, "out")
    found = row(again.results.summary, "steady")
    assert again.computed == 0
    assert found["within"] == pytest.approx(np.mean(abs(kept(results, "steady")) < 1))
    assert row(again.results.summary, "interval")["within"] is None


def test_a_measure_turns_keeping_on_and_another_then_fits_nothing(execute):
    spec = SMALL | {"design": {"rho": 0.2, "n_xy": 10, "n_x": 0}, "replicates": 150_000}
    assert execute(spec | {"measures": ["mae"]}, "out").results.spec["keep_replicates"]
    again = execute(spec | {"measures": ["median_bias"]}, "out")
    assert again.computed == 0 and "mae" not in again.results.summary.columns
    estimates = again.results.replicates.filter(estimator="pearson")["estimate"].to_numpy()
    assert again.results.summary["median_bias"][0] == pytest.approx(np.median(estimates) - 0.2)


def test_a_run_says_when_no_estimator_gives_what_a_measure_needs(command, tmp_path):
    spec = SMALL | {
        "replicates": 20,
        "figures": [],
        "measures": {"strict": {"use": "rejection", "alpha": 0.01}, "mae": None},
    }
    printed = command("run", write(tmp_path / "spec.yaml", json.dumps(spec)), "--jobs", 1)
    assert "strict is empty for pearson, anderson: it needs p-values" in printed.err and "mae" not in printed.err


def test_solve_takes_a_measure_that_was_asked_for():
    """With no correlation, r² is beta(1/2, (n - 2) / 2)."""
    spec = {"model": "missing", "design": {"rho": 0, "n_x": 0}, "estimators": ["pearson"], "measures": ["mae"]}
    exact = stats.beta.expect(np.sqrt, (0.5, (40 - 2) / 2))
    options = {"vary": "n_xy", "between": (5, 200), "precision": 0.05, "jobs": 1, "progress": False}
    found = rhosim.solve(spec, target={"mae": exact}, **options).row(0, named=True)
    assert found["high"] - found["low"] < 10
    assert_within_mcse(found["solution"], 40, (found["high"] - found["low"]) / 4, slack=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"measures": ["median_bais"]}, "did you mean 'median_bias'?"),
        ({"measures": {"quantile": {"p": 90}}}, "measures.quantile.p: must be below 1"),
        ({"measures": {"trimmed_rmse": {"trm": 0.1}}}, "did you mean 'trim'?"),
        ({"measures": {"mae": {"over": "all"}}}, "common"),
        ({"measures": {"rejection": {"alpha": 0.01}}}, "give it another label"),
        ({"measures": {"rho": "mae"}}, "a column 'rho' already"),
        ({"measures": ["mae"], "keep_replicates": False}, "leave out `keep_replicates: false`"),
        ({"estimators": {"pearson": {"fallback": "andersen"}, "anderson": None}}, "did you mean 'anderson'?"),
        ({"estimators": {"pearson": {"fallback": "anderson"}, "anderson": {"fallback": "pearson"}}}, "lead back"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(changes, message):
    with pytest.raises(rhosim.InputError) as refused:
        rhosim.check(SMALL | changes)
    assert message in str(refused.value)
