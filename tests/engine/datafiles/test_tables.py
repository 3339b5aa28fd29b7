"""A file as people save it gives the numbers of the clean one, or a message."""

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import rhosim
from rhosim.engine.datafiles.format import Format
from rhosim.engine.datafiles.reading import Wanted, read_table
from rhosim.engine.datafiles.suspects import refuse_summary_rows
from rhosim.engine.datafiles.writing import csv_of

CLEAN = "größe,y,note\n1.5,-20,a\n0.25,,b\n1234.5,3e-12,c\n"
EXPECTED = [[1.5, 0.25, 1234.5], [-20, np.nan, 3e-12]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def table_of(path, names, **options):
    return read_table([path], Wanted(names), Format(**options))


def numbers(path, **options):
    refuse_summary_rows(table := table_of(path, ["größe", "y"], **options))
    return [table.numbers("größe"), table.numbers("y")]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",,", ",NA,").replace(",", "   "),
        GERMAN,
        GERMAN.replace(";", "\t").replace("1234", "1.234"),
        '"Date\n(UTC), local",' + CLEAN.rstrip().replace("\n", "\n9,"),
        CLEAN.replace(",a", ',5" pipe'),
        '"größe" "y"\n"1" 1.5 -20\n"2" 0.25 NA\n"3" 1234.5 3e-12\n',
        "Table 1: größe and y\n" + CLEAN.replace(",,", ",NA,").replace(",", " "),
        "sep=;\n" + GERMAN.replace("1234", "1.234"),
        CLEAN.replace("1234.5", '"1,234.5"').replace("-20", "−20"),
        CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"').replace("1234.5", '"1 234,5"'),
        "A study of y, from 2026\n,,\n\n" + CLEAN.replace("\n0.25", "\n\n,,\n0.25") + "\n\n",
        CLEAN.replace("größe,y", " Größe , Y ").replace(",,", ",n/a,").replace(",a", ',"two\nlines, quoted"'),
        CLEAN.replace("\n", ",\n").rstrip(),
    ],
)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n"), ("mac_roman", "\r")],
)
def test_delimited_text(tmp_path, text, encoding, newline):
    text = text if encoding.startswith("utf") else text.replace("−", "-").replace("\u202f", " ")
    (tmp_path / "data.csv").write_text(text, encoding=encoding, newline=newline)
    np.testing.assert_array_equal(numbers(tmp_path / "data.csv"), EXPECTED)


def test_excel_keeps_every_digit_and_finds_the_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "A title")
        for row, cells in enumerate([["größe", "y"], [1.5, -20], ["0,25", None], [], [1234.5, 3e-12]], 3):
            sheet.write_row(row, 1, cells)
    np.testing.assert_array_equal(numbers(tmp_path / "data.xlsx"), EXPECTED)
    assert table_of(tmp_path / "data.xlsx", ["y"]).rows.tolist() == [5, 6, 8]


@pytest.mark.parametrize("kind", ["parquet", "sav", "dta"])
def test_binary_formats(tmp_path, kind):
    frame, path = (
        pl.DataFrame(dict(zip(["x", "y"], EXPECTED, strict=True)), strict=False).fill_nan(None),
        tmp_path / f"data.{kind}",
    )
    frame.write_parquet(path) if kind == "parquet" else getattr(pytest.importorskip("pyreadstat"), f"write_{kind}")(
        frame, path
    )
    np.testing.assert_array_equal([table_of(path, ["x", "y"]).numbers(name) for name in "xy"], EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\n\ngröße,y\n1,2\n\nabc,4\n", "row 6, column 'größe': 'abc' is not a number"),
        ("größe;y\n1,234;2\n5;4\n", "row 2, column 'größe'.*--decimal"),
        ("größe;y\n1.234;2\n5;4\n", "--decimal"),
        ("größe;y\n1,5;2,5\n0.5;4\n", "row 3, column 'größe': '0.5'"),
        ("größe,y\n1,5,2\n", "row 2.*beyond the header's 2 columns"),
        ("größe,y,y\n1,2,3\n", "2 columns are called 'y'"),
        ("grösse2,y\n1,2\n", "did you mean 'grösse2'"),
        ("größe,y\n", "no rows of data"),
        ("id größe y\n1   1.5   2\n2         3\n", "row 3.*the row is short"),
        ('größe,y,note\n1,2,"\n3,5,wet\n4,4,"\n', "row 2.*lone quotation mark"),
        ("id,größe,y\na,1,2\nb,2,1\nc,3,5\n\nTotal,6,8\n", "row 6.*marks a summary"),
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1", "not a text"),
        (b"PK\x03\x04 cut off", "cannot be read as a table"),
    ],
)
def test_what_is_unclear_gets_a_message(tmp_path, content, message):
    (tmp_path / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(rhosim.InputError, match=message):
        numbers(tmp_path / "data.csv")


def test_options_settle_it(tmp_path):
    (tmp_path / "data.csv").write_text("größe;y\n1,234;-99,0\n5;?\n", encoding="cp850")
    found = numbers(tmp_path / "data.csv", decimal=",", na=["-99", "?"], encoding="cp850")
    np.testing.assert_array_equal(found, [[1.234, 5], [np.nan, np.nan]])


def test_one_columns_decimal_comma_tells_how_to_read_anothers_points(tmp_path):
    (tmp_path / "data.tsv").write_text("größe\ty\n1.234\t0,5\n987\t-99\n", encoding="utf-8")
    np.testing.assert_array_equal(numbers(tmp_path / "data.tsv", na="-99"), [[1234, 987], [0.5, np.nan]])


@pytest.mark.parametrize(
    ("sign", "encoding", "newline"), [("−", "utf-8", "\n"), ("≤", "utf-8", "\n"), ("≤", "mac_roman", "\r")]
)
def test_a_lone_sign_among_plain_numbers_keeps_its_meaning(tmp_path, sign, encoding, newline):
    rows = [f"{sign if index % 3 else ''}{index * 1.37:.6f},{index}" for index in range(60)]
    (tmp_path / "data.csv").write_text("\n".join(["x,y", *rows]), encoding=encoding, newline=newline)
    assert table_of(tmp_path / "data.csv", ["x", "y"]).labels("x")[1] == f"{sign}1.370000"


def test_no_text_that_we_write_is_a_formula():
    cells = ["=1+1", "+a", "-2+3", "@x", " =1", "-0.5", "a=b", None]
    written = csv_of(pl.DataFrame({"=name": cells, "kind": pl.Series(cells, dtype=pl.Categorical), "n": -1}))
    found = pl.read_csv(written, infer_schema=False)
    assert found.columns == ["'=name", "kind", "n"] and set(found["n"]) == {"-1"}
    assert found["'=name"].to_list() == found["kind"].to_list() == [f"'{cell}" for cell in cells[:5]] + cells[5:]
