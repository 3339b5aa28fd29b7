"""Users' functions, for a replicate"""

import numpy as np
from scipy import special

import rhosim
from benchmarks import hand_loops
from benchmarks.timing import Row, cpu_seconds, duration, marginal, r_seconds

TURNS = 5


def spec_of(model, estimator, design, **form):
    return {"model": rhosim.model(**form)(model), "estimators": [rhosim.estimator(**form)(estimator)], "design": design}


def in_turns(peer, spec, replicates):
    """Medians, where `peer` does that many replicates. The least of our differences would flatter us."""
    peer(1)
    turns = [(cpu_seconds(lambda: peer(replicates)) / replicates, marginal(spec, replicates, 1)) for _ in range(TURNS)]
    return np.median(turns, axis=0).tolist()


def against_hand_loops():
    rng = np.random.default_rng(0)
    for work, study in hand_loops.STUDIES.items():
        spec = spec_of(study.model, study.estimator, study.design, jit=True)
        theirs, ours = in_turns(lambda count, study=study: study.loop(rng, count), spec, study.replicates)
        most = 2 if study.is_ragged else 1.5
        measured = f"{duration(ours)}, {ours / theirs:.2f} × a hand-written loop's {duration(theirs)}"
        yield Row(f"`jit=True`: {work}", measured, f"{most} ×", ours / theirs <= most)


def against_simdesign():
    theirs = r_seconds("simdesign.R")
    ours = marginal(spec_of(hand_loops.groups, hand_loops.welch_test, {"n": 30, "ratio": 2.0}, jit=True), 2_000_000)
    measured = f"{theirs / ours:.0f} × SimDesign's {duration(theirs)}" if theirs else "SimDesign is not installed"
    yield Row(
        "`jit=True`: Welch's test with its p-value",
        f"{duration(ours)}, {measured}",
        "100 ×",
        theirs and theirs / ours >= 100,
    )


def plain_groups(rng):
    return {"x": rng.standard_normal(30), "y": 2 * rng.standard_normal(30)}


def welch_numbers(x, y):
    vx, vy = x.var(ddof=1) / 30, y.var(ddof=1) / 30
    difference, se = x.mean() - y.mean(), np.sqrt(vx + vy)
    return difference, se, 2 * special.stdtr(29 * (vx + vy) ** 2 / (vx**2 + vy**2), -abs(difference / se))


def plain_welch(x, y):
    difference, se, p_value = welch_numbers(x, y)
    return rhosim.Estimate(difference, se, p_value=p_value)


def against_a_python_loop():
    rng = np.random.default_rng(0)

    def bare(count):
        return [welch_numbers(rng.standard_normal(30), 2 * rng.standard_normal(30)) for _ in range(count)]

    theirs, ours = in_turns(bare, spec_of(plain_groups, plain_welch, {}), 50_000)
    measured = f"{duration(ours)}, {ours / theirs:.2f} × a bare Python loop's {duration(theirs)}"
    yield Row("plain functions: Welch's test with its p-value", measured, "1.25 ×", ours / theirs <= 1.25)


def rows():
    yield from against_hand_loops()
    yield from against_simdesign()
    yield from against_a_python_loop()
