"""Expected values: Haines's post, lme4 and nlme (trials_r.csv), brms (trials_brms.csv), and dense matrix algebra."""

import numpy as np
import polars as pl
import pytest
from helpers import assert_within_mcse, data_file, reference
from scipy import optimize, special, stats

from rhosim.engine.steps.draws.streams import Draws
from rhosim.estimators.trials import scores as trials_scores
from rhosim.estimators.trials.data import people_of
from rhosim.experiments.methods import trials
from rhosim.experiments.models.trials import draw_summary
from rhosim.experiments.registry import REGISTRY


def summary(name):
    return trials.summarise_trials(
        trials.people_of_trials(*pl.read_csv(data_file(name)).select("subject", "measure", "value"))
    )[None]


def drawn(count, rho=0.7, subjects=50, per_person=10, sd_pop=2.0, sd_obs=6.0):
    return draw_summary(Draws("test", 0, count), rho, subjects, per_person, 5, 3, sd_pop, sd_pop, sd_obs, sd_obs)


def unbalanced_rows(seed, people=25):
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 5, (people, 2))
    person, measure = np.divmod(np.repeat(np.arange(2 * people), counts.ravel()), 2)
    true = rng.multivariate_normal([5, -2], [[1, 1], [1, 4]], people)
    return person, measure, true[person, measure] + rng.normal(size=len(person)) * (1 + measure)


def test_the_posts_table_and_shrinkage_matrix():
    post = summary("trials_post")
    found = [trials.trials_pearson(post, 0.95), trials.univariate_shrinkage(post), trials.spearman_correction(post)]
    found += [trials.mv_shrinkage(post), trials.trials_reml(post, 0.95, "common")]
    assert [round(one.estimate[0], 3) for one in found] == [0.437, 0.437, 0.730, 0.730, 0.729]
    bayes = trials.bayes(post, 0.95, "common", "smoothed_mode", 10)
    assert np.round([bayes.estimate, bayes.ci_low, bayes.ci_high], 2).ravel().tolist() == [0.74, 0.28, 0.96]
    assert trials_scores.shrinkage_matrix(post[0]).round(3).tolist() == [[0.462, 0.229], [0.203, 0.546]]


@pytest.mark.parametrize("expected", reference("trials_r").rows(named=True), ids=lambda row: row["data"])
def test_reml_matches_lme4_and_nlme(expected):
    data = summary(expected["data"])
    assert trials.trials_pearson(data, 0.95).estimate[0] == pytest.approx(expected["pearson"], abs=1e-7)
    for residuals, column in (("common", "lme4_common_residual"), ("own", "nlme_own_residuals")):
        if expected[column] is not None:
            found = trials.trials_reml(data, 0.95, residuals)
            assert found.estimate[0] == pytest.approx(expected[column], abs=1e-4)
            assert (found.status is not None and found.status[0] == "boundary") == (expected[column] == 1)


@pytest.mark.parametrize("expected", reference("trials_brms").rows(named=True), ids=lambda row: row["data"])
def test_the_posterior_matches_brms(expected):
    found = trials.bayes(summary(expected["data"]), 0.95, "common", "mean", 10)
    assert_within_mcse(found.estimate, expected["mean"], expected["mean_mcse"], 3)
    assert_within_mcse(found.ci_low, expected["q025"], expected["q025_mcse"], 3)


def dense_fit(logs_and_z, person, measure, values):
    """The restricted log-likelihood and the best predictions, from the covariance matrix of all the trials."""
    tau, sd, rho = np.exp(logs_and_z[:2]), np.exp(logs_and_z[2:4]), np.tanh(logs_and_z[4])
    true = np.outer(tau, tau) * [[1, rho], [rho, 1]]
    covariance = (person[:, None] == person) * true[measure][:, measure] + np.diag(sd[measure] ** 2)
    design, inverse = np.eye(2)[measure], np.linalg.inv(covariance)
    information = design.T @ inverse @ design
    means = np.linalg.solve(information, design.T @ inverse @ values)
    weighted = inverse @ (values - means[measure])
    value = (
        -(np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1] + (values - means[measure]) @ weighted)
        / 2
    )
    return value, means + (np.arange(person.max() + 1)[:, None] == person) @ (true[measure] * weighted[:, None])


@pytest.mark.parametrize("seed", [1, 2])
def test_reml_its_interval_and_scores_on_unbalanced_data_match_dense_algebra(seed):
    rows = unbalanced_rows(seed)
    found = trials.trials_reml(trials.summarise_trials(trials.people_of_trials(*rows))[None], 0.8)
    best = optimize.minimize(lambda p: -dense_fit(p, *rows)[0], np.zeros(5), jac="3-point")
    assert found.estimate[0] == pytest.approx(np.tanh(best.x[4]), abs=1e-5)
    np.testing.assert_allclose(
        trials_scores.reml_scores(people_of(*rows), False), dense_fit(best.x, *rows)[1], atol=1e-4
    )
    for end in np.arctanh(np.clip([found.ci_low[0], found.ci_high[0]], -1 + 1e-12, 1 - 1e-12)):
        ratio = 2 * (optimize.minimize(lambda p, end=end: -dense_fit([*p, end], *rows)[0], best.x[:4]).fun - best.fun)
        assert ratio == pytest.approx(stats.chi2.ppf(0.8, 1), abs=1e-3) or (
            abs(end) > 10 and ratio < stats.chi2.ppf(0.8, 1)
        )


@pytest.mark.parametrize("residuals", ["own", "common"])
@pytest.mark.parametrize(("subjects", "per_person"), [(5, 2), (50, 3), (50, 10), (10**6, 50)])
def test_the_search_agrees_with_the_closed_form(residuals, subjects, per_person):
    balanced = drawn(300, subjects=subjects, per_person=per_person)
    padded = np.concatenate([balanced, balanced[:, 1:] * [1, 1, 0, 0, 0, 0, 0, 0]], axis=1)  # a second group, of no one
    closed, searched = trials.trials_reml(balanced, 0.95, residuals), trials.trials_reml(padded, 0.95, residuals)
    known = np.isfinite(closed.estimate)
    # Where the likelihood at ±1 is within 1e-6 of its top, the search reports the boundary, or nothing if that is both.
    tied = ((closed.ci_low == -1) | (closed.ci_high == 1)) & ~(abs(searched.estimate) < 1)
    differs = known & ~(abs(searched.estimate - closed.estimate) < 1e-5)
    assert not (differs & ~tied).any() and differs.mean() <= 0.01
    assert np.all(((closed.ci_low <= closed.estimate) & (closed.estimate <= closed.ci_high))[known])


def slow_posterior(data, rhos, taus, sds):
    """The density of ρ under the post's priors, summed on an even grid of τ1, τ2 and the common σ."""
    (within_1, within_2, *_), (per_person, _, people, m1, m2, s11, s22, s12) = data
    tau_1, tau_2, sd = np.meshgrid(taus, taus, sds, indexing="ij", sparse=True)
    v1, v2, logs = tau_1**2 + sd**2 / per_person, tau_2**2 + sd**2 / per_person, []
    rest = (
        -(tau_1**2 + tau_2**2 + sd**2) / 200
        - 2 * people * (per_person - 1) * np.log(sd)
        - (within_1 + within_2) / 2 / sd**2
    )

    def log_normal(a, b, c, count, xx, yy, xy):
        determinant = a * b - c * c
        return -(count * np.log(determinant) + (b * xx + a * yy - 2 * c * xy) / determinant) / 2

    for rho in rhos:
        shared = rho * tau_1 * tau_2
        of_means = log_normal(v1 / people + 100, v2 / people + 100, shared / people, 1, m1 * m1, m2 * m2, m1 * m2)
        logs.append(special.logsumexp(rest + of_means + log_normal(v1, v2, shared, people - 1, s11, s22, s12)))
    return special.softmax(logs)


@pytest.mark.parametrize(
    ("settings", "lowest", "taus", "sds"),
    [
        ({}, -1, (0, 5), (5.2, 6.8)),
        ({"per_person": 2}, -1, (0, 7), (4, 8.5)),
        ({"subjects": 8, "per_person": 4}, -1, (0, 18), (3, 10)),
        ({"rho": 1, "sd_obs": 0.6}, 0.97, (1, 4), (0.52, 0.68)),
        ({"subjects": 200}, -1, (0, 3.5), (5.6, 6.4)),
    ],
    ids=["the post's", "two trials", "eight people", "piled up at 1", "where the narrow rule takes over"],
)
def test_the_posterior_matches_an_even_grid(settings, lowest, taus, sds):
    def midpoints(ends, count):
        return np.linspace(*ends, 2 * count + 1)[1::2]

    data, rhos = drawn(2, **settings), midpoints((lowest, 1), 200)
    found = trials.bayes(data, 0.9, "common", "mean", 10)
    for i in range(2):
        masses = slow_posterior(data[i], rhos, midpoints(taus, 100 if lowest > 0 else 40), midpoints(sds, 16))
        ends = np.interp([0.05, 0.95], np.cumsum([0, *masses]), np.linspace(lowest, 1, 201))
        assert [found.estimate[i], found.ci_low[i], found.ci_high[i]] == pytest.approx(
            [masses @ rhos, *ends], abs=0.015 * found.se[i]
        )


def test_a_very_narrow_posterior_is_the_normal_approximation():
    data = drawn(3, subjects=10**8)
    bayes, reml = trials.bayes(data, 0.95), trials.trials_reml(data, 0.95)
    np.testing.assert_allclose(bayes[:4], reml[:4], atol=0.01 * reml.se.min())


@pytest.mark.parametrize(("residuals", "subjects", "per_person"), [("common", 30, 5), ("own", 12, 3), ("own", 200, 20)])
def test_simulation_based_calibration(residuals, subjects, per_person):
    """With parameters drawn from the prior, central intervals cover at their level (Talts et al., 2018)."""
    rng, rhos, data = np.random.default_rng(1), [], []
    for block in range(600 if residuals == "common" else 300):
        means, sds = rng.normal(0, 10, 2), abs(rng.normal(0, 10, 4))
        sds[3] = sds[2] if residuals == "common" else sds[3]
        rhos.append(rng.uniform(-1, 1))
        data.append(draw_summary(Draws("calibration", block, 1), rhos[-1], subjects, per_person, *means, *sds)[0])
    shares = []  # of the posterior below the truth, which the p-value against it gives
    for one, rho in zip(data, rhos, strict=True):
        found = trials.bayes(one[None], 0.9, residuals, "median", 10, null_value=rho)
        shares.append(found.p_value[0] / 2 if rho < found.estimate[0] else 1 - found.p_value[0] / 2)
        is_covered, tail = found.ci_low[0] < rho < found.ci_high[0], found.p_value[0]
        assert is_covered == (tail > 0.1) or abs(tail - 0.1) < 0.002
    counts, _ = np.histogram(shares, [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
    assert counts.sum() == len(rhos)
    assert stats.chisquare(counts, len(rhos) * np.diff([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])).pvalue > 1e-3


def test_by_default_nothing_depends_on_units_or_row_order():
    person, measure, values = unbalanced_rows(3)
    order = np.random.default_rng(0).permutation(len(values))
    changed = (100 - person)[order], measure[order], np.where(measure, 1e9 - 1e6 * values, 1e-7 * values)[order]
    named = (
        dict(zip(("subject", "measure", "value"), rows, strict=True)) for rows in ((person, measure, values), changed)
    )
    first, second = map(REGISTRY.data_set, named)
    estimators = [step.function for step in REGISTRY.estimators.values() if "trial_summary" in step.arguments]
    assert len(estimators) == 7
    for estimator in estimators:
        assert first.apply(estimator).estimate == pytest.approx(-second.apply(estimator).estimate, abs=2e-4)


def test_single_trials_cannot_tell_true_scores_from_error():
    data = drawn(2, per_person=1)
    for found in (
        trials.trials_reml(data, 0.95),
        trials.bayes(data, 0.95),
        trials.mv_shrinkage(data),
        trials.spearman_correction(data),
    ):
        assert np.isnan(found.estimate).all() and set(found.status) == {"not_identified"}


def test_with_many_people_all_multivariate_scores_agree():
    people = people_of(*unbalanced_rows(4, 3000))
    reml = trials_scores.reml_scores(people, False)
    assert abs(trials_scores.bayes_scores(people, False, 0.0) - reml).max() < 0.01
    assert abs(trials_scores.moment_scores(people, True) - reml).mean() < 0.05
