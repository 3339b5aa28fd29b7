"""Each plan's own simulation must bear out its formula. Other expected values: the papers, and group_power.csv."""

import json

import numpy as np
import pytest
from helpers import assert_within_mcse

import rhosim
from rhosim import plan


def test_the_budget_split_is_no_worse_than_its_neighbours(run):
    best = plan.budget(45_000, 0.8).designs.row(0, named=True)
    assert best["design"] == "split" and 45_000 - 11 < best["cost"] <= 45_000
    splits = {str(n): {"n_xy": n, "n_x": (45_000 - 450 * n) // 11} for n in (80, 85, 97, 99)}
    others = run(
        {"model": "missing", "design": {"rho": 0.8, "split": splits}, "estimators": ["tempered"], "replicates": 1e6}
    )
    assert best["simulated_rmse"] < others.summary["rmse"].min()
    assert "Spend it on 100 people with both" in plan.budget(45_000, 0.0).answer


def test_people_against_trials_gives_hainess_55_and_13():
    designs = plan.trials(counts=[10], width=0.15).designs
    assert designs["people_to_detect"].to_list() == [55, 13]
    assert_within_mcse(designs["simulated_power"], 0.8, designs["simulated_power_mcse"], slack=0.02)  # whole people
    assert designs["simulated_width"].to_list() == pytest.approx([0.15, 0.15], rel=0.02)


def test_the_people_for_a_width_hold_near_one_where_the_formula_fails():
    assert plan.trials(0.95, 0.5, counts=[10]).designs["simulated_width"][0] == pytest.approx(0.3, rel=0.02)


def test_the_n_under_censoring_gives_the_width_in_a_fresh_simulation(run):
    censored, plain = plan.censored(0.3, left_x=0.5, left_y=0.5, width=0.3).designs["n"]
    assert plain == pytest.approx(3 + (2 * 1.96 * 0.91 / 0.3) ** 2, rel=0.05)  # Fisher's z
    design = {"rho": 0.3, "n": censored, "left_x": 0.5, "left_y": 0.5}
    assert run({"model": "censored", "seed": 9, "design": design, "estimators": ["penalized"]}).summary["width"][
        0
    ] == pytest.approx(0.3, rel=0.015)


def test_the_trade_of_equation_25(command):
    rows = json.loads(
        command(*["plan", "fit", "--fit", "0.5", "--n", "15", "--trials", "25", "--cnr", "0.15", "--json"]).out
    )
    assert rows[2]["fit"] - 0.5 == pytest.approx(0.06721231229, abs=1e-8)
    assert_within_mcse(rows[1]["simulated_power"], rows[2]["simulated_power"], 2**0.5 * rows[1]["simulated_power_mcse"])
    assert "No gain in fit" in plan.fit(0.8, 25, 200).answer


def test_impossible_plans_are_refused():
    for call in (
        lambda: plan.budget(100, 0.5),
        lambda: plan.trials(reliability=1.2),
        lambda: plan.censored(0.5, 0.6, 0.6),
    ):
        with pytest.raises(rhosim.InputError):
            call()


def test_a_plan_out_of_range_says_so():
    with pytest.raises(rhosim.InputError, match="would take more than 1,000,000,000 people"):
        plan.trials(reliability=0.01, counts=[2], width=0.001)


def test_a_plan_for_two_effects_holds_in_rows_that_are_drawn_plainly(command, run):
    """An effect of variance 1, from 20 trials in each condition with variance 10, has a reliability of .5."""
    options = "--rho", 0.5, "--reliability", 0.5, "--at-trials", 20, "--trials", 20, "--width", 0.6, "--contrast"
    planned, _ = json.loads(command("plan", "trials", *options, "--json").out)

    @rhosim.model
    def stroop(rng, n):
        effects = rng.multivariate_normal([1, 1], [[1, 0.5], [0.5, 1]], n)
        subject, measure, is_hard, _ = np.indices((n, 2, 2, 20)).reshape(4, -1)
        value = rng.normal(subject + is_hard * effects[subject, measure], 10**0.5)
        return {"subject": subject, "measure": measure, "value": value, "contrast_sign": 2 * is_hard - 1, "truth": 0.5}

    design = {"n": planned["people_for_width"]}
    found = run({"model": stroop, "design": design, "estimators": ["reml"], "replicates": 500}).summary
    mcse = np.hypot(found["width_mcse"][0], planned["simulated_width_mcse"])
    assert_within_mcse(found["width"], planned["simulated_width"], mcse)
    assert planned["simulated_width"] == pytest.approx(0.6, rel=0.03)
