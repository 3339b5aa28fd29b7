"""Running to a precision can be trusted. Expected values: the exact moments of the estimates, over many cells."""

import numpy as np
import pytest
from helpers import study

import rhosim


@rhosim.model(truth=0.0, block=500)
def normal_and_uniform(rng, size, copy: int = 0):
    return {"z": rng.normal(size=size), "u": rng.random(size)}


@rhosim.model(truth=0.0, block=8000)
def in_long_blocks(rng, size, copy: int = 0):
    return normal_and_uniform(rng, size)


@rhosim.estimator(block=True)
def plain(z):
    return z


@rhosim.estimator(block=True)
def blowing_up(z, u):
    return np.where(u < 1 / 2000, 100.0, z)


@rhosim.estimator(block=True)
def rare(u):
    return u < 0.001


@rhosim.estimator(block=True)
def without_a_variance(u):
    return u**-0.5


def until(*estimators, cells=1, **replicates):
    return study(
        normal_and_uniform, *estimators, design={"copy": range(cells)}, replicates=replicates, keep_replicates=False
    )


@pytest.mark.parametrize(
    ("estimator", "measure", "target", "exact"),
    [(blowing_up, "rmse", 0.05, (5 + 1999 / 2000) ** 0.5), (rare, "mean", 1e-4, 0.001)],
)
def test_rare_events_do_not_stop_a_cell_early(run, estimator, measure, target, exact):
    results = run(until(estimator, cells=30, until={f"{measure}_mcse": target}, max=4e6) | {"model": in_long_blocks})
    value, mcse = results.summary[measure], results.summary[f"{measure}_mcse"]
    assert ((value - exact).abs() < 2 * mcse).mean() >= 0.85 and mcse.max() <= target and not results.about.at_max


def test_an_mcse_that_rests_on_a_handful_is_named_as_unsettled(run):
    assert len(run(until(without_a_variance, cells=20, until={"rmse_mcse": 10}, max=1e5)).about.at_max) == 20


def test_an_mcse_that_is_not_finite_meets_no_target(run):
    @rhosim.estimator(block=True)
    def huge(z):
        return 1e200 * z

    assert run(until(plain, huge, until={"rmse_mcse": 1}, max=20_000)).summary["replicates"][0] == 20_000


@pytest.mark.parametrize(
    ("limits", "count"), [({"max": 1e6}, 16_000), ({"max": 700}, 700), ({"min": 900, "max": 1e6}, 1000)]
)
def test_a_cell_stops_no_sooner_than_min(run, limits, count):
    results = run(until(plain, until={"bias_mcse": 1}, **limits))
    assert results.summary["replicates"][0] == count and not results.about.at_max


def test_min_cannot_be_above_max():
    with pytest.raises(rhosim.InputError, match="above `max`"):
        rhosim.check(until(plain, until={"bias_mcse": 1}, min=200, max=100))


def test_an_estimator_that_always_fails_in_a_cell_does_not_drive_it_to_max(run):
    @rhosim.estimator(block=True)
    def choosy(z, copy):
        return z if copy else np.full(len(z), np.nan)

    assert set(run(until(plain, choosy, cells=2, until={"bias_mcse": 0.1}, max=1e6)).summary["replicates"]) == {16_000}


def test_an_unclipped_correction_does_not_settle_on_its_lesser_blow_ups(run):
    """Its RMSE rests on estimates that are rarer than one in 100,000, when both reliabilities are at the floor."""
    spec = {"model": "trials", "design": {"rho": 0.7, "subjects": 50, "trials": 10, "mu_1": range(12)}}
    spec["estimators"] = {"spearman_correction": {"floor": 0.001, "clip": False}}
    assert len(run(spec | {"replicates": {"until": {"rmse_mcse": 0.05}, "max": 128_000}}).about.at_max) == 12
