"""Nothing drops out unseen. Expected values: counts of the drawn uniforms, which an estimator of their own keeps."""

import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import plugin_spec, study, write

import rhosim
from rhosim import Estimate


@rhosim.model(truth="mu", block=20)
def uniform(rng, size, mu: float = 0.5):
    return {"u": rng.random(size)}


@rhosim.estimator
def drawn(u):
    return u


def counted(results, **row):
    return {
        reason: (count, first)
        for reason, count, first in results.failures.filter(**row)["reason", "replicates", "replicate"].rows()
    }


def count_of(hit):
    return hit.sum(), hit.arg_max()


@pytest.mark.parametrize(
    ("spoil", "reason", "denominator", "measure"),
    [
        ({"ci_low": np.nan}, "no interval", "intervals", "width"),
        ({"ci_low": None, "ci_high": None}, "no interval", "intervals", "width"),
        ({"ci_low": 9.0}, "an interval whose ends are reversed", "intervals", "width"),
        ({"se": -1.0}, "a standard error that is negative or infinite", "with_se", "model_se"),
        ({"se": None}, "no standard error", "with_se", "model_se"),
        ({"p_value": 1.3}, "a p-value that is not between 0 and 1", "tested", "rejection"),
    ],
    ids=str,
)
@pytest.mark.parametrize("share", [0.12, 0.97])
def test_what_is_lost_or_impossible_is_counted_and_shown(run, command, spoil, reason, denominator, measure, share):
    @rhosim.estimator
    def spoilt(u):
        return Estimate(u, 1.0, u - 1, u + 1, 0.5)._replace(**spoil if u < share else {})

    results = run(study(uniform, drawn, spoilt), "out")
    u, kept = results.replicates.partition_by("estimator")
    hit, row = u["estimate"] < share, results.summary.row(1, named=True)
    assert counted(results, status="lost") == {reason: count_of(hit)} and len(results.failures) == 1
    assert (row["failed"], row[denominator]) == (0, 300 - hit.sum())
    assert kept[next(iter(spoil))].is_null().equals(hit)
    assert denominator in command("show", "out", "--columns", measure).out
    assert denominator not in command("show", "out", "--columns", "bias").out


def test_lost_and_zero_truths_thin_only_their_own_replicates(run, command):
    @rhosim.model
    def patchy(rng):
        return {"u": (u := rng.random()), "truth": np.nan if u < 0.5 else 0.0 if u > 0.99 else 2.0}

    @rhosim.estimator
    def covering(u):
        return Estimate(u, ci_low=-9, ci_high=9)

    results = run(study(patchy, covering, replicates=1000), "out")
    u, row = results.replicates["estimate"], results.summary.row(0, named=True)
    assert counted(results, status="lost") == {"no finite truth": count_of(u < 0.5)}
    assert row["with_truth"] == row["intervals_with_truth"] == (u >= 0.5).sum()
    assert row["with_nonzero_truth"] == u.is_between(0.5, 0.99).sum() < row["with_truth"]
    assert row["relative_bias"] == pytest.approx(u.filter(u.is_between(0.5, 0.99)).mean() / 2 - 1)
    assert row["coverage"] == row["coverage_all"] == 1
    assert {"with_truth", "intervals_with_truth"} <= set(command("show", "out").out.split())


@pytest.mark.parametrize("block", [False, True])
def test_an_interval_may_have_one_end(run, block):
    @rhosim.estimator(block=block)
    def upper(u):
        return Estimate(u, ci_high=u + 0.3)

    results = run(study(uniform, upper))
    assert results.summary["coverage"][0] == (results.replicates["estimate"] + 0.3 >= 0.5).mean()
    assert set(results.replicates["ci_low"]) == {-np.inf} and results.failures.is_empty()


def test_a_status_beside_an_estimate_is_kept(run):
    @rhosim.estimator
    def doubtful(u):
        return Estimate(u, status="not converged" if u > 0.8 else None)

    kept = run(study(uniform, doubtful)).replicates
    assert kept["status"].to_list() == ["not converged" if u > 0.8 else "ok" for u in kept["estimate"]]


def test_a_test_that_fails_now_and_then_fails_only_then(run):
    @rhosim.estimator
    def test(u):
        return Estimate(p_value=u) if u > 0.1 else Estimate(np.nan, status="singular")

    results = run(study(uniform, drawn, test))
    hit = results.replicates.filter(estimator="drawn")["estimate"] <= 0.1
    assert counted(results, status="failure") == {"singular": count_of(hit)}
    assert results.summary.select("failed", "tested").row(1) == (hit.sum(), 300 - hit.sum())


@pytest.mark.parametrize("share", [0.005, 0.5, 0.995])
def test_an_estimand_that_is_seldom_returned_has_one_count_and_a_row_for_each_replicate(run, share):
    @rhosim.estimator
    def selective(u):
        return {"always": 1 / int(not 0.3 < u < 0.31)} | ({"chosen": u} if u < share else {})

    results = run(study(uniform, drawn, selective, replicates=3000))
    u = results.replicates.filter(estimator="drawn")["estimate"]
    raised = u.is_between(0.3, 0.31)
    absent = (u >= share) & ~raised
    kept = results.replicates.filter(estimand="chosen")
    assert kept["replicate"].to_list() == list(range(3000))
    assert (kept["status"] == "the estimand was not returned").equals(absent)
    assert counted(results, estimand="chosen") == {"the estimand was not returned": count_of(absent)}
    assert (
        results.summary.filter(estimand="chosen")["failed"][0]
        == (absent | raised).sum()
        == kept["estimate"].null_count()
    )
    assert results.failures.filter(pl.col("estimand").is_null())["replicates"].to_list() == [raised.sum()]


@pytest.mark.parametrize("model", [{}, {"model": "missing", "design": {"rho": 0, "n_xy": 3, "n_x": 0}}])
def test_estimands_whose_names_vary_with_the_data_are_refused(run, model):
    @rhosim.estimator
    def wordy(rng):
        return {f"at {rng.random()}": 1.0}

    with pytest.raises(rhosim.InputError, match="over 1,000 estimands"):
        run(study(uniform, wordy, replicates=2000) | model)


def test_a_model_that_raises_is_blamed(command):
    out = command("run", plugin_spec(x="np.ones(3) * (1 / int(rng.random() < 0.7))"), "--no-figures", "--jobs", 1).out
    assert "in the model 'drawn': ZeroDivisionError" in out and "found failed" not in out


@pytest.mark.parametrize("levels", [["a.csv", "b.csv"], ["x=1,site=2", "3"], ["1", "null"]], ids=str)
def test_the_printed_replay_works_for_any_level(command, levels):
    for name in levels:
        write(Path(name), name)
    spec = plugin_spec(value="1 / int(x[0] < 0)", sites=levels)
    if ".csv" in levels[0]:
        write(Path("plugin.py"), Path("plugin.py").read_text().replace("rng, site", "rng, site: Path"))
    lines = command("run", spec, "--no-figures", "--jobs", 1).out.splitlines()
    replays = [command(*shlex.split(line)[1:]) for line in lines if "rhosim replay" in line]
    assert len(replays) == 2 and all("ZeroDivisionError" in printed.out for printed in replays)


def test_a_missing_estimate_beside_a_p_value_and_an_estimate_without_its_truths_name_are_lost(run):
    @rhosim.model
    def named(rng):
        return {"u": rng.random(), "truth": {"a": 1.0, "b": 2.0}}

    @rhosim.estimator
    def partial(u):
        return {"a": Estimate(u if u > 0.2 else None, p_value=0.5)} | ({"b": u} if u > 0.995 else {})

    results = run(study(named, drawn, partial, replicates=1000))
    u = results.replicates.filter(estimator="drawn")["estimate"]
    assert counted(results, estimator="drawn") == {"no finite truth": (1000, 0)}
    assert counted(results, estimand="a") == {"a p-value without an estimate": count_of(u <= 0.2)}
    assert set(results.replicates.filter(estimand="b")["truth"]) == {2}
