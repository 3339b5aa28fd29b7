"""Submission, against a stand-in for sbatch that queues each job for the test to run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SMALL, assert_same_results, plugin_spec, write

import rhosim
from rhosim.engine.run.workers.pools import worker_count

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Slurm needs a POSIX shell")
SBATCH = f"""#!{sys.executable}
import json, os, sys
if (refused := os.environ.get("REFUSED")) and any(word.startswith(refused) for word in sys.argv):
    sys.exit("sbatch: error: Invalid job array specification" if "array" in refused else "sbatch: error: QOSMaxJobs")
print(json.dumps(sys.argv[1:]), file=open("queue", "a"))
print("17;cluster")
"""


@pytest.fixture(autouse=True)
def sbatch(tmp_path, monkeypatch):
    write(tmp_path / "bin" / "sbatch", SBATCH).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


def queued():
    """The options and the script's words, of the array and of the merge."""
    jobs = map(json.loads, Path("queue").read_text().splitlines())
    return [(words[: (at := [word.endswith(".sbatch") for word in words].index(True))], words[at:]) for words in jobs]


def run_job(script, task=""):
    environment = os.environ | {"SLURM_ARRAY_TASK_ID": str(task), "SLURM_CPUS_PER_TASK": "1"}
    return subprocess.run(["sh", *script, "--no-figures"], env=environment, capture_output=True, text=True)


def test_the_array_and_its_merge_give_the_serial_results(run, command, tmp_path):
    spec = write(tmp_path / "a $(study).yaml", str(SMALL))
    assert command("slurm", spec, "--shards", 2, "--out", "my results", "--sbatch=-c1", "--set", "seed=8").status == 0
    (array_options, array), (merge_options, merge) = queued()
    assert (array_options[2:], merge_options[2:]) == (["-c1", "--array=1-2"], ["-c1", "--dependency=afterany:17"])
    assert [run_job(array, task).returncode for task in (1, 2)] == [0, 0]
    assert "100% reused" in run_job(merge).stdout
    assert_same_results(rhosim.load("my results"), run(SMALL | {"seed": 8}))
    assert "#SBATCH --open-mode=append" in Path(array[0]).read_text()  # or a requeued job would cut its log


def test_edits_while_it_is_queued_do_not_change_the_study_and_a_cancelled_array_is_not_merged(run, command):
    expected = run(spec := plugin_spec(), changes={"replicates": 250})
    assert command("slurm", spec, "--shards", 2, "--out", "out", "--replicates", 250).status == 0
    plugin_spec(value="7", sites=["c"])
    (_, array), (_, merge) = queued()
    cancelled = run_job(merge)
    assert cancelled.returncode == 1 and "2 of 2 shards did not finish" in cancelled.stderr
    assert not Path("out", "parts").exists()
    assert run_job(array, 2).returncode == run_job(merge).returncode == 0  # it makes up for one shard
    assert_same_results(rhosim.load("out"), expected)


@pytest.mark.parametrize("options", ["--array=1-100%10 -p long", "-p long -a 1-100%10", "--array=%10 -p long"])
def test_a_throttle_reaches_the_array_only(command, options):
    assert command("slurm", "anderson_grid", "--shards", 100, f"--sbatch={options}").status == 0
    (array, _), (merge, _) = queued()
    assert (array[2:], merge[2:]) == (["-p", "long", "--array=1-100%10"], ["-p", "long", "--dependency=afterany:17"])


@pytest.mark.parametrize(("refused", "said"), [("--dependency", "scancel 17"), ("--array", "MaxArraySize")])
def test_a_refusal_says_what_to_do(command, monkeypatch, refused, said):
    monkeypatch.setenv("REFUSED", refused)
    printed = command("slurm", "anderson_grid", "--shards", 5000)
    assert printed.status == 1 and said in printed.err


def test_workers_follow_the_allocation(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert worker_count(None) == 3
