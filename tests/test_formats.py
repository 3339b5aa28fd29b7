"""Folders of every released format open whole. Expected values: what the release that wrote them printed."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from helpers import ROOT

import rhosim


@pytest.fixture(params=sorted((ROOT / "tests" / "formats").iterdir()), ids=lambda path: path.name)
def released(request):
    shutil.copytree(request.param / "results", "out")
    return request.param


def test_load_gives_every_table(released):
    results, kept = rhosim.load("out"), pl.read_csv(released / "shown-replicates.csv")
    for name in ("summary", "contrasts", "failures"):
        assert getattr(results, name).equals(pl.read_parquet(released / "results" / f"{name}.parquet"))
    assert results.replicates["estimate"].sort().equals(kept["estimate"].sort())
    assert (results.name, results.factors, results.estimators) == ("stored", ["mu", "n"], ["average", "fragile"])
    assert results.spec["plugins"] == ["plugin.py"] and results.manifest["complete"]


@pytest.mark.parametrize("option", ["", "--contrasts", "--replicates"])
def test_show_prints_what_it_did(command, released, option):
    printed = command("show", "out", "--format", "csv", *option.split())
    assert printed.out == (released / f"shown{option[1:]}.csv").read_text(encoding="utf-8")


def test_show_prints_tables_and_plot_draws_every_default_figure(command, released):
    assert "coverage" in command("show", "out").out
    assert "ValueError: too large" in command("show", "out", "--failures").out
    printed = command("plot", "out", "--jobs", 1)
    assert printed.status == 0 and "Skipped" not in printed.out
    drawn = {path.stem for path in Path("out", "figures").iterdir()}
    assert drawn == {"lines_bias", "lines_rmse", "lines_coverage", "lines_rejection", "distributions", "zip"}
    assert "fragile" in Path("out", "report.html").read_text(encoding="utf-8")
    assert rhosim.load("out").manifest["format"] == int(released.name)
