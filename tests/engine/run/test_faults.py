"""Real processes, killed or hindered. Each test ends with the results of an undisturbed run."""

import contextlib
import gc
import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest
from helpers import ROOT, assert_same_results, start, wait_until, write

import rhosim
from rhosim.engine.interruptions import remembering_signals

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
PLUGIN = """
    import os, pathlib, time, rhosim

    @rhosim.model(truth="mu")
    def draw(rng, mu):
        return {"x": rng.normal(mu)}

    @rhosim.estimator
    def value(x, mu):
        if "FAULTS" not in os.environ:
            return x
        here = pathlib.Path(os.environ["FAULTS"])
        if (here / "slow").exists():
            time.sleep(0.002)
        if mu == 1 and (here / "crash").exists():
            with open(here / "deaths", "a") as log:
                log.write("x")
            if (here / "once").exists():
                (here / "crash").unlink()
            os._exit(9)
        return x
"""
SPEC = """{model: draw, plugins: [plugin.py], replicates: 12000, design: {mu: [0, 1]},
           estimators: [value], keep_replicates: true}"""
TINY = "{model: missing, design: {rho: 0.5, n_xy: 9, n_x: 9}, estimators: [anderson], figures: []}"


def spec_in(folder):
    write(folder / "plugin.py", PLUGIN)
    return write(folder / "spec.yaml", SPEC)


@pytest.fixture
def spec(tmp_path):
    return spec_in(tmp_path)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    return rhosim.run(spec_in(folder), folder / "out", jobs=1, figures=False, progress=False)


def with_faults(tmp_path, *names):
    for name in names:
        (tmp_path / name).touch()
    return os.environ | {"FAULTS": str(tmp_path)}


def finish(*arguments, **options):
    process = start("run", *arguments, "--no-figures", **options)
    _, err = process.communicate(timeout=200)
    return process.returncode, err


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@posix_only
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_signal_loses_little_and_leaves_no_orphan(execute, spec, undisturbed, tmp_path, name):
    process = start("run", spec, "--out", "out", "--jobs", 2, env=with_faults(tmp_path, "slow"), start_new_session=True)
    wait_until(lambda: any((tmp_path / "out" / "parts").glob("*.parquet")))
    workers = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))  # Ctrl-C reaches the whole group
    _, err = process.communicate(timeout=60)
    assert process.returncode != 0 and (name == "SIGKILL" or "Traceback" not in err) and len(workers) >= 2
    wait_until(lambda: all(map(is_gone, workers)), 15)
    with pytest.raises(rhosim.UnfinishedError):
        rhosim.load("out")
    resumed = execute(spec, "out")
    assert resumed.reused > 0
    assert_same_results(resumed.results, undisturbed)


def test_a_task_whose_worker_died_is_run_again_and_no_temporary_file_is_left(undisturbed, spec, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    environment = with_faults(tmp_path, "crash", "once") | {"TMPDIR": str(temporary)}
    assert finish(spec, "--out", "out", "--jobs", 2, env=environment)[0] == 0
    assert (tmp_path / "deaths").exists() and list(temporary.iterdir()) == []
    assert_same_results(rhosim.load("out"), undisturbed)


def test_a_task_that_kills_every_worker_is_retried_twice_and_named(spec, tmp_path):
    status, err = finish(spec, "--jobs", 2, env=with_faults(tmp_path, "crash"))
    assert status == 1 and "cell mu=1, replicates 0 to 124" in err and "Traceback" not in err
    assert (tmp_path / "deaths").read_text() == "xxx"


def test_two_runs_share_a_folder(undisturbed, spec):
    for process in [start("run", spec, "--out", "out", "--jobs", 1, "--no-figures") for _ in range(2)]:
        assert process.wait(200) == 0, process.communicate()
    assert_same_results(rhosim.load("out"), undisturbed)


@posix_only
def test_a_full_disk_is_named_and_spoils_nothing(execute, spec, undisturbed, tmp_path):
    import resource

    execute(spec, "out", changes={"replicates": 250})
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))}
    status, err = finish(spec, "--out", "out", "--jobs", 1, **limit)
    assert status == 1 and "cannot write to out" in err and "Traceback" not in err
    assert not list(tmp_path.rglob("*.writing"))
    resumed = execute(spec, "out")
    assert resumed.reused >= 500 and not resumed.damaged
    assert_same_results(resumed.results, undisturbed)


def test_a_cold_damaged_or_unwritable_cache_and_an_edited_kernel(run, tmp_path):
    """Works on a copy of the package, in which nothing may be written."""
    package = shutil.copytree(ROOT / "api", tmp_path / "site" / "rhosim")
    for name in ("analysis", "configs", "engine", "estimators", "experiments", "scripts"):
        shutil.copytree(ROOT / name, package / name)
    installed, spec = set(package.rglob("*")), write(tmp_path / "tiny.yaml", TINY)
    expected = run(spec).summary["mean"][0]

    def mean(out, cache="cache"):
        paths = os.pathsep.join([str(package.parent), *filter(None, sys.path)])
        environment = os.environ | {"PYTHONPATH": paths, "RHOSIM_CACHE": cache, "PYTHONDONTWRITEBYTECODE": "1"}
        subprocess.run([sys.executable, "-S", "-m", "rhosim", "run", spec, "--out", out], env=environment, check=True)
        return rhosim.load(out).summary["mean"][0]

    assert mean("cold") == expected
    entries = sorted(Path("cache").rglob("*.nb?"))
    for entry in entries[::3]:
        entry.write_bytes(entry.read_bytes()[:50])
    assert entries and mean("damaged") == expected
    callee = package / "estimators" / "correlation.py"  # its caller, in another file, stays as it is
    callee.write_text(
        callee.read_text(encoding="utf-8").replace("-1.0\n    return r\n", "-1.0\n    return r / 2\n"), encoding="utf-8"
    )
    assert (edited := mean("cold")) < expected / 2
    assert mean("unwritable", cache=str(spec / "cache")) == edited
    assert set(package.rglob("*")) == installed


@posix_only
def test_ctrl_c_inside_our_kernels_stops_the_run_and_stores_no_failure(run, tmp_path):
    spec = {"model": "censored", "design": {"rho": 0.5, "n": 50, "left_x": 0.2}, "estimators": ["ml"]}
    run(spec)
    process = start("run", write(tmp_path / "long.yaml", str(spec | {"replicates": 1e9})), "--out", "out", "--jobs", 1)
    wait_until(lambda: any((tmp_path / "out" / "parts").glob("*.parquet")))
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert "failure" not in pl.read_parquet("out/parts/*.parquet")["kind"]


class InterruptedAtItsEnd:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


class LeftHalfMade:
    def __init__(self):
        signal.raise_signal(signal.SIGINT)
        self.handle = io.StringIO()

    def __del__(self):
        self.handle.close()


@pytest.mark.parametrize("kind", [InterruptedAtItsEnd, LeftHalfMade])
def test_an_interrupt_in_a_finaliser_or_constructor_stops_the_run_without_a_trace(monkeypatch, kind):
    traces = []
    monkeypatch.setattr(sys, "unraisablehook", traces.append)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), remembering_signals():
            kind()
    finally:
        signal.signal(signal.SIGINT, usual)
    gc.collect()
    assert not traces
