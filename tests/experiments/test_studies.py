"""The bundled studies against independent values, which each test names."""

import numpy as np
import polars as pl
import pytest
from helpers import assert_within_mcse, data_file, reference
from scipy import integrate, stats

import rhosim
from rhosim.estimators.power import equivalent_gain, expected_t, t_test_power
from rhosim.estimators.traits import posterior_means


def test_the_penalised_estimate_mends_the_hard_cells(run):
    """The claims of the docs, in the cells with the most censoring and at rho = ±1."""
    design = {"rho": [-1, -0.9, -0.7, 0.9, 1], "n": [200, 500], "left_x": [0.3, 0.7], "left_y": 0.7}
    results = run("censoring_grid", changes={"design": design, "replicates": 1000, "keep_replicates": False})
    ml, penalized = (results.summary.filter(estimator=name) for name in ("ml_profile", "penalized"))
    assert ml["intervals"].to_list() == penalized["intervals"].to_list() == [1000] * 20
    inside, hard = (ml["rho"].abs() < 1).to_numpy(), ((ml["rho"] == -0.9) & (ml["left_x"] == 0.7)).to_numpy()
    assert (penalized["coverage"] + 3 * penalized["coverage_mcse"]).filter(inside).min() >= 0.92
    excess = results.contrasts.filter(estimator="penalized")
    assert ((excess["rmse_diff"] - 3 * excess["rmse_diff_mcse"]) / ml["rmse"]).filter(inside).max() <= 0.04
    assert (penalized["rmse"] / ml["rmse"]).filter(hard).max() < 0.5


def test_pearson_on_censored_samples_approaches_censorcorr(run):
    """censored_population.csv"""
    rho, *shares, expected = reference("censored_population").row(-3)
    design = {"rho": rho, "n": 20_000, **dict(zip(("left_x", "right_x", "left_y", "right_y"), shares, strict=True))}
    summary = run({"model": "censored", "design": design, "estimators": ["pearson", "ml"], "replicates": 125}).summary
    assert_within_mcse(summary["mean"], [expected, rho], summary["mean_mcse"])


@rhosim.model(truth="rho")
def plain_trials(rng, rho, subjects, trials):
    true = rng.multivariate_normal([5, 3], [[4, 4 * rho], [4 * rho, 4]], subjects)
    subject, measure, _ = np.indices((subjects, 2, trials)).reshape(3, -1)
    return {"subject": subject, "measure": measure, "value": true[subject, measure] + rng.normal(0, 6, len(subject))}


@rhosim.estimator
def trial_features(value):
    return {"first": value[0], "last": value[-1], "gap": value[0] - value[1], "mean": value.mean()}


def test_the_trials_summary_has_the_law_of_plain_rows(run):
    spec = {"design": {"rho": 0.7, "subjects": 6, "trials": 3}, "replicates": 6000, "keep_replicates": True}
    spec["estimators"] = ["pearson", "mv_shrinkage", "reml", trial_features]
    samples = (run(spec | {"model": model}).replicates.drop_nulls("estimate") for model in ("trials", plain_trials))
    for ours, plain in zip(*(sample.partition_by("estimator", "estimand") for sample in samples), strict=True):
        assert stats.ks_2samp(ours["estimate"], plain["estimate"]).pvalue > 1e-4


def test_replayed_trials_give_the_same_estimates_as_a_users_data():
    spec = {"model": "trials", "design": {"rho": 0.5, "subjects": 30, "trials": 8}, "estimators": ["bayes", "reml"]}
    replayed = rhosim.replay(spec, replicate=3)
    found = rhosim.estimate.trials(replayed.rows()).estimates[:2]
    np.testing.assert_allclose(found["estimate", "ci_low"], replayed.estimates["estimate", "ci_low"], atol=1e-8)


def test_trait_recovery_matches_its_reference(run):
    """trait_recovery.csv"""
    results, expected = run("trait_recovery", changes={"replicates": 4000}), reference("trait_recovery")
    found, gains = (table.filter(estimator="hierarchical") for table in (results.summary, results.contrasts))
    assert_within_mcse(found["mean"], expected["mean_correlation"], np.hypot(found["mean_mcse"], expected["mcse"]))
    assert_within_mcse(
        gains["mean_diff"], expected["gain_over_n_x_0"], np.hypot(gains["mean_diff_mcse"], expected["gain_mcse"])
    )
    unpooled = results.summary.filter(estimator="unpooled")
    assert_within_mcse(unpooled["mean"], expected["unpooled_correlation"], 1.05 * unpooled["mean_mcse"])


@pytest.mark.parametrize(("n", "spread"), [(8, 1.0), (25, 0.1), (300, 1.0), (40, 1e3)])
def test_posterior_means_of_traits_match_a_fine_grid(n, spread):
    rng = np.random.default_rng(n)
    se = rng.uniform(0.1, 1, n)
    x, tau = (
        rng.normal(7, np.hypot(spread, se)),
        np.linspace(0, 30 * max(spread, 1), 30_001)[:, None] + 5e-4 * max(spread, 1),
    )
    weights = 1 / (se**2 + tau**2)
    centre = (weights @ x / weights.sum(axis=1))[:, None]
    logs = (np.log(weights) - weights * (x - centre) ** 2).sum(axis=1) / 2 - np.log(weights.sum(axis=1)) / 2
    expected = np.average(centre + tau**2 * weights * (x - centre), 0, np.exp(logs - logs.max()))
    np.testing.assert_allclose(posterior_means(x, se, n), expected, atol=2e-4)


def test_power_and_its_trade_match_scipy():
    """group_power.csv"""
    for cnr, icc, n, trials, fit, t, power, gain in reference("group_power").rows():
        assert expected_t(fit, cnr, icc, n, trials) == pytest.approx(t, abs=1e-8)
        assert t_test_power(t, n) == pytest.approx(power, abs=1e-8)
        assert equivalent_gain(fit, cnr, icc, n, trials) == pytest.approx(gain or np.nan, abs=1e-7, nan_ok=True)


@rhosim.model(block=True)
def plain_regressions(rng, size, fit, cnr, icc, n_xy, trials):
    estimated, other, noise = rng.standard_normal((3, size, n_xy, trials))
    effects = rng.normal(cnr, icc**0.5, (size, n_xy, 1))
    y = effects * (fit * estimated + (1 - fit**2) ** 0.5 * other) + (1 - icc) ** 0.5 * noise
    estimated -= estimated.mean(axis=2, keepdims=True)
    return {"slopes": (estimated * y).sum(axis=2) / (estimated**2).sum(axis=2)}


def test_slopes_have_the_law_of_plain_regressions(run):
    spec = {"design": {"fit": 0.4, "cnr": 1.5, "icc": 0.4, "n_xy": 4, "trials": 4}, "estimators": ["t_test"]}
    spec |= {"replicates": 30_000, "keep_replicates": True}
    ours, plain = (run(spec | {"model": model}).replicates for model in ("group_regression", plain_regressions))
    assert all(stats.ks_2samp(ours[column], plain[column]).pvalue > 1e-4 for column in ("estimate", "se", "p_value"))
    replayed = rhosim.replay(spec | {"model": "group_regression"})
    assert replayed.estimates["p_value"][0] == pytest.approx(stats.ttest_1samp(replayed.data["slopes"], 0).pvalue)


def test_tempered_is_no_worse_than_pearson_off_the_papers_grid_and_keeps_most_of_the_gain(run):
    design = {"rho": [0, -0.2, 0.4, 0.6, 0.75, -0.95], "n_xy": [15, 35, 70, 300], "n_x": [2, 30, 5000]}
    contrasts = run("anderson_tempered", changes={"design": design, "replicates": 400_000}).contrasts
    tempered, anderson = (contrasts.filter(estimator=name) for name in ("tempered", "anderson"))
    assert (tempered["rmse_diff"] - 3 * tempered["rmse_diff_mcse"]).max() <= 0
    strong = (tempered["rho"].abs() >= 0.7) & (tempered["n_xy"] >= 25)
    assert (tempered["rmse_diff"] / anderson["rmse_diff"]).filter(strong).min() > 0.7


def test_resampling_draws_rows_of_the_file_and_follows_its_edits(run, tmp_path):
    frame = pl.DataFrame(np.random.default_rng(1).gamma(2, size=(60, 3)).cumsum(axis=1), ["a", "b", "c"], orient="row")
    gappy = frame.with_columns(pl.when(pl.int_range(pl.len()) >= 10).then("c"))
    gappy.write_csv("people.csv")
    design = {"data": "people.csv", "x": "a", "y": "b", "n_xy": 500, "n_x": 50, "complete": [False, True]}
    spec = {"model": "resample", "design": design, "estimators": ["pearson", "pearson_plus_one", "anderson"]}
    summary = run(spec, "out", jobs=2).summary
    assert summary["truth"][::3].to_list() == pytest.approx(
        [np.corrcoef(f["a"], f["b"])[0, 1] for f in (frame, frame[10:])]
    )
    assert summary["bias"].abs().max() < 0.2 * summary["sd"].min()
    data = rhosim.replay("out", "complete=true").data
    assert set(zip(data["x"], data["y"], strict=True)) <= set(frame[10:, :2].rows()) and len(data["x_extra"]) == 50
    gappy.with_columns(-pl.col("b")).write_csv("people.csv")
    edited = run(spec, "out").summary
    assert_within_mcse(edited["mean"], -summary["mean"], 2**0.5 * summary["mean_mcse"])


def test_without_its_data_the_hcp_study_says_where_to_get_them(command):
    printed = command("run", "hcp_resampling")
    assert printed.status == 2 and "humanconnectome.org" in printed.err


def test_the_hcp_study_uses_the_complete_rows(run):
    complete = pl.read_csv(data_file("hcp"), infer_schema_length=None).drop_nulls()
    results = run("hcp_resampling", changes={"design.data": data_file("hcp"), "replicates": 500})
    assert len(complete) == 1018
    assert results.summary["truth"][0] == pytest.approx(
        np.corrcoef(complete["WM_Task_2bk_Acc"], complete["FS_Total_GM_Vol"])[0, 1]
    )


@rhosim.model(truth="rho", block=True)
def plain_hiring(rng, size, rho, n, selection_ratio, ryy):
    x, other, noise = rng.standard_normal((3, size, round(n / selection_ratio)))
    x = np.sort(x, axis=1)
    y = ryy**0.5 * (rho * x + (1 - rho**2) ** 0.5 * other) + (1 - ryy) ** 0.5 * noise
    return {"x": x[:, -n:], "y": y[:, -n:]}


@rhosim.estimator
def hiring_features(x, y):
    return {"lowest": x.min(), "mean": y.mean(), "sd": y.std(), "best": y[x.argmax()]}


def test_selection_has_the_law_of_hiring_the_top_applicants(run):
    spec = {
        "design": {"rho": 0.6, "n": 6, "selection_ratio": 0.3, "ryy": 0.7},
        "estimators": ["pearson", hiring_features],
    }
    spec |= {"replicates": 10_000, "keep_replicates": True}
    samples = (
        run(spec | {"model": model}).replicates.partition_by("estimator", "estimand")
        for model in ("selection", plain_hiring)
    )
    assert all(stats.ks_2samp(a["estimate"], b["estimate"]).pvalue > 1e-4 for a, b in zip(*samples, strict=True))


def test_in_large_studies_raju_is_unbiased_and_the_combination_has_its_posterior_variance(run):
    design = {"rho": 0.4, "n": 3000, "selection_ratio": 0.3, "ryy": 0.6, "rho_sd": 0.04}
    estimators = ["raju", "prior_only", "empirical_bayes"]
    summary = run({"model": "selection", "design": design, "estimators": estimators, "replicates": 4000}).summary
    assert_within_mcse(summary["bias"], 0, summary["bias_mcse"])
    assert_within_mcse(summary["coverage"], 0.95, summary["coverage_mcse"])
    local, _, combined = summary["mse"]
    assert_within_mcse(combined, 1 / (1 / local + 1 / 0.04**2), summary["mse_mcse"][2])


def exact_rejection(welch, difference, sd_a, n_a, n_b):
    """Given the two sample variances the difference in means is normal, so the chance is a double integral."""
    shares = (np.arange(300) + 0.5) / 300
    var_a, var_b = (
        sd_a**2 * stats.chi2.ppf(shares, n_a - 1)[:, None] / (n_a - 1),
        stats.chi2.ppf(shares, n_b - 1) / (n_b - 1),
    )
    df, variance = n_a + n_b - 2, ((n_a - 1) * var_a + (n_b - 1) * var_b) / (n_a + n_b - 2) * (1 / n_a + 1 / n_b)
    if welch:
        variance = var_a / n_a + var_b / n_b
        df = variance**2 / ((var_a / n_a) ** 2 / (n_a - 1) + (var_b / n_b) ** 2 / (n_b - 1))
    limit, law = stats.t.ppf(0.975, df) * variance**0.5, stats.norm(difference, (sd_a**2 / n_a + 1 / n_b) ** 0.5)
    return np.mean(law.sf(limit) + law.cdf(-limit))


def test_student_and_welch_match_their_exact_size_and_power(run):
    summary = run("student_welch", changes={"design.difference": [0, 1]}).summary
    cells = summary.select(pl.col("estimator") == "welch", "difference", "sd_a", "n_a", "n_b").rows()
    assert_within_mcse(summary["rejection"], [exact_rejection(*cell) for cell in cells], summary["rejection_mcse"])


def test_the_regression_matches_its_exact_variance_coverage_and_power(run):
    summary = run("regression_coefficients", changes={"design": {"n": 15, "overlap": 0.5}, "replicates": 4000}).summary
    slope = (1 / (15 - 4) / 0.75) ** 0.5  # from the mean of an inverse Wishart matrix
    assert_within_mcse(summary["sd"], [((1 + 2 / (15 - 4)) / 15) ** 0.5, slope, slope], summary["sd_mcse"])
    assert_within_mcse(summary["coverage"], 0.95, summary["coverage_mcse"])
    assert_within_mcse(summary["bias"], 0, summary["bias_mcse"])
    power = integrate.quad(
        lambda s: stats.chi2.pdf(s, 13) * stats.ncf.sf(stats.f.isf(0.05, 1, 12), 1, 12, 0.64 * 0.75 * s), 0, 100
    )[0]
    assert_within_mcse(summary["rejection"][1:], [0.05, power], summary["rejection_mcse"][1:])


def test_the_robustness_studies_are_right_where_the_normal_model_holds(run):
    changes = {"design.rho": 0.3, "replicates": 500, "estimators": ["pearson", "ml"]}
    ordinal = run("censored_robustness", changes=changes).summary.filter(data="ordinal", estimator="ml")
    assert_within_mcse(ordinal["coverage"], 0.95, ordinal["coverage_mcse"])
    changes = {"design.rho": 0.7, "design.n_x": 500, "design.population": {"normal": {"shape": "normal"}}}
    found = run("anderson_robustness", changes=changes).summary.filter(estimator="anderson")
    exact = reference("anderson_exact").filter(rho=0.7, n_xy=50, n_x=500)
    assert_within_mcse(found["rmse"], exact["anderson_ddof1_rmse"], found["rmse_mcse"])
