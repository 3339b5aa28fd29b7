"""Shards, runs to a precision and replay: each must agree with a plain serial run."""

import shutil

import numpy as np
import polars as pl
import pytest
from helpers import SMALL, assert_same_results, write

import rhosim

UNTIL = SMALL | {"replicates": {"until": {"rmse_mcse": 8e-4}, "max": 50_000}}


@pytest.mark.parametrize(
    "spec", [SMALL | {"keep_replicates": True, "replicates": 90_001}, SMALL | {"replicates": 240_000}, UNTIL]
)
def test_shards_copied_together_leave_nothing_to_compute(execute, spec):
    whole, sizes = execute(spec), []
    for number in (1, 2, 3):
        sizes.append(execute(spec, f"shard{number}", shard=f"{number}/3").computed)
        shutil.copytree(f"shard{number}/parts", "all/parts", dirs_exist_ok=True)
    merged = execute(spec, "all")
    assert merged.computed == 0 and sum(sizes) == whole.computed
    assert_same_results(merged.results, whole.results)
    assert spec is UNTIL or max(sizes) < 1.25 * min(sizes)


def test_a_share_does_not_depend_on_what_is_finished(execute):
    alone = execute(SMALL, shard="2/3").computed
    execute(SMALL, "out", shard="1/3")
    assert execute(SMALL, "out", shard="2/3").computed == alone


def test_failure_reasons_and_warnings_survive_the_merge(run, tmp_path):
    plugin = """
        import numpy as np, rhosim
        @rhosim.estimator
        def fragile(x):
            return np.log(x[0]) / int(x[1] < 1) + 1 / int(x[2] < 1)
    """
    write(tmp_path / "plugin.py", plugin)
    spec = SMALL | {"plugins": ["plugin.py"], "estimators": ["pearson", "fragile"], "replicates": 9000}
    spec["design"] = {"rho": 0.5, "n_xy": 4, "n_x": 0}
    for shard in ("2/2", "1/2"):
        run(spec, "out", shard=shard)
    merged = run(spec, "out")
    assert merged.failures["reason"].n_unique() >= 4
    assert_same_results(merged, run(spec))


def test_each_cell_stops_at_the_first_boundary_that_meets_the_target(run):
    results = run(UNTIL)
    worst = {}
    for count in (16_000, 32_000, 50_000):
        fixed = run(SMALL | {"replicates": count}).summary
        worst[count] = fixed["rmse_mcse"].to_numpy().reshape(-1, 2).max(axis=1)
        assert results.summary.filter(replicates=count).equals(fixed.filter(results.summary["replicates"] == count))
    expected = [next((count for count in worst if worst[count][cell] <= 8e-4), 50_000) for cell in range(8)]
    assert results.summary["replicates"][::2].to_list() == expected and len(set(expected)) > 1
    assert len(results.manifest["at_max"]) == (worst[50_000] > 8e-4).sum() > 0
    assert results.manifest["at_max"][0] == "rho=0.2,n_xy=10,n_x=0"


def test_a_longer_run_in_the_folder_does_not_move_the_stops(run):
    run(SMALL | {"replicates": 100_000, "keep_replicates": True}, "out")
    assert_same_results(run(UNTIL | {"keep_replicates": True}, "out"), run(UNTIL | {"keep_replicates": True}))


def test_a_proportion_of_one_is_not_perfectly_precise(run):
    until = {"until": {"rejection_mcse": 5e-5}, "max": 1e6}
    spec = {"model": "missing", "design": {"rho": 0.9, "n_xy": 500, "n_x": 0}, "replicates": until}
    summary = run(spec | {"estimators": {"pearson": {"interval": "fisher"}}}).summary
    assert summary.select("rejection", "replicates").row(0) == (1, 32_000)  # √2 / n first falls below 5e-5 there


def test_a_target_that_no_estimator_has_is_refused(run):
    with pytest.raises(rhosim.InputError, match="no estimator of this study has the measure 'coverage'"):
        run(SMALL | {"replicates": {"until": {"coverage_mcse": 0.01}, "max": 1e5}})


def test_replay_gives_the_stored_estimates_and_data_that_yield_them(run, command):
    kept = run(SMALL | {"keep_replicates": True}, "out").replicates.filter(rho=0.7, n_xy=10, n_x=40, replicate=17_003)
    replayed = rhosim.replay("out", {"rho": 0.7, "n_xy": 10, "n_x": 40}, 17_003)
    assert replayed.estimates["estimate"].to_list() == kept["estimate"].to_list()
    command("replay", "out", "--cell", "rho=0.70,n_xy=10,n_x=40", "--replicate", 17_003, "--csv", "rows.csv")
    rows = pl.read_csv("rows.csv")
    assert np.corrcoef(rows["x"][:10], rows["y"][:10])[0, 1] == pytest.approx(kept["estimate"][0], abs=1e-14)
    assert rows["x_extra"].count() == 40


def test_replay_jumps_to_any_replicate():
    far = rhosim.replay(SMALL | {"replicates": 1e12}, "rho=0.2,n_xy=10,n_x=0", 10**12 - 1)
    assert np.corrcoef(far.data["x"], far.data["y"])[0, 1] == pytest.approx(far.estimates["estimate"][0])


@pytest.mark.parametrize(
    ("cell", "replicate", "message"),
    [("rho=0.2", 0, "4 cells match"), ("rho=0.3", 0, "not a level"), ("roh=0.2", 0, "did you mean 'rho'"),
     ("rho=0.2,n_xy=10,n_x=0", 20_000, "from 0 to 19999")],
)  # fmt: skip
def test_replay_refuses_what_is_not_there(cell, replicate, message):
    with pytest.raises(rhosim.InputError, match=message):
        rhosim.replay(SMALL, cell, replicate)
