"""Expected values: Gauss-Hermite quadrature (anderson_exact.csv), and plain row sampling."""

import numpy as np
import polars as pl
import pytest
from helpers import assert_within_mcse, reference
from scipy import stats

import rhosim
from rhosim.experiments.papers.halpern.claims import relative_change

LABELS = {
    "pearson": "pearson",
    "pearson_plus_one": "pearson_plus_one",
    "anderson": "anderson_ddof1",
    "anderson_ml": "anderson_ddof0",
}


def test_the_whole_grid_matches_quadrature(run):
    results, exact = run("anderson_grid"), reference("anderson_exact")
    for label, name in LABELS.items():
        found = results.summary.filter(estimator=label).join(exact, on=["rho", "n_xy", "n_x"])
        assert len(found) == 175 and set(found["replicates"]) == {1_000_000}
        for measure in ("bias", "rmse"):
            assert_within_mcse(found[measure], found[f"{name}_{measure}"], found[f"{measure}_mcse"])
    contrasts = (results.contrasts.filter(estimator=label) for label in ("anderson", "pearson_plus_one"))
    ratios = relative_change(*contrasts, results.columns).join(exact, on=["rho", "n_xy", "n_x"])
    assert len(ratios) == 175
    assert_within_mcse(ratios["change"], ratios["relative_change_ddof1"], ratios["change_mcse"])


@rhosim.model(truth="rho", block=True)
def plain_rows(rng, size, rho, n_xy, n_x):
    x, noise = rng.standard_normal((2, size, n_xy + 1))
    y = rho * x + (1 - rho**2) ** 0.5 * noise
    return {
        "x": x[:, 1:],
        "y": y[:, 1:],
        "x_next": x[:, 0],
        "y_next": y[:, 0],
        "x_extra": rng.standard_normal((size, n_x)),
    }


@rhosim.estimator
def features(x, y, x_extra):
    """Views of the rows that the sufficient statistics do not fix."""
    return {
        "x": x[0],
        "y": y[-1],
        "product": x[1] * y[1],
        "gap": x.mean() - x_extra.mean(),
        "max": x_extra.max() + y.mean(),
    }


@pytest.mark.parametrize("design", [{"rho": -0.6, "n_xy": 4, "n_x": 1}, {"rho": 0.9, "n_xy": 3, "n_x": 7}], ids=str)
def test_statistics_first_has_the_law_of_plain_rows(run, design):
    spec = {"design": design, "replicates": 20_000, "keep_replicates": True}
    spec["estimators"] = ["pearson", "pearson_plus_one", "anderson", features]
    ours, plain = (
        run(spec | {"model": model}).replicates.partition_by("estimator", "estimand")
        for model in ("missing", plain_rows)
    )
    assert len(ours) == 8
    for first, second in zip(ours, plain, strict=True):
        assert stats.ks_2samp(first["estimate"], second["estimate"]).pvalue > 1e-4
        differences = (one["estimate"] - all_[0]["estimate"] for one, all_ in ((first, ours), (second, plain)))
        assert stats.ks_2samp(*differences).pvalue > 1e-4


def test_extreme_levels_give_valid_correlations(run):
    design = {"rho": [-1, -0.5, 0, 1], "n_xy": [3, 4, 10**9], "n_x": [0, 1, 10**6]}
    summary = run("anderson_grid", changes={"design": design, "replicates": 8000}).summary
    assert summary["failed"].sum() == 0 and summary["min"].min() >= -1 and summary["max"].max() <= 1
    assert summary.filter(pl.col("rho").abs() == 1)["rmse"].max() < 1e-12
    null = summary.filter(rho=0, estimator="pearson")  # there the variance of r is exactly 1 / (n - 1)
    assert_within_mcse(null["mse"], 1 / (np.array(null["n_xy"]) - 1), null["mse_mcse"])
