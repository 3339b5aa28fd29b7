"""The bundled studies of Brown & Forsythe (1974) and Fritz & MacKinnon (2007), against the papers' tables."""

import polars as pl

import rhosim
from rhosim.experiments.papers.published import claims


def test_brown_and_forsythes_table_is_reproduced_and_swapped_tests_are_not(tmp_path):
    summary = rhosim.run("brown_forsythe", tmp_path, replicates=10_000, jobs=1, figures=False, progress=False).summary
    verdicts = list(claims.brown_forsythe(summary))
    assert len(verdicts) == 132
    assert sum(claim.agrees for claim in verdicts) >= 126
    swapped = summary.with_columns(
        pl.col("estimator").cast(pl.String).replace({"anova_f": "welch", "welch": "anova_f"})
    )
    assert sum(claim.agrees for claim in claims.brown_forsythe(swapped)) < 110


def test_fritz_and_mackinnons_sample_sizes_are_found(tmp_path):
    tests = {"estimators": ["joint", "sobel"]}
    table = rhosim.solve("fritz_mackinnon", tmp_path, set=tests, precision=0.04, jobs=1, progress=False)
    for row, stated in zip(table.iter_rows(named=True), [159, 196, 74, 90, 58, 66, 36, 42], strict=True):
        assert abs(row["solution"] - stated) <= 4 * (row["high"] - row["low"]) / 3.92
