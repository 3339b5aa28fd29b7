"""The measures that a spec asks for, as functions of arrays."""

import numpy as np
import pytest
from helpers import assert_within_mcse
from scipy import stats

from rhosim.engine.measures.asked import built_in
from rhosim.engine.measures.asked.definitions import with_resampled_error

COUNT, SEEDS, ALPHA = 1000, 400, 0.2
CUT = stats.chi2.ppf(0.9, 1)
# Of three independent tests, two are of true nulls, and the other has power 0.5.
IS_NULL, RATES = np.array([1.0, 1.0, 0.0]), np.array([ALPHA, ALPHA, 0.5])
FALSE_DISCOVERY = 2 * ALPHA * (1 - ALPHA) * (1 + 1 / 2) / 2 + ALPHA**2 * (1 + 2 / 3) / 2


def across(measure, **options):
    return lambda rng: measure(rng.random((COUNT, 3)) < RATES, **options)


EXACT = {  # from the distributions, by SciPy or in closed form
    "median_bias": (lambda rng: built_in.median_bias(rng.exponential(size=COUNT), 1.0), np.log(2) - 1),
    "mae": (lambda rng: built_in.mae(rng.normal(3, 2, COUNT), 3.0), stats.halfnorm.mean(scale=2)),
    "quantile": (lambda rng: built_in.quantile(rng.gamma(2, size=COUNT), 0.9), stats.gamma.ppf(0.9, 2)),
    "trimmed_rmse": (
        lambda rng: built_in.trimmed_rmse(rng.normal(3, 1, COUNT), 3.0, 0.1),
        stats.truncnorm.std(-np.sqrt(CUT), np.sqrt(CUT)),
    ),
    "rejection": (lambda rng: built_in.rejection(rng.beta(0.5, 1, COUNT), 0.01), stats.beta.cdf(0.01, 0.5, 1)),
    "familywise_error": (across(built_in.familywise_error, is_null=IS_NULL), 1 - (1 - ALPHA) ** 2),
    "false_discovery": (across(built_in.false_discovery, is_null=IS_NULL), FALSE_DISCOVERY),
    "selection": (across(built_in.selection, own=2), 0.5),
}


def assert_describe_the_spread(values, mcses):
    """The SD of n normal values has a relative standard error of 1 / √(2(n - 1))."""
    spread = np.std(values, ddof=1)
    assert_within_mcse(np.sqrt(np.mean(np.square(mcses))), spread, spread / np.sqrt(2 * (len(values) - 1)))


@pytest.mark.parametrize("name", EXACT)
def test_a_measure_has_its_exact_value_and_the_spread_over_seeds_as_its_mcse(name):
    measured, exact = EXACT[name]
    values, mcses = np.transpose([measured(np.random.default_rng(seed)) for seed in range(SEEDS)])
    assert_within_mcse(values.mean(), exact, values.std() / np.sqrt(SEEDS))
    assert_describe_the_spread(values, mcses)


@pytest.mark.parametrize("count", [200, 40_000], ids=["bootstrap", "sections"])
def test_the_mcse_of_a_users_measure_is_the_spread_over_seeds(count):
    def ratio(estimate, se):
        return estimate.sum() / se.sum()

    found = []
    for rng in map(np.random.default_rng, range(120)):
        se = 1 + rng.random(count)
        found.append(with_resampled_error(ratio, {"estimate": se + 0.1 * rng.random(count), "se": se}, count))
    assert_describe_the_spread(*np.transpose(found))


def test_a_count_of_many_replicates_has_the_binomial_error():
    estimates = np.random.default_rng(0).normal(size=40_000)
    _, mcse = with_resampled_error(lambda estimate: np.sum(estimate > 0), {"estimate": estimates}, 40_000)
    exact = stats.binom.std(40_000, 0.5)
    assert_within_mcse(mcse, exact, exact / np.sqrt(2 * 199))  # of 200 resamples


def test_a_p_value_equal_to_alpha_rejects_and_an_absent_one_does_not_count():
    assert built_in.rejection(np.array([0.01, 0.5, np.nan, 0.011, 0.0]), 0.01)[0] == 0.5


@pytest.mark.parametrize("measure", [built_in.familywise_error, built_in.false_discovery])
def test_no_false_selection_is_claimed_where_the_truth_is_unknown(measure):
    assert np.isnan(measure(np.zeros((10, 2), bool), np.full((10, 2), np.nan))).all()
