"""Lazy imports, and annotations that cannot be evaluated, in users' functions. Expected values: arithmetic."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import study, write

from rhosim.engine.errors import InputError

FUNCTIONS = """
lazy import math
lazy import not_installed
lazy from helper import twice

import rhosim

@rhosim.model
def given(rng: Unknown, size: int, unit: list[Unknown] = ()) -> not_installed.Data:
    return {{"x": size * 1.0}}

@rhosim.estimator({marks})
def found(x: not_installed.Number):
    return twice(math.sqrt(x))
"""
HELPER = "lazy from numpy import abs\n\ndef twice(x):\n    return {} * abs(x)\n"


@pytest.mark.parametrize("marks", ["", "jit=True"])
def test_in_a_plugin(run, marks):
    write(Path("plugin.py"), FUNCTIONS.format(marks=marks))
    spec = study("given", "found", plugins=["plugin.py"], design={"size": 9, "unit": [[1]]}, replicates=5)
    for factor in (2, 5):  # an edit to what is imported lazily is noticed
        write(Path("helper.py"), HELPER.format(factor))
        assert run(spec, Path("out")).summary["mean"].to_list() == [3 * factor]
    with pytest.raises(InputError, match="size"):  # the annotations that can be evaluated still hold
        run(spec | {"design": {"size": "nine"}})


def test_in_a_script():
    write(Path("helper.py"), HELPER.format(2))
    spec = '{"model": given, "estimators": [found], "design": {"size": 9}, "replicates": 5}'
    last = f"print(rhosim.run({spec}, jobs=1, figures=False).summary['mean'][0])"
    write(Path("script.py"), FUNCTIONS.format(marks="") + last)
    assert subprocess.run([sys.executable, "script.py"], stdout=subprocess.PIPE, check=True).stdout.strip() == b"6.0"
