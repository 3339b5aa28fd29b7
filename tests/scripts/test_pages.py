"""Figures, tables and pages."""

import html.parser
import re

import numpy as np
import polars as pl
import pytest
from helpers import SMALL, write
from PIL import Image

from rhosim import studies
from rhosim.cli import papers
from rhosim.experiments.papers.verdicts import at_most, beyond, near
from rhosim.scripts.papers.barchard import tables as barchard_tables
from rhosim.scripts.plots.catalogue import PAPER_FIGURES

NASTY = r"<script>alert(1)</script> $\frac{$ & _x"


class Tags(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.seen = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.seen.append((tag, dict(attributes)))


def test_every_general_plot_draws_and_users_text_stays_text(run):
    design = {"rho": [0.2, 0.7], "n_xy": 10, NASTY: {NASTY: {"n_x": 0}, "_b": {"n_x": 9}}}
    estimators = {NASTY: {"use": "pearson", "interval": "fisher"}, "anderson": None}
    figures = [
        "lines",
        "heatmap",
        "nested_loop",
        "distributions",
        "zip",
        {"plot": "lines", "y": "rmse_diff", "x": NASTY, "title": NASTY},
    ]
    spec = SMALL | {
        "description": NASTY,
        "design": design,
        "estimators": estimators,
        "baseline": NASTY,
        "figures": figures,
    }
    results = run(spec | {"keep_replicates": True, "replicates": 300}, figures=True)
    assert [figure["skipped"] for figure in results.manifest["figures"]] == [""] * 6
    page = (results.folder / "report.html").read_text(encoding="utf-8")
    tags = Tags(page).seen
    assert "&lt;script&gt;" in page and "script" not in [tag for tag, _ in tags]
    addresses = [value for _, attributes in tags for name, value in attributes.items() if name in ("src", "href")]
    assert (
        all(address.startswith(("data:", "#")) for address in addresses) and sum(tag == "img" for tag, _ in tags) == 6
    )


@pytest.mark.parametrize(
    "design",
    [
        {"rho": 0.5, "n_xy": 9, "n_x": 3},
        {"rho": [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6], "n_xy": range(5, 12), "n_x": range(7)},
    ],
)
def test_a_spec_without_figures_gets_sensible_ones(run, design):
    figures = run(SMALL | {"design": design, "replicates": 50}, figures=True).manifest["figures"]
    assert [figure["name"].rpartition("_")[2] for figure in figures if figure["files"]] == ["bias", "rmse"]


def test_plot_draws_a_changed_list_without_running(run, command, tmp_path):
    run(SMALL, "out")
    write(tmp_path / "spec.yaml", str(SMALL | {"figures": [{"plot": "heatmap", "value": "bias"}]}))
    assert "heatmap_bias" in command("plot", "out", "--spec", "spec.yaml").out


def test_a_papers_figure_on_the_wrong_study_is_skipped_not_broken(run):
    needing_results = [
        name
        for name, module in PAPER_FIGURES.items()
        if not module.endswith(("examples", "effects", "sample", "animations"))
    ]
    spec = {"model": "trait_recovery", "design": {"n_xy": 5, "n_x": 0}, "estimators": ["unpooled"], "replicates": 10}
    figures = run(spec | {"figures": needing_results}, figures=True).manifest["figures"]
    assert [figure["name"] for figure in figures if not figure["skipped"]] == ["brannick_examples"]


def test_the_anova_matches_sums_of_squares_by_hand():
    rng = np.random.default_rng(0)
    index = np.indices((3, 2, 2, 2, 3))
    y = rng.normal(size=index.shape[1:]) + 0.5 * index[0] + 0.4 * index[4] * index[1]
    halves = pl.DataFrame(dict(zip(("rho", "n", "censoring", "half", "estimator"), index.reshape(5, -1), strict=True)))
    halves = halves.with_columns(pl.col("estimator").cast(str), y=y.ravel())
    table = {row["effect"]: row for row in barchard_tables._anova(halves, "y", ["0", "1", "2"]).rows(named=True)}
    between, within = y.mean(axis=4), y - y.mean(axis=4, keepdims=True)
    cases = {
        "rho": (8 * ((between.mean(axis=(1, 2, 3)) - y.mean()) ** 2).sum(), 2, 2 * between.var(axis=3).sum(), 12),
        "method": (24 * (within.mean(axis=(0, 1, 2, 3)) ** 2).sum(), 2, 2 * within.var(axis=3).sum(), 24),
    }
    for effect, (squares, df, error, error_df) in cases.items():
        expected = [df, error_df, squares / df / (error / error_df), squares / (squares + error)]
        assert [table[effect][name] for name in ("df", "error_df", "F", "partial_eta_squared")] == pytest.approx(
            expected
        )


def test_verdicts_follow_from_the_numbers():
    assert (
        near("", ".36", 0.364).agrees and not near("", ".36", 0.366).agrees and near("", "−.36", (-0.37, 0.002)).agrees
    )
    assert at_most("", ".005", (0.007, 0.001)).agrees and not at_most("", ".005", (0.009, 0.001)).agrees
    assert beyond("", "<", 0, (-0.4, 0.1)).agrees and not beyond("", "<", 0, (-0.2, 0.1)).agrees


def test_papers_writes_every_figure_and_the_claims(command, monkeypatch, tmp_path):
    """At a fraction of the replicates, and with smaller grids where no claim needs them whole."""

    def smaller(path, changes):
        changes = {"anderson_grid": {"replicates": 200_000, "design.n_xy": 25}, "censoring_grid": {"replicates": 125}}
        changes["anderson_tempered"] = {"replicates": 100_000, "design.n_xy": 25, "design.rho": 0.1}
        changes["group_power"] = {"design.cnr": 0.31, "design.trials": 200}
        changes["empirical_bayes_grid"] = {"replicates": 500, "design.n": 50}
        return studies.open_spec(path, changes=changes.get(path.stem, {"replicates": 300}))

    monkeypatch.setattr(papers, "open_spec", smaller)
    assert command("papers", "--jobs", 1).status == 0
    page = (tmp_path / "results" / "index.html").read_text(encoding="utf-8")
    assert "Skipped" not in page and {name for name in PAPER_FIGURES if f"<code>{name}</code>" not in page} == {
        "halpern_figS1"
    }
    for tag, attributes in Tags(page).seen:
        if tag == "img":
            with Image.open(tmp_path / "results" / attributes["src"]) as image:
                assert image.width > 500 and (image.format == "PNG" or image.n_frames > 20)
    assert re.search(r"\.651</td><td[^>]*>0\.6412</td><td[^>]*>differs", page)
    assert re.search(r"\.729</td><td[^>]*>0\.7286</td><td[^>]*>agrees", page)
    eigenvalues = pl.read_csv(tmp_path / "results" / "censoring_effects" / "tables" / "barchard_eigenvalues.csv")
    assert (eigenvalues["second"] > 1).to_list() == [False, True, False, False]
