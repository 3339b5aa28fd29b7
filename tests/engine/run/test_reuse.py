"""Only what has changed is computed again, and what is reused gives the numbers of a fresh run."""

import json
from pathlib import Path

import pytest
from helpers import SMALL, TWO_CELLS, assert_same_results, write

import rhosim
from rhosim.engine.output import replicates as replicate_files
from rhosim.engine.run import stock

PLUGIN = """
import warnings
import numpy as np, rhosim
from tools import spread
SHIFT = 0.0

@rhosim.model
def drawn(rng, n: int):
    return {"x": rng.normal(size=n), "truth": {"centre": 0.0, "scale": rng.uniform(0.9, 1.1)}}

@rhosim.estimator
def careful(x):
    if x[0] > 1.5:
        raise ValueError("too high")
    if x[1] > 1:
        warnings.warn("high")
    found = {"centre": rhosim.Estimate(x.mean() + SHIFT, x[2], -1, x[3], abs(x[4]), "boundary" if x[0] < -1 else None)}
    return found | ({"scale": spread(x)} if x[2] > 0 else {})

@rhosim.estimator
def leveled(x, level):
    return {"centre": rhosim.Estimate(np.median(x), ci_low=x.min() * level)}
"""
SPEC = {
    "plugins": ["methods.py"],
    "model": "drawn",
    "design": {"n": [5, 9]},
    "estimators": ["careful", "leveled"],
    "replicates": 300,
}


@pytest.fixture
def computed(execute):
    """Run in one folder, and give the replicates computed, having checked the results against a new folder's."""
    write(Path("methods.py"), PLUGIN)
    write(Path("tools.py"), "def spread(x):\n    return x.std()\n")

    def computed(**changes):
        spec = write(Path("spec.yaml"), json.dumps(SPEC | changes))
        again = execute(spec, "results/spec")
        assert_same_results(again.results, execute(spec).results)
        return again.computed

    return computed


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def test_edits_cost_only_the_estimators_that_reach_them(computed, command):
    assert computed() == 1200
    edit("methods.py", "SHIFT = 0.0", '# Why.\nSHIFT = 0.0\n\ndef unused():\n    """Words."""')
    write(Path("more.py"), "import rhosim\n@rhosim.estimator\ndef first(x):\n    return {'centre': x[0]}\n")
    three = {"plugins": ["more.py", "methods.py"], "estimators": ["first", "careful", "leveled"]}
    assert computed(**three) == 600
    edit("tools.py", "std()", "std(ddof=1)")
    printed = command("check", "spec.yaml").out
    assert (
        "changed: the code of tools.spread" in printed
        and printed.count("changed") == 1
        and "Computing would take" in printed
    )
    assert computed(**three) == 600
    edit("methods.py", "SHIFT = 0.0", "SHIFT = 0.5")
    assert computed(**three) == 600
    assert "compute nothing" in command("check", "spec.yaml").out


def test_another_plugin_that_changes_a_shared_module_counts(computed):
    computed()
    write(Path("more.py"), "import tools\ntools.spread = max\n")
    assert computed(plugins=["more.py", "methods.py"]) > 0


def test_a_new_baseline_or_level_needs_no_new_fits(computed):
    computed()
    assert computed(baseline="careful", null_value=-0.5) == 0
    assert computed(baseline="leveled", level=0.8) == 600
    assert computed(baseline="leveled", level=0.8, replicates=310) == 40


def test_kept_or_not_the_summary_is_the_same_to_the_last_bit(computed, run):
    for spec in (SPEC | {"baseline": "careful"}, SMALL):
        kept, unkept = (run(spec | {"keep_replicates": keeps}) for keeps in (None, False))
        assert kept.spec["keep_replicates"] and not unkept.spec["keep_replicates"]
        assert kept.summary.drop("^coverage_unbiased.*$").equals(unkept.summary.drop("^coverage_unbiased.*$"))
        assert kept.contrasts.equals(unkept.contrasts) and kept.failures.equals(unkept.failures)


def test_a_top_up_past_the_usual_size_discards_nothing(execute, monkeypatch):
    monkeypatch.setattr(stock, "USUALLY_KEPT", 100_000)
    monkeypatch.setattr(stock, "STILL_KEPT", 250_000)
    monkeypatch.setattr(stock, "_HELD_AT_ONCE", 20_000)
    spec = SMALL | {"design": TWO_CELLS}
    assert not execute(spec | {"replicates": 40_000}).results.spec["keep_replicates"]
    for replicates, computed, rows in ((20_000, 20_000, 20_000), (50_000, 30_000, 50_000), (100_000, 50_000, 0)):
        found = execute(spec | {"replicates": replicates}, "out")
        assert found.computed == 4 * computed
        assert (len(found.results.replicates) if found.results.spec["keep_replicates"] else 0) == 4 * rows
    smaller = execute(spec | {"baseline": "anderson"}, "out")
    assert smaller.computed == 0
    assert_same_results(smaller.results, execute(spec | {"baseline": "anderson"}).results)


def test_times_are_kept_with_the_parts(computed, command):
    computed()
    first = rhosim.load("results/spec").times
    computed()
    assert first.columns == ["n", "estimator", "seconds"] and (first["seconds"] > 0).sum() == 4
    assert rhosim.load("results/spec").times["seconds"].to_list() == pytest.approx(first["seconds"].to_list(), rel=0.9)
    assert "seconds" in command("show", "results/spec", "--times").out
    assert "Time for one replicate" in command("show", "results/spec").out


def test_a_long_series_is_written_in_short_batches(run, monkeypatch):
    whole, lengths, frame = run(SMALL | {"keep_replicates": True}).replicates, [], replicate_files._frame

    def measured(*arguments):
        lengths.append(len(found := frame(*arguments)))
        return found

    monkeypatch.setattr(replicate_files, "ROWS_AT_ONCE", 700)
    monkeypatch.setattr(replicate_files, "_frame", measured)
    assert run(SMALL | {"keep_replicates": True}).replicates.equals(whole) and max(lengths) < 2 * 700
