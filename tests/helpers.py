"""What tests of every folder share."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
SMALL = {
    "model": "missing",
    "seed": 3,
    "replicates": 20_000,
    "design": {"rho": [0.2, 0.7], "n_xy": [10, 30], "n_x": [0, 40]},
    "estimators": ["pearson", "anderson"],
    "baseline": "pearson",
}
TWO_CELLS = {"rho": [0.2, 0.7], "n_xy": 10, "n_x": 40}  # a design for it, where the count of cells does not matter


def reference(name):
    return pl.read_csv(REFERENCE / f"{name}.csv", infer_schema_length=None)


def data_file(name):
    """Synthetic data, the sample of Haines's post, or a real data set if the tester has it."""
    folders = (
        REFERENCE / "data",
        ROOT / "experiments/papers/haines/data",
        Path(os.environ.get("RHOSIM_TEST_DATA", REFERENCE)),
    )
    for folder in folders:
        if (folder / f"{name}.csv").exists():
            return folder / f"{name}.csv"
    pytest.skip(f"{name}.csv is not bundled")


def skip_without_lme4():
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "find.package('lme4')"], capture_output=True).returncode
    ):
        pytest.skip("R or lme4 is not installed")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def assert_within_mcse(found, expected, mcse, times=4.5, slack=1e-12):
    found, expected, mcse = (np.asarray(values, dtype=float) for values in (found, expected, mcse))
    excess = abs(found - expected) - times * mcse - slack
    assert excess.size and np.all(excess <= 0), f"{found} is not within {times} × {mcse} of {expected}"


def assert_same_results(first, second):
    for table in ("summary", "contrasts", "failures", *(["replicates"] if first.spec["keep_replicates"] else [])):
        assert_frame_equal(getattr(first, table), getattr(second, table), check_exact=True)


def start(*arguments, **options):
    """The `rhosim` command in a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "encoding": "utf-8"}
    return subprocess.Popen([sys.executable, "-m", "rhosim", *map(str, arguments)], **pipes | options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def study(model, *estimators, **changes):
    return {"model": model, "estimators": list(estimators), "replicates": 300, "keep_replicates": True} | changes


def plugin_spec(top="", x="rng.normal(size=3)", value="x[0]", marks="", sites=("a", "b")):
    """Write a plugin whose model returns `x` and whose estimator returns `value`, and a spec for it."""
    functions = f"""
        @rhosim.model
        def drawn(rng, site):
            return {{"x": {x}}}

        @rhosim.estimator({marks})
        def found(x, site):
            return {value}
    """
    header = "from pathlib import Path\nimport numpy as np, rhosim\nHERE = Path(__file__).parent\n"
    write(Path("plugin.py"), header + textwrap.dedent(top) + "\n" + textwrap.dedent(functions))
    spec = study("drawn", "found", plugins=["plugin.py"], design={"site": list(sites)}, replicates=20)
    return write(Path("spec.yaml"), json.dumps(spec))
