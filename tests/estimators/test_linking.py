"""Kernels that call large ones. Expected values: the same functions run as plain Python."""

import math
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import write

STEPS = 30
KERNELS = f"""
import math, numba
from rhosim.estimators import linking
from rhosim.estimators.jit import compile_function
from rhosim.estimators.kernel_cache import cache_on_disk

linking._MOST_INSTRUCTIONS_COPIED = {2 * STEPS}

def kernel(function):
    cache_on_disk(compiled := compile_function(function), "digest")
    return compiled

@kernel
def inner(x):
    if x < 0:
        raise ValueError("negative")
{"    x += math.sin(x) / 500\n" * STEPS}    return x

@kernel
def between(x):
    return inner(x) * 2

@kernel
def outer(x):
    x = between(x)
{"    x += math.cos(x) / 500\n" * STEPS}    return x

@kernel
def top(x):
    return outer(x) + 1

@numba.njit(cache=True)
def theirs(x):
    return top(x) + 1
"""


def plain_top(x):
    for _ in range(STEPS):
        x += math.sin(x) / 500
    x *= 2
    for _ in range(STEPS):
        x += math.cos(x) / 500
    return x + 1


def in_a_new_process(*lines):
    program = "\n".join(["from kernels import *", *lines])
    return subprocess.check_output([sys.executable, "-c", program], text=True).split()


def test_a_large_callee_is_not_copied_yet_every_cached_caller_runs_without_its_entry(monkeypatch):
    monkeypatch.setenv("RHOSIM_CACHE", "cache")
    write(Path("kernels.py"), KERNELS)
    value, has_a_copy = in_a_new_process(
        "print(outer(0.5) + 1, 'llvm.sin' in outer.inspect_llvm(outer.signatures[0]))",
        "for callee in inner, between: callee._cache.path(callee.signatures[0], callee.targetctx.codegen()).unlink()",
    )
    assert float(value) == pytest.approx(plain_top(0.5)) and has_a_copy == "False"

    assert in_a_new_process("print(theirs(0.5) - 1, len(outer.stats.cache_hits))") == [value, "1"]
    assert in_a_new_process(
        "print(theirs(0.5) - 1, len(theirs.stats.cache_hits), top(0.5), len(top.stats.cache_hits))",
        "try: top(-1.0)",
        "except ValueError as error: print(error, len(inner.signatures))",
    ) == [value, "1", value, "1", "negative", "0"]
