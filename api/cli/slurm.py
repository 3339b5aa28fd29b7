"""Submitting a study to Slurm: an array job of shards, and a job that merges them.

The jobs run the study as it was when it was submitted, which is stored beside their logs.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

from rhosim.cli.starter import TEMPLATES
from rhosim.engine.errors import InputError, RunError
from rhosim.engine.files import write_atomically
from rhosim.engine.output.folder import Folder
from rhosim.engine.output.manifest import read_manifest
from rhosim.engine.output.stored_study import manifest_of, study_of
from rhosim.engine.run.shards import parse_shard
from rhosim.engine.spec.study import Study
from rhosim.experiments.catalogue import full_registry

SUFFIX = ".submitted"


class Submission:
    """A stored study. Its name ends in the number of shards, each of which leaves a mark when it is done."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def study(self) -> Study:
        if (manifest := read_manifest(self.path)) is None:
            raise InputError(f"{self.path}: there is no such file")
        return study_of(manifest, full_registry(), str(self.path))

    def mark_done(self, shard: str) -> None:
        self._mark(parse_shard(shard).number).touch()

    def refuse_unless_mostly_done(self) -> None:
        """The merge makes up for a shard that failed, but must not take over an array that was cancelled."""
        shards = int(self.path.stem.rpartition("-")[2])
        undone = sum(not self._mark(number).exists() for number in range(1, shards + 1))
        if undone == shards or undone > max(1, shards // 10):
            raise RunError(
                f"{undone:,} of {shards:,} shards did not finish, which is too much for one node. "
                "Submit the study again: finished parts are kept"
            )

    def _mark(self, number: int) -> Path:
        return self.path.with_suffix(f".{number}.done")


def submit(study: Study, out: Path, shards: int, sbatch_options: str) -> tuple[str, str]:
    """Returns the numbers of the two jobs."""
    parse_shard(f"1/{shards}")
    options, throttle = _without_array(sbatch_options, shards)
    Folder(out).claim()
    logs = out.absolute() / "logs"
    stored = logs / f"{uuid.uuid4().hex[:8]}-{shards}{SUFFIX}"
    write_atomically(stored, manifest_of(study).as_json())
    script = [str(TEMPLATES / "study.sbatch"), str(shards), sys.executable, f"--out={out.absolute()}", str(stored)]
    log = f"--output={str(logs).replace('%', '%%')}"
    try:
        array = _sbatch(f"{log}/shard-%A-%a.log", *options, f"--array=1-{shards}{throttle}", *script)
    except RunError as error:
        if "array" not in str(error).lower():
            raise
        hint = "--shards must be below the cluster's MaxArraySize, which `scontrol show config` gives"
        raise RunError(f"{error}\n{hint}") from None
    try:
        return array, _sbatch(f"{log}/merge-%j.log", *options, f"--dependency=afterany:{array}", *script)
    except RunError as error:
        merge = shlex.join(["rhosim", "run", str(stored), "--out", str(out)])
        raise RunError(
            f"{error}\nThe shards were submitted as job {array}, but their merge was not. "
            f"Once they are done, run `{merge}`; or stop them with `scancel {array}`"
        ) from None


def _without_array(sbatch_options: str, shards: int) -> tuple[list[str], str]:
    """The options for both jobs, and the limit on running shards that an `--array` among them sets, such as `%10`."""
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    parser.add_argument("-a", "--array", default="")
    try:
        given, options = parser.parse_known_args(shlex.split(sbatch_options))
    except (argparse.ArgumentError, ValueError) as error:
        raise InputError(f"--sbatch: {error}") from None
    if not (match := re.fullmatch(r"[-,:\d]*(%\d+)?", given.array)) or (given.array and not match[1]):
        raise InputError(f"--sbatch: the array is set by --shards; to limit it, write --array=1-{shards}%10")
    return options, match[1] or ""


def _sbatch(*words: str) -> str:
    # With these, the merge would take itself for a shard.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("SLURM_ARRAY_", "SBATCH_ARRAY_"))
    }
    try:
        finished = subprocess.run(["sbatch", "--parsable", *words], capture_output=True, text=True, env=environment)
    except FileNotFoundError:
        raise InputError("Slurm's `sbatch` is not on the path") from None
    if finished.returncode:
        raise RunError(finished.stderr.strip())
    return finished.stdout.strip().partition(";")[0]
