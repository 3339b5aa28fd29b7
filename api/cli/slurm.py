"""Submitting a study to Slurm: an array job of shards, and a job that merges them."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from rhosim.cli.starter import TEMPLATES
from rhosim.engine.errors import InputError, RunError
from rhosim.engine.output.folder import Folder
from rhosim.engine.run.shards import parse_shard


def submit(arguments: Sequence[str], out: Path, shards: int, sbatch_options: str) -> tuple[str, str]:
    """`arguments` are those of `rhosim run`. Returns the numbers of the two jobs."""
    parse_shard(f"1/{shards}")
    Folder(out).claim()
    (logs := out.absolute() / "logs").mkdir(exist_ok=True)

    def sbatch(log: str, option: str) -> str:
        words = [
            "sbatch",
            "--parsable",
            f"--output={str(logs).replace('%', '%%')}/{log}",
            *shlex.split(sbatch_options),
            option,
        ]
        words += [str(TEMPLATES / "study.sbatch"), str(shards), sys.executable, f"--out={out.absolute()}", *arguments]
        # Submitted from within an array job, the merge would take itself for a shard.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_ARRAY_")}
        try:
            finished = subprocess.run(words, capture_output=True, text=True, env=environment)
        except FileNotFoundError:
            raise InputError("Slurm's `sbatch` is not on the path") from None
        if finished.returncode:
            raise RunError(finished.stderr.strip())
        return finished.stdout.strip().partition(";")[0]

    array = sbatch("shard-%A-%a.log", f"--array=1-{shards}")
    return array, sbatch("merge-%j.log", f"--dependency=afterany:{array}")  # the merge makes up for a failed shard
