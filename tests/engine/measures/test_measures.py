"""Expected values: the definitions of Morris, White & Crowther (2019) in NumPy, and the spread over seeds."""

import numpy as np
import polars as pl
import pytest
from helpers import reference

import rhosim
from rhosim.engine.measures.table import CONTRAST_MEASURES, MEASURES

SUMMARY_MEASURES = [name for name in MEASURES if name not in CONTRAST_MEASURES]


@rhosim.model(truth="mu", block=200)
def skewed_means(rng, size, mu: float, copy: int = 0):
    return {"sample": mu + rng.gamma(3, size=(size, 6)) - 3}


@rhosim.model(block=200)
def varying_truth(rng, size, mu: float, copy: int = 0):
    truth = mu + rng.uniform(size=size)
    return {"sample": truth[:, None] + rng.gamma(3, size=(size, 6)) - 3, "truth": truth}


@rhosim.estimator(block=True)
def average(sample):
    estimate, se = sample.mean(axis=1), sample.std(axis=1, ddof=1) / 6**0.5
    return rhosim.Estimate(estimate, se, estimate - 2 * se, estimate + 2 * se)


@rhosim.estimator(block=True)
def patchy_median(sample, mu):
    estimate = np.where(sample[:, 0] > mu + 2, np.nan, np.median(sample, axis=1))
    low = np.where(sample[:, 1] > mu + 2, np.nan, estimate - 1)
    return rhosim.Estimate(estimate, np.ptp(sample, axis=1) / 6, low, estimate + abs(sample[:, 2] - mu))


def study(model, **changes):
    estimators = {"estimators": [average, patchy_median], "baseline": "average", "keep_replicates": True}
    return {"model": model, "replicates": 1100, "design": {"mu": 1.0}, **estimators, **changes}


@pytest.mark.parametrize("model", [skewed_means, varying_truth])
@pytest.mark.parametrize("mu", [1.0, -1e8])
def test_measures_equal_their_definitions(run, model, mu):
    results = run(study(model, design={"mu": mu}))
    baseline, own = results.replicates.partition_by("estimator")
    both = own["estimate"].is_not_null()
    estimate, truth, se, low, high = (
        own.filter(both).select("estimate", "truth", "se", "ci_low", "ci_high").to_numpy().T
    )
    error, other, given = estimate - truth, baseline.filter(both)["estimate"].to_numpy() - truth, np.isfinite(low)
    covers, n = (low <= truth) & (truth <= high), len(estimate)
    expected = {
        "replicates": 1100,
        "failed": 1100 - n,
        "mean": estimate.mean(),
        "bias": error.mean(),
        "bias_mcse": error.std(ddof=1) / n**0.5,
        "relative_bias": (error / truth).mean(),
        "sd": estimate.std(ddof=1),
        "mse": (error**2).mean(),
        "mse_mcse": (error**2).std(ddof=1) / n**0.5,
        "rmse": (error**2).mean() ** 0.5,
        "rmse_mcse": (error**2).std(ddof=1) / n**0.5 / 2 / (error**2).mean() ** 0.5,
        "min": estimate.min(),
        "max": estimate.max(),
        "model_se": (se**2).mean() ** 0.5,
        "model_se_error": (se**2).mean() ** 0.5 / error.std(ddof=1) - 1,
        "intervals": given.sum(),
        "coverage": covers[given].mean(),
        "coverage_all": covers.sum() / 1100,
        "coverage_unbiased": ((low <= estimate.mean()) & (estimate.mean() <= high))[given].mean(),
        "width": (high - low)[given].mean(),
        "rejection": ((low > 0) | (high < 0))[given].mean(),
    }
    tolerance = 1e-11 if mu == 1 else 1e-5
    assert results.summary.select(*expected).row(1, named=True) == pytest.approx(expected, rel=tolerance)
    expected = {
        "replicates": n,
        "mean_diff": (error - other).mean(),
        "mse_diff": (error**2 - other**2).mean(),
        "mse_diff_mcse": (error**2 - other**2).std(ddof=1) / n**0.5,
        "rmse_diff": (error**2).mean() ** 0.5 - (other**2).mean() ** 0.5,
        "relative_precision": other.var() / error.var() - 1,
    }
    assert results.contrasts.select(*expected).row(1, named=True) == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("model", [skewed_means, varying_truth])
def test_each_mcse_is_the_spread_over_independent_runs(run, model):
    copies = 800
    results = run(study(model, replicates=1000, design={"mu": 1.0, "copy": range(copies)}))
    for table, measures in ((results.summary, SUMMARY_MEASURES), (results.contrasts, CONTRAST_MEASURES)):
        runs = table.filter(pl.col("estimator") == "patchy_median")
        for measure in measures:
            ratio = runs[measure].std() / (runs[f"{measure}_mcse"] ** 2).mean() ** 0.5
            assert abs(ratio - 1) < 4.5 / (2 * copies) ** 0.5, measure


def test_one_replicate_has_no_spread_and_no_mcse(run):
    row = run(study(skewed_means, replicates=1)).summary.row(0, named=True)
    assert row["mean"] == row["min"] == row["max"]
    assert row["sd"] is row["bias_mcse"] is row["rmse_mcse"] is None


@rhosim.model(truth="mu", block=2000)
def uniform_sample(size, mu):
    """The very samples that rsimsum.csv was computed from."""
    key = np.array([14761262005728900775, 2996651171738944608], np.uint64)
    rngs = (np.random.Generator(np.random.Philox(key=key, counter=[0, 0, i, 0])) for i in range(size))
    return {"x": mu + np.array([rng.random(9) for rng in rngs]) - 0.5}


@rhosim.estimator
def scaled_mean(x, shrink: float = 1.0, first: int = 9):
    estimate, se = shrink * x[:first].mean(), x[:first].std(ddof=1) / first**0.5
    return rhosim.Estimate(estimate, se, estimate - 1.959963984540054 * se, estimate + 1.959963984540054 * se)


def test_measures_match_rsimsum(run):
    """rsimsum.csv. Three of its MCSEs assume normal estimates, which these are only roughly."""
    estimators = {"scaled_mean": None, "other": {"use": scaled_mean, "shrink": 0.8, "first": 5}}
    results = run(
        study(uniform_sample, design={"mu": 0.3}, replicates=2000, estimators=estimators, baseline="scaled_mean")
    )
    ours = results.summary.row(1, named=True) | results.contrasts.row(1, named=True)
    for measure, value, mcse in reference("rsimsum").rows():
        assumes_normality = measure in ("sd", "model_se_error", "relative_precision")
        assert ours[measure] == pytest.approx(value, rel=1e-10)
        assert ours[f"{measure}_mcse"] == pytest.approx(mcse, rel=0.15 if assumes_normality else 1e-10)
