"""`rhosim solve`, against the power of the t test from SciPy's noncentral t."""

import itertools
import math

import numpy as np
import pytest
from helpers import write
from scipy import optimize, stats

import rhosim
from rhosim.engine.errors import InputError
from rhosim.engine.run.solving.search import Point, Question, Search
from rhosim.solving import solved
from rhosim.studies import open_spec

T_TEST = """
import numpy as np
from scipy import special
import rhosim

@rhosim.model(truth="d", block=True)
def statistics(rng, size, n: int, d: float):
    df = 2 * n - 2
    return {"t": rng.normal(d * (n / 2) ** 0.5, 1, size) / np.sqrt(rng.chisquare(df, size) / df)}

@rhosim.estimator(block=True)
def student(t, n):
    return rhosim.Estimate(t * (2 / n) ** 0.5, p_value=2 * special.stdtr(2 * n - 2, -abs(t)))
"""


def power(n, d):
    critical, shift = stats.t.isf(0.025, 2 * n - 2), d * math.sqrt(n / 2)
    return stats.nct.sf(critical, 2 * n - 2, shift) + stats.nct.sf(critical, 2 * n - 2, -shift)


def exact_n(d):
    return optimize.brentq(lambda n: power(n, d) - 0.8, 5, 2000)


def test_it_finds_the_exact_n_reuses_its_replicates_and_says_what_is_out_of_range(tmp_path):
    plugin = write(tmp_path / "t_test.py", T_TEST)
    spec = {"plugins": [str(plugin)], "model": "statistics", "estimators": ["student"], "seed": 5}
    spec["design"] = {"d": [0.02, 0.25, 0.5]}
    question = {"vary": "n", "between": (5, 2000), "target": {"rejection": 0.8}, "jobs": 1, "progress": False}
    table = rhosim.solve(spec, tmp_path / "out", **question)
    hopeless, *found = table.iter_rows(named=True)
    assert hopeless["solution"] is None and "out of range" in hopeless["note"]
    for row in found:
        assert row["solution"] == pytest.approx(exact_n(row["d"]), rel=0.02)

    again = solved(open_spec(spec, None, None), dict(itertools.islice(question.items(), 3)), tmp_path / "out", 1, False)
    assert again.computed == 0 < again.reused and again.table.equals(table)


def searched(rng, question, curve):
    search = Search(question)
    steps, counts = search.steps(), {}
    asked = next(steps)
    try:
        while True:
            points = {}
            for value, replicates in asked.items():
                done, hits = counts.get(value, (0, 0))
                more = max(0, replicates - done)
                done, hits = counts[value] = done + more, hits + rng.binomial(more, curve(value))
                points[value] = Point(hits / done, math.sqrt(hits * (done - hits) / done**3), done)
            asked = steps.send(points)
    except StopIteration as stop:
        return stop.value, counts


@pytest.mark.parametrize("is_rising", [True, False])
def test_the_interval_covers_and_the_replicates_go_near_the_answer(is_rising):
    rng, searches = np.random.default_rng(7), 400
    shift = stats.norm.isf(0.025)
    covered = near = spent = 0
    for d in rng.uniform(0.15, 0.9, searches):
        exact = 2 * ((shift + stats.norm.ppf(0.8)) / d) ** 2  # of the one-sided z test

        def curve(n, d=d):
            share = math.erfc((shift - d * math.sqrt(n / 2)) / math.sqrt(2)) / 2
            return share if is_rising else 1 - share

        answer, counts = searched(rng, Question(5, 5000, False, 0.8 if is_rising else 0.2, 0.01, 125, 200_000), curve)
        covered += answer.low <= exact <= answer.high
        near += sum(done for value, (done, _) in counts.items() if abs(value / exact - 1) < 0.25)
        spent += sum(done for done, _ in counts.values())
    assert covered / searches >= 0.95 - 3 * math.sqrt(0.95 * 0.05 / searches)
    assert near / spent > 0.9


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"between": (9, 3)}, "lower first"), ({"target": {"powr": 0.8}}, "powr"), ({"vary": "people"}, "people")],
)
def test_a_bad_question_is_named(change, cause, tmp_path):
    spec = {"model": "missing", "estimators": ["pearson"], "design": {"rho": 0.3, "n_xy": 10, "n_x": 0}}
    question = {"vary": "n_xy", "between": (5, 50), "target": {"rmse": 0.2}} | change
    with pytest.raises(InputError, match=cause):
        rhosim.solve(spec, tmp_path, jobs=1, progress=False, **question)
