"""Covariates, at 400 people with gaps in both variables"""

import numpy as np
import polars as pl

from benchmarks.timing import Row, cpu_seconds, duration, r_seconds, scratch
from rhosim.analysis.given.variables import as_bounds
from rhosim.experiments.methods.partial import partial_full_information

PEOPLE, CALLS = 400, 300
CASES = {
    "controls": (0, "x + y ~ age + sex; x ~~ y"),
    "auxiliaries": (2, "x ~~ y + age + sex; y ~~ age + sex; age ~~ sex"),
}


def people():
    rng = np.random.default_rng(1)
    age, sex = rng.standard_normal(PEOPLE), rng.integers(2, size=PEOPLE).astype(float)
    x, y = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], PEOPLE).T + age / 2 + sex / 3
    x[rng.random(PEOPLE) < 0.1], y[age + rng.standard_normal(PEOPLE) > 0.6] = np.nan, np.nan
    return pl.DataFrame({"x": x, "y": y, "age": age, "sex": sex}).fill_nan(None)


def warm_seconds(function):
    function()
    return cpu_seconds(lambda: [function() for _ in range(CALLS)], 3) / CALLS


def rows():
    frame = people()
    x, y, covariates = frame["x"].to_numpy(), frame["y"].to_numpy(), frame.select("age", "sex").to_numpy()
    with scratch() as folder:
        frame.write_csv(path := folder / "people.csv")
        for role, (auxiliaries, model) in CASES.items():
            ours = warm_seconds(
                lambda count=auxiliaries: partial_full_information(
                    *as_bounds(x), *as_bounds(y), covariates, 1.96, 0.0, count
                )
            )
            work = f"from arrays to `ml` and its interval, with two {role}"
            if lavaan := r_seconds("lavaan.R", path, model):
                measured = f"{duration(ours)}, {lavaan / ours:,.0f} × lavaan's {duration(lavaan)}"
                yield Row(work, measured, "100 ×", lavaan / ours >= 100)
            else:
                yield Row(work, duration(ours))
