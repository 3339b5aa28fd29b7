"""`jit=True`. Expected values: the same functions run as plain Python, on the same random numbers."""

import collections
import enum
import math
import random
import sys
from pathlib import Path

import numba
import numpy as np
import polars as pl
import psutil
import pytest
from helpers import plugin_spec, study, write
from polars.testing import assert_frame_equal
from scipy import special
from scipy.special import ndtri

import rhosim
from rhosim import Estimate

WEIGHTS = np.array([0.5, 2.0])
Pair = collections.namedtuple("Pair", "first second")


class Tail(enum.Enum):
    LEFT = 1
    RIGHT = 2


def spread(values, ddof=1):
    return math.sqrt(((values - values.mean()) ** 2).sum() / (len(values) - ddof))


@numba.njit
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def ragged(rng, n: int):
    size = rng.integers(2, n)
    if size == 3:
        raise ValueError("three")
    x = rng.normal(0.0, 1.0, size)
    design = rng.normal(0.0, 1.0, (size + 2, 2))
    return {
        "x": x,
        "design": design,
        "flags": x > 0,
        "groups": Pair(x[:1], x * 2),
        "count": size,
        "truth": {"a": 0.0, "b": x[0]},
    }


def in_two_arms(rng, n: int):
    if rng.random() < 0.5:
        return {"x": rng.normal(5.0, 1.0, n), "offset": 5.0}
    return {"x": rng.normal(0.0, 1.0, n)}


def built_as_it_runs(rng, n: int):
    data = {"x": rng.normal(0.0, 1.0, n)}
    data["y"] = np.random.normal(0.0, 1.0, n)  # noqa: NPY002
    return data


def with_statuses(x, flags, count, level):
    if count == 2:
        return Estimate(np.nan, status="too few")
    if flags[0]:
        return Estimate(x.mean(), status="boundary" if flags[1] else "doubtful")
    se = spread(x) / math.sqrt(count)
    margin = special.stdtrit(count - 1, 0.5 + level / 2) * se
    return rhosim.Estimate(x.mean(), se, x.mean() - margin, x.mean() + margin, status=None)


def several(design, groups, x, rng):
    if x[0] > 1:
        return np.nan
    slopes = np.linalg.solve(design.T @ design, design.T @ design.sum(axis=1) + WEIGHTS)
    if x[0] < -1:
        return {"b": rng.random(), "a": rng.random()}
    return {
        "a": Estimate(slopes[0], se=np.linalg.norm(slopes)),
        "b": groups.second.sum(),
        "c": Estimate(p_value=rng.random()),
    }


def vandal(x, groups, weights: list[float] = [1.0, 2.0], tail: Tail = Tail.LEFT):  # noqa: B006
    x.sort()
    groups.second[0] = 99.0
    weights[0] += 1
    return x[4] + weights[0] + factorial(3) + (tail == Tail.RIGHT) + random.random() * 0


def distributions(x):
    p = special.ndtr(x[0])
    return {
        "normal": ndtri(p) + special.ndtr(x).sum() + special.stdtr(3, x).sum(),
        "t": special.stdtr(4, x[0]) + special.stdtrit(4.5, p),
        "chi": special.chdtr(3, p) + special.chdtrc(3, p) + special.chdtri(3, p),
        "f": special.fdtr(2, 9, p) + special.fdtrc(2, 9, p) + special.fdtri(2, 9, p),
        "beta": special.betainc(2, 3, p) + special.betaincinv(2, 3, p) + special.betaln(2, p) + special.expit(p),
    }


def corrected(x, offset=0.0):
    if x[0] > 6.5:
        raise ValueError("large")
    if x[0] > -1:
        return x.mean() - offset
    return None


def difference(x, y):
    found = {}
    for name, values in (("x", x), ("y", y)):
        found[name] = values.mean()
    return found


def both_ways(run, model, estimators, jits=((True, True),)):
    def results(model_jit, estimator_jit):
        marked = [rhosim.estimator(jit=estimator_jit)(one) for one in estimators]
        return run(study(rhosim.model(jit=model_jit)(model), *marked, design={"n": 8}, replicates=700))

    plain = results(False, False)
    for compiled in (results(*jit) for jit in jits):
        for table in ("replicates", "summary", "failures"):
            ours, theirs = (
                getattr(one, table).with_columns(pl.selectors.string().str.replace("^IndexError.*", "IndexError"))
                for one in (compiled, plain)
            )
            if table != "failures" or "vandal" not in plain.estimators:  # NumPy's message names the size
                assert_frame_equal(ours, theirs, rel_tol=1e-9, abs_tol=1e-9)
    return plain


def test_ragged_data_statuses_and_several_estimands(run):
    plain = both_ways(
        run, ragged, [with_statuses, several, distributions], [(True, True), (False, True), (True, False)]
    )
    assert {"too few", "no interval", "the estimand was not returned"} < set(plain.failures["reason"])


def test_changed_arguments_and_an_index_out_of_bounds_stay_with_their_replicate(run):
    assert 0 < both_ways(run, ragged, [vandal, with_statuses]).summary["failed"][0] < 700


def test_a_model_whose_names_differ_by_replicate(run):
    both_ways(run, in_two_arms, [corrected])


def test_mappings_that_are_built_as_it_runs_and_the_global_generator(run):
    both_ways(run, built_as_it_runs, [difference])


def test_our_estimators_take_a_compiled_models_rows_and_ours_feed_a_compiled_estimator(run):
    @rhosim.estimator(jit=True)
    def by_hand(x, y):
        xx = yy = xy = 0.0
        for one, other in zip(x - x.mean(), y - y.mean()):  # noqa: B905
            xx, yy, xy = xx + one * one, yy + other * other, xy + one * other
        return xy / math.sqrt(xx * yy)

    @rhosim.model(jit=True)
    def pairs(rng, n: int):
        return dict(x=rng.integers(0, 9, n), y=rng.random(n))  # noqa: C408

    for model, design in ((pairs, {"n": 9}), ("missing", {"rho": 0.3, "n_xy": 9, "n_x": 0})):
        contrasts = run(study(model, by_hand, "pearson", design=design, baseline="pearson")).contrasts
        assert contrasts["replicates"][0] == 300 and abs(contrasts["mean_diff"][0]) < 1e-14


def test_the_block_form_compiles_too(run):
    def drawn(rng, size):
        return {"x": rng.normal(0.0, 1.0, (size, 4)), "truth": 0.0}

    def tested(x):
        return Estimate(x.sum(axis=1), p_value=special.ndtr(x[:, 0].copy()))

    plain, compiled = (
        run(study(rhosim.model(block=True, jit=jit)(drawn), rhosim.estimator(block=True, jit=jit)(tested))).replicates
        for jit in (False, True)
    )
    assert_frame_equal(plain, compiled)


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("stats.t.sf(x[0], 3)", "sf"),
        ("x.std(ddof=1)", "std"),
        ("unsupported(x)", "json"),
        ("undefined + 1", "undefined"),
    ],
)
def test_what_numba_cannot_compile_gets_a_short_message_with_its_line(command, value, named):
    top = "import json\nfrom scipy import stats\ndef unsupported(x):\n    return len(json.dumps(1))"
    printed = command("check", plugin_spec(top=top, value=value, marks="jit=True"))
    lines = Path("plugin.py").read_text().splitlines()
    number = max(number for number, line in enumerate(lines, 1) if named in line)
    assert printed.status == 2 and f"plugin.py:{number}: Numba cannot compile 'found'" in printed.err
    assert lines[number - 1].strip() in printed.err and len(printed.err.splitlines()) <= 4


def test_kernels_are_cached_on_disk_and_never_stale(run, monkeypatch, tmp_path):
    def mean(shift, scale, table):
        write(Path("helper.py"), f"SHIFT = {shift}\ndef scaled(value):\n    return {scale} * value")
        write(Path("table.txt"), str(table))
        top = "import helper\nTABLE = np.loadtxt(HERE / 'table.txt', ndmin=1)"
        spec = plugin_spec(top=top, value="helper.scaled(TABLE[0]) + helper.SHIFT", marks="jit=True")
        return run(spec).summary["mean"][0]

    monkeypatch.setenv("RHOSIM_CACHE", str(tmp_path / "cache"))
    assert [mean(0, 1, 1), mean(5, 1, 1), mean(5, 2, 1), mean(5, 2, 3)] == [1, 6, 7, 11]
    with numba.core.event.install_recorder("numba:compile") as compiled:
        assert mean(5, 1, 1) == 6
    assert compiled.buffer == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads the resident memory")
def test_an_estimator_that_often_raises_leaks_nothing(run):
    def checked(values):
        if values[0] > 0:
            raise ValueError("positive")
        return values[0]

    @rhosim.estimator(jit=True)
    def fragile(x):
        work = np.full(2000, x[0])
        return checked(work) + work[int(x[1] > 0) * 2000] + work.sum()

    @rhosim.model(jit=True)
    def normals(rng):
        return {"x": rng.standard_normal(2)}

    spec = study(normals, fragile, keep_replicates=False)
    run(spec | {"replicates": 20_000})
    before = psutil.Process().memory_info().rss
    failures = run(spec | {"replicates": 100_000}).failures
    assert psutil.Process().memory_info().rss - before < 100e6  # a leak would take 1,200 MB
    assert failures["replicates"].to_list() == pytest.approx([25_000, 50_000], abs=4.5 * 160)
