"""Nothing is stale. Each test edits a file by a known amount, which the results must then show."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import plugin_spec, write

import rhosim
from rhosim.engine.run.run import run as run_study

TOP = """
    import functools, importlib, importlib.util, json, os, subprocess, sys
    import polars as pl

    def loaded(path):
        spec = importlib.util.spec_from_file_location("helper", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    @functools.cache
    def printed(*words, **options):
        return float(subprocess.check_output(words[0] if options else words, **options))

    @functools.cache
    def once(name):
        return float(open(name).read())

    def backwards(text):
        return text[::-1]
"""


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("data/w.csv", "w\n100", 'pl.read_csv(HERE / "data" / "w.csv").item()'),
        ("tuning.json", "100", 'json.loads((HERE / backwards("nosj.gninut")).read_text())'),
        ("b.csv", "w\n100", 'pl.read_csv(HERE / f"{site}.csv").item() if site == "b" else 0'),
        ("b.table", "w\n100", 'pl.read_csv(site + ".table").item() if site == "b" else 0'),
        ("data/any name.csv", "w\n100", 'pl.read_csv(HERE / "data/*.csv").item()'),
        ("cohort/part-0.csv", "w\n100", 'pl.scan_csv(HERE / "cohort").collect().item()'),
        ("wave2.csv", "w\n100", 'pl.read_csv(f"wave{1 + 1}.csv").item()'),
        ("plugin.csv", "w\n100", 'pl.read_csv(Path(__file__).with_suffix(".csv")).item()'),
        ("tool.py", "print(100)", 'printed(sys.executable, "-B", "-m", backwards("loot"))'),
        ("late", "100", 'once(backwards("etal")) if site == "b" else 0'),
        ("helper.py", "A = 100", 'loaded(HERE / backwards("yp.repleh")).A'),
        ("lib/far.py", "A = 100", 'sys.path.append(str(HERE / "lib")) or importlib.import_module(backwards("raf")).A'),
        ("script.py", "print(100)", 'printed(sys.executable, backwards("yp.tpircs"))'),
        ("my value", "100", """printed(f"cat '{backwards('eulav ym')}'", shell=True)"""),
    ],
)
@pytest.mark.parametrize("jobs", [1, 2])
def test_an_edited_file_is_never_stale(execute, monkeypatch, name, text, value, jobs):
    monkeypatch.setattr("sys.path", list(sys.path))
    path, spec = write(Path(name), text), plugin_spec(top=TOP, value=value)
    assert execute(spec, "out", jobs=jobs).results.summary["mean"][1] == 100
    assert execute(spec, "out", jobs=jobs).computed == 0
    path.write_text(text.replace("100", "200"))
    topped_up = execute(spec, "out", changes={"replicates": 150}, jobs=jobs).results
    assert topped_up.summary.select("min", "max").row(1) == (200, 200)
    assert set(topped_up.replicates.filter(site="b")["estimate"]) == {200}
    path.write_text(text)
    assert execute(spec, "out", jobs=jobs).computed == 0


def test_two_files_that_swap_their_contents_are_not_stale(run):
    spec = plugin_spec(top=TOP, value='pl.read_csv("x.csv").item() - pl.read_csv("y.csv").item()')
    for first, second in ((1, 3), (3, 1)):
        write(Path("x.csv"), f"w\n{first}"), write(Path("y.csv"), f"w\n{second}")
        assert run(spec, "out").summary["mean"][0] == first - second


def test_a_file_that_appears_is_noticed_and_a_new_cells_file_costs_only_that_cell(execute):
    spec = plugin_spec(top=TOP, value='once(f"{site}.txt") if os.path.exists(f"{site}.txt") else 0')
    write(Path("a.txt"), "1"), write(Path("c.txt"), "3")
    assert execute(spec, "out").results.summary["mean"].to_list() == [1, 0]
    write(Path("b.txt"), "2")
    again = execute(spec, "out", changes={"design.site": ["a", "b", "c"]})
    assert again.results.summary["mean"].to_list() == [1, 2, 3] and again.reused == 20


def test_a_study_can_be_moved_with_its_results(execute):
    write(Path("w.txt"), "1")
    spec = plugin_spec(top=TOP, value='once(HERE / "w.txt")')
    execute(spec, "out")
    Path("moved").mkdir()
    for name in (spec, "plugin.py", "w.txt", "out"):
        shutil.move(name, "moved")
    assert execute(Path("moved", spec), "moved/out").computed == 0


def test_a_file_that_is_edited_during_the_run_stops_it(tmp_path):
    path = write(Path("w.txt"), "1")
    study = rhosim.check(plugin_spec(top=TOP, value='float(open("w.txt").read())'))
    with pytest.raises(rhosim.RunError, match=r"w\.txt changed during the run"):
        run_study(study, tmp_path / "out", progress=lambda done, needed: path.write_text("2"))
    assert not list(tmp_path.glob("out/parts/*"))


def test_files_that_steps_write_are_not_inputs(execute):
    value = """os.system(f"echo {x[0]} > scratch.txt") + float(open("scratch.txt").read())"""
    spec = plugin_spec(top=TOP, value=value)
    assert execute(spec, "out").results.summary["failed"].sum() == 0
    Path("scratch.txt").write_text("0")
    assert execute(spec, "out").computed == 0


def test_fresh_computes_again_and_the_old_parts_never_return(command, monkeypatch):
    spec = plugin_spec(top=TOP, value='float(os.environ["SETTING"])')
    for setting, options, expected in (("1", [], 1), ("2", [], 1), ("2", ["--fresh"], 2), ("3", [], 2)):
        monkeypatch.setitem(os.environ, "SETTING", setting)
        assert command("run", spec, "--out", "out", "--jobs", 1, "--no-figures", *options).status == 0
        assert set(rhosim.load("out").replicates["estimate"]) == {expected}


def test_replay_refuses_once_a_file_has_changed(run):
    path = write(Path("w.txt"), "1")
    run(plugin_spec(top=TOP, value='once(backwards("txt.w"))'), "out")
    assert rhosim.replay("out", "site=a").estimates["estimate"][0] == 1
    path.write_text("2")
    with pytest.raises(rhosim.InputError, match="a data file have changed"):
        rhosim.replay("out", "site=a")


def test_a_file_that_is_made_once_if_missing_counts_from_then_on(run):
    top = TOP + "\n    os.path.exists('kept.npy') or np.save('kept.npy', [1.0])"
    spec = plugin_spec(top=top, value="np.load('kept.npy')[0]")
    run(spec, "out")
    np.save("kept.npy", [2.0])
    assert set(run(spec, "out", changes={"replicates": 150}).replicates["estimate"]) == {2}


def test_a_file_that_is_added_to_a_listed_folder_is_noticed(run):
    spec = plugin_spec(top=TOP, value='sum(once(path) for path in (HERE / "sites").iterdir())')
    for count in (1, 2):
        write(Path("sites", f"site {count}"), "1")
        assert run(spec, "out").summary["mean"][0] == count


def test_files_that_only_a_docstring_names_or_a_pattern_fits_elsewhere_do_not_count(execute):
    write(Path("data", "w.csv"), "w\n1")
    top = '"""Run with: rhosim run spec.yaml > run.log"""\nimport polars as pl'
    spec = plugin_spec(top=top, value='pl.read_csv(next((HERE / "data").glob("*.csv"))).item()')
    execute(spec, "out")
    write(Path("run.log"), "text"), write(Path("summary.csv"), "text")
    assert execute(spec, "out").computed == 0


@pytest.mark.parametrize(
    "value",
    ["""os.system(f"echo {x[0]} > out_{os.getpid()}") + float(open(f"out_{os.getpid()}").read())""",
     """os.system(f"echo 1 > {(t := str(os.getpid()))}") + float(open(t).read()) + (os.remove(t) or 0)""",
     """x[0] > 1.5 and pl.DataFrame(x).write_csv("odd.csv") or 1.0"""],
    ids=["by each worker", "and removed", "seldom and unseen"],
)  # fmt: skip
def test_files_that_are_written_unseen_stop_nothing(execute, value):
    spec = plugin_spec(top=TOP, value=value)
    for replicates in (150, 400):
        execute(spec, "out", jobs=2, changes={"replicates": replicates})
    assert execute(spec, "out", changes={"replicates": 400}).computed == 0
