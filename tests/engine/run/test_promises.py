"""The same numbers however a study is run, and no mixing or loss of results."""

import json
import random
import shutil

import polars as pl
import pytest
from helpers import SMALL, TWO_CELLS, assert_same_results, write
from polars.testing import assert_frame_equal

import rhosim
from rhosim.engine.measures import parts
from rhosim.engine.output import part_files as store
from rhosim.engine.run import runner

KEPT = SMALL | {"keep_replicates": True}


def test_workers_give_the_serial_numbers(run, monkeypatch):
    monkeypatch.setattr(runner, "SECONDS_WORTH_WORKERS", 0)
    spec = KEPT | {"replicates": 50_001, "common_draws": ["n_x"]}
    assert_same_results(run(spec), run(spec, jobs=2))


def test_a_replicate_does_not_depend_on_the_count_the_other_cells_or_the_other_estimators(run):
    many = run(KEPT | {"estimators": ["pearson_plus_one", "anderson", "pearson"]}).replicates
    one = run(KEPT | {"replicates": 77, "design": {"n_x": 40.0, "rho": 0.7, "n_xy": 30}}).replicates
    same = many.filter(pl.col("replicate") < 77, rho=0.7, n_xy=30, n_x=40, estimator="anderson")
    assert_frame_equal(same, one.filter(estimator="anderson"), check_exact=True, check_column_order=False)


def test_labels_and_defaults_do_not_change_the_draws(run):
    plain = run(SMALL | {"design": {"rho": 0.2, "n_xy": 10, "n_x": 40}})
    design = {"rho": 0.2, "size": {"small": {"n_xy": 10, "n_x": 40}}}
    labelled = run(SMALL | {"design": design, "estimators": {"pearson": None, "a": {"use": "anderson", "ddof": 1}}})
    assert plain.summary["rmse"].to_list() == labelled.summary["rmse"].to_list()


def test_cells_share_draws_only_when_asked(run):
    def pearson_means(**changes):
        return run(SMALL | changes).summary.filter(estimator="pearson", rho=0.2, n_xy=10)["mean"].n_unique()

    assert (pearson_means(), pearson_means(common_draws=["n_x"])) == (2, 1)


PLUGIN = """
    import numpy as np, rhosim

    @rhosim.model(truth="mu", block=2)
    def pairs_of_replicates(rng, size, mu: float):
        return {"x": rng.normal(mu, 1, (size, 3))}

    @rhosim.estimator(block=True)
    def first(x):
        return x[:, 0]

    @rhosim.estimator
    def choosy(x, rng):
        if x[0] > 1.5:
            raise ValueError("too large")
        interval = (x[1] - 1, x[1] + 1) if x[2] > 0 else (None, None)
        return {"mu": rhosim.Estimate(x[1], None, *interval)} | ({"rare": rng.random()} if x[1] > 1 else {})

    @rhosim.estimator(block=True)
    def jittered(x, rng):
        return x.mean(axis=1) + rng.normal(size=len(x))
"""
BLOCK_OF_TWO = {"plugins": ["plugin.py"], "model": "pairs_of_replicates", "baseline": "first"}


@pytest.mark.parametrize("seed", range(6))
def test_any_history_of_runs_in_one_folder_ends_as_one_plain_run(run, tmp_path, monkeypatch, seed):
    """Top-ups, shards, added cells and reordered estimators, in blocks of 2 and far past the largest range."""
    monkeypatch.setattr(parts, "LONGEST_RANGE", 16)
    write(tmp_path / "plugin.py", PLUGIN)
    choose = random.Random(seed)

    def any_spec():
        estimators = choose.sample(
            ["first", *choose.sample(["choosy", "jittered"], count := choose.randint(0, 2))], count + 1
        )
        design = {"mu": choose.sample([0, 0.5, 1], choose.randint(1, 3))}
        kept = choose.random() < 0.7
        return BLOCK_OF_TWO | {
            "estimators": estimators,
            "design": design,
            "replicates": choose.randint(9, 150),
            "keep_replicates": kept,
        }

    for _ in range(6):
        run(any_spec(), "used", shard=choose.choice([None, None, "1/3", "2/2", "4/5"]))
    final = any_spec() | {"estimators": ["jittered", "choosy", "first"]}
    assert_same_results(run(final, "used"), run(final))


@pytest.mark.parametrize("seed", range(3))
def test_any_history_of_runs_past_a_million_replicates_ends_as_one_plain_run(run, seed):
    choose = random.Random(seed)
    for _ in range(4):
        changes = {"replicates": choose.randint(1, 2_500_000), "design.rho": choose.choice([[0.2], [0.7, 0.2], [0.4]])}
        run(SMALL, "used", changes=changes, shard=choose.choice([None, "1/3", "2/2"]))
    final = SMALL | {"replicates": choose.randint(2_100_000, 2_500_000)}
    assert_same_results(run(final, "used"), run(final))


def test_only_missing_parts_are_computed(execute, tmp_path):
    def computed(**changes):
        return execute(SMALL | {"replicates": 16_000}, tmp_path / "out", changes=changes).computed

    assert computed() == 8 * 2 * 16_000
    assert computed() == 0
    assert computed(replicates=24_000) == 8 * 2 * 8000
    assert computed(**{"design.rho": [0.2, 0.7, 0.9]}) == 4 * 2 * 16_000
    assert computed(estimators=["pearson", "anderson", "pearson_plus_one"]) == 8 * 16_000


@pytest.mark.parametrize(
    "changes",
    [{"seed": 4}, {"level": 0.5}, {"null_value": 0.2}, {"baseline": "anderson"}, {"common_draws": ["rho"]},
     {"estimators.anderson.ddof": 0}],
    ids=str,
)  # fmt: skip
def test_a_changed_spec_never_gets_the_old_results(run, tmp_path, changes):
    spec = SMALL | {"design": TWO_CELLS, "estimators": {"pearson": {"interval": "fisher"}, "anderson": None}}
    old = run(spec, tmp_path / "out")
    new = run(spec, tmp_path / "out", changes=changes)
    assert_same_results(new, run(spec, changes=changes))
    assert not (old.summary.equals(new.summary) and old.contrasts.equals(new.contrasts))


def test_an_unfinished_run_never_looks_finished(run, command, tmp_path):
    run(SMALL, "out")
    run(SMALL | {"replicates": 40_000}, "out", shard="1/2")
    assert not (tmp_path / "out" / "summary.parquet").exists()
    assert json.loads((tmp_path / "out" / "manifest.json").read_text())["complete"] is False
    with pytest.raises(rhosim.UnfinishedError):
        rhosim.load("out")
    for name in ("show", "plot"):
        printed = command(name, "out")
        assert printed.status == 1 and "unfinished" in printed.err


@pytest.mark.parametrize("damage", ["cut off", "emptied", "one byte changed"])
def test_a_damaged_part_file_is_computed_again(execute, tmp_path, damage):
    whole = execute(KEPT).results
    shutil.copytree(whole.folder, "out")
    path = max(store.part_files(tmp_path / "out"), key=lambda path: path.stat().st_size * (path.parent.name == "parts"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes({"cut off": content[:-100], "emptied": b""}.get(damage, content))
    again = execute(KEPT, tmp_path / "out")
    assert again.damaged == [path] and again.computed > 0
    assert_same_results(again.results, whole)


def test_a_long_run_joins_its_files_and_loses_nothing(execute, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setattr("rhosim.engine.run.chunking.TASK_SECONDS", 1e-6)
    spec = KEPT | {"replicates": 72_000}
    first = execute(spec, tmp_path / "out")
    assert len(store.part_files(tmp_path / "out" / "parts")) < 16
    assert len(first.results.replicates) == first.computed
    assert execute(spec, tmp_path / "out").computed == 0


@pytest.mark.parametrize(
    "name", ["summary.parquet", "manifest.json", "report.html", "parts", "replicates/0000.parquet"]
)
def test_files_that_are_not_ours_are_never_overwritten(command, tmp_path, name):
    theirs = write(tmp_path / "out" / name, "a year's work")
    printed = command("run", "anderson_grid", "--out", "out", "--replicates", 10)
    assert printed.status == 2 and theirs.name in printed.err
    assert theirs.read_text() == "a year's work"


def test_others_files_beside_ours_stay(run, tmp_path):
    spec = SMALL | {"figures": [{"plot": "lines", "name": "main", "where": {"rho": 0.2, "n_xy": 10}}]}
    notes = write(tmp_path / "out" / "figures" / "mine.png", "mine")
    run(spec, "out", figures=True)
    run(spec | {"seed": 5}, "out")
    assert [path.name for path in notes.parent.iterdir()] == ["mine.png"]
    clash = write(notes.with_name("main.png"), "also mine")
    with pytest.raises(rhosim.InputError, match=r"main\.png"):
        run(spec, "out", figures=True)
    assert clash.read_text() == "also mine"
