"""`estimate trials --contrast`. Expected values: nlme and lme4 (tests/reference/README.md), and plain moments."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import assert_within_mcse, data_file

import rhosim
from rhosim import estimate
from rhosim.engine.errors import InputError

ROWS = pl.read_csv(data_file("contrasts_unequal"))
CONTRASTS = {"stroop": ["incongruent", "congruent"], "flanker": ["incompatible", "compatible"]}
IS_HARD = pl.col("condition").str.starts_with("in")
CODED = ROWS.with_columns(condition=pl.when(IS_HARD).then(pl.lit("hard")).otherwise(pl.lit("easy")))
WIDE = CODED.with_row_index().pivot("measure", values="value")
NLME = pytest.approx(0.68249, abs=3e-4)  # nlme fits the ratio of the conditions' variances, which we take as known


def fit(rows=CODED, contrast=("hard", "easy"), **options):
    return estimate.trials(rows, condition="condition", contrast=contrast, **options)


@pytest.mark.parametrize(
    ("residuals", "expected", "scores", "tolerance"),
    [
        ("own", NLME, [[95.282, 109.491], [18.017, 52.419]], 0.02),
        ("common", pytest.approx(0.523929, abs=1e-5), [[97.332, 89.022], [17.225, 20.462]], 0.001),
    ],
    ids=["nlme", "lme4"],
)
def test_reml_and_its_scores_match_r(residuals, expected, scores, tolerance):
    found = fit(ROWS, CONTRASTS, residuals=residuals)
    assert found["reml"]["estimate"] == expected
    np.testing.assert_allclose(found.table("scores")[:2, ["reml_flanker", "reml_stroop"]], scores, atol=tolerance)


def test_the_moments_use_each_conditions_own_noise():
    cells = CODED.group_by("measure", "condition", "subject").agg(
        mean=pl.mean("value"), variance=pl.var("value"), n=pl.len()
    )
    means, variances, n = cells.sort(pl.all())["mean", "variance", "n"].to_numpy().T.reshape(3, 2, 2, -1)
    noise = np.average(variances, axis=-1, weights=n - 1, keepdims=True)
    covariance = np.cov(means[:, 1] - means[:, 0])
    true = np.diag(covariance) - (noise / n).sum(axis=1).mean(axis=-1)
    found = fit()
    assert found[0]["reliabilities"] == pytest.approx(true / np.diag(covariance))
    for name in ("mv_shrinkage", "spearman_correction"):
        assert found[name]["estimate"] == pytest.approx(covariance[0, 1] / np.sqrt(true.prod()))


UNEQUAL = {
    "rho": 0.7,
    "subjects": 100,
    "trials": 60,
    "first_trials": 15,
    "first_noise_ratio": 2,
    "sd_pop_1": 4,
    "sd_pop_2": 4,
}


def test_intervals_cover_with_few_noisy_trials_in_one_condition(run):
    summary = run({"model": "contrasts", "design": UNEQUAL, "estimators": ["reml"], "replicates": 1000}).summary
    assert_within_mcse(summary["coverage"], 0.95, summary["coverage_mcse"])


@pytest.mark.parametrize(("residuals", "first_trials"), [("own", 15), ("common", 15), ("own", 1)])
def test_simulated_effects_are_those_of_their_rows(residuals, first_trials):
    design, estimators = UNEQUAL | {"subjects": 40, "first_trials": first_trials}, {"reml": {"residuals": residuals}}
    replayed = rhosim.replay({"model": "contrasts", "design": design, "estimators": estimators}, "", 2)
    found = fit(dict(replayed.data) | {"condition": replayed.data["contrast_sign"]}, [1, -1], residuals=residuals)
    for name in ("estimate", "ci_low"):
        assert found["reml"][name] == pytest.approx(replayed.estimates[name][0], abs=1e-6)
    assert any("as noisy as the other" in note for note in found.notes) == (first_trials == 1)


def test_each_measure_may_have_its_own_contrast_and_the_plot_says_so(command):
    ROWS.with_row_index().pivot("measure", values="value").write_csv("wide.csv")
    line = "estimate trials wide.csv --x stroop --y flanker --subject subject --condition condition --json --plot a.svg"
    contrasts = "--contrast", "incongruent,congruent", "--contrast", "Flanker=incompatible,compatible"
    assert json.loads(command(*line.split(), *contrasts).out)[1]["estimate"] == NLME
    assert all(label in Path("a.svg").read_text() for label in ("effect in stroop", "Correlation of the effects"))


@pytest.mark.parametrize(
    ("codes", "contrast"),
    [
        (IS_HARD.cast(pl.Float64).cast(pl.String), [1, 0]),
        (IS_HARD.cast(pl.Int64), ["1.0", "0.0"]),
        (IS_HARD, np.array([True, False])),
        (IS_HARD.cast(pl.String).str.to_uppercase(), ["1", "0"]),
    ],
)
def test_a_code_is_the_same_however_it_is_written(codes, contrast):
    found = fit(ROWS.with_columns(condition=codes), contrast)
    assert found["reml"]["estimate"] == NLME and found.table("points").mean().min_horizontal()[0] > 0


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (CODED.filter((pl.col("subject") < "S09") == (pl.col("condition") == "hard")), {}, "varies between people"),
        (WIDE, {"x": "stroop", "y": "flanker"}, "--subject"),
        (CODED, {"contrast": "hard-easy"}, "write --contrast 'hard,easy'"),
        (CODED, {"contrast": ["hard", "hard"]}, "two different conditions"),
        (ROWS, {"contrast": CONTRASTS["stroop"]}, "no 'incongruent' for flanker.*--contrast 'flanker="),
        (ROWS, {"contrast": {"stroop": CONTRASTS["stroop"]}}, "no contrast for flanker"),
    ],
)
def test_an_error_names_its_cause(rows, options, message):
    with pytest.raises(InputError, match=message):
        fit(rows, **options)


@pytest.mark.parametrize(("usual", "other"), [("S01", "s01 "), ("S01", "S 01"), ("7", "007"), ("7", "7.0")])
def test_spellings_of_a_subject_are_one_person(usual, other):
    spelt = pl.when(measure="stroop").then(pl.lit(usual)).otherwise(pl.lit(other))
    found = fit(CODED.with_columns(subject=pl.when(subject="S01").then(spelt).otherwise("subject")))
    assert found["reml"]["estimate"] == NLME and any("one person" in note for note in found.notes)


def test_spellings_that_each_have_both_measures_may_be_two_people():
    rows = CODED.with_columns(pl.col("subject").replace({"S02": "s01", "S04": "s03"}))
    with pytest.raises(InputError, match=r"'S01' and 's01'.*--keep 'subject=s01'"):
        fit(rows)
    assert fit(rows, format=estimate.Format(keep={"subject": "s01"}))["reml"]["estimate"] == NLME
