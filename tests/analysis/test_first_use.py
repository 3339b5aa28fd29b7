"""With an empty cache, small files are fitted by interpreted kernels. Expected values: the compiled kernels'."""

import json
import os
import subprocess
import sys

import pytest
from helpers import ROOT, write

from rhosim import estimate
from rhosim.estimators import interpreter

DATA = ROOT / "tests" / "reference" / "data"
PAIR = {"x": "x", "y": "y"}
LONG = {"subject": "subject", "measure": "measure", "value": "value"}
WIDE = {"x": ["a1", "a2"], "y": ["b1", "b2"]}
CASES = {  # the analysis, its options, and the rows of a file unless it is one of the references
    "censored_30_30": ("censored", PAIR, None),
    "censored_both_tails": ("censored", PAIR, None),
    "censored_no_joint": ("censored", PAIR, None),
    "censored_row_limits": ("censored", PAIR, None),
    "on_a_line": ("censored", PAIR, "x,y 1,2 2,4 3,6 4,8 <0,<0"),
    "all_censored": ("censored", PAIR, "x,y <1,2 <1,4 <1,3 <1,8"),
    "constant": ("censored", PAIR, "x,y 1,2 1,4 1,3 1,8"),
    "two_rows": ("censored", PAIR, "x,y 1,2 2,<1"),
    "yes_or_no": ("censored", PAIR, "x,y <0,<0 <0,<0 >0,>0 >0,>0 >0,<0 <0,>0 >0,>0"),
    "yes_or_no_in_agreement": ("censored", PAIR, "x,y <0,<0 <0,<0 >0,>0 >0,>0"),
    "remote_limit": ("censored", PAIR, "x,y 1,2 2,1 3,5 4,3 <1e30,4 >-1e30,<1"),
    "ordinal": ("censored", PAIR | {"step": 1, "floor": 1, "ceiling": 3}, "x,y 1,1 1,2 2,2 2,3 3,2 3,3 2,1"),
    "missing_both": ("missing", PAIR, None),
    "three_pairs": ("missing", PAIR, "x,y 1,2 2,1 3,5 9, -4,"),
    "trials_unbalanced": ("trials", LONG, None),
    "trials_few": ("trials", LONG | {"residuals": "common", "prior_sd": 10}, None),
    "only_noise": ("trials", WIDE, "a1,a2,b1,b2 1,9,2,7 8,1,9,1 2,9,1,8 9,3,8,3"),
    "in_step": ("trials", WIDE, "a1,a2,b1,b2 1,2,1,2 11,12,12,11 21,23,23,21 31,32,31,32"),
}
FIRST_USE = """
import json, sys
from rhosim import estimate
from rhosim.estimators import interpreter
from rhosim.estimators.censored.likelihood import log_likelihood as censored
from rhosim.estimators.trials.likelihood import log_likelihood as trials

# However slow the machine is, the likelihoods stay interpreted, and only the loops over a grid are compiled.
interpreter.PATIENCE_SECONDS = float("inf")
over_a_grid = ("_add_log_densities", "_total", "_place_grid", "_highest")
interpreter._allowance = lambda kernel: 0.0 if kernel.__name__ in over_a_grid else float("inf")
found = {name: getattr(estimate, kind)(path, **options).rows for name, (kind, path, options) in json.load(sys.stdin)}
assert not censored.signatures and not trials.signatures
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    calls = {}
    for name, (kind, options, rows) in CASES.items():
        path = (folder if rows else DATA) / f"{name}.csv"
        if rows:
            write(path, rows.replace(" ", "\n"))
        calls[name] = kind, str(path), options
    return calls


@pytest.fixture(scope="module")
def interpreted(calls, tmp_path_factory):
    finished = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", FIRST_USE],
        input=json.dumps(list(calls.items())),
        env=os.environ | {"RHOSIM_CACHE": str(tmp_path_factory.mktemp("cache"))},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


@pytest.mark.parametrize("name", CASES)
def test_a_first_use_gives_the_compiled_values(calls, interpreted, monkeypatch, name):
    monkeypatch.setattr(interpreter, "PATIENCE_SECONDS", 0.0)
    kind, path, options = calls[name]
    for first, compiled in zip(interpreted[name], getattr(estimate, kind)(path, **options), strict=True):
        assert first == {key: pytest.approx(value, abs=1e-6) for key, value in compiled.items()}


def test_the_cases_reach_the_edges(interpreted):
    for estimator in ("ml", "reml"):
        statuses = {row["status"] for rows in interpreted.values() for row in rows if row["estimator"] == estimator}
        assert statuses == {"ok", "boundary", "not_identified"}
