"""A replicate is the same whatever else is in the study. Expected values: the same cell or estimator run alone."""

import random
import warnings

import numpy as np
import polars as pl
import pytest
from helpers import assert_within_mcse, study
from scipy import stats

import rhosim


@rhosim.estimator
def corrected(x, offset=0.0):
    return x.mean() - offset


@pytest.mark.parametrize("arms", [["plain", "biased"], ["biased", "plain"]])
def test_the_names_of_the_data_may_differ_by_cell(run, arms):
    @rhosim.model
    def two_arms(rng, arm):
        x = rng.normal(size=20)
        return {"x": x + 5, "offset": 5.0, "truth": 0.0} if arm == "biased" else {"x": x}

    together = run(study(two_arms, corrected, design={"arm": arms})).summary
    for arm in arms:
        assert together.filter(arm=arm).equals(run(study(two_arms, corrected, design={"arm": arm})).summary)
    biased = together.row(by_predicate=pl.col("arm") == "biased", named=True)
    assert_within_mcse(biased["bias"], 0, biased["bias_mcse"])


def test_the_names_of_the_data_may_differ_by_replicate(run):
    @rhosim.model
    def sometimes(rng):
        return {"x": np.full(2, 5.0), "offset": 5.0} if rng.random() < 0.3 else {"x": np.zeros(2)}

    @rhosim.estimator
    def insistent(offset):
        return offset

    results = run(study(sometimes, corrected, insistent))
    assert results.summary.select("min", "max").rows() == [(0, 0), (5, 5)]
    assert results.failures["reason"].to_list() == ["needs 'offset', which the model did not return"]
    assert_within_mcse(results.summary["failed"][1] / 300, 0.7, (0.21 / 300) ** 0.5)


@pytest.mark.parametrize(
    "wrap", [tuple, list, lambda groups: dict(enumerate(groups)), lambda g: np.array([*g, None], object)]
)
@pytest.mark.parametrize("block", [False, True])
def test_what_a_function_does_to_its_arguments_reaches_no_other(run, wrap, block):
    @rhosim.model
    def nested(rng):
        return {"groups": (wrap((rng.normal(size=5), rng.normal(size=6))),)}

    @rhosim.estimator(block=block)
    def vandal(groups, weights=([1.0],)):
        weights[0].append(2.0)
        for group in [groups[0][0]] if not block or wrap is tuple else []:
            group.sort()
        return np.full(len(np.atleast_2d(groups[0][0])), len(weights[0])) if block else len(weights[0])

    @rhosim.estimator
    def leading(groups):
        return groups[0][0][0]

    estimators = [vandal, leading] if not block or wrap is tuple else [leading]
    together = run(study(nested, *estimators)).summary
    assert together[-1].equals(run(study(nested, leading)).summary)
    assert len(together) == 1 or together["max"][0] == 2


@pytest.mark.parametrize("wrap", [tuple, lambda groups: dict(enumerate(groups))])
def test_a_block_models_tuples_and_mappings_are_split_into_replicates(run, wrap):
    @rhosim.model(block=True)
    def two_groups(rng, size):
        return {"groups": wrap(rng.normal(size=(2, size, 4)))}

    @rhosim.estimator
    def one_by_one(groups):
        return groups[0].mean()

    @rhosim.estimator(block=True)
    def all_at_once(groups):
        return groups[0].mean(axis=1)

    summary = run(study(two_groups, one_by_one, all_at_once, replicates=1500)).summary
    assert_within_mcse(summary["sd"], 0.5, summary["sd_mcse"])
    assert summary["mean"][0] == pytest.approx(summary["mean"][1])


@pytest.mark.parametrize("data", [lambda size: np.zeros((1000, 2)), lambda size: [np.zeros(size), np.zeros(size)]])
def test_a_block_models_data_that_do_not_follow_size_are_refused(data):
    @rhosim.model(block=True)
    def misshapen(size):
        return {"x": data(size)}

    with pytest.raises(rhosim.InputError, match="'x' needs one entry for each of the `size` replicates"):
        rhosim.check(study(misshapen, corrected))


@rhosim.model
def normals(rng):
    return {"x": rng.normal(size=4)}


def test_the_order_of_entries_that_meet_in_a_cell_changes_nothing(run):
    @rhosim.estimator
    def boot(x, rng, B: int = 100):
        return rng.choice(x, B).mean()

    entries = [{"varied": boot}, {"fixed": {"use": boot, "B": 5}}]
    one, other = (run(study(normals, *order, design={"B": [5, 20]})).summary for order in (entries, entries[::-1]))
    assert one.sort("B", "estimator").equals(other.sort("B", "estimator"))


def test_options_may_be_called_size_and_draws(run):
    @rhosim.estimator
    def resampler(x, size: int = 3, draws: int = 7):
        return 100 * size + draws

    assert run(study(normals, resampler, {"more": {"use": resampler, "draws": 9}})).summary["mean"].to_list() == [
        307,
        309,
    ]


@pytest.mark.parametrize(
    "draw",
    [lambda: stats.norm.rvs(size=2), lambda: np.array([random.gauss(0, 1)]), lambda: np.random.randn(3)],  # noqa: NPY002
    ids=["scipy", "random", "numpy"],
)
def test_the_global_generators_follow_the_replicate(run, draw):
    @rhosim.model
    def careless(mu):
        return {"x": mu + draw()}

    @rhosim.estimator
    def rarely_noisy(x):
        return x[0] + (draw()[0] if x[0] > 1.5 else 0)

    @rhosim.estimator(block=True)
    def noisy_block(x):
        return np.array([draw()[0] for _ in x])

    spec = study(careless, corrected, rarely_noisy, noisy_block, design={"mu": 0})
    random.seed(1)
    kept = run(spec).replicates
    assert random.random() == random.Random(1).random()
    assert kept.group_by("estimator").agg(pl.col("estimate").n_unique())["estimate"].to_list() == [300] * 3
    assert run(spec | {"replicates": 77}).replicates.equals(kept.filter(pl.col("replicate") < 77))
    for replicate in (0, kept.filter(estimator="rarely_noisy")["estimate"].arg_max(), 299):
        expected = kept.filter(replicate=replicate)["estimate"]
        assert rhosim.replay(spec, "", replicate).estimates["estimate"].equals(expected)


@pytest.mark.parametrize(
    "derive",
    [lambda rng: np.random.Generator(rng.bit_generator.jumped()), lambda rng: rng.spawn(1)[0],
     lambda rng: np.random.default_rng(rng.bit_generator.seed_seq)],
    ids=["jumped", "spawn", "seed_seq"],
)  # fmt: skip
def test_a_generator_derived_from_rng_is_independent(run, derive):
    @rhosim.estimator
    def both(rng):
        return {"derived": derive(rng).random(), "own": rng.random()}

    assert run(study(normals, both)).replicates["estimate"].n_unique() == 600


def test_a_rare_warning_in_a_block_is_traced_in_few_calls(run, tmp_path):
    @rhosim.model(block=500)
    def uniform(rng, size):
        return {"x": rng.random(size)}

    @rhosim.estimator(block=True)
    def wary(x):
        with (tmp_path / "calls").open("a") as calls:
            calls.write(".")
        if (x < 0.004).any():
            warnings.warn("tiny", stacklevel=1)
        return x

    results = run(study(uniform, wary, replicates=1000))
    tiny = results.replicates["estimate"] < 0.004
    assert results.failures.select("replicates", "replicate").row(0) == (tiny.sum(), tiny.arg_max())
    assert len((tmp_path / "calls").read_text()) < 15 + 12 * tiny.sum()


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_a_block_estimators_troubles_are_counted_by_replicate(run, share):
    @rhosim.estimator(block=True)
    def brittle(x):
        if (x[:, 0] < stats.norm.ppf(share)).any():
            raise ValueError("low")
        return x[:, 0]

    @rhosim.estimator(block=True)
    def wary(x, rng):
        if (x[:, 0] < stats.norm.ppf(share)).any():
            warnings.warn("low", stacklevel=1)
        return x[:, 0]

    results = run(study(normals, brittle, wary, replicates=375))
    low = results.replicates.filter(estimator="wary")["estimate"] < stats.norm.ppf(share)
    assert results.replicates.filter(estimator="brittle")["estimate"].is_null().equals(low)
    assert results.failures["replicates"].to_list() == [low.sum()] * 2


AUTO = object()


@pytest.mark.parametrize("jobs", [1, 2])
def test_frozen_distributions_and_sentinels_stay_what_they_are(run, jobs):
    gauss = random.gauss

    @rhosim.model
    def frozen(how=AUTO, law=stats.norm()):  # noqa: B008
        return {"x": law.rvs(size=4) if how is AUTO else None, "null": stats.norm()}

    @rhosim.estimator
    def drawing(x, null, method=AUTO):
        return (x.mean() + null.rvs(4).mean() + gauss(0, 0.5)) if method is AUTO else 0

    summary = run(study(frozen, drawing, replicates=1000), jobs=jobs).summary
    assert_within_mcse(summary["sd"], 0.75**0.5, summary["sd_mcse"])


def test_one_estimators_handling_of_warnings_does_not_reach_another(run):
    @rhosim.estimator
    def strict(x):
        warnings.simplefilter("error")
        np.seterr(all="raise")
        return 0

    @rhosim.estimator
    def lax(x):
        return np.nan_to_num(np.log(x[0]))

    assert run(study(normals, strict, lax)).summary[1].equals(run(study(normals, lax)).summary)
