"""The checks that every estimator in the registry must pass. Expected values: its own, on equivalent data."""

import numpy as np
import pytest
from helpers import assert_within_mcse

import rhosim
from rhosim.engine.steps.supply import Supply
from rhosim.experiments.catalogue import full_registry

REGISTRY = full_registry()
RNG = np.random.default_rng(7)
X, NOISE = RNG.normal(size=(2, 40))
Y = 0.6 * X + 0.8 * NOISE
TRUE_SCORES = np.column_stack([X, Y])
SUBJECT, MEASURE = RNG.integers(0, 40, 500), RNG.integers(0, 2, 500)


def bounds(name, values, floor):
    return {f"{name}_low": np.where(values < floor, -np.inf, values), f"{name}_high": np.maximum(values, floor)}


def flipped_bounds(data):
    return {"y_low": -data["y_high"], "y_high": -data["y_low"]}


# Each kind of data, with what turns the estimate's sign, and the names that may take another origin and unit.
KINDS = {
    "pairs": (
        {"x": X, "y": Y, "x_extra": RNG.normal(size=25), "x_next": 0.3, "y_next": -0.4},
        lambda data: {"y": -data["y"], "y_next": -data["y_next"]},
        ("x", "x_extra", "x_next"),
    ),
    "bounds": (bounds("x", X, -0.3) | bounds("y", Y, 0.0), flipped_bounds, ("x_low", "x_high")),
    "uncensored": ({"x_true": X, "y_true": Y}, lambda data: {"y_true": -data["y_true"]}, ("x_true",)),
    "trials": (
        {"subject": SUBJECT, "measure": MEASURE, "value": TRUE_SCORES[SUBJECT, MEASURE] + RNG.normal(size=500)},
        lambda data: {"value": data["value"] * (1 - 2 * data["measure"])},
        ("value",),
    ),
    "validity": (
        {"x": X, "y": Y, "sd_ratio": 0.7, "restricted_ryy": 0.9, "prior_mean": 0.4, "prior_sd": 0.1},
        lambda data: {"y": -data["y"], "prior_mean": -data["prior_mean"]},
        ("y",),
    ),
    "ideal": ({"unattenuated_r": 0.4}, lambda data: {"unattenuated_r": -data["unattenuated_r"]}, ()),
    "traits": ({"x": Y, "se": RNG.uniform(0.3, 1, 40), "trait": X}, lambda data: {"trait": -data["trait"]}, ("trait",)),
    "slopes": ({"slopes": Y}, lambda data: {"slopes": -data["slopes"]}, ()),
    "studies": (
        {"study_r": np.tanh(0.3 + 0.2 * Y), "study_n": RNG.integers(20, 300, 40).astype(float)},
        lambda data: {"study_r": -data["study_r"]},
        (),
    ),
    "controlled pairs": (
        bounds("x", X, -np.inf) | bounds("y", Y, -np.inf) | {"controls": RNG.normal(size=(40, 2))},
        flipped_bounds,
        ("x_low", "x_high"),
    ),
}


def supply_of(names):
    any_step = REGISTRY.models["missing"].drawn["x"]
    return Supply(dict.fromkeys(names, any_step), (), REGISTRY.reductions)


@pytest.fixture(params=REGISTRY.estimators)
def case(request):
    """The estimator as a function of changes to its data; and those data, their sign flip and their units."""
    step = REGISTRY.estimators[request.param]
    fitting = [kind for kind in KINDS.values() if not supply_of(kind[0]).lacking(step)]
    assert fitting, f"add the data that {request.param} takes to KINDS"
    data, flip, units = fitting[0]
    return lambda **changes: REGISTRY.data_set(data | changes).apply(step.function), data, flip, units


def numbers(found):
    return [np.nan if value is None else value for value in found[:5]]


def test_the_sign_follows_the_data(case):
    estimator, data, flip, _ = case
    estimate, se, low, high, p_value = numbers(estimator())
    assert estimator().status == "ok" and estimate != 0
    assert numbers(estimator(**flip(data))) == pytest.approx(
        [-estimate, se, -high, -low, p_value], abs=1e-4, nan_ok=True
    )


def test_the_origin_and_unit_do_not_matter(case):
    estimator, data, _, units = case
    changed = estimator(**{name: 1e3 + 25 * data[name] for name in units})
    assert numbers(changed) == pytest.approx(numbers(estimator()), abs=1e-6, nan_ok=True)


def test_the_order_of_the_rows_does_not_matter(case):
    estimator, data, _, _ = case
    reordered = {name: values[::-1] for name, values in data.items() if np.ndim(values)}
    assert numbers(estimator(**reordered)) == pytest.approx(numbers(estimator()), abs=1e-4, nan_ok=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_constant_variable_gives_no_correlation(case):
    estimator, data, _, units = case
    found = estimator(**{name: np.full_like(data[name], 0.1) for name in units})
    if found != estimator():  # else it does not use that variable
        assert found.estimate is None and found.status != "ok"


def test_meta_analysis_is_a_model_that_a_spec_can_name(run):
    """With equal sizes and no spread, the mean z has variance 1 / (k (n - 3)), and a bias of ρ / (2 (n - 1))."""
    design = {"rho": 0.3, "studies": 10, "n": 203, "tau": [0, 0.2]}
    spec = {
        "model": "meta",
        "design": design,
        "estimators": ["posterior", "reml", "dersimonian_laird", "hunter_schmidt"],
    }
    summary = run(spec | {"replicates": 4000}).summary.filter(estimator="reml")
    expected_sd = 0.91 * np.sqrt((1 / 200 + np.array([0, 0.04])) / 10)
    assert_within_mcse(summary["sd"], expected_sd, summary["sd_mcse"])
    assert_within_mcse(summary["bias"][0], 0.91 * 0.3 / 404, summary["bias_mcse"][0])
    replayed = rhosim.replay(spec, "tau=0.2", 3)
    on_its_rows = rhosim.estimate.meta(replayed.data["study_r"], replayed.data["study_n"])
    assert [row["estimate"] for row in on_its_rows] == pytest.approx(replayed.estimates["estimate"].to_list())


CELLS = {
    "missing": {"rho": 0.5, "n_xy": 20, "n_x": 30},
    "censored": {"rho": -0.6, "n": 40, "left_x": 0.4, "right_y": 0.3},
    "trials": {"rho": 0.5, "subjects": 30, "trials": 20},
    "trait_recovery": {"n_xy": 20, "n_x": 30},
    "group_regression": {"fit": 0.5, "cnr": 0.3, "icc": 0.4, "n_xy": 12, "trials": 30},
    "selection": {"rho": 0.4, "n": 60, "selection_ratio": 0.5, "ryy": 0.8},
}


@pytest.mark.parametrize("model", CELLS)
def test_a_simulation_gives_what_apply_gives_on_its_rows(model):
    """Simulations run compiled loops on drawn statistics, and `apply` calls the same functions on reduced rows."""
    supply = supply_of(REGISTRY.models[model].rows)
    names = [name for name, step in REGISTRY.estimators.items() if not supply.lacking(step)]
    replayed = rhosim.replay({"model": model, "design": CELLS[model], "estimators": names}, "", 7)
    data_set = REGISTRY.data_set(replayed.data)
    applied = [data_set.apply(REGISTRY.estimators[name].function).estimate for name in names]
    assert names and applied == pytest.approx(replayed.estimates["estimate"].to_list(), abs=1e-7)
