"""`control` and `auxiliary`, against lavaan 0.6 and against direct optimisation."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, special, stats
from typer.testing import CliRunner

import rhosim
from rhosim import estimate
from rhosim.cli.estimate_commands import app
from rhosim.engine.errors import InputError

REFERENCE = Path(__file__).parents[1] / "reference"
FILE = REFERENCE / "data" / "covariates_open.csv"
PEOPLE = pl.read_csv(FILE).with_row_index("row")
LAVAAN = {what: value for data, what, value in pl.read_csv(REFERENCE / "latent_r.csv").rows() if data == FILE.stem}
WITH_GAPS = PEOPLE.with_columns(age=pl.when(pl.col("row") % 5 > 0).then("age"))
WITH_SITES = PEOPLE.with_columns(site=pl.Series(["north", "None", "south", "south"] * 100))
KINDS = [estimate.missing, estimate.censored, estimate.ordinal]


def numbers(row):
    return [row[name] for name in ("estimate", "se", "ci_low", "ci_high", "p_value")]


@pytest.mark.parametrize(("option", "what"), [("--control", "partial"), ("--auxiliary", "with auxiliaries")])
def test_the_command_matches_lavaan(option, what):
    ml = json.loads(CliRunner().invoke(app, ["missing", str(FILE), option, "age,sex", "--json"]).stdout)[0]
    assert [ml["estimate"], ml["se"]] == pytest.approx([LAVAAN[what], LAVAAN[f"{what} se"]], abs=1e-5)


@pytest.mark.parametrize(
    ("options", "lavaan"),
    [
        ({"control": ["age", "sex"]}, [0.37279249, 0.05942124]),  # x + y ~ age + sex; x ~~ y
        ({"control": "age", "auxiliary": "sex"}, [0.30066403, 0.06150674]),  # x + y ~ age; x ~~ y; sex ~~ x + y + age
    ],
)
def test_gaps_in_covariates_match_lavaan(options, lavaan):
    """With missing = "ml" and fixed.x = FALSE."""
    assert numbers(estimate.missing(WITH_GAPS, **options)["ml"])[:2] == pytest.approx(lavaan, abs=1e-5)


def test_gaps_scattered_over_many_covariates_cost_little():
    """17 rows are complete. lavaan, as above, gives .338288 with a standard error of .061980."""
    row, waves = pl.col("row"), {}
    for k in range(10):
        is_known = (row * (k + 2) // 3 + row // (k + 5)) % 4 > 0
        waves[f"z{k}"] = pl.when(is_known).then((row * (k + 1) ** 1.5).sin() + pl.col("age") / 40)
    ml = estimate.missing(PEOPLE.with_columns(**waves), control=list(waves))["ml"]
    assert numbers(ml)[:2] == pytest.approx([0.338288, 0.061980], abs=1e-5)
    assert 1 < (ml["ci_high"] - ml["ci_low"]) / (2 * 1.96 * 0.061980) < 1.1


def test_auxiliaries_that_are_never_seen_together_match_lavaan():
    """x ~~ y + age + sex; y ~~ age + sex"""
    is_early = pl.col("row") < 200
    split = PEOPLE.with_columns(age=pl.when(is_early).then("age"), sex=pl.when(~is_early).then("sex"))
    ml = estimate.missing(split, auxiliary=["age", "sex"])["ml"]
    assert numbers(ml)[:2] == pytest.approx([0.465254, 0.053544], abs=1e-5)


def test_an_auxiliary_with_a_category_that_always_lacks_y_is_named():
    sites = WITH_SITES.with_columns(site=pl.when(pl.col("y").is_null()).then("site").otherwise(pl.lit("south")))
    found = estimate.missing(sites, auxiliary=["age", "site"])
    assert found["ml"]["estimate"] is None
    assert found.notes[0].startswith("In the rows that have y, site is constant or lacks a category")


def test_too_many_patterns_of_gaps_are_refused():
    rng = np.random.default_rng(1)
    x, y, *columns = np.where(rng.random((19, 30_000)) < 0.4, np.nan, rng.normal(size=(19, 30_000)))
    with pytest.raises(InputError, match="the limit is 20,000"):
        estimate.missing(x, y, control=columns)


def test_answers_that_covariates_predict_leave_nothing_to_correlate():
    one, other, y = np.random.default_rng(1).normal(size=(3, 1000))
    for x in (one + other > 0.5, np.digitize(one + other, [-1, 0, 1])):
        found = estimate.ordinal(x, y > 0, control=[one, other])
        assert found["latent"]["status"] == "not_identified"
    for x in (one > 1, np.exp(-other)):
        with pytest.raises(InputError, match="a covariate gives the order of 'x'"):
            estimate.ordinal(x, y > 0, control=[one, other])


def test_ordinal_matches_lavaan():
    """sem("x + y ~ age + sex; x ~~ y", ordered = c("x", "y")). Our penalty shrinks it by about ρ se² / (1 - ρ²)."""
    rows = PEOPLE.drop_nulls()
    x, y = np.digitize(rows["x"], [4, 5, 6]), np.digitize(rows["y"], [2, 3])
    found = estimate.ordinal(x, y, control=rows.select("age", "sex").to_numpy())["latent"]
    lavaan, se = 0.364474, 0.080168
    assert found["estimate"] == pytest.approx(lavaan * (1 - se**2 / (1 - lavaan**2)), abs=1e-3)


def test_yes_or_no_answers_with_a_covariate_that_tells_nothing():
    """Both groups have the same table, with even margins, whose tetrachoric correlation is sin(2π p₁₁ - π / 2)."""
    x, y = np.tile(np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [700, 300, 300, 700], axis=1), 2)
    found = estimate.ordinal(x, y, control=np.repeat([0, 1], 2000))["latent"]
    assert found["estimate"] == pytest.approx(math.sin(2 * math.pi * 0.35 - math.pi / 2), abs=1e-3)
    assert found["ci_low"] < found["estimate"] < found["ci_high"]


def test_censored_matches_direct_optimisation():
    rows = PEOPLE.drop_nulls()[:120]
    x, y = np.maximum(rows["x"].to_numpy(), 3.5), np.maximum(rows["y"].to_numpy(), 2.0)
    design = np.column_stack((np.ones(len(x)), stats.zscore(rows["age"].to_numpy()), rows["sex"]))
    no_x, no_y = x == 3.5, y == 2.0

    def deviance(theta, z):
        u, v = (x - design @ theta[:3]) / math.exp(theta[6]), (y - design @ theta[3:6]) / math.exp(theta[7])
        rho, s = math.tanh(z), 1 / math.cosh(z)
        of_x, of_y = stats.norm.logpdf(u) - theta[6], stats.norm.logpdf(v) - theta[7]
        p, q = (v - rho * u) / s, (u - rho * v) / s
        quadrant = (special.ndtr(u) + special.ndtr(v) - (u * v < 0)) / 2  # by Owen (1956)
        quadrant -= special.owens_t(u, p / u) + special.owens_t(v, q / v)
        terms = [np.log(quadrant.clip(1e-300)), of_y + special.log_ndtr(q), of_x + special.log_ndtr(p)]
        both = of_x + stats.norm.logpdf(p) - theta[7] - math.log(s)
        return -2 * np.select([no_x & no_y, no_x, no_y], terms, both).sum()

    best = optimize.minimize(lambda all: deviance(all[:8], all[8]), [4, 0, 0, 2.5, 0, 0, 0, 0, 0.3])
    ml = estimate.censored(x, y, floor={"x": 3.5, "y": 2.0}, control=design[:, 1:])["ml"]
    assert ml["estimate"] == pytest.approx(math.tanh(best.x[8]), abs=1e-5)

    def ratio(rho):  # less a row for each control
        return (optimize.minimize(deviance, best.x[:8], (math.atanh(rho),)).fun - best.fun) * 118 / 120

    assert [ratio(ml["ci_low"]), ratio(ml["ci_high"])] == pytest.approx([stats.chi2.ppf(0.95, 1)] * 2, abs=2e-3)
    assert ml["p_value"] == pytest.approx(stats.chi2.sf(ratio(0), 1), rel=1e-3)


def test_with_only_gaps_the_censored_likelihood_matches_lavaan():
    ml = estimate.censored(PEOPLE, control=["age", "sex"])["ml"]
    assert numbers(ml)[:2] == pytest.approx([LAVAAN["partial"], LAVAAN["partial se"]], abs=1e-5)


def test_latent_finds_the_scale_of_groups_that_are_far_apart():
    rng = np.random.default_rng(1)
    group = rng.random(3000) < 0.3
    x, y = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 3000).T + np.outer([3, -2], group)
    found = estimate.ordinal(np.exp(x), np.digitize(y, [-2, -1, 0, 1]), control=group.astype(float))["latent"]
    assert found["estimate"] == pytest.approx(0.6, abs=3 * found["se"])


@pytest.mark.parametrize("kind", KINDS)
def test_categories_are_dummy_coded(kind):
    dummies = {name: (WITH_SITES["site"] == name).cast(pl.Float64) for name in ("south", "None")}
    expected = pytest.approx(numbers(kind(PEOPLE, control=dummies)[0]), abs=1e-5)
    assert numbers(kind(WITH_SITES, control="site")[0]) == expected
    assert numbers(kind(PEOPLE, control={"site": [1, 2, 3, 3] * 100}, categorical=["site"])[0]) == expected


def test_spellings_of_a_category_are_one_and_a_lone_one_gets_a_note():
    def with_first(site):
        return estimate.missing(WITH_SITES.with_columns(WITH_SITES["site"].clone().scatter(0, site)), control="site")

    assert with_first(" North.").rows == with_first("north").rows
    assert with_first("nroth").notes == ["Categories of site that occur only once: 1. Check their spelling."]


def test_covariates_may_be_given_in_any_of_pythons_containers():
    expected = pytest.approx(numbers(estimate.missing(WITH_SITES, control=["age", "site"])[0]))
    age, site = WITH_SITES["age"], WITH_SITES["site"]
    codes = site.rank("dense")
    for control in (
        WITH_SITES.select("age", "site"),
        pd.DataFrame({"age": age, "site": pd.Categorical(codes.to_list())}),
        [age, codes.cast(pl.String).cast(pl.Categorical)],
        [age.to_numpy(), np.array(site)],
        pd.Index(["age", "site"]),
    ):
        assert numbers(estimate.missing(WITH_SITES.select("x", "y", "age", "site"), control=control)[0]) == expected
    for name, column in (("age", age), ("site", site)):
        expected = pytest.approx(numbers(estimate.missing(WITH_SITES, control=name)[0]))
        for control in (column, column.to_list(), pd.Series(column.to_list())):
            assert numbers(estimate.missing(PEOPLE["x"], PEOPLE["y"], control=control)[0]) == expected


@pytest.mark.parametrize("form", ["{}%", "${}.50", "{} y", "2020-01-{}", "{} Jan 2020", "9:{}"])
def test_amounts_and_dates_are_categories_only_when_declared(form):
    control = {"dose": [form.format(amount) for amount in (10, 11, 25, 25)] * 100}
    with pytest.raises(InputError, match="plain numbers, or say --categorical dose"):
        estimate.missing(PEOPLE, control=control)
    expected = pytest.approx(numbers(estimate.missing(WITH_SITES, control="site")[0]))
    assert numbers(estimate.missing(PEOPLE, control=control, categorical="dose")[0]) == expected


@pytest.mark.parametrize("labels", [("18-24", "25-64", "65+"), ("site 1", "site 2", "site 3")])
def test_ranges_and_numbered_names_are_categories(labels):
    assert "(3 categories)" in estimate.missing(PEOPLE, control={"group": [*labels, labels[0]] * 100}).read


@pytest.mark.parametrize("kind", KINDS)
def test_a_plot_says_that_it_is_of_a_partial_correlation(kind):
    found = kind(PEOPLE, control="age")
    assert (found.quantity, list(found.tables)) == ("Partial correlation", [])


@pytest.mark.parametrize("kind", KINDS)
def test_redundant_covariates_change_nothing_and_are_named(kind):
    more = PEOPLE.with_columns(months=12 * pl.col("age"), year=2020)
    found = kind(more, control=["age", "months", "year"])
    assert numbers(found[0]) == pytest.approx(numbers(kind(PEOPLE, control="age")[0]))
    assert {"months", "year"} <= {note.split()[0] for note in found.notes}
    women = kind(PEOPLE, control="age", where="sex = 1")[0]
    assert numbers(kind(PEOPLE, control=["age", "sex"], by="sex").rows[-len(found.rows)]) == pytest.approx(
        numbers(women)
    )


def test_censored_leaves_out_rows_that_lack_a_covariate():
    found = estimate.censored(WITH_GAPS, control="age")
    assert numbers(found[0]) == numbers(estimate.censored(WITH_GAPS.drop_nulls("age"), control="age")[0])
    assert "Rows that lack a covariate are left out: 80 of 400." in found.notes


def test_a_matrix_and_a_long_file_give_the_same():
    expected = pytest.approx(numbers(estimate.censored(PEOPLE, control="age")[0]))
    assert numbers(estimate.censored(PEOPLE, columns=["x", "y", "sex"], control="age")[0]) == expected
    long = PEOPLE.unpivot(["x", "y"], index=["row", "age"])
    reading = {"name": "variable", "value": "value", "id": "row", "control": "age"}
    assert numbers(estimate.censored(long, **reading)[0]) == expected
    retyped = pl.when(variable="x").then(pl.format("S{}", "row")).otherwise(pl.format("s {}", "row"))
    assert numbers(estimate.censored(long.with_columns(row=retyped), **reading)[0]) == expected
    with pytest.raises(InputError, match="if spelling tells samples apart, say --keep 'row=a0'"):
        estimate.censored(
            long.with_columns(row=pl.format("{}{}", pl.Series(["A", "a"] * 400), pl.col("row") // 2)), **reading
        )
    with pytest.raises(InputError, match="one value for each"):
        estimate.censored(long.with_columns(age=pl.int_range(800)), **reading)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (PEOPLE, {"control": "aeg"}, "no column 'aeg'"),
        (PEOPLE, {"control": "x"}, "cannot be a covariate"),
        (PEOPLE, {"control": ["age", "AGE"]}, "given twice"),
        (PEOPLE, {"categorical": ["sex"]}, "no covariate is given"),
        (PEOPLE, {"control": "age", "categorical": ["sex"]}, "--categorical names 'sex'"),
        (PEOPLE, {"control": "age", "categorical": ["age"]}, "more than 50"),
        (PEOPLE, {"control": {"dose": ["1", "2", "3", "high"] * 100}}, "say --categorical dose"),
        (PEOPLE, {"control": {"dose": [None] * 400}}, "no values|no row has"),
        (PEOPLE, {"control": {"twice": 2 * PEOPLE["x"]}}, "determine 'x'"),
        (PEOPLE.drop_nulls()[:4], {"control": ["age", "row"]}, "at least 5 rows"),
    ],
)
def test_what_cannot_be_used_is_refused(kind, frame, options, message):
    with pytest.raises(InputError, match=message):
        kind(frame, **options)


def test_the_model_is_recovered(tmp_path):
    design = {"rho": 0.5, "n": 200, "left_x": 0.3, "missing_y": 0.3}
    spec = {"model": "covariates", "design": design, "estimators": ["partial_ml", "partial_latent"], "seed": 1}
    summary = rhosim.run(spec, tmp_path, replicates=100, jobs=1, figures=False, progress=False).summary
    assert (summary["bias"].abs() < 4 * summary["bias_mcse"]).to_list() == [True, True]
