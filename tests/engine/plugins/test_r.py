"""Models and estimators in R. Expected values: SciPy, and our own REML for lme4."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import assert_same_results, needs_r, skip_without_lme4, study, write

import rhosim
from rhosim.engine.steps.forms.r.decoding import Layouts
from rhosim.engine.steps.forms.r.encoding import serialized

IN_R = """
SCALE <- 2
two_groups <- function(n, lambda = 0, sd.ratio = SCALE) {
  list(a = rnorm(n), b = rnorm(n, lambda, sd.ratio), truth = -lambda)
}
in_a_frame <- function(n) {
  group <- factor(rep(c("b", "ü"), n), c("ü", "b"))
  list(frame = data.frame(y = c(NA, rnorm(2 * n - 1)), group = group), named = c(k = 3),
       form = y ~ group, truth = c(gap = 0))
}
welch <- function(a, b, level) {
  test <- t.test(a, b, conf.level = level)
  list(estimate = -diff(test$estimate), se = test$stderr,
       ci_low = test$conf.int[1], ci_high = test$conf.int[2], p_value = test$p.value)
}
by_lm <- function(frame, form = y ~ group, named = c(k = 3)) coef(lm(form, frame))[2] * named["k"] / 3
noisy <- function(a) {
  cat("some output\\n")
  if (a[1] > 1) stop("too high: ", a[1])
  if (a[2] > 1) warning("high")
  c(first = a[1], drawn = runif(1))
}
fragile <- function(a, how) {
  if (a[1] > 0.6) if (how == "hang") repeat {} else tools::pskill(Sys.getpid(), 11L)
  a[1]
}
"""
IN_PYTHON = """
import numpy as np, polars as pl, rhosim
from scipy import stats

@rhosim.estimator
def by_scipy(a, b, level):
    test = stats.ttest_ind(a, b, equal_var=False)
    return rhosim.Estimate(a.mean() - b.mean(), None, *test.confidence_interval(level), test.pvalue)

@rhosim.estimator
def by_polars(frame):
    return frame.filter(group="b")["y"].mean() - frame.filter(group="ü")["y"].mean()

@rhosim.model(truth={"gap": 0})
def polars_frame(rng, n: int):
    group = pl.Series(["b", "ü"] * n, dtype=pl.Enum(["ü", "b"]))
    return {"frame": pl.DataFrame({"y": [None, *rng.normal(size=2 * n - 1)], "group": group})}
"""


@pytest.fixture
def spec():
    write(Path("methods.R"), IN_R)
    write(Path("methods.py"), IN_PYTHON)
    usual = {"plugins": ["methods.R", "methods.py"], "design": {"n": 6}, "replicates": 150}
    return lambda model, *names, **changes: write(Path("spec.yaml"), json.dumps(study(model, *names) | usual | changes))


def same_columns(results, first, second, *columns):
    ours, theirs = (results.replicates.filter(estimator=label)[list(columns)].to_numpy() for label in (first, second))
    return ours == pytest.approx(theirs, abs=1e-9)


@needs_r
def test_r_and_python_see_the_same_data(spec, run):
    results = run(spec("two_groups", "welch", "by_scipy", design={"n": 6, "lambda": [0, 1], "sd.ratio": 3}, level=0.9))
    assert same_columns(results, "welch", "by_scipy", "truth", "estimate", "ci_low", "ci_high", "p_value")
    assert (abs(results.summary["sd"] - (10 / 6) ** 0.5) < 4 * results.summary["sd_mcse"]).all()


@needs_r
@pytest.mark.parametrize("model", ["in_a_frame", "polars_frame"])
def test_data_frames_go_both_ways(spec, run, model):
    results = run(spec(model, "by_lm", "by_polars", replicates=20))
    assert same_columns(results, "by_lm", "by_polars", "estimate") and set(results.summary["estimand"]) == {"gap"}


@needs_r
def test_troubles_streams_shards_and_replay(spec, execute):
    path = spec("two_groups", "noisy", replicates=300)
    whole = execute(path, jobs=2).results
    reasons = whole.failures.filter(status="failure")["reason"], whole.failures.filter(status="warning")["reason"]
    assert [one.to_list() for one in reasons] == [["RError: too high: #"], ["RWarning: high"]]
    assert whole.replicates.filter(estimand="drawn")["estimate"].drop_nulls().is_unique().all()
    for shard in ("2/2", "1/2"):
        execute(path, "out", shard=shard)
    assert_same_results(execute(path, "out").results, whole)
    replayed = rhosim.replay("out", "", 200)
    kept = whole.replicates.filter(replicate=200)
    assert set(replayed.estimates["estimate"]) == set(kept["estimate"]) and len(replayed.data["a"]) == 6


@needs_r
def test_only_what_an_edit_reaches_is_computed_again(spec, execute):
    execute(spec("two_groups", "welch", "noisy"), "out")
    for old, new, computed in (
        ("SCALE <- 2", "# Why.\nSCALE <- 2\nother <- function(x) x", 0),
        ("runif", "rexp", 150),
        ("<- 2", "<- 3", 300),
    ):
        write(Path("methods.R"), Path("methods.R").read_text(encoding="utf-8").replace(old, new))
        assert execute("spec.yaml", "out").computed == computed


@needs_r
@pytest.mark.parametrize(("how", "reason"), [("hang", "it ran past the time limit"), ("crash", "it crashed (SIGSEGV)")])
def test_a_hang_or_crash_in_r_costs_one_replicate(spec, run, how, reason):
    results = run(spec("two_groups", {"fragile": {"how": how}}, "noisy", time_limit=0.4, replicates=12))
    fragile = results.replicates.filter(estimator="fragile")
    assert set(fragile["status"]) == {"ok", reason} and fragile["estimate"].max() <= 0.6
    first = results.replicates.filter(estimator="noisy", estimand="first")["estimate"]
    assert (first.is_null() | (first == fragile["estimate"])).all()


@needs_r
def test_a_plugin_that_does_not_run_says_why(spec):
    path = spec("two_groups", "welch")
    for text, cause in (("f <- function( {", "unexpected"), ("library(no.such.package)", "no.such.package")):
        write(Path("methods.R"), text)
        with pytest.raises(rhosim.InputError, match=cause):
            rhosim.check(path)


def test_without_r_there_is_a_clear_message(spec, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(rhosim.InputError, match="needs R"):
        rhosim.check(spec("two_groups", "welch"))


def test_lme4_agrees_with_our_reml_on_the_same_replicates(run):
    skip_without_lme4()
    results = run("lme4_reml", changes={"replicates": 10})
    ours, theirs = (results.replicates.filter(estimator=label)["estimate"] for label in ("reml", "lme4"))
    assert (ours - theirs).abs().median() < 1e-4


def test_results_of_one_size_are_read_alike_whatever_came_before():

    values = [{"a": 1.5, "b": 2.5}, {"a": -3.0, "b": 4.0}, {"b": 5.0, "a": 6.0}, {"a": 7.0, "c": 8.0}, {"a": 9.0}]
    layouts = Layouts()
    assert [layouts.unserialized(serialized(value)) for value in values * 2] == values * 2
