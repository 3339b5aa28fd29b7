"""Corrected meta-analysis. Expected values: metafor, the textbook formulas, and the truth of simulations."""

import json
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from helpers import assert_within_mcse

import rhosim
from rhosim.estimate import meta, validity

STUDIES = pl.DataFrame(
    {
        "study": ["e", "e", "b", "c", "c", "c", "d", "a"],
        "r": [0.1, 0.2, 0.45, 0.3, 0.22, 0.35, -0.05, 0.4],
        "n": [120, 120, 80, 200, 200, 200, 150, 60],
        "ryy": [0.6, 0.7, None, 0.8, None, 0.5, 0.65, 0.9],
        "u": [0.7, None, 0.9, 0.6, 0.6, 0.6, None, 0.8],
    }
)
CELL = {"studies": 15, "n": 80, "tau": 0.1, "rxx": 0.85, "ryy": 0.6, "sd_ratio": 0.7, "correlations": 3}


def column(findings, name):
    return [row[name] for row in findings]


def metafor(code, path):
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "find.package('metafor')"]).returncode:
        pytest.skip("R or metafor is not installed")
    script = f"suppressMessages(library(metafor)); d <- read.csv(commandArgs(TRUE)); {code}"
    printed = subprocess.run(["Rscript", "-e", script, path], capture_output=True, text=True, check=True).stdout
    return list(map(float, printed.split()))


def test_correlations_of_one_study_are_averaged_as_metafor_does(tmp_path):
    STUDIES.write_csv(tmp_path / "studies.csv")
    expected = metafor(
        "z <- aggregate(escalc('ZCOR', ri = r, ni = n, data = d), cluster = study, rho = 0.6);"
        "fit <- rma(yi, vi, data = z, test = 'knha', control = list(threshold = 1e-10));"
        "cat(tanh(c(fit$b, fit$ci.lb, fit$ci.ub)), fit$tau2)",
        tmp_path / "studies.csv",
    )
    reml = meta(STUDIES, within_r=0.6).rows[1]
    assert [reml[name] for name in ("estimate", "ci_low", "ci_high", "tau2")] == pytest.approx(expected, abs=1e-6)


def test_a_row_given_twice_adds_no_people():
    once = STUDIES.unique("study", keep="first", maintain_order=True)
    found, expected = (meta(rows, ryy="ryy", sd_ratio="u") for rows in (pl.concat([once, once]), once))
    assert "10 correlations from 5 studies of 610 people" in found.read
    for name in ("estimate", "ci_low", "prior_sd"):
        assert column(found, name) == pytest.approx(column(expected, name), abs=1e-7)


def test_perfect_measures_change_nothing():
    plain = STUDIES.drop("study")
    for name in ("estimate", "ci_high", "tau2"):
        assert column(meta(plain, rxx=1, ryy=1, sd_ratio=1), name) == pytest.approx(column(meta(plain), name), abs=1e-7)


def test_studies_without_sampling_error_give_back_the_truth():
    """They are restricted by Thorndike's case II, and then attenuated by Spearman's formula."""
    rxx, ryy, u = np.array([[0.9, 0.8, 0.7], [0.5, 0.8, 0.6], [0.5, 0.9, 1.1]])
    rs = 0.6 * u / np.sqrt(1 - 0.36 + 0.36 * u**2) * np.sqrt(rxx * ryy)
    found = meta(rs, [50, 100, 400], rxx=rxx, ryy=ryy, sd_ratio=u)
    assert column(found, "estimate") == pytest.approx([0.6] * 4, abs=1e-6)
    assert found.table("forest")["r"].to_list() == pytest.approx([0.6] * 3, abs=1e-6)


def test_each_study_is_shown_with_its_own_correction(tmp_path):
    """Spearman's formula and then Thorndike's case II, applied to r and to the ends of Fisher's interval."""
    rs, ns, ryy, u = np.array([[0.55, 0.1, 0.15], [60, 400, 300], [0.6, 0.8, 0.7], [0.62, 0.9, 0.8]])
    found = meta(rs, ns, ryy=ryy, sd_ratio=u)
    reliable = np.tanh(np.arctanh(rs) + np.outer([0, -1.959964, 1.959964], (ns - 3) ** -0.5)) / ryy**0.5
    expected = reliable / np.sqrt(u**2 + reliable**2 * (1 - u**2))
    assert found.table("studies")["corrected_r"].to_numpy() == pytest.approx(expected[0])
    assert pytest.approx(expected, abs=1e-6) == found.table("forest")["r", "ci_low", "ci_high"].to_numpy().T
    rhosim.estimate.plot(found, tmp_path / "forest.svg")
    assert "Corrected correlation" in (tmp_path / "forest.svg").read_text(encoding="utf-8")


def test_an_r_above_its_reliabilities_is_noted_or_if_far_above_refused():
    rs, ryy = [0.2, -0.8, 0.3], [0.8, 0.5, 0.8]
    assert any("corrected to ±1: row 2" in note for note in meta(rs, [30] * 3, ryy=ryy).notes)
    with pytest.raises(rhosim.InputError, match=r"row 2.*allow, which is 0\.707.*--keep 'r=-0\.8'"):
        meta(rs, [300] * 3, ryy=ryy)
    kept = meta(rs, [300] * 3, ryy=ryy, format=rhosim.estimate.Format(keep={"r": -0.8}))
    assert kept.table("studies")["corrected_r"][1] == -1


def test_percentages_and_stars_are_read():
    typed = meta([".21*", "0.35**", "0.1"], [50, 60, 70], ryy=["70%", "62.5 %", "0.8"])
    plain = meta([0.21, 0.35, 0.1], [50, 60, 70], ryy=[0.7, 0.625, 0.8])
    assert column(typed, "estimate") == pytest.approx(column(plain, "estimate"))


def test_a_prior_that_is_corrected_differently_gets_a_note():
    def notes(prior, **local):
        return " ".join(validity(0.2, 200, prior=prior, **local).notes)

    prior = meta(STUDIES, ryy="ryy", rxx=1)
    assert notes(prior, ryy=0.7) == ""
    assert "corrected for range restriction, but the prior is not" in notes(prior, ryy=0.7, sd_ratio=0.8)
    assert "The prior is corrected for the reliability of y" in notes(prior)


def test_hunter_and_schmidts_mean_weights_by_n_times_the_reliability():
    rows = STUDIES.drop("study").drop_nulls("ryy")
    expected = np.average(rows["r"] / rows["ryy"].sqrt(), weights=rows["n"] * rows["ryy"])
    assert meta(rows, ryy="ryy").rows[3]["estimate"] == pytest.approx(expected)


def test_gaps_take_the_mean_and_widen_the_interval():
    rs, ns = [0.3] * 6, [500] * 6
    gaps, filled = (meta(rs, ns, ryy=[0.4, 0.8, *[rest] * 4]) for rest in (np.nan, 0.6))
    assert gaps.rows[3]["estimate"] == pytest.approx(filled.rows[3]["estimate"])
    assert gaps.rows[0]["se"] > 1.3 * filled.rows[0]["se"]
    assert any("4 of 6 studies lack ryy" in note for note in gaps.notes)


def test_a_few_unequal_studies_with_gaps_cover_a_strong_correlation(run):
    design = CELL | {"rho": -0.9, "studies": 4, "n": 30, "n_largest": 2000, "tau": 0.2, "reported": 0.5}
    spec = {"model": "corrected_studies", "design": design | {"correlations": 1}, "estimators": ["posterior"]}
    summary = run(spec | {"replicates": 500}).summary
    assert_within_mcse(summary["coverage"], 0.95, summary["coverage_mcse"])


def test_the_commands_result_is_a_prior_for_validity(command, tmp_path):
    STUDIES.write_csv(tmp_path / "studies.csv")
    options = "--ryy", "ryy", "--sd-ratio", "u", "--rxx", "0.9", "--study", "study", "--within-r", "0.5", "--json"
    (tmp_path / "prior.json").write_text(command("estimate", "meta", tmp_path / "studies.csv", *options).out)
    local = command("estimate", "validity", "--r", 0.15, "--n", 75, "--prior", tmp_path / "prior.json", "--json")
    prior = meta(STUDIES, ryy="ryy", sd_ratio="u", rxx=0.9, within_r=0.5)
    assert column(json.loads(local.out), "estimate") == pytest.approx(
        column(validity(0.15, 75, prior=prior), "estimate")
    )
    assert prior.rows[0]["prior_mean"] > meta(STUDIES).rows[0]["prior_mean"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ryy": "n"}, "is not a reliability"),
        ({"ryy": [70] * 8}, "write 0.7 or 70%"),
        ({"ryy": ["0.7a"] * 8}, "write one such as 0.7"),
        ({"n": ["120a"] * 8}, "write one such as 120"),
        ({"study": [None] * 8}, "has no names"),
        ({"rxx": 0}, "rxx"),
        ({"sd_ratio": [-1.0] * 8}, "is not an SD ratio"),
        ({"ryy": [np.nan] * 8}, "no study gives ryy"),
        ({"ryy": 0.02}, "higher than these reliabilities"),
        ({"within_r": 0.5}, "--study"),
        ({"within_r": 2}, "within_r"),
        ({"study": ["a"] * 8}, "at least 2 studies"),
    ],
)
def test_bad_values_are_refused(options, message):
    with pytest.raises(rhosim.InputError, match=message):
        meta(STUDIES.drop("study"), **options)


def test_the_simulated_interval_covers_and_is_that_of_the_rows(run):
    design = CELL | {"rho": 0.5, "reported": 0.5}
    spec = {"model": "corrected_studies", "design": design, "estimators": ["reml"], "replicates": 1000}
    summary = run(spec).summary
    assert_within_mcse(summary["coverage"], 0.95, summary["coverage_mcse"])
    assert_within_mcse(summary["bias"], 0, summary["bias_mcse"])
    replayed = rhosim.replay(spec, "", 3)
    rows = {name.removeprefix("study_"): values for name, values in replayed.data.items()}
    found = meta(rows, study="id", rxx="rxx", ryy="ryy", sd_ratio="sd_ratio")
    assert found.rows[1]["estimate"] == pytest.approx(replayed.estimates["estimate"][0], abs=1e-7)
