"""`@rhosim.step`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import assert_same_results, study, write

import rhosim

PLUGIN = """
import os, uuid
import numpy as np, rhosim

@rhosim.step(per="cell")
def predictors(rng, n: int):
    return {"fixed_x": rng.normal(size=n)}

@rhosim.model(truth="slope")
def line(rng, fixed_x, slope: float):
    return {"y": slope * fixed_x + rng.normal(size=len(fixed_x))}

@rhosim.step
def resample(y, rng, count: int = 20):
    os.makedirs(f".calls/{uuid.uuid4()}")
    if y[0] > 2:
        raise ValueError("an outlier")
    found = {"resampled": rng.choice(y, (count, len(y))).mean(axis=1)}
    if y[1] > 0:
        found["sometimes"] = 1.0
    return found

@rhosim.estimator
def lowest(resampled):
    resampled.sort()
    return resampled[0]

@rhosim.estimator
def first(resampled):
    return rhosim.Estimate(resampled[0], se=len(resampled))

@rhosim.estimator
def picky(sometimes):
    return sometimes

@rhosim.estimator
def design(fixed_x):
    return fixed_x.sum()
"""


@pytest.fixture
def spec():
    write(Path("methods.py"), PLUGIN)
    return lambda *names, **changes: (
        study("line", *names, plugins=["methods.py"], design={"n": [4, 6], "slope": 1}) | changes
    )


def test_a_step_is_shared_and_changes_nothing_else(spec, run):
    together = run(spec("lowest", "first", "picky", "design"), jobs=2)
    assert 600 <= len(list(Path(".calls").iterdir())) < 700
    assert together.replicates.filter(estimator="first").equals(run(spec("first")).replicates)
    failures = together.failures.filter(n=4).group_by("estimator").agg(pl.col("reason").sort())
    outlier, lacking = (
        "in the step 'resample': ValueError: an outlier",
        "in the step 'resample': it did not return 'sometimes'",
    )
    assert dict(failures.rows()) == {"lowest": [outlier], "first": [outlier], "picky": [outlier, lacking]}


def test_a_step_of_a_cell_is_the_same_on_every_worker(spec, run):
    results = run(spec("design", replicates=3000), jobs=2)
    assert (results.summary["min"] == results.summary["max"]).all() and results.summary["mean"].n_unique() == 2
    assert_same_results(results, run(spec("design", replicates=3000)))
    assert rhosim.replay(spec("design"), "n=6", 77).estimates["estimate"][0] == results.summary["min"][1]


def test_the_design_sets_a_steps_options(spec, run):
    summary = run(spec("first", design={"n": 4, "slope": 0, "count": [3, 7]}, replicates=20)).summary
    assert summary["model_se"].to_list() == [3, 7]


def test_a_step_from_a_script_on_a_built_in_model(run):
    @rhosim.step
    def ranks_of(x, y):
        return dict(zip(("x_ranks", "y_ranks"), (np.argsort(np.argsort(one)) for one in (x, y)), strict=True))

    @rhosim.estimator
    def by_ranks(x_ranks, y_ranks):
        return np.corrcoef(x_ranks, y_ranks)[0, 1]

    summary = run(study("missing", by_ranks, design={"rho": 0.6, "n_xy": 30, "n_x": 0})).summary
    expected = 6 / (np.pi * 31) * (np.arcsin(0.6) + 28 * np.arcsin(0.3))  # Moran (1948)
    assert abs(summary["mean"][0] - expected) < 4 * summary["mean_mcse"][0]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("@rhosim.step\ndef again(y):\n    return {'resampled': y}", "could both give 'resampled'"),
        ("@rhosim.step\ndef back(resampled):\n    return {'count': 3}", "in a circle"),
    ],
)
def test_steps_that_do_not_fit_together_are_refused(spec, more, message):
    write(Path("methods.py"), f"{PLUGIN}\n{more}\n")
    with pytest.raises(rhosim.InputError, match=message):
        rhosim.check(spec("first"))
