"""A step that does not repeat itself is refused before the run, with the likely cause."""

from pathlib import Path

import pytest
from helpers import plugin_spec

import rhosim

CALLS = """
    def note(name):
        with open(HERE / "calls.log", "a") as log:
            log.write(name)
"""


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"top": "RNG = np.random.default_rng(1)", "x": "RNG.normal(size=3)"}, "'drawn' does not.*generator 'RNG'"),
        ({"top": "RNG = np.random.RandomState(1)", "value": "RNG.rand() < 1e-9"}, "generator 'RNG'"),
        ({"x": "np.random.default_rng().normal(size=3)"}, "'drawn' does not.*not seeded from `rng`"),
        ({"top": "import time", "value": "time.perf_counter() % 1"}, r"estimators\[0\]: 'found' does not"),
        ({"top": "CACHE = {}", "x": "CACHE.setdefault('X', rng.normal(size=3))"}, "'drawn' does not.*in a cache"),
        (
            {"top": "CACHE = {}", "x": "CACHE.setdefault(site == 'a' and rng.random(), rng.normal(size=3))"},
            "in a cache",
        ),
        ({"top": "X = np.random.default_rng().normal(size=3)", "x": "X"}, "when it is imported"),
        ({"top": "SEEN = []", "value": "SEEN.append(1) or len(SEEN)"}, "an earlier call left behind"),
    ],
)
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_step_that_does_not_repeat_itself_is_refused(run, parts, cause, jobs):
    with pytest.raises(rhosim.InputError, match=cause):
        run(plugin_spec(**parts), "out", jobs=jobs)
    assert not Path("out").exists()


def test_check_refuses_it_too_and_a_block_estimator_that_mixes_replicates(command):
    printed = command("check", plugin_spec(marks="block=True", value="x[:, 0] - x.mean()"))
    assert printed.status == 2 and "mixes the replicates" in printed.err


def test_a_stray_generator_that_only_a_later_cell_uses_stops_the_run(run):
    spec = plugin_spec(
        top="RNG = np.random.default_rng(1)", x="(RNG if site == 'b' else rng).normal(size=3)", sites="abc"
    )
    with pytest.raises(rhosim.InputError, match="generator 'RNG'"):
        run(spec)


def test_a_generator_that_is_seeded_from_rng_each_time_is_accepted(run):
    top = "RNG = np.random.RandomState()\ndef reseeded(rng):\n    RNG.seed(rng.integers(2**32))\n    return RNG"
    assert run(plugin_spec(top=top, x="reseeded(rng).randn(3)")).replicates["estimate"].n_unique() == 40


def test_a_step_may_be_marked_as_unable_to_repeat(run):
    spec = plugin_spec(top="import time", value="time.perf_counter()", marks="repeatable=False")
    assert run(spec).summary["sd"].min() > 0


def test_the_check_costs_a_few_calls_a_step_and_none_when_all_is_reused(execute):
    sites = list(map(str, range(30)))
    spec = plugin_spec(top=CALLS, x="note('m') or rng.normal(size=3)", value="note('e') or x[0]", sites=sites)
    execute(spec, "out")
    calls = Path("calls.log").read_text()
    assert all(30 * 20 <= calls.count(step) <= 30 * 20 + 12 for step in "me")
    assert execute(spec, "out").computed == 0 and Path("calls.log").read_text() == calls


@pytest.mark.parametrize(
    "data",
    ["np.array(['NaT', '2020-01-01'], 'datetime64[D]')", "np.array([(np.nan, 1)], 'f8,i8')", "10**30", "Fraction(1, 3)",
     "pd.DataFrame({'a': [None, 'b'], 'c': [np.nan, 1]})", "pd.Series([1, None], dtype='Int64')", "{1, 2}"],
)  # fmt: skip
def test_unusual_data_raise_no_false_alarm(run, data):
    spec = plugin_spec(top="import pandas as pd\nfrom fractions import Fraction", x=data, value="1.0")
    assert run(spec).failures.is_empty()


@pytest.mark.parametrize("value", ["x[:, :1].squeeze()", "pd.Series(x[:, 0])"])
def test_a_block_estimator_may_squeeze_or_return_a_series(run, value):
    assert run(plugin_spec(top="import pandas as pd", value=value, marks="block=True")).failures.is_empty()
