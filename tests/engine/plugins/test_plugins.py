"""Users' models and estimators. Expected values: the same functions applied to replayed data."""

import shlex
import warnings

import numpy as np
import polars as pl
import pytest
from helpers import SMALL, assert_same_results, assert_within_mcse, write

import rhosim

SPEC = """
    model: shifted
    replicates: 300
    plugins: [plugin.py]
    design: {mu: [0.0, 2.0], n: 8}
    estimators: [centre]
    keep_replicates: true
"""
PLUGIN = """
    from pathlib import Path
    import rhosim
    from helper import OFFSET

    BONUS = float((Path(__file__).parent / "bonus.txt").read_text())

    @rhosim.model(truth="mu")
    def shifted(rng, mu: float, n: int):
        return {"x": rng.normal(mu, 1, n)}

    @rhosim.estimator
    def centre(x):
        return x.mean() + OFFSET + BONUS + 0
"""


def pairs(rng, rho: float, n: int):
    x = rng.standard_normal(n)
    return {"x": x, "y": rho * x + (1 - rho**2) ** 0.5 * rng.standard_normal(n), "x_extra": rng.standard_normal(n)}


def spec(*estimators, model=None, **changes):
    design = {"design": {"rho": [0.0, 0.6], "n": 12}, "replicates": 300, "keep_replicates": True}
    model = model or rhosim.model(truth="rho")(pairs)
    return {"model": model, "estimators": list(estimators), **design, **changes}


@pytest.fixture
def study(tmp_path):
    for name, text in {"plugin.py": PLUGIN, "helper.py": "OFFSET = 0", "bonus.txt": "0"}.items():
        write(tmp_path / "study" / name, text)
    return write(tmp_path / "study" / "spec.yaml", SPEC)


def test_a_plugin_runs_on_workers_and_is_reused(execute, study):
    first = execute(study, "out", jobs=2)
    assert_within_mcse(first.results.summary["sd"], 8**-0.5, first.results.summary["sd_mcse"])
    assert_same_results(first.results, execute(study).results)
    assert execute(study, "out").computed == 0


@pytest.mark.parametrize("name", ["plugin.py", "helper.py", "bonus.txt"])
def test_an_edit_to_a_plugin_its_import_or_its_data_is_never_stale(run, study, name):
    before = run(study, "out", jobs=2).summary["mean"]
    text = study.with_name(name).read_text().rstrip()
    study.with_name(name).write_text(text.removesuffix("0") + "7")
    assert (run(study, "out", jobs=2).summary["mean"] - before).to_list() == pytest.approx([7, 7])


def test_a_notebook_function_is_never_stale(run):
    state = {"value": 1.0}

    @rhosim.estimator
    def constant(x):
        return state["value"]

    assert run(spec(constant), "out", jobs=2).summary["mean"].to_list() == [1, 1]
    state["value"] = 2.0
    assert run(spec(constant), "out", jobs=2).summary["mean"].to_list() == [2, 2]


def test_our_estimators_run_on_a_users_model(run):
    @rhosim.estimator
    def by_hand(x, y, x_extra):
        r, ratio = np.corrcoef(x, y)[0, 1], np.var([*x, *x_extra], ddof=1) / np.var(x, ddof=1)
        return r * (ratio / (1 + r * r * (ratio - 1))) ** 0.5

    for changes in ({}, {"model": "missing", "design": SMALL["design"]}):
        found = run(spec(by_hand, "anderson", baseline="by_hand") | changes).contrasts.filter(estimator="anderson")
        assert found["replicates"].min() == 300 and found["mean_diff"].abs().max() < 1e-14


def test_an_estimator_cannot_disturb_another(run):
    @rhosim.estimator
    def noisy(x, rng):
        return x[0] + rng.normal()

    @rhosim.estimator
    def vandal(x, y, rng):
        x.sort()
        y[:] = rng.normal(size=len(y))
        return 0

    alone, together = run(spec(noisy, "pearson")), run(spec(vandal, noisy, "pearson"))
    assert alone.summary.equals(together.summary.filter(pl.col("estimator") != "vandal"))


def test_jit_gives_the_numbers_of_the_plain_function(run):
    def slope(x, y, rng, scale: float = 2.0):
        return rhosim.Estimate(scale * (x * y).sum() / (x * x).sum(), se=rng.random())

    def mixed(rng, rho: float, n: int):
        return {"x": rng.standard_normal(n), "y": rng.standard_normal(n), "truth": rho + rng.random()}

    for model, truth in ((pairs, "rho"), (mixed, None)):
        plain, compiled = (
            run(spec(rhosim.estimator(jit=jit)(slope), model=rhosim.model(truth=truth, jit=jit)(model))).replicates
            for jit in (False, True)
        )
        for column in ("truth", "estimate", "se"):
            np.testing.assert_allclose(compiled[column], plain[column], rtol=1e-12)


def test_several_estimands_a_lone_p_value_and_an_estimand_without_truth(run):
    @rhosim.model
    def two_means(rng, rho, n):
        return {"x": rng.normal(rho, 1, n), "truth": {"a": rho, "b": 2 * rho}}

    @rhosim.estimator
    def fit(x, rng):
        return {"a": x.mean(), "b": 2 * x.mean(), "count": len(x), "test": rhosim.Estimate(p_value=rng.random())}

    a, b, count, test = run(spec(fit, model=two_means, replicates=2000)).summary.filter(rho=0.6).rows(named=True)
    assert (a["truth"], b["truth"], b["rmse"]) == pytest.approx((0.6, 1.2, 2 * a["rmse"]))
    assert (count["mean"], count["sd"], count["bias"], count["rmse"]) == (12, 0, None, None)
    assert (test["mean"], test["failed"], test["tested"]) == (None, 0, 2000)
    assert_within_mcse(test["rejection"], 0.05, test["rejection_mcse"])


def test_failures_and_warnings_are_counted_by_reason_and_hinder_no_one(run):
    @rhosim.estimator
    def first(x):
        return x[0]

    @rhosim.estimator
    def fragile(x):
        if x[0] > 1:
            raise ValueError(f"{x[0]} is too large")
        if abs(x[0]) < 0.2:
            warnings.warn("small", stacklevel=1)
        return np.inf if x[0] < -1 else rhosim.Estimate(x[0], status="boundary" if x[0] > 0.5 else None)

    results = run(spec(first, fragile, design={"rho": 0.0, "n": 3}))
    x, found = (part["estimate"] for part in results.replicates.partition_by("estimator"))
    assert found.to_list() == [None if abs(value) > 1 else value for value in x]
    assert results.summary["failed"].to_list() == [0, (x.abs() > 1).sum()]
    assert results.summary["boundary"].to_list() == [0, x.is_between(0.5, 1).sum()]
    expected = {"ValueError: # is too large": x > 1, "no finite estimate": x < -1, "UserWarning: small": x.abs() < 0.2}
    counted = results.failures.select("reason", "replicates", "replicate").rows()
    assert set(counted) == {(reason, hit.sum(), hit.arg_max()) for reason, hit in expected.items()}


def test_the_command_shown_for_a_failure_reproduces_it(command, study):
    plugin = study.with_name("plugin.py")
    plugin.write_text(plugin.read_text().replace("x.mean()", "1 / int(x[0] < 2.5)"))
    out = command("run", study, "--out", "my results", "--no-figures", "--jobs", 1).out
    plugin.unlink()
    replayed = command(*shlex.split(next(line for line in out.splitlines() if "rhosim replay" in line))[1:])
    assert "ZeroDivisionError" in replayed.out and "1 / int(x[0] < 2.5)" in replayed.out


@pytest.mark.parametrize(("body", "shown"), [("x.mien()", "x.mien()"), ("float('nan')", "no finite estimate")])
def test_an_estimator_that_always_fails_stops_the_run_early(command, study, body, shown):
    plugin = study.with_name("plugin.py")
    plugin.write_text(plugin.read_text().replace("x.mean()", body))
    printed = command("run", study, "--replicates", "1e9", "--jobs", 1)
    assert printed.status == 1 and "'centre' failed in every replicate" in printed.err and shown in printed.err


def test_an_estimator_that_works_in_one_cell_only_does_not_stop_the_run(run):
    @rhosim.estimator
    def choosy(n):
        return 1 / (n == 21)

    summary = run(spec(choosy, design={"rho": 0.5, "n": range(3, 43)}, replicates=130)).summary
    assert summary["failed"].to_list() == [0 if n == 21 else 130 for n in range(3, 43)]
    assert set(summary["truth"]) == {0.5}


def test_a_mismatch_is_explained_before_the_run():
    @rhosim.estimator
    def weighted(x, weights):
        return 0

    with pytest.raises(rhosim.InputError) as refused:
        rhosim.check(spec(weighted, "pearson_plus_one"))
    assert "'weighted' needs 'weights', which is not among the data of the model 'pairs' (x, y, x_extra)" in str(
        refused.value
    )
    assert "'pearson_plus_one' needs 'x_next'" in str(refused.value)


def test_the_design_may_vary_an_option_and_then_the_data_stay_the_same(run):
    @rhosim.estimator
    def scaled(x, factor: float = 1.0):
        return factor * x[0]

    once, thrice = run(spec(scaled, design={"rho": 0.5, "n": 4, "factor": [1, 3]})).summary["mean"]
    assert thrice == pytest.approx(3 * once)


@pytest.mark.parametrize(
    ("reading", "name", "text"),
    [
        ("import polars\nBONUS = polars.read_csv(HERE / 'table.csv').item()", "table.csv", "bonus\n0"),
        ("import runpy\nBONUS = runpy.run_path(HERE / 'constants.py')['A']", "constants.py", "A = 0"),
    ],
)
def test_a_file_read_where_python_does_not_see_it_is_never_stale(run, study, reading, name, text):
    plugin, data = study.with_name("plugin.py"), write(study.with_name(name), text)
    plugin.write_text(
        plugin.read_text().replace("@rhosim.model", f"HERE = Path(__file__).parent\n{reading}\n@rhosim.model")
    )
    before = run(study, "out").summary["mean"]
    data.write_text(text.replace("0", "7"))
    assert (run(study, "out").summary["mean"] - before).to_list() == pytest.approx([7, 7])


def test_an_edit_deep_in_a_users_own_library_changes_the_keys(study, tmp_path, monkeypatch):
    write(tmp_path / "library" / "my_outer.py", "import my_inner")
    inner = write(tmp_path / "library" / "my_inner.py", "A = 0")
    monkeypatch.syspath_prepend(inner.parent)
    write(study.with_name("helper.py"), "import my_outer\nOFFSET = 0")
    before = rhosim.check(study).estimator_keys
    assert rhosim.check(study).estimator_keys == before
    inner.write_text("A = 7")
    assert rhosim.check(study).estimator_keys != before


def test_an_option_that_overrides_the_design_keeps_its_own_parts(run):
    estimators = {"varied": {"use": "anderson"}, "fixed": {"use": "anderson", "ddof": 1}}
    first = SMALL | {"design": {"rho": 0.5, "n_xy": 6, "n_x": 20, "ddof": 0}, "estimators": estimators, "baseline": ""}
    second = first | {"estimators": dict(reversed(estimators.items()))}
    run(first, "out")
    assert_same_results(run(second, "out"), run(second))


def test_a_model_may_reuse_its_arrays_and_change_its_arguments(run):
    buffer = np.empty(3)

    @rhosim.model
    def thrifty(rng, weights: list[float]):
        weights.insert(0, 1.0)
        return {"x": rng.standard_normal(out=buffer), "groups": [np.ones(2), np.ones(len(weights))]}

    @rhosim.estimator
    def summaries(x, groups, scale=np.ones(2)):  # noqa: B008
        return {"mean": scale[0] * x.mean(), "size": len(groups[1])}

    study = spec({"s": {"use": summaries, "scale": [2, 2]}}, model=thrifty, design={"weights": [[0.2, 0.3]]})
    mean, size = run(study).summary.rows(named=True)
    assert (mean["weights"], size["max"]) == ([0.2, 0.3], 3)
    assert_within_mcse(mean["sd"], 2 / 3**0.5, mean["sd_mcse"])
    assert rhosim.replay(study).rows().count().row(0) == (3, 2, 3)


def test_rare_troubles_stay_with_their_replicates(run):
    @rhosim.model(truth="rho")
    def shaky(rng, rho):
        if (x := rng.normal()) > 2:
            raise SystemExit("too large")
        return {"x": x}

    @rhosim.estimator(block=True)
    def jittered(x, rng):
        return x + rng.normal(size=len(x))

    @rhosim.estimator
    def named(x):
        return {"a": rhosim.Estimate(x, status="slow" if x > 1 else None)} if x > 0 else np.nan

    results = run(spec(jittered, named, model=shaky, design={"rho": [0.0, None]}))
    for cell, failures in zip(results.summary.partition_by("rho"), results.failures.partition_by("rho"), strict=True):
        counts = dict(failures.filter(estimator="named").select("reason", "replicates").rows())
        assert cell["estimand"].to_list() == ["rho", "a"] and 0 < counts["status: slow"] < 100
        assert cell["failed"].to_list() == [
            counts["in the model 'shaky': SystemExit: too large"],
            sum(counts.values()) - counts["status: slow"],
        ]
