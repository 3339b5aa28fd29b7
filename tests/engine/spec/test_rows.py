"""Designs as rows, from the spec or a file."""

import os

import openpyxl
import pytest
from helpers import write

import rhosim
from rhosim.engine.spec.row_file import rows_in

ROWS = [{"rho": 0.25, "n_xy": 10, "n_x": 0}, {"rho": -0.5, "n_xy": 1200, "n_x": 0}]
SPEC = {"model": "missing", "estimators": ["pearson"], "replicates": 50}


def cells(design):
    return rhosim.check(SPEC | {"design": design}).design.frame()


def test_rows_are_not_crossed_with_each_other_but_are_with_other_factors():
    found = cells({"case": [{"n_xy": 10, "n_x": 0}, {"n_xy": 20, "n_x": 5}], "rho": [0.1, 0.2]})
    assert found.select("case", "n_xy", "n_x", "rho").rows() == [
        ("n_xy=10, n_x=0", 10, 0, 0.1),
        ("n_xy=10, n_x=0", 10, 0, 0.2),
        ("n_xy=20, n_x=5", 20, 5, 0.1),
        ("n_xy=20, n_x=5", 20, 5, 0.2),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "rho,n_xy,n_x\n0.25,10,0\n-0.5,1200,0\n",
        "\ufeffrho;n_xy;n_x\r\n0,25;10;0\r\n-0,5;1200;0\r\n;;\r\n",
        '"","rho","n_xy","n_x"\n"1",0.25,10,0\n"2",-0.5,1.2e+03,0\n',
        "Table 1\n\nrho,n_xy,n_x\n.25,10,0\n-.5,1200.0,0",
        "RHO,N xy,n_X\n0.25,10,0\n-0.5,1200,0\n",
    ],
    ids=["plain", "a German spreadsheet's", "R's", "with a title", "with headings as words"],
)
def test_a_file_gives_the_same_cells_as_rows_in_the_spec(tmp_path, text):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    assert cells("rows.csv").select("rho", "n_xy", "n_x").to_dicts() == ROWS
    assert cells({"scenario": "rows.csv"}).equals(cells(ROWS))


def test_labels_in_a_file_stay_as_they_were_typed(tmp_path):
    write(tmp_path / "rows.csv", "case,rho\n1.1,0.2\n1.10,0.3\n007,0.4\n")
    assert cells({"case": "rows.csv", "n_xy": 10, "n_x": 0})["case"].to_list() == ["1.1", "1.10", "007"]


def test_rows_draw_what_the_crossed_design_does_and_the_folder_holds_them(run, tmp_path):
    file = write(tmp_path / "rows.csv", "rho,n_xy,n_x\n0.25,10,0\n-0.5,1200,0\n")
    results = run(SPEC | {"design": "rows.csv"})
    crossed = run(SPEC | {"design": {"rho": [0.25, -0.5], "n_xy": [10, 1200], "n_x": 0}})
    assert results.summary["mean"].to_list() == crossed.summary["mean"][[0, 3]].to_list()
    file.unlink()
    assert rhosim.check(rhosim.load(results.folder).spec).design.frame().equals(cells(ROWS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rho,n_xy,n_x\n0.2,10,0\n0.2,10,0\n", "is repeated"),
        ("rho,nxy,n_x\n0.2,10,0\n", "did you mean 'n_xy'?"),
        ("rho,n_xy,n_x\n0.2,10,0\n(0.5),10,0\n", "(0.5)"),
        ("rho,n_xy,n_x\n0.2,10,0\n0.3,,0\n", "needs a value for 'n_xy'"),
        ("rho,n_xy,n_x\n0.2,10,0\n0,3,10,0\n", "beyond the header"),
        ("rho,n_xy,n_x\n", "no rows"),
        ("sizes,sds\n[4, 4, 4],[1, 2, 3]\n[4, 8, 9],[1, 1, 1]\n", 'quote it, as in "[4, 8]"'),
        ("rho,n_xy,n_x\n0.2,10,0\n\n7,10,0\n", "rows.csv: row 4: design.scenario.rho=7.rho: must be at most 1"),
        ("scenario,rho,n_xy,n_x\na,0.2,10,0\nb,0.3,20,0\nTotal,0.5,30,0\n", "row 4: 'Total' marks a summary"),
        ("scenario,rho,n_xy,n_x\nTotal:,0.5,30,0\na,0.2,10,0\nb,0.3,20,0\n", "row 2: 'Total:' marks a summary"),
        (",rho,n_xy,n_x\n1,0.2,10,0\n2,0.4,20,0\nMean,0.3,15,0\nSD,0.1,7,0\n", "row 4: 'Mean' marks a summary"),
        ("interval,rho,n_xy,n_x\nfisher,0.2,10,0\nfisher,0.3,20,0\nTotal,0.5,30,0\n", "row 4: 'Total' marks"),
        ("scenario,rho,n_xy,n_x\na,0.2,10,0\n\nSource: pilot\n", "row 4: 'Source: pilot' stands alone"),
        ("rho,n_xy,n_x\n0.2,10,0\n* as planned,,\n", "row 3: '* as planned' stands alone"),
        ("interval,rho,n_xy,n_x\nfisher,0.2,10,0\nSee the notes\n", "row 3: 'See the notes' stands alone"),
        ('rho,n_xy,n_x\n0,"1,200",0\n', "thousands mark; write it with no thousands mark"),
    ],
)
def test_a_mistake_in_the_file_is_refused(tmp_path, text, message):
    write(tmp_path / "rows.csv", text)
    with pytest.raises(rhosim.InputError) as refused:
        cells("rows.csv")
    assert message in str(refused.value)


def read(tmp_path, text):
    return list(rows_in(write(tmp_path / "rows.csv", text), "case", ["effect", "n", "N", "sizes"]).values())


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("case", ["low", "average", "high"]),
        ("case", ["none", "floor", "detection limit"]),
        ("effect", ["direct", "indirect", "total"]),
    ],
)
def test_a_scenario_may_have_a_summarys_word(tmp_path, column, words):
    rows = read(tmp_path, f"{column},n\n" + "".join(f"{word},10\n" for word in words))
    assert rows == [{column: word, "n": 10} for word in words]


def test_the_commas_of_lists_and_labels_are_no_decimal_marks(tmp_path):
    rows = read(tmp_path, 'case,sizes,effect\n"4,8","[4,8]",1.125\n"1,2","[100,200]",2.375\n')
    assert [(row["sizes"], row["effect"]) for row in rows] == [([4, 8], 1.125), ([100, 200], 2.375)]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("effect;n\n0,25;1,5\n", {"effect": 0.25, "n": 1.5}),
        ("effect\tsizes\n0.25\t[4, 8, 10]\n", {"effect": 0.25, "sizes": [4, 8, 10]}),
        ("Table 1; draft\neffect,n,N\n0.25,4,8\n", {"effect": 0.25, "n": 4, "N": 8}),
    ],
)
def test_the_separator_is_the_one_under_which_the_rows_fit_the_header(tmp_path, text, row):
    assert read(tmp_path, text) == [row]


def test_parameters_that_differ_only_by_case_stay_apart(tmp_path):
    assert read(tmp_path, "N,n\n100,5\n") == [{"N": 100, "n": 5}]


def test_an_unknown_column_is_one_mistake(tmp_path):
    write(tmp_path / "rows.csv", "rho,n_xy,n_x,Remarks\n0.2,10,0,a\n0.3,10,0,b\n")
    with pytest.raises(rhosim.InputError, match="Remarks: unknown parameter") as refused:
        cells("rows.csv")
    assert len(refused.value.problems) == 1


def test_of_two_sheets_with_a_design_neither_is_chosen(tmp_path):
    book = openpyxl.Workbook()
    for name, row in zip(("old", "new"), ROWS, strict=True):
        sheet = book.create_sheet(name)
        sheet.append(list(row))
        sheet.append(list(row.values()))
    book.save(tmp_path / "rows.xlsx")
    with pytest.raises(rhosim.InputError, match=r"\(old, new\); save the design's sheet"):
        cells("rows.xlsx")


def test_letters_that_the_locale_lacks_are_refused_with_the_remedy(command, monkeypatch):
    printed = command("check", "anderson_grid", "--set", "design.rho=Gr\udcc3\udcb6\udcc3\udc9fe")
    assert printed.status == 2 and "PYTHONUTF8=1" in printed.err
    monkeypatch.setattr(os, "fsencode", lambda name: os.fspath(name).encode("ascii"))
    with pytest.raises(rhosim.InputError, match="PYTHONUTF8=1"):
        cells("Größe.csv")
