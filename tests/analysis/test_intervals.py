"""The first rows of `estimate`, and every row's p-value. Expected values: polycor and metafor (latent_r.csv), SciPy."""

import numpy as np
import polars as pl
import pytest
from helpers import data_file, reference, write
from scipy import integrate, optimize, stats
from statsmodels.stats.multitest import multipletests

import rhosim
from rhosim import estimate
from rhosim.estimators.censored.scores import normal_scale
from rhosim.experiments.methods.latent import latent, on_normal_scale
from rhosim.experiments.methods.trials import bayes, robust_bayes
from rhosim.experiments.registry import REGISTRY

FROM_R = dict(
    reference("latent_r").filter(pl.col("data").is_in(["ordinal_open", "studies_open"])).select("what", "value").rows()
)


def normal_pairs(seed, rho, n):
    return np.random.default_rng(seed).multivariate_normal([0, 0], [[1, rho], [rho, 1]], n).T


def test_ordinal_matches_polycor_and_holm_matches_statsmodels():
    found = estimate.ordinal(data_file("ordinal_open"), columns=list("abcd"))
    for row in found:
        assert row["estimate"] == pytest.approx(FROM_R[f"polychoric ML {row['x']} {row['y']}"], abs=0.004)
        assert row["se"] == pytest.approx(FROM_R[f"polychoric ML se {row['x']} {row['y']}"], abs=5e-4)
    few = estimate.ordinal(pl.read_csv(data_file("ordinal_open"))[:40], columns=list("abcd")).estimates
    assert few["p_holm"].to_list() == pytest.approx(multipletests(few["p_value"], method="holm")[1])


def test_ordinal_takes_words_in_a_given_order_and_empty_cells(command, tmp_path):
    x, y = [0, 0, 0, 1, 1, 2, 2, 2, 1, 0], [1, 1, 2, 2, 3, 3, 3, 2, 2, 1]
    words = ["None", "some, not all", "All"]
    pl.DataFrame({"x": [f" {words[level]}" for level in x], "y": y}).write_csv("words.csv")
    expected = estimate.ordinal(x, y)[0]
    assert expected["status"] == "ok" and 0 < expected["ci_low"] < expected["estimate"] < expected["ci_high"] < 1
    assert estimate.ordinal("words.csv", order=[word.upper() for word in words])[0] == expected
    printed = command("estimate", "ordinal", "words.csv", "--order", 'x=none,"some, not all",all')
    assert f"{expected['estimate']:.4f}" in printed.out
    assert "--order" in command("estimate", "ordinal", "words.csv").err
    assert "not in the order" in command("estimate", "ordinal", "words.csv", "--order", "none,all").err
    assert (
        command("estimate", "ordinal", write(tmp_path / "one.csv", "x,y\n1,1\n1,2\n1,3\n")).out.count("constant") == 1
    )


def test_the_polyserial_correlation_is_the_latent_one():
    x, y = normal_pairs(1, 0.6, 20_000)
    found = estimate.ordinal(np.exp(x), np.digitize(y, [-0.2, 1.3, 1.5]))[0]
    assert abs(found["estimate"] - 0.6) < 4 * found["se"] < 0.025


@pytest.mark.parametrize("seed", range(5))
def test_no_monotone_change_of_a_column_moves_latent(seed):
    rng = np.random.default_rng(seed)
    x, y = normal_pairs(seed, -0.8, 120)
    limits, kinds = rng.choice([-0.7, 0.1], 120), rng.integers(0, 3, 120)
    low = np.select([x < limits, x > 1, kinds == 0], [-np.inf, 1, np.floor(2 * x) / 2], x)
    high = np.select([x < limits, x > 1, kinds == 0], [limits, np.inf, np.floor(2 * x) / 2 + 0.5], x)
    plain = estimate.censored(y=y, bounds={"x": (low, high)})["latent"]
    changed = estimate.censored(y=np.exp(3 * y), bounds={"x": (low**3, high**3)})["latent"]
    assert changed == pytest.approx(plain) and abs(plain["estimate"] + 0.8) < 4 * plain["se"]


@pytest.mark.parametrize("side", [-1, 1])
def test_limits_that_differ_by_row_get_kaplan_and_meiers_shares(side):
    rng = np.random.default_rng(2)
    times, limits = rng.normal(size=30), rng.choice([-0.5, 0.3, 0.8], 30)
    is_censored, recorded = times > limits, np.minimum(times, limits)
    below = stats.ecdf(stats.CensoredData.right_censored(recorded, is_censored)).cdf.evaluate(recorded[is_censored])
    low, high = recorded, np.where(is_censored, np.inf, recorded)
    scaled = normal_scale(low, high)[0] if side == 1 else -normal_scale(-high, -low)[1]
    assert stats.norm.cdf(scaled[is_censored]) == pytest.approx(below)


def test_overlapping_intervals_get_turnbulls_shares():
    """The likelihood is a² b (a + b) (b + c)² c, for the masses of three cells."""
    low, high = np.array([[0, 1], [0, 1], [1, 2], [0, 2], [1, 3], [1, 3], [2, 3]], float).T

    def minus_log_likelihood(logits):
        a, b, c = np.exp([0, *logits]) / np.exp([0, *logits]).sum()
        return -np.log(a**2 * b * (a + b) * (b + c) ** 2 * c)

    masses = np.exp([0, *optimize.minimize(minus_log_likelihood, [0, 0], tol=1e-9).x])
    assert stats.norm.cdf(normal_scale(low, high)[1][[0, 2]]) == pytest.approx(masses.cumsum()[:2] / masses.sum(), 1e-5)


def test_a_few_ranks_that_agree_are_no_proof():
    found = estimate.censored([1, 2, 3, 5, 9], [0.1, 0.5, 0.6, 2, 2.2])["latent"]
    assert found["status"] == "ok" and found["ci_low"] < 0.8 and found["p_value"] > 1e-3


def test_meta_matches_metafor(tmp_path):
    found = estimate.meta(data_file("studies_open"))
    names = {"estimate": "reml", "ci_low": "knapp-hartung low", "ci_high": "knapp-hartung high", "q": "Q", "i2": "I2"}
    names |= {"p_value": "knapp-hartung p", "prediction_low": "prediction low", "prediction_high": "prediction high"}
    assert [found["reml"][name] for name in names] == pytest.approx([FROM_R[name] for name in names.values()], 1e-3)
    assert found["hunter_schmidt"]["se"] == pytest.approx(FROM_R["hunter-schmidt se"], 1e-6)


def test_the_forest_plot_has_the_studies_labels_as_text(tmp_path):
    found = estimate.meta(
        {"Study": ["cost $5 to $6", None, "<b>"], "r": [0.1, 0.3, 0.2], "n": [50, 80, 40]}, blank_names="alone"
    )
    assert found.table("forest")["study"].to_list()[::2] == ["cost $5 to $6", "<b>"]
    estimate.plot(found, tmp_path / "forest.svg")
    assert "cost $5 to $6" in (tmp_path / "forest.svg").read_text().replace("\\", "")


def test_the_posterior_of_meta_matches_direct_integration():
    r, n = np.array([0.1, 0.45, 0.3, 0.05]), np.array([30, 40, 60, 2000])
    found = estimate.meta(r, n)["posterior"]
    means, taus = np.linspace(-2, 2, 4001)[:, None], np.linspace(0, 1.5, 601)
    joint = stats.norm.pdf(taus, 0, 0.2)
    for z, size in zip(np.arctanh(r), n, strict=True):
        joint = joint * stats.norm.pdf(z, means, np.sqrt(taus**2 + 1 / (size - 3)))
    below = integrate.cumulative_trapezoid(integrate.trapezoid(joint), initial=0)
    expected = np.tanh(np.interp([0.5, 0.025, 0.975], below / below[-1], means[:, 0]))
    assert [found[name] for name in ("estimate", "ci_low", "ci_high")] == pytest.approx(expected, abs=1e-4)
    assert found["tau2"] == pytest.approx(
        integrate.trapezoid(joint * taus**2).sum() / integrate.trapezoid(joint).sum(), 1e-3
    )


@pytest.mark.parametrize(("r", "n", "prior_sd"), [(0.15, 75, 0.15), (0.5, 40, 0.3), (0.3, 2000, 0.002)])
def test_the_posterior_of_a_validity_matches_the_noncentral_t(r, n, prior_sd):
    found = estimate.validity(r, n, 0.75, 0.7, 0.45, prior_sd)[0]
    restricted = np.linspace(-0.5, 0.8, 20_001)
    rho = restricted / 0.7 / np.sqrt(0.75 + (1 / 0.7**2 - 1) * restricted**2)  # Raju et al. (1991)
    near = abs(rho - found["estimate"]) < 6 * found["se"]
    restricted, rho = restricted[near], rho[near]
    t, noncentrality = r * np.sqrt((n - 2) / (1 - r**2)), restricted * np.sqrt((n - 1) / (1 - restricted**2))
    density = stats.nct.pdf(t, n - 2, noncentrality) * stats.norm.pdf(rho, 0.45, prior_sd)
    below = integrate.cumulative_trapezoid(density, rho, initial=0)
    expected = np.interp([0.025, 0.975], below / below[-1], rho)
    assert [found["ci_low"], found["ci_high"]] == pytest.approx(expected, abs=0.2 * found["se"])


def test_few_studies_hand_on_a_prior_with_heavy_tails():
    prior = estimate.meta([0.5, 0.52, 0.48], [2000, 2000, 2000])
    as_normal = estimate.validity(0.0, 300, prior_mean=prior[0]["prior_mean"], prior_sd=prior[0]["prior_sd"])
    assert estimate.validity(0.0, 300, prior=prior)[0]["estimate"] < as_normal[0]["estimate"] - 0.05


def test_each_column_of_a_wide_file_has_its_own_mean():
    """Expected value: the moments of a two-way analysis of variance, which are REML's for complete data."""
    rng = np.random.default_rng(3)
    scores = normal_pairs(3, 0.55, 100)[:, :, None] + rng.normal(size=(2, 100, 3))
    residuals = (
        scores - scores.mean(1, keepdims=True) - scores.mean(2, keepdims=True) + scores.mean((1, 2), keepdims=True)
    )
    true = np.cov(scores.mean(axis=2)) - np.diag((residuals**2).sum(axis=(1, 2)) / (99 * 2) / 3)

    def fitted(values):
        frame = pl.DataFrame(np.hstack(values), list("abcdef"))
        return estimate.trials(frame, x=list("abc"), y=list("def"))["reml"]["estimate"]

    offsets = np.array([0, 2, 50])
    assert fitted(scores + offsets) == pytest.approx(true[0, 1] / np.sqrt(true[0, 0] * true[1, 1]))
    scores[rng.random(scores.shape) < 0.2] = np.nan
    assert fitted(scores + offsets) == pytest.approx(fitted(scores), abs=1e-6)


def analyses(seed):
    rng = np.random.default_rng(seed)
    x, y = normal_pairs(seed, 0.3, 40)
    subject, measure = np.divmod(np.arange(400) % 80, 2)
    value = np.column_stack([x, y])[subject, measure] + rng.normal(size=400)
    return {
        "censored": ((np.maximum(x, -0.2), y), {"floor": {"x": -0.2}}),
        "ordinal": ((x.round(), y.round()), {}),
        "missing": ((x, np.where(np.arange(40) < 15, y, np.nan)), {}),
        "trials": ((subject, measure, value), {}),
        "validity": ((rng.uniform(0.05, 0.25), 60, 0.8, 0.7, 0.1, 0.2), {}),
        "meta": ((np.tanh(0.1 + 0.15 * x[:6]), rng.integers(30, 200, 6)), {}),
    }


@pytest.mark.parametrize("kind", analyses(0))
@pytest.mark.parametrize("seed", range(3))
def test_the_interval_at_a_level_of_one_less_p_ends_at_zero(kind, seed):
    data, options = analyses(seed)[kind]
    with_intervals = [row for row in getattr(estimate, kind)(*data, **options) if row["ci_low"] is not None]
    assert with_intervals
    for row in with_intervals:
        again = getattr(estimate, kind)(*data, **options, level=1 - row["p_value"])[row["estimator"]]
        assert min(abs(again["ci_low"]), abs(again["ci_high"])) < 0.02 * row["se"], row["estimator"]


def test_the_coverage_study_simulates_the_first_rows_and_they_cover():
    cell = "rho=0.6,data=missing (8 pairs)"
    replayed = rhosim.replay("coverage", cell, 3)
    x, y = (np.nan_to_num(replayed.data["data"][name], neginf=np.nan) for name in ("x_low", "y_low"))
    assert estimate.missing(x, y)[0]["ci_low"] == pytest.approx(replayed.estimates["ci_low"][0])
    hard = {
        "lognormal": {"kind": "censored", "n": 150, "shape": "skewed"},
        "few pairs": {"kind": "missing", "n": 8},
        "few hired": {"kind": "validity", "n": 40},
    }
    summary = rhosim.run(
        "coverage", set={"design": {"rho": -0.8, "data": hard}}, replicates=600, jobs=1, figures=False
    ).summary
    assert (summary["coverage_all"] + 2 * summary["coverage_all_mcse"] > 0.93).all()


@pytest.mark.parametrize(("rho", "limit"), [(-0.95, -0.25), (0.98, -9)])
def test_latent_covers_where_its_estimated_scale_matters(rho, limit):
    sets = []
    for seed in range(600):
        bounds = [(np.where(one < limit, -np.inf, one), np.maximum(one, limit)) for one in normal_pairs(seed, rho, 150)]
        sets.append(dict(zip(["x_low", "x_high", "y_low", "y_high"], [*bounds[0], *bounds[1]], strict=True)))
    found = REGISTRY.data_set(sets).apply_to_each(latent, null_value=rho)
    covered = [one.ci_low < rho < one.ci_high for one in found]
    assert abs(np.mean(covered) - 0.95) < 3 * (0.95 * 0.05 / 600) ** 0.5
    assert covered == [one.p_value > 0.05 for one in found]


@pytest.mark.parametrize("seed", range(4))
def test_a_table_has_the_likelihood_of_its_rows(seed):
    rng = np.random.default_rng(seed)
    scaled = []
    for values in normal_pairs(seed, [0.3, -0.97, 0.9, 0][seed], 900):
        level, gaps = np.digitize(values, [-2.2, -0.8, 0, 1.1][seed:]).astype(float), rng.random(900) < 0.1
        scaled.append(on_normal_scale(np.where(gaps, -np.inf, level), np.where(gaps, np.inf, level)))
    assert all(one.levels for one in scaled)
    as_table, as_rows = (
        latent(None, None, None, None, *given, 1.96, 0.0)
        for given in (scaled, [one._replace(levels=None) for one in scaled])
    )
    assert as_table[:5] == pytest.approx(as_rows[:5], rel=1e-4, abs=1e-6)


def test_the_interval_of_trials_widens_for_heavy_tails_and_only_then():
    rng, subject, measure = np.random.default_rng(0), np.repeat(np.arange(200), 8), np.tile([0, 1], 800)
    for df in (1e6, 5):
        true = rng.normal(size=(300, 200, 2)) * np.sqrt(df / rng.chisquare(df, (300, 200, 1)))
        values = true[:, subject, measure] + rng.normal(size=(300, 1600))
        data = REGISTRY.data_set([{"subject": subject, "measure": measure, "value": one} for one in values])
        plain, robust = data.apply_to_each(bayes), data.apply_to_each(robust_bayes)
        covered = [one.ci_low < 0 < one.ci_high for one in robust]
        assert covered == [one.p_value > 0.05 for one in robust]
        assert abs(np.mean(covered) - 0.95) < 3 * (0.95 * 0.05 / 300) ** 0.5
        assert (np.mean([first == second for first, second in zip(plain, robust, strict=True)]) > 0.75) == (df > 5)
