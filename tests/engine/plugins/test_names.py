"""Which function a name means, and what an annotation makes of a spec's value."""

import enum
import functools
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL, plugin_spec, study, write
from numpy.typing import NDArray

import rhosim
from rhosim.engine.plugins import decorators


@rhosim.model(truth="rho")
def own_pairs(rng, rho: float = 0.0):
    return {"x": rng.normal(size=5), "y": rng.normal(size=5)}


@pytest.mark.parametrize("model", [{"model": "missing", "design": SMALL["design"]}, {"model": own_pairs}])
def test_your_own_function_takes_a_built_in_name_on_any_model(run, monkeypatch, model):
    monkeypatch.setattr(decorators.collecting[0], "estimators", {})

    @rhosim.estimator
    def pearson(x):
        return 7.0

    monkeypatch.setattr(sys.modules["__main__"], "pearson", pearson, raising=False)
    summary = run(model | {"estimators": ["pearson", "pairs_pearson"], "replicates": 20}).summary
    assert set(summary["mean"][::2]) == {7} and summary["max"][1::2].max() <= 1
    assert not any(rhosim.check("anderson_grid").runs_users_code)


def test_a_name_that_two_built_in_estimators_fit_is_refused():
    @rhosim.model
    def everything(rng):
        return dict.fromkeys(("x", "y", "x_extra", "x_low", "x_high", "y_low", "y_high"), rng.normal(size=9))

    with pytest.raises(rhosim.InputError, match="'ml' could mean censored_ml or missing_ml"):
        rhosim.check(study(everything, "ml"))


def plus_ten(function):
    @functools.wraps(function)
    def wrapper(*arguments, **options):
        return function(*arguments, **options) + 10

    return wrapper


def test_a_wrapper_of_a_marked_function_runs(run):
    @plus_ten
    @rhosim.estimator
    def one(x):
        return 1.0

    assert run(study(own_pairs, one)).summary["mean"][0] == 11
    wrapping = "\nimport functools\ninner = found\nfound = functools.wraps(inner)(lambda x: inner(x, 'a') + 10)\n"
    spec = plugin_spec(value="1.0")
    write(Path("plugin.py"), Path("plugin.py").read_text() + wrapping)
    assert run(spec, jobs=2).summary["mean"].to_list() == [11, 11]


class Shape(enum.Enum):
    ROUND = "round"
    SQUARE = 2


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (Shape, "round", Shape.ROUND),
        (Shape | None, "SQUARE", Shape.SQUARE),
        (tuple[float, float] | None, [1, 2.5], (1.0, 2.5)),
        (list[tuple], [[1, 2], [3]], [(1, 2), (3,)]),
        (dict[int, float], {"1": 2, "3": 0.5}, {1: 2.0, 3: 0.5}),
        (np.ndarray, [[1.0, 2.0]], np.array([[1.0, 2.0]])),
        (NDArray[np.float64] | None, [1, 2], np.array([1.0, 2.0])),
        (list[int], [1e3], [1000]),
    ],
    ids=str,
)
def test_a_value_arrives_as_its_annotation_says(run, annotation, given, expected):
    @rhosim.model
    def annotated(value: annotation):
        return {"in_the_model": repr(value) == repr(expected)}

    @rhosim.estimator
    def compared(in_the_model, value, option: annotation):
        return in_the_model and repr(value) == repr(option) == repr(expected)

    spec = study(annotated, {"c": {"use": compared, "option": given}}, design={"label": {"a": {"value": given}}})
    assert run(spec).summary["min"][0] == 1
    with pytest.raises(rhosim.InputError, match=r"design\.value"):
        rhosim.check(spec | {"design": {"value": "neither"}})


def test_several_mappings_can_be_merged(tmp_path):
    text = """
        model: missing
        estimators: [pearson]
        design:
          size: {a: &a {rho: 0.1, n_xy: 5, n_x: 0}, b: &b {rho: 0.2, n_xy: 9, n_x: 1}, c: {<<: [*a, *b], n_x: 7}}
    """
    assert rhosim.check(write(tmp_path / "spec.yaml", text)).design.parameters(2) == {"rho": 0.1, "n_xy": 5, "n_x": 7}
