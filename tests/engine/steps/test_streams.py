"""A seed gives the same replicates in every release. The pinned values were recorded from release 0.2.0."""

import hashlib

import numpy as np
import pytest
from helpers import study

import rhosim
from rhosim.engine.steps.draws.streams import Draws, ReplicateStream

WORD = 2**64


def split_mix(state):
    """The first output of SplitMix64 (Steele, Lea & Flood, 2014) once its state is `state`."""
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % WORD
    state = (state ^ state >> 27) * 0x94D049BB133111EB % WORD
    return state ^ state >> 31


@pytest.mark.parametrize("replicate", [0, 1, 999, 2**40])
def test_a_replicates_generator_is_numpys_in_the_state_that_its_key_gives(replicate):
    """Expected values: Python's integers, and NumPy's public way of setting a state."""
    key = np.frombuffer(hashlib.sha256(b"group|data|replicates").digest(), "<u8").tolist()
    words = [split_mix((word + replicate * 0x9E3779B97F4A7C15) % WORD) for word in key[:3]]
    expected = np.random.SFC64()
    expected.state = expected.state | {"state": {"state": np.array([*words, 1], np.uint64)}}
    generators = ReplicateStream("group", "data").at_each([5, replicate])
    next(generators).random(dtype=np.float32)  # leaves half a word, which the next replicate must not get
    drawn = next(generators).random(5, dtype=np.float32)
    assert drawn.tolist() == np.random.Generator(expected).random(5, dtype=np.float32).tolist()


def test_a_blocks_generator_is_numpys_seeded_from_its_key():
    expected = np.random.SFC64(int.from_bytes(hashlib.sha256(b"group|data|generator|7").digest()))
    drawn = Draws("group", 7, 10).generator("data").bit_generator
    assert drawn.random_raw(4).tolist() == expected.random_raw(4).tolist()


def one_uniform(rng, n: int):
    return {"x": rng.random()}


def many_uniforms(rng, size, n: int):
    return {"x": rng.random(size)}


def shifted(x, rng):
    return x + rng.random()


@pytest.mark.parametrize(
    ("model", "form", "pinned"),
    [
        (one_uniform, {}, [0.9834305824125102, 0.5413194750256949]),
        (one_uniform, {"jit": True}, [0.9834305824125102, 0.5413194750256949]),
        (many_uniforms, {"block": True}, [0.9875534441833194, 1.2755163456032603]),
    ],
)
def test_a_users_study_is_pinned(run, model, form, pinned):
    spec = study(rhosim.model(**form)(model), rhosim.estimator(shifted), design={"n": 3}, seed=11, replicates=1500)
    assert run(spec).replicates["estimate"].gather([0, -1]).to_list() == pinned


CELLS = {
    "missing": ({"rho": 0.4, "n_xy": 12, "n_x": 20}, "anderson"),
    "censored": ({"rho": 0.4, "n": 30, "left_x": 0.2}, "uncensored"),
    "trials": ({"rho": 0.4, "subjects": 20, "trials": 10}, "pearson"),
    "meta": ({"rho": 0.4, "tau": 0.1, "studies": 6, "n": 50}, "hunter_schmidt"),
    "selection": ({"rho": 0.4, "n": 60, "selection_ratio": 0.5, "ryy": 0.8}, "raju"),
    "trait_recovery": ({"n_xy": 12, "n_x": 20}, "unpooled"),
    "group_regression": ({"fit": 0.5, "cnr": 0.3, "icc": 0.4, "n_xy": 12, "trials": 30}, "t_test"),
}
PINNED = {
    "missing": [0.685602440252, 0.471329805512],
    "censored": [0.5555572388, 0.511236908434],
    "trials": [0.737109461632, 0.525402220818],
    "meta": [0.401389193902, 0.463695960049],
    "selection": [0.542283310585, 0.416436392059],
    "trait_recovery": [0.923160783593, 0.966742729908],
    "group_regression": [0.103338556663, 0.0339046989643],
}


@pytest.mark.parametrize("model", CELLS)
def test_our_models_are_pinned(model):
    design, estimator = CELLS[model]
    spec = {"model": model, "design": design, "estimators": [estimator], "seed": 11, "replicates": 10**6}
    drawn = [rhosim.replay(spec, "", replicate).estimates["estimate"][0] for replicate in (0, 70_001)]
    assert drawn == pytest.approx(PINNED[model], rel=1e-9)
