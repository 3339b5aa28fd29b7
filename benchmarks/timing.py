"""How things are timed. Machines are noisy, so peers take turns and the best of several runs counts."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

import rhosim


class Row(NamedTuple):
    work: str
    measured: str
    target: str = ""
    met: bool | None = None


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def duration(seconds):
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9))
    return f"{seconds / size:.3g} {unit}"


def cpu_time():
    """With that of the workers and of R."""
    children = psutil.Process().children(recursive=True)
    return time.process_time() + sum(os.times()[2:4]) + sum(sum(child.cpu_times()[:4]) for child in children)


def cpu_seconds(function, repeats=1):
    times = []
    for _ in range(repeats):
        began = cpu_time()
        function()
        times.append(cpu_time() - began)
    return min(times)


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="rhosim-bench-") as folder:
        yield Path(folder)


def run_seconds(spec, replicates, **changes):
    with scratch() as out:
        changes = {"keep_replicates": False} | changes  # or a short run would keep them, and a long one not
        options = {"jobs": 1, "replicates": replicates, "set": changes, "figures": False, "progress": False}
        return cpu_seconds(lambda: rhosim.run(spec, out, **options))


def marginal(spec, replicates, repeats=3, **changes):
    """CPU seconds for each further replicate of one cell, through `rhosim.run` and into a results folder."""
    few = max(1, replicates // 10)
    run_seconds(spec, few, **changes)
    short, long = (min(run_seconds(spec, count, **changes) for _ in range(repeats)) for count in (few, replicates))
    return (long - short) / (replicates - few) / len(rhosim.check(spec, set=changes).design)


def environment(cache=None, package=None):
    """`cache` is a folder for compiled kernels, and `package` one with another rhosim, in place of the usual ones."""
    return os.environ | {name: str(path) for name, path in (("RHOSIM_CACHE", cache), ("PYTHONPATH", package)) if path}


def command(*arguments, watch=False, **places):
    """Wall time of the `rhosim` command."""
    words = [sys.executable, "-m", "rhosim", *map(str, arguments)]
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(words, env=environment(**places), stdout=subprocess.DEVNULL, stderr=log)
        while watch and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(peak, *(one.memory_info().rss for one in (parent, *parent.children(recursive=True))))
            time.sleep(0.1)
        if process.wait():
            log.seek(0)
            raise RuntimeError(log.read().decode())
    return Usage(time.perf_counter() - began, peak / 1e6)


def run_command(spec, *arguments, **options):
    with scratch() as out:
        return command("run", spec, "--out", out, *arguments, **options)


def r_numbers(script, *arguments):
    """What an R script prints, or None where R or its packages are not installed."""
    if not shutil.which("Rscript"):
        return None
    words = ["Rscript", Path(__file__).with_name(script), *map(str, arguments)]
    finished = subprocess.run(words, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return None if finished.returncode else [float(word) for word in finished.stdout.split()]


def r_seconds(script, *arguments):
    return (r_numbers(script, *arguments) or [None])[0]


def uncompiled(suite, call):
    """What a call in a suite returns with Numba switched off: the same algorithm in plain Python."""
    code = f"from benchmarks.{suite} import *; print({call})"
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONWARNINGS": "ignore"}
    return float(subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, check=True).stdout)
