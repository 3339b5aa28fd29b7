"""Files as laboratories, surveys and experiments export them. Those in files/ are invented.

Expected values: a censored likelihood optimised directly in R, lme4 and metafor, each on a plain copy of the data.
"""

import json
import shlex
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from helpers import data_file, reference, write

import rhosim
from rhosim import estimate
from rhosim.estimate import Format

FILES = Path(__file__).parent / "files"
METALS = "censored {} --x lead --y zinc --log"
LONG = METALS + " --name analyte --value result --id well"
STROOP = "trials {} --measure session --value rt --condition condition --contrast incongruent,congruent"


@pytest.fixture
def ask(command):
    def ask(line, *files):
        paths = [str(FILES / file if (FILES / file).exists() else file) for file in files]
        return command("estimate", *shlex.split(line.format(shlex.join(paths))), "--json")

    return ask


def value(printed, estimator="ml"):
    assert printed.status == 0, printed.err
    return next(row["estimate"] for row in json.loads(printed.out) if row["estimator"] == estimator)


def advice(printed, option):
    """The first use of an option in a message, as it would be pasted."""
    text = printed.err[printed.err.index(f"--{option} ") :]
    return (
        text[: text.index("'", text.index("'") + 1) + 1]
        if text.split()[1][0] == "'"
        else " ".join(text.split()[:2]).rstrip(";")
    )


@pytest.mark.parametrize(
    ("file", "line", "estimator", "expected"),
    [
        ("lab_plain.csv", METALS, "ml", 0.7979),
        ("stata_float.dta", "censored {} --x od --y mass --ceiling od=0.7 --na 999.9", "ml", 0.5943),
        ("text_ids.xlsx", "trials {}", "reml", 0.5863),
        ("lt_number_format.xlsx", METALS, "ml", 0.7791),
        ("r_empty_last_column.txt", "missing {}", "pearson", np.corrcoef([5.1, 2.2, 7.3, 4.4], [1, 8, 2, 9])[0, 1]),
        ("na_code_9.csv", "missing {} --x rating --y hours --na rating=9", "ml", 0.5423),
        ("code_minus99.csv", "missing {} --na -99", "ml", 0.5501),
        ("meta_total_subscale.csv", "meta {}", "reml", 0.2816),
        ("lab_limit_rows.csv", METALS + " --skip-rows 2,3", "ml", 0.7979),
        ("remark_column.csv", METALS + " --left-flag lead=lead_rmk", "ml", 0.7979),
        ("limit_column.csv", METALS + " --limit lead=lead_limit", "ml", 0.7979),
        ("limit_column.csv", METALS + " --limit lead=lead_limit --left-flag lead=lead_nd", "ml", 0.7979),
        ("detect_flag.csv", METALS + " --detected lead=D_lead", "ml", 0.5992),
        ("qualifier_suffix.csv", METALS, "ml", 0.7979),
        ("lab_long.csv", LONG, "ml", 0.7979),
        ("log_one.csv", "censored {} --x lead --y ph_shift --log-columns lead", "ml", 0.6300),
        ("items_unequal_means.csv", "trials {} --x a1,a2,a3 --y b1,b2,b3", "reml", 0.558),
        ("stroop_effect.csv", STROOP, "pearson", 0.579),
    ],
)
def test_each_kind_of_file(ask, file, line, estimator, expected):
    tolerance = 5e-5 if round(expected, 3) != expected else 5e-4
    assert value(ask(line, file), estimator) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("file", "line", "option", "estimator", "expected"),
    [
        ("code_minus99.csv", "missing {}", "na", "ml", 0.5501),
        ("code_minus99.csv", "missing {}", "keep", "ml", 0.100),
        ("meta_overall_row.csv", "meta {}", "skip-rows", "reml", 0.2816),
        ("lab_limit_rows.csv", METALS, "skip-rows", "ml", 0.7979),
        ("survey_three_headers.csv", "missing {} --x Q1 --y Q2", "skip-rows", "ml", -0.3831),
        ("stata_float_twin.csv", "censored {} --x od --y mass --na 999.9", "ceiling", "ml", 0.5943),
        ("lab_long.csv", METALS, "name", None, None),
    ],
)
def test_advice_works_as_it_is_pasted(ask, file, line, option, estimator, expected):
    pasted = advice(ask(line, file), option)
    if estimator is None:
        assert pasted == "--name 'analyte'"
    else:
        assert value(ask(f"{line} {pasted}", file), estimator) == pytest.approx(expected, abs=5e-4)


def test_a_flag_that_is_upside_down_gets_a_hint(ask):
    assert "--detected 'lead=D_lead'" in ask(METALS + " --left-flag lead=D_lead", "detect_flag.csv").err


def test_a_total_is_known_by_its_sum_and_can_be_kept():
    frame = pl.read_csv(FILES / "meta_overall_row.csv").drop("study")
    with pytest.raises(rhosim.InputError, match=r"sum of the rows above.*--skip-rows 13.*--keep 'n=1344'"):
        estimate.meta(frame)
    assert "13 studies" in estimate.meta(frame, format=Format(keep={"n": 1344})).read
    assert "13 studies" in estimate.meta(FILES / "meta_overall_row.csv", format=Format(keep=["Overall", 1344])).read


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_frames_take_the_same_options(read):
    flagged, long = read(FILES / "py_flags.csv"), read(FILES / "lab_long.csv")
    metals = {"x": "lead", "y": "zinc", "log": True}
    for found in (
        estimate.censored(flagged, **metals, left_flag={"lead": "nd"}),
        estimate.censored(long, **metals, name="analyte", value="result", id="well", where="unit = 'ug/L'"),
    ):
        assert found["ml"]["estimate"] == pytest.approx(0.7979, abs=5e-5) and "log lead has" in found.read
        assert found.table("points").columns[:2] == ["log lead", "log zinc"]
    assert estimate.censored(flagged, columns=flagged.columns[1:]).table("matrix").shape == (2, 3)


@pytest.mark.parametrize(
    "options",
    [
        {"left_flag": ["nd"]},
        {"left_flag": "nd"},
        {"left_flag": {"led": "nd"}},
        {"floor": [0.9]},
        {"floor": {"lead": "0.9"}},
        {"words": ["ND"]},
        {"qualifiers": {"B": "blank"}},
        {"log": ["lead"]},
        {"log_columns": ["nd"]},
        {"columns": ["lead", "zinc"]},
        {"bounds": {"lead": "nd"}},
        {"bounds": {"lead": ("lead", "zinc")}, "floor": {"lead": 1}},
        {"format": Format(na={"led": 9})},
        {"format": Format(na=["led=9"])},
        {"format": Format(sheet="Data")},
        {"format": Format(skip_rows=[99])},
        {"na": [9]},
        {"name": "nd"},
        {"by": "site"},
    ],
    ids=str,
)
def test_a_declaration_of_the_wrong_shape_or_for_no_column_is_an_error(options):
    with pytest.raises(rhosim.InputError):
        estimate.censored(pl.read_csv(FILES / "py_flags.csv"), x="lead", y="zinc", **options)


def test_a_declaration_that_meets_no_cell_is_counted(ask):
    options = ["--floor 'zinc=0'", "--na 'lead=-99'", "--word 'ND=<1'", "--qualifier 'zinc:B=value'"]
    printed = ask(" ".join([METALS, *options]), "lab_plain.csv")
    assert value(printed) == pytest.approx(0.7979, abs=5e-5)
    assert all(f"{option} applies to 0 cells" in printed.err for option in options)


def test_a_limit_that_misses_by_rounding_matches_or_stops():
    x, y = np.random.default_rng(1).normal(size=(2, 100)).cumsum(axis=0)
    capped = np.minimum(x, 2 / 3)
    exact = estimate.censored(capped, y, ceiling={"x": 2 / 3}).rows
    assert estimate.censored(capped, y, ceiling={"x": 0.66666667}).rows == exact
    for rounded in (0.67, 0.6667):
        with pytest.raises(rhosim.InputError, match=r"misses \d+ values.*--ceiling 'x=0.6666666666666666'"):
            estimate.censored(capped, y, ceiling={"x": rounded})
    with pytest.raises(rhosim.InputError, match="misses"):
        estimate.censored(capped.round(2), y, ceiling={"x": 2 / 3})


def test_no_advice_drops_a_non_detect(ask, tmp_path):
    for cell in ("ND", "<LOD", "0.9 B"):
        path = write(tmp_path / "lab.csv", (FILES / "lab_plain.csv").read_text().replace("<0.9", cell))
        assert all("--na" not in ask(line, path).err for line in (METALS, "missing {} --x lead --y zinc"))
    assert value(ask(f"{METALS} {advice(ask(METALS, path), 'qualifier')}", path)) == pytest.approx(0.7979, abs=5e-5)


@pytest.fixture
def people():
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(2, 90)).cumsum(axis=0).round(3)
    return pl.DataFrame({"x": x, "y": y, "site": ["10", "9", "NA"] * 30, "is ok": rng.random(90) < 0.8})


def test_where_and_by_give_what_the_rows_give_alone(ask, people):
    people.write_csv("people.csv", separator=";", decimal_comma=True)
    printed = ask(
        """missing {} --where '"is ok" = 1 and X > -1.5' --by site --skip-rows 2-3 --plot by.png""", "people.csv"
    )
    kept = people[2:].filter("is ok", pl.col("x") > -1.5)
    assert f"90 rows (2 skipped, {88 - len(kept)} left out by --where)" in printed.err.splitlines()[0]
    found = [row for row in json.loads(printed.out) if row["estimator"] == "pearson"]
    assert [row["site"] for row in found] == ["9", "10", "NA"]
    for row in found:
        assert row["estimate"] == pytest.approx(kept.filter(site=row["site"]).select(pl.corr("x", "y")).item())
    assert (
        estimate.missing(people, where="site <> '9'").rows
        == estimate.missing(people.filter(pl.col("site") != "9")).rows
    )


def test_a_group_that_is_too_small_does_not_cost_the_others(people):
    found = estimate.missing(people.with_columns(site=pl.int_range(90) < 2), by="site")
    assert [row["status"] for row in found] == ["ok"] * 4 + ["not_identified"] and "at least 3 rows" in found.notes[0]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("x in (select x from read_csv('people.csv'))", "cannot hold a query"),
        ("__import__('os')", "--where"),
        ("x > 0 y", "left over"),
        ("x", "true or false"),
        ("x > 99", "none of the 90 rows"),
        ("z > 1", "no column 'z'"),
    ],
)
def test_a_bad_condition_gets_a_message(people, condition, cause):
    with pytest.raises(rhosim.InputError, match=cause):
        estimate.missing(people, where=condition)


def test_a_file_for_each_person(ask):
    rows = pl.read_csv(FILES / "stroop_effect.csv")
    for (name,), own in rows.group_by("subject"):
        own.select("rt", "condition", "session").write_csv(f"{name}.csv")
    paths = sorted(map(str, Path().glob("S*.csv")))
    assert value(ask(STROOP, *paths), "reml") == pytest.approx(value(ask(STROOP, "stroop_effect.csv"), "reml"))
    write(Path(paths[1]), "session,condition,rt\n1,congruent,500\n1,congruent,late\n")
    assert f"{paths[1]}: row 3" in ask(STROOP, *paths).err
    assert "given twice" in ask(STROOP, paths[0], paths[0]).err


def test_a_long_file_with_repeats_mixed_units_or_remarks(ask, tmp_path):
    text = (FILES / "lab_long.csv").read_text()
    repeated = write(tmp_path / "repeated.csv", text + "W02,lead,1.7,ug/L\n")
    assert "row 3 and" in ask(LONG, repeated).err
    assert "another unit" in ask(LONG, write(tmp_path / "mixed.csv", text.replace("1.66,ug/L", "0.00166,mg/L"))).err
    sloppy = write(tmp_path / "sloppy.csv", text.replace("W01,lead", "W01,Lead.") + "W01,copper,1,mg/L\n")
    assert "(1 left out as copper)" in ask(LONG, sloppy).err and value(ask(LONG, sloppy)) == value(
        ask(LONG, "lab_long.csv")
    )
    result = pl.col("result")
    pl.read_csv(FILES / "lab_long.csv").with_columns(
        remark=pl.when(result.str.starts_with("<")).then(pl.lit("Not Detected")),
        limit=pl.lit(0.9),
        result=pl.when(~result.str.starts_with("<")).then(result),
        unit=pl.Series(["µg/l", "ug/L"] * 40),
    ).sample(fraction=1, shuffle=True, seed=1).write_csv("remarks.csv")
    line = LONG + " --left-flag remark --limit limit"
    assert value(ask(f"{line} {advice(ask(line, 'remarks.csv'), 'qualifier')}", "remarks.csv")) == pytest.approx(
        0.7979, abs=5e-5
    )


def test_labels_are_text_whatever_they_look_like(ask):
    rows = pl.read_csv(FILES / "text_ids_twin.csv", infer_schema=False)
    zoe = pl.Series([unicodedata.normalize(form, "Zoë") for form in ("NFC", "NFD")] * 96)
    subject = pl.col("subject").replace({"1.10": "NA", rows["subject"][-1]: "=1+1"})
    subject = pl.when(subject == "1.1").then(zoe).otherwise(subject).alias("subject")
    rows.with_columns(subject, pl.col("measure").replace("A", "None")).write_csv("labels.csv")
    line = f"trials {{}} --scores scores.csv {advice(ask('trials {}', 'labels.csv'), 'keep')}"
    assert value(ask(line, "labels.csv"), "reml") == pytest.approx(0.5863, abs=5e-5)
    assert {"'=1+1", "Zoë", "NA"} < set(pl.read_csv("scores.csv", infer_schema=False)["subject"])


def test_a_name_may_hold_an_options_separator(ask, tmp_path):
    text = (FILES / "lab_plain.csv").read_text().replace("lead", '"Pb: a=b, c"').replace("<0.9", "low")
    line = """censored {} --columns '"Pb: a=b, c",zinc' --log --word 'Pb: a=b, c:low=<0.9' --na 'Pb: a=b, c=0'"""
    assert value(ask(line, write(tmp_path / "odd.csv", text))) == pytest.approx(0.7979, abs=5e-5)


@pytest.mark.parametrize("odd", ["#SPILL!", 1e12, -1e18])
def test_a_column_that_is_not_used_cannot_refuse_a_workbook(people, odd):
    with xlsxwriter.Workbook("plain.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["x", "y", "odd"], *people["x", "y"].rows()]):
            sheet.write_row(row, 0, cells)
        if isinstance(odd, str):
            sheet.write_formula(3, 2, "=A1", None, "#NUM!")
        else:
            sheet.write(3, 2, odd, book.add_format({"num_format": "[h]:mm"}))
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("odd.xlsx", "w") as changed:
        for name in plain.namelist():
            changed.writestr(name, plain.read(name).replace(b"#NUM!", b"#SPILL!"))
    assert estimate.missing("odd.xlsx").rows == estimate.missing(people).rows


def test_a_column_that_is_not_used_cannot_refuse_a_frame(people):
    frame = people.to_pandas()
    frame.insert(0, "month", pd.period_range("2020-01", periods=90, freq="M"))
    frame.assign(lists=[[1]] * 90).to_parquet("months.parquet")
    expected = estimate.missing(people).rows
    assert estimate.missing(frame).rows == estimate.missing("months.parquet").rows == expected


def test_sas_files_encodings_and_error_cells(people):
    expected = estimate.missing(people).estimates["estimate"].to_list()
    pyreadstat.write_xport(people["x", "y"], "people.xpt")
    pyreadstat.write_sav(people.select("x", "y", site=pl.lit("aXb")), "people.sav")
    Path("people.sav").write_bytes(Path("people.sav").read_bytes().replace(b"aXb", b"a\xe8b"))
    write(Path("people.csv"), people["x", "y"].write_csv() + "#DIV/0!,#N/A\n")
    for found in (estimate.missing("people.xpt"), estimate.missing("people.csv")):
        assert found.estimates["estimate"].to_list() == pytest.approx(expected)
    assert estimate.missing("people.sav", by="site", format=Format(encoding="cp1250"))[0]["site"] == "ačb"


def test_ordered_categories_bring_their_order():
    words, x, y = ["none", "some", "all"], [0, 0, 0, 1, 1, 2, 2, 2, 1, 0], [1, 1, 2, 2, 3, 3, 3, 2, 2, 1]
    labels = [words[level] for level in x]
    ordered = pd.DataFrame({"x": pd.Categorical(labels, words, ordered=True), "y": y})
    ordered.to_parquet("ordered.parquet")
    for data in (ordered, pl.DataFrame({"x": pl.Series(labels, dtype=pl.Enum(words)), "y": y}), "ordered.parquet"):
        assert estimate.ordinal(data).rows == estimate.ordinal(x, y).rows


def test_a_contrast_matches_its_moments_in_r():
    found = estimate.trials(
        data_file("contrasts_open"), "person", "task", "rt", condition="condition", contrast=["hard", "easy"]
    )
    for name, expected in reference("latent_r").filter(data="contrasts_open").select("what", "value").rows():
        assert found[name]["estimate"] == pytest.approx(expected, abs=1e-6)
