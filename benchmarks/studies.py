"""Solving for n, methods in R, and slow fits"""

import time
from pathlib import Path

import numpy as np
from scipy import special

import rhosim
from benchmarks.timing import Row, cpu_seconds, duration, marginal, r_numbers, r_seconds, scratch


@rhosim.model(truth="d", block=True)
def two_groups(rng, size, n: int, d: float):
    return {"a": rng.normal(d, 1, (size, n)), "b": rng.standard_normal((size, n))}


@rhosim.estimator(block=True)
def student(a, b, n):
    gap, se = a.mean(1) - b.mean(1), np.sqrt((a.var(1, ddof=1) + b.var(1, ddof=1)) / n)
    return rhosim.Estimate(gap, p_value=2 * special.stdtr(2 * n - 2, -abs(gap / se)))


def against_simsolve(d):
    work = f"the n for a t test's power of .8 at d = {d}"
    if not (peer := r_numbers("simsolve.R", d)):
        return Row(work, "SimDesign is not installed")
    theirs, precision = peer
    spec = {"model": two_groups, "estimators": [student], "design": {"d": d}}
    question = {"vary": "n", "between": (10, 1000), "target": {"rejection": 0.8}, "precision": precision}

    def solve():
        with scratch() as out:
            rhosim.solve(spec, out, jobs=1, progress=False, **question)

    ours = cpu_seconds(solve, 3)
    measured = f"{duration(ours)} to ±{precision:.1%}, {theirs / ours:.1f} × SimSolve's {duration(theirs)}"
    return Row(work, measured, "10 ×", theirs / ours >= 10)


def r_against_simdesign():
    work = "Welch's test in R"
    if not (theirs := r_seconds("simdesign.R")):
        return Row(work, "SimDesign is not installed")
    spec = {"plugins": [str(Path(__file__).with_name("welch.R"))], "model": "r_groups", "estimators": ["r_welch"]}
    ours = marginal(spec, 40_000, 2)
    return Row(work, f"{duration(ours)}, {ours / theirs:.2f} × SimDesign's {duration(theirs)}", "1 ×", ours <= theirs)


@rhosim.model
def one_value(rng):
    return {"x": rng.standard_normal(1)}


@rhosim.estimator
def slow(x):
    time.sleep(0.2)
    return x[0]


def slow_fits():
    began = time.perf_counter()
    with scratch() as out:
        rhosim.run({"model": one_value, "estimators": [slow]}, out, replicates=100, jobs=2, progress=False)
    return Row(
        "100 fits of 0.2 s on two workers", f"{duration(time.perf_counter() - began)} of wall time", "about 10 s"
    )


def rows():
    yield from map(against_simsolve, (0.6, 0.3))
    yield r_against_simdesign()
    yield slow_fits()
