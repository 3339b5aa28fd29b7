"""Fits that are slow, hang or crash."""

import json
import signal
from pathlib import Path

import polars as pl
import psutil
import pytest
from helpers import assert_same_results, start, wait_until, write

import rhosim
from rhosim.engine.run.workers import supervision

PLUGIN = """
import ctypes, os, signal, time
from pathlib import Path
import numpy as np, rhosim

@rhosim.model(truth=0.5)
def drawn(rng):
    return {{"u": rng.random()}}

@rhosim.estimator
def plain(u):
    return u

@rhosim.estimator({marks})
def fragile(u):
    if np.any(u > {above}):
        {trouble}
    return u
"""


def spec(trouble, marks="", above=0.93, **changes):
    write(Path("methods.py"), PLUGIN.format(trouble=trouble, marks=marks, above=above))
    usual = {
        "plugins": ["methods.py"],
        "model": "drawn",
        "estimators": ["plain", "fragile"],
        "baseline": "plain",
        "replicates": 30,
    }
    return write(Path("spec.yaml"), json.dumps(usual | changes))


def assert_only_the_troubled_failed(results, reason):
    plain, fragile = (results.replicates.filter(estimator=label) for label in ("plain", "fragile"))
    assert fragile["estimate"].to_list() == [None if u > 0.93 else u for u in plain["estimate"]]
    assert results.failures.select("estimator", "reason").rows() == [("fragile", reason)]
    assert set(fragile["truth"]) == {0.5}


@pytest.mark.parametrize(("trouble", "marks"), [("time.sleep(600)", ""), ("while u > 0: u = np.sqrt(u)", "jit=True")])
def test_a_time_limit_costs_one_replicate_of_one_estimator(execute, trouble, marks):
    path = spec(trouble, marks, time_limit=0.3)
    Path("methods.py").write_text(Path("methods.py").read_text().replace("np.any(u > 0.93)", "u > 0.93"))
    results = execute(path, "out", jobs=2).results
    assert_only_the_troubled_failed(results, "it ran past the time limit")
    assert execute(path, "out").computed == 0
    assert "time limit" in rhosim.replay("out", "", results.failures["replicate"][0]).estimates["status"][1]


@pytest.mark.parametrize("keep", [None, False])
def test_a_higher_limit_tries_again_only_what_ran_out_of_time(execute, keep):
    first = execute(spec("time.sleep(0.6)", time_limit=0.2, keep_replicates=keep), "out").results
    late = first.summary["failed"].sum()
    second = execute(spec("time.sleep(0.6)", time_limit=20, keep_replicates=keep), "out")
    assert second.computed == late > 0 and second.results.failures.is_empty()
    assert_same_results(second.results, execute(spec("pass", keep_replicates=keep)).results)


@pytest.mark.parametrize("marks", ["", "block=True"])
def test_a_crash_costs_one_replicate_of_one_estimator(run, marks):
    assert_only_the_troubled_failed(run(spec("ctypes.string_at(0)", marks, replicates=16)), "it crashed (SIGSEGV)")


def test_a_crash_that_does_not_recur_is_not_stored_and_a_kill_never_is(run):
    once = "not os.path.exists('.done') and (os.mkdir('.done'), os.abort())"
    assert run(spec(once)).failures.is_empty()
    with pytest.raises(rhosim.RunError, match="a worker died"):
        run(spec("os.kill(os.getpid(), signal.SIGKILL)"))


def test_a_stall_is_named(capfd, monkeypatch):
    monkeypatch.setattr(supervision, "SECONDS_TO_A_STALL", 0.3)
    results = rhosim.run(spec("time.sleep(1.2)", replicates=16), "out", jobs=1, figures=False)
    first = results.replicates.filter(pl.col("estimate") > 0.93)["replicate"][0]
    assert f"the estimator 'fragile', 1 s so far, in replicate {first} of cell 1" in capfd.readouterr().err.replace(
        "0 s so", "1 s so"
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_hung_run_can_be_ended_and_leaves_no_process(number):
    process = start("run", spec("Path('hung').mkdir(exist_ok=True); ctypes.PyDLL(None).sleep(600)"), "--jobs", 1)
    wait_until(Path("hung").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    process.communicate(timeout=60)
    assert children and not [one for one in psutil.wait_procs(children, 30)[1] if one.status() != psutil.STATUS_ZOMBIE]


def test_slow_fits_are_saved_as_they_finish(execute):
    path = spec("time.sleep(0.1); os.makedirs(f'.calls/{u}', exist_ok=True)", above=0, replicates=70)
    process = start("run", path, "--jobs", 2, "--out", "out")
    wait_until(lambda: len(list(Path(".calls").glob("*"))) >= 60)
    process.kill()
    assert "% done" in process.communicate()[1]
    resumed = execute(path, "out", jobs=2)
    assert resumed.reused >= 2 * 15
    assert_same_results(resumed.results, execute(spec("pass", above=0, replicates=70)).results)
