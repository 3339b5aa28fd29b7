"""Expected values: lavaan (missing_r.csv), metafor (meta_metafor.csv, validity_r.csv), censored_exact.csv."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import data_file, reference, write
from statsmodels.stats.correlation_tools import corr_nearest
from statsmodels.stats.meta_analysis import combine_effects

import rhosim
from rhosim import estimate
from rhosim.estimators.numerics.nearest import nearest_correlation


@pytest.fixture
def rows(command):
    def rows(*arguments):
        printed = command("estimate", *arguments, "--json")
        assert printed.status == 0, printed.err
        return json.loads(printed.out)

    return rows


@pytest.mark.parametrize("expected", reference("missing_r").rows(named=True), ids=lambda row: row["data"])
def test_missing_matches_lavaan_from_files_frames_and_arrays(rows, expected):
    path = data_file(expected["data"])
    found = rows("missing", path, "--x", "x", "--y", "y")
    assert [row["estimator"] for row in found] == ["ml", "anderson", "tempered", "pearson"]
    assert (found[0]["estimate"], found[0]["se"]) == pytest.approx(
        (expected["lavaan_fiml"], expected["lavaan_se"]), abs=5e-5
    )
    assert found[3]["estimate"] == pytest.approx(expected["pearson"], abs=1e-8)
    frame = pl.read_csv(path)
    ways = [(frame,), (pd.read_csv(path).convert_dtypes(), "x", "y"), (frame["x"].to_list(), frame["y"].to_list())]
    ways += [(frame["y"].to_numpy()[::-1] * 1e6 + 5, frame["x"].reverse() / 1e9)]
    for way in ways:
        assert estimate.missing(*way).estimates["estimate"].to_list() == pytest.approx(
            [row["estimate"] for row in found], abs=1e-8
        )


def test_with_gaps_in_one_variable_ml_is_andersons_closed_form():
    """Which shows that where we differ from lavaan, by 3e-5, its search stopped short."""
    frame = pl.read_csv(data_file("missing_y"))
    x, y = frame.drop_nulls().to_numpy().T
    r, ratio = np.corrcoef(x, y)[0, 1], frame["x"].var(ddof=0) / x.var()
    assert estimate.missing(frame)["ml"]["estimate"] == pytest.approx(
        r * (ratio / (1 + r * r * (ratio - 1))) ** 0.5, abs=1e-9
    )


def test_variables_never_observed_together_are_not_identified():
    found = estimate.missing([1, 2, 4, None, None, None], [None, None, None, 3, 1, 2])
    assert {(row["status"], row["estimate"]) for row in found} == {("not_identified", None)}
    assert "never observed together" in found.notes[0]


@pytest.mark.parametrize("expected", reference("censored_exact").rows(named=True), ids=lambda row: row["data"])
def test_censored_files_match_direct_optimisation(rows, expected):
    found = rows("censored", data_file(expected["data"]), *["--log"] * ("retinopathy" in expected["data"]))
    for row, name in zip(found[1:], ("penalized", "ml"), strict=True):
        wanted = [expected[name + end] for end in ("", "_profile_low", "_profile_high")]
        assert row["estimator"] == name and [row["estimate"], row["ci_low"], row["ci_high"]] == pytest.approx(
            wanted, abs=1e-5
        )


def test_every_way_of_writing_censoring_gives_one_answer(rows):
    frame = pl.read_csv(data_file("censored_left_right"), infer_schema=False)
    x, y = (pl.col(name).str.strip_chars("<>").cast(float) for name in "xy")
    below, above = pl.col("x").str.starts_with("<"), pl.col("y").str.starts_with(">")
    floor, ceiling = frame.select(x.min(), y.max()).row(0)
    ways = [
        ([pl.col("x").str.replace("<", "ND< "), pl.col("y").str.replace(">", "≥")], []),
        ([pl.all().str.replace("<", "<= ").str.replace(".", ",", literal=True)], []),
        ([x, y], ["--floor", f"x={floor}", "--ceiling", f"y={ceiling}"]),
        ([x, y, below.alias("f"), above.cast(int).alias("g")], ["--left-flag", "x=f", "--right-flag", "y=g"]),
        ([pl.col("x"), y, (~above).alias("seen")], ["--event", "y=seen"]),
        ([pl.when(~below).then(x).alias("a"), x.alias("b"), pl.col("y")], ["--bounds", "x=a,b"]),
        ([pl.col("x").str.replace("<.*", "n.d."), pl.col("y")], ["--word", f"x:N.D.=<{floor}"]),
    ]
    for columns, options in ways:
        frame.select(columns).write_csv("written.csv")
        assert rows("censored", "written.csv", *options)[2]["estimate"] == pytest.approx(0.397823, abs=1e-5)
    values, flags = frame.select(x, y), frame.select(below, above)
    found = estimate.censored(
        *values.to_numpy().T, left_flag={"x": flags["x"]}, right_flag={"y": flags["y"].to_numpy()}
    )
    assert found["ml"]["estimate"] == pytest.approx(0.397823, abs=1e-5) and len(found.notes) == 1
    assert "--floor 'x=-0.3233'" in estimate.censored(values).notes[-2]
    assert estimate.censored(values)["latent"] == pytest.approx(found["latent"])


def test_a_matrix_has_each_pairs_status_and_is_made_valid(rows, command):
    rng = np.random.default_rng(0)
    t, gap = rng.normal(size=(3, 30)), np.full(30, np.nan)
    near = t + 0.2 * rng.normal(size=(3, 30))
    frame = pl.DataFrame({"a": [*t[0], *t[1], *gap], "b": [*near[0], *gap, *t[2]], "c": [*gap, *near[1], *-near[2]]})
    frame.with_columns(d=pl.lit("<1")).write_csv("wide.csv")
    found = rows("censored", "wide.csv", "--columns", "a,b,c", "--matrix", "valid.csv", "--plot", "matrix.png")
    assert found[0]["estimate"] == estimate.censored(frame, "a", "b")[0]["estimate"] > 0.9
    valid = pl.read_csv("valid.csv")[:, 1:].to_numpy()
    assert np.linalg.eigvalsh(valid)[0] > 0 and valid[0, 1] == found[0]["nearest"] < 0.6
    printed = command("estimate", "censored", "wide.csv", "--columns", "a,b,d").out
    assert "not_identified" in printed and "every value of 'd' is censored" in printed


def test_the_nearest_correlation_matrix_matches_highams_example_and_statsmodels():
    matrix = np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]])
    assert nearest_correlation(matrix)[0, 1:] == pytest.approx([0.7607, 0.1573], abs=1e-4)  # Higham (2002), section 4
    with pytest.warns(match="iteration"):
        assert nearest_correlation(matrix) == pytest.approx(corr_nearest(matrix, threshold=1e-9), abs=1e-6)


def test_trials_long_and_wide_with_scores(rows):
    long = pl.read_csv(data_file("trials_post")).with_columns(trial=pl.int_range(pl.len()).over("subject", "measure"))
    found = rows("trials", data_file("trials_post"), "--scores", "scores.csv", "--plot", "plot.pdf")
    assert [row["estimator"] for row in found[:2]] == ["bayes", "reml"]
    assert found[1]["estimate"] == pytest.approx(0.73046459, abs=1e-6)  # nlme
    assert found[5]["estimate"] / np.prod(found[0]["reliabilities"]) ** 0.5 == pytest.approx(0.730, abs=5e-4)
    long.pivot("measure", values="value").sample(fraction=1, shuffle=True, seed=1).write_csv("by_trial.csv")
    long.with_columns(column=pl.format("{}_{}", "measure", "trial")).pivot(
        "column", index="subject", values="value"
    ).write_csv("by_person.csv")
    x, y = (",".join(f"{name}_{trial}" for trial in range(10)) for name in ("y1", "y2"))
    by_trial = rows("trials", "by_trial.csv", "--subject", "subject", "--x", "y1", "--y", "y2")
    assert [row["estimate"] for row in by_trial] == pytest.approx([row["estimate"] for row in found], abs=1e-9)
    by_person = rows("trials", "by_person.csv", "--x", x, "--y", y)  # which fits a mean for each column
    assert by_person[5]["estimate"] == pytest.approx(found[5]["estimate"], abs=1e-9)
    scores = pl.read_csv("scores.csv")
    means = scores.select("mean_y1", "mean_y2").to_numpy()
    by_the_posts_matrix = (
        means.mean(axis=0) + (means - means.mean(axis=0)) @ np.array([[0.462, 0.229], [0.203, 0.546]]).T
    )
    for method, tolerance in (("mv_shrinkage", 0.01), ("reml", 0.01), ("bayes", 0.2)):
        np.testing.assert_allclose(scores.select(f"{method}_y1", f"{method}_y2"), by_the_posts_matrix, atol=tolerance)


def test_validity_reproduces_the_worked_example(rows):
    options = [
        "--r",
        "0.15",
        "--n",
        "75",
        "--ryy",
        "0.75",
        "--prior-mean",
        "0.5",
        "--prior-sd",
        "0.15",
        "--level",
        "0.9545",
        "--plot",
        "plot.svg",
    ]
    _, combined, corrected = rows("validity", *options, "--sd-ratio", 1 / 1.33)
    assert (round(corrected["estimate"], 4), round(corrected["se"] ** 2, 3)) == (0.2278, 0.028)
    assert [combined[name] for name in ("estimate", "ci_low", "ci_high")] == pytest.approx(
        [0.38, 0.15, 0.60], abs=0.006
    )


@pytest.mark.parametrize(
    ("table", "data"), [("meta_metafor", "studies_synthetic"), ("validity_r", "validity_mcdaniel")]
)
def test_meta_matches_metafor(rows, table, data):
    expected = reference(table).row(0, named=True)
    first, reml, moments, by_size = rows("meta", data_file(data))
    found = [np.arctanh(moments["estimate"]), moments["tau2"], np.arctanh(reml["estimate"]), reml["tau2"]]
    found += [first["studies"][0]["z"], first["studies"][0]["se_z"], by_size["estimate"], by_size["tau2"]]
    assert found == pytest.approx(list(expected.values())[1:], abs=1e-6)


def test_meta_matches_statsmodels_and_closed_forms_and_serves_as_a_prior(rows, tmp_path):
    r, n = np.array([0.1, 0.45, 0.3, 0.05, 0.6]), np.array([50, 200, 80, 120, 40])
    other, found = combine_effects(np.arctanh(r), 1 / (n - 3), "dl"), estimate.meta(r, n)
    assert (found[2]["estimate"], found[2]["tau2"]) == pytest.approx((np.tanh(other.mean_effect_re), other.tau2))
    assert estimate.meta(r, [103] * 5)["reml"]["tau2"] == pytest.approx(np.arctanh(r).var(ddof=1) - 0.01)
    pl.DataFrame({"r": r, "n": n}).write_csv("studies.csv")
    write(tmp_path / "prior.json", json.dumps(rows("meta", "studies.csv", "--plot", "plot.png")))
    assert (
        rows("validity", "--r", 0.2, "--n", 90, "--prior", "prior.json") == estimate.validity(0.2, 90, prior=found).rows
    )


@pytest.mark.parametrize(
    ("analysis", "arguments", "cause"),
    [
        ("missing", ([1, 2, 3, 4], [0.1] * 4), "'y' is constant"),
        ("missing", ([1, 2], [3, 1]), "at least 3 rows"),
        ("missing", ([1, 2, 3], [3, 1]), "the lengths differ"),
        ("missing", ([1, 2, np.inf], [3, 1, 2]), "row 3, column 'x'.*infinite"),
        ("censored", ([1, "ND", 3], [3, 1, 2]), "row 2, column 'x': 'ND' is not a number.*--word"),
        ("trials", ([1, 1, 2, 2, 3, 3], list("ababab"), [1, 2, 3, 5, 4, 4]), "no one has two trials"),
        ("trials", ([1, 1, 2, 2] * 2, list("abababab"), range(8)), "at least 3 people"),
        ("trials", ([1, 1, 2, 2, 3, 3] * 2, list("ab" * 6), [7, 2, 7, 5, 7, 4, 7, 1, 7, 9, 7, 3]), "a is constant"),
        ("trials", ([1, 1, 1], list("abc"), [1, 2, 3]), "--measures"),
        ("validity", (0.3, 100, 1.2), "reliability ryy must be above 0 and at most 1"),
        ("validity", (0.8, 100, 0.5), "higher than these reliabilities allow"),
        ("meta", ([0.3], [50]), "at least 2 studies"),
        ("meta", ([0.3, 1.2], [50, 50]), "row 2, column 'r'"),
    ],
)
def test_degenerate_data_are_refused_with_their_cause(analysis, arguments, cause):
    with pytest.raises(rhosim.InputError, match=cause):
        getattr(estimate, analysis)(*arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 2, 3, 4], [0.1] * 4), "'y' is constant"),
        (([1, 2], [3, 1]), "at least 3 rows"),
        ((["<1", "<2", "<1", "<3"], [3, 1, 2, 5]), "every value of 'x' is censored"),
    ],
)
def test_censored_data_that_say_nothing_get_their_cause_and_no_number(arguments, cause):
    found = estimate.censored(*arguments)
    assert {(row["estimate"], row["status"]) for row in found} == {(None, "not_identified")}
    assert cause in found.notes[0]


def test_an_output_never_replaces_the_data(command, tmp_path):
    path = write(tmp_path / "studies.csv", "r,n\n0.1,50\n0.3,60\n")
    assert command("estimate", "meta", path, "--studies", "studies.csv").status == 2
    assert path.read_text().startswith("r,n")


def test_scales_words_and_remote_limits_give_the_fit_of_plain_bounds():
    x, y = np.random.default_rng(5).normal(size=(2, 300)).cumsum(axis=0)

    def fitted(*data, **options):
        return estimate.censored(*data, **options)["ml"]["estimate"] + 0  # None would equal None

    def of_bounds(low, high):
        return pytest.approx(fitted(y=y, bounds={"x": (low, high)}), abs=1e-6)

    clipped, likert = np.clip(x, -0.3, 0.7), np.clip(x.round(), -1, 1)
    expected = of_bounds(np.where(x < -0.3, -np.inf, clipped), np.where(x > 0.7, np.inf, clipped))
    assert fitted(clipped.astype("f4"), y, floor={"x": -0.3}, ceiling={"x": 0.7}) == expected
    text = ["None" if value < -0.3 else "9,0" if value > 0.7 else str(value).replace(".", ",") for value in x]
    assert fitted(text, y, words={"none": "<-0.300", "9": ">0,7"}) == expected
    expected = of_bounds(np.where(likert < 0, -np.inf, likert - 0.5), np.where(likert > 0, np.inf, likert + 0.5))
    assert fitted(likert, y, floor={"x": -1}, ceiling={"x": 1}, step={"x": 1}) == expected
    assert fitted(1.0 * (x > 0), y, floor={"x": 0}, ceiling={"x": 1}) == of_bounds(
        np.where(x > 0, 0, -np.inf), np.where(x > 0, np.inf, 0)
    )
    assert fitted(x, y) == of_bounds(x, x + np.geomspace(1e-15, 1e-6, 300))
    assert fitted(["<1e7", *x[1:]], y) == pytest.approx(fitted([None, *x[1:]], y), abs=1e-7)


def test_pandas_data_that_may_be_paired_wrongly_are_refused():
    frame = pd.DataFrame({"x": [1, 2, 4, 3], "y": [2, 1, 5, 7], "wait": pd.to_timedelta([1, 2, 3, 4], "s")})
    assert estimate.missing(pl.from_pandas(frame)).rows == estimate.missing(frame).rows
    for data in ((frame["x"], frame["y"][::-1]), (frame[["x", "y", "y"]],), (frame, "x", "X")):
        with pytest.raises(rhosim.InputError):
            estimate.missing(*data)
