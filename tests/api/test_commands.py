import io
import subprocess
import sys
from pathlib import Path

import polars as pl
from helpers import SMALL, assert_same_results, write

import rhosim
from rhosim.studies import bundled_specs


def test_help_loads_no_heavy_library():
    listed = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rhosim", "--help"], capture_output=True, text=True
    )
    assert "Usage" in listed.stdout and "typer" in listed.stderr
    assert not any(name in listed.stderr for name in ("numba", "matplotlib", "numpy", "polars"))


def test_run_prints_a_table_and_where_things_went(command, tmp_path):
    changes = ["--set", "design.rho=[0.2,0.4]", "--set", "design.n_xy=10", "--replicates", "1e4"]
    printed = command("run", "anderson_grid", *changes, "--jobs", 1)
    assert printed.status == 0 and "14 cells × 10,000 replicates × 4 estimators" in printed.out
    assert "anderson_ml" in printed.out and "report.html" in printed.out
    figures = {path.name for path in (tmp_path / "results" / "anderson_grid" / "figures").iterdir()}
    assert figures == {f"halpern_fig{n}.{kind}" for n in (4, 5, 6, "S2", "S3") for kind in ("png", "pdf")}


def test_figures_that_lack_their_estimators_are_skipped_with_the_reason(command):
    changes = ["--set", "estimators=[pearson, anderson]", "--set", "design={rho: 0, n_xy: 4, n_x: [0, 1, 1e6]}"]
    out = command("run", "anderson_grid", *changes, "--replicates", 100, "--jobs", 1).out
    assert "Skipped halpern_fig5: it needs the estimator pearson_plus_one." in out
    assert "(halpern_fig4, halpern_fig6, halpern_figS3)" in out


def test_list_names_everything_and_every_bundled_spec_is_valid(command):
    out = command("list").out
    assert "anderson" in out and "ddof=1" in out
    for name in bundled_specs():
        assert name in out
        assert name in ("hcp_resampling", "lme4_reml") or rhosim.check(name).name == name
    assert "is valid" in command("check", "anderson_grid").out


def test_show_gives_every_digit_as_csv_and_keeps_labels_as_text(run, command):
    label = r"a|b & 50% <i>_x_"
    results = run(SMALL | {"estimators": {"pearson": None, label: {"use": "anderson"}}, "keep_replicates": True}, "out")
    assert pl.read_csv(io.StringIO(command("show", "out", "--format", "csv").out))["rmse"].equals(
        results.summary["rmse"]
    )
    assert len(pl.read_csv(io.StringIO(command("show", "out", "--replicates").out))) == len(results.replicates)
    assert r"a\|b \& 50% \<i\>\_x\_" in command("show", "out", "--format", "markdown").out
    assert r"a\textbar{}b \& 50\% \textless{}i" in command("show", "out", "--format", "latex", "--contrasts").out
    rmse, mcse = results.summary.select("rmse", "rmse_mcse").row(0)
    assert f"{rmse:.4f} ({mcse:.4f})" in command("show", "out", "--columns", "rmse").out
    assert "did you mean 'rmse'" in command("show", "out", "--columns", "rsme").err
    assert command("show", "nowhere").status == 2


def test_python_and_the_command_give_the_same_results(command, tmp_path):
    results = rhosim.run(SMALL, figures=False, progress=False)
    assert results.folder == Path("results", "missing")
    assert command("run", write(tmp_path / "spec.yaml", str(SMALL)), "--no-figures", "--jobs", 1).status == 0
    assert_same_results(results, rhosim.load(Path("results", "spec")))
