"""Submission, against a stand-in for sbatch that runs each job at once."""

import os
import sys

import pytest
from helpers import SMALL, assert_same_results, write

import rhosim
from rhosim.engine.run.pools import worker_count

SBATCH = f"""#!{sys.executable}
import os, subprocess, sys
options = [word for word in sys.argv[1:] if word.startswith("-")][:4]
print(*options[2:], file=open("submitted", "a"))
array = options[-1].startswith("--array")
for task in range(1, int(options[-1][-1]) + 1) if array else [""]:
    environment = os.environ | {{"SLURM_ARRAY_TASK_ID": str(task), "SLURM_CPUS_PER_TASK": "1"}}
    subprocess.run(["sh", *sys.argv[5:]], env=environment, check=True, stdout=open("log", "a"))
print("17;cluster")
"""


@pytest.mark.skipif(os.name != "posix", reason="Slurm needs a POSIX shell")
def test_the_array_and_its_merge_give_the_serial_results(run, command, tmp_path, monkeypatch):
    write(tmp_path / "bin" / "sbatch", SBATCH).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    spec = write(tmp_path / "a $(study).yaml", str(SMALL | {"figures": []}))
    assert command("slurm", spec, "--shards", 2, "--out", "my results", "--sbatch=-c1", "--set", "seed=8").status == 0
    assert (tmp_path / "submitted").read_text().split() == ["-c1", "--array=1-2", "-c1", "--dependency=afterany:17"]
    assert "100% reused" in (tmp_path / "log").read_text(encoding="utf-8")
    assert_same_results(rhosim.load("my results"), run(SMALL | {"seed": 8}))


def test_workers_follow_the_allocation(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert worker_count(None) == 3
